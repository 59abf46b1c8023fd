"""Feature selection: scores that say how well each visual word tells the classes apart (Wu and Wang 2017).

Every criterion takes `frequencies`, (clips, words), each word's share of a clip's words (the paper's TF), and
`targets`, (clips, classes) bool, and gives (words,) scores, higher for better. A clip with several labels counts
once for each, and clips with no label make a class of their own.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

Criterion = Literal["improved-gain", "gain", "cross-entropy", "mutual-information"]


def information_gain(frequencies: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute IG: the mutual information, in nats, between "the word occurs in the clip" and the class."""
    prior, present = _occurrence(frequencies, targets)
    return _divergence(present, prior) + _divergence(prior - present, prior)


def expected_cross_entropy(frequencies: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute P(w) sum over c of P(c|w) log(P(c|w) / P(c)): the part of IG that comes from the word's presence."""
    prior, present = _occurrence(frequencies, targets)
    return _divergence(present, prior)


def mutual_information(frequencies: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute the sum over c of P(c) log(P(w|c) / P(w)), with add-one smoothing. Words that never occur come last."""
    members = _members(targets)
    sizes = members.sum(axis=1, keepdims=True)
    counts = members @ (frequencies > 0)
    prior = sizes / sizes.sum()
    given_class = (counts + 1) / (sizes + 2)
    scores = (prior * np.log(given_class / (prior * given_class).sum(axis=0))).sum(axis=0)
    return np.where(counts.any(axis=0), scores, -np.inf)


def improved_information_gain(frequencies: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute IG x beta / alpha, where alpha is the spread of TF within the classes and beta its spread between them.

    Two cases that the formula leaves open: alpha is 0 for a word that is constant within each class, so it has a
    floor; and IG is 0 for a word in every clip, so it has one too, which ranks such words by beta / alpha.
    """
    members = _members(targets)
    frequencies = frequencies.astype(np.float64)
    sizes = members.sum(axis=1, keepdims=True)
    prior = sizes / sizes.sum()
    means = members @ frequencies / sizes
    overall = (prior * means).sum(axis=0)
    scatter = (members @ frequencies**2 - sizes * means**2).clip(min=0)
    alpha = (prior * np.sqrt(_ratio(scatter, means))).sum(axis=0)
    beta = (prior * np.sqrt(_ratio((means - overall) ** 2, overall))).sum(axis=0)
    gain = information_gain(frequencies, targets).clip(min=1e-9)
    return gain * _ratio(beta, np.maximum(alpha, 1e-3 * np.sqrt(overall)))


CRITERIA: dict[Criterion, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "improved-gain": improved_information_gain,
    "gain": information_gain,
    "cross-entropy": expected_cross_entropy,
    "mutual-information": mutual_information,
}


def best_words(frequencies: np.ndarray, targets: np.ndarray, *, criterion: Criterion, count: int) -> np.ndarray:
    """Select the indices of the `count` words that score highest, in rising order."""
    if count >= frequencies.shape[1]:
        return np.arange(frequencies.shape[1])
    return np.sort(np.argsort(-CRITERIA[criterion](frequencies, targets), kind="stable")[:count])


def _members(targets: np.ndarray) -> np.ndarray:
    """Make a (classes, clips) membership matrix of ones and zeros, for the classes that have a clip."""
    members = np.vstack([targets.T, ~targets.any(axis=1)])
    return members[members.any(axis=1)].astype(np.float64)


def _occurrence(frequencies: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate P(c), as (classes, 1), and P(c, the word occurs), as (classes, words)."""
    members = _members(targets)
    return members.sum(axis=1, keepdims=True) / members.sum(), members @ (frequencies > 0) / members.sum()


def _divergence(joint: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Compute the sum over c of P(c, e) log(P(c, e) / (P(c) P(e))), with one event e for each word."""
    lift = _ratio(joint, prior * joint.sum(axis=0))
    return (joint * np.log(lift, out=np.zeros_like(lift), where=lift > 0)).sum(axis=0)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
