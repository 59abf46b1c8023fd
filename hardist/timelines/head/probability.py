"""Candidate segments, and the probability that each is a hit: a logistic regression on its evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hardist.core.segments import Segments
from hardist.evaluation.detection import pooled_hits
from hardist.evaluation.segment_scores import overlapping
from hardist.timelines.head.decoding import HeldOutExcerpt, Priors, SearchWeights, TierEvidence, decode

_LENIENCE = 2
"""The second search lowers the cost of a segment, and the log probability of background, by this much."""
_RARE_SHARE = 0.2
"""A tier is of rare events if its bouts cover less than this share of the frames."""
_WEAK_CEILING = 0.25
"""Where bouts are plentiful, held-out F1 has already tuned the search, so what it left out stays under the default."""
_FREE = -np.inf

_TERMS = {
    "intercept": (-2.0, 2, _FREE),
    "log odds of the action": (0.5, 1, 0),
    "contrast with the steps around": (0, 2, _FREE),
    "evidence of a start": (0.2, 2, 0),
    "evidence of an end": (0.2, 2, 0),
    "log length": (0, 2, _FREE),
    "lead over the next class": (1.5, 1, 0),
    "found only by the second search": (-1, 1, _FREE),
}
"""For each coefficient, the mean and the precision of its prior, and its lower bound.

A good detector of rare events leaves hardly a false alarm in its held-out recordings. The prior then stands, and puts
even odds at a lead of about 1. The bounds keep stronger evidence from ever lowering the probability.
"""
_ACTION_TERM = (0, 4, _FREE)
"""The same for the offset of each action."""


class Candidates(NamedTuple):
    """One tier's candidate segments in one recording."""

    segments: Segments
    """Each with its lead over the next class as its `score`."""
    is_weak: np.ndarray
    """(segments,) bool: whether only the second search found it."""
    covariates: np.ndarray
    """(segments, terms + actions)"""

    @classmethod
    def search(cls, evidence: TierEvidence, priors: Priors, weights: SearchWeights, *, weak: bool = True) -> Self:
        """Find the best timeline and, if `weak`, add what a more lenient search finds in its pauses.

        Those let a threshold be lowered as well as raised, and they show the regression what a false alarm is like.
        Repetitions get none, since any fidgeting in a pause would be counted.
        """
        found = decode(evidence, priors, weights)
        best_count = len(found)
        if weak:
            lenient_weights = weights._replace(pause=weights.pause - _LENIENCE, cost=weights.cost - _LENIENCE)
            lenient = decode(evidence, priors, lenient_weights)
            lenient = lenient[priors.cycles[lenient.label] == 0]
            in_pauses = np.setdiff1d(np.arange(len(lenient)), overlapping(found, lenient)[1])
            found = Segments.concatenate([found, lenient[in_pauses]])
        found = replace(found, score=leads(evidence.means(found), found.label))
        is_weak = np.arange(len(found)) >= best_count
        actions = np.eye(evidence.classes.shape[1] - 1)[found.label]
        # A great lead is damped, or the probabilities of all clear segments would round to the same number.
        damped_lead = 2 * np.arcsinh(found.score / 2)
        return cls(found, is_weak, np.column_stack([_shapes(evidence, found), damped_lead, is_weak, actions]))

    def with_probability(self, coefficients: np.ndarray, ceiling: float, is_rare: bool) -> Segments:
        """Give the segments their probability. A model of format 2 has only the first six coefficients."""
        logits = self.covariates[:, : len(coefficients)] @ coefficients
        probability = ceiling * expit(logits)
        if not is_rare:
            probability[self.is_weak] = _WEAK_CEILING * np.tanh(probability[self.is_weak] / _WEAK_CEILING)
        return replace(self.segments, probability=probability)


class HeldOutTier(NamedTuple):
    """A tier's coefficients, and what they give in the held-out excerpts. The lists have an item for each excerpt."""

    coefficients: np.ndarray
    ceiling: float
    """The highest probability, by Laplace's rule of succession: a few hits in a row promise no certainty."""
    is_rare: bool
    truths: list[Segments]
    candidates: list[Segments]
    is_weak: np.ndarray
    """Of all the candidates, one excerpt after another."""
    repeated: np.ndarray
    """(actions,) bool: which are counted as repetitions."""


def calibrate_tier(held_out: Sequence[HeldOutExcerpt], weights: SearchWeights) -> HeldOutTier:
    """Fit the probability on the candidates in held-out excerpts."""
    truths = [excerpt.truth for excerpt in held_out]
    found = [Candidates.search(excerpt.evidence, excerpt.priors, weights) for excerpt in held_out]
    # Of several candidates for one bout, the one with the greatest lead is taken as the hit.
    hits = pooled_hits(truths, [replace(each.segments, probability=each.segments.score) for each in found])
    coefficients = fit_probability(np.concatenate([each.covariates for each in found]), hits)
    ceiling = float((hits.sum() + 1) / (hits.sum() + 2))
    frames = sum(excerpt.evidence.frames for excerpt in held_out)
    is_rare = bool(Segments.concatenate(truths).lengths.sum() < _RARE_SHARE * frames)
    candidates = [each.with_probability(coefficients, ceiling, is_rare) for each in found]
    is_weak = np.concatenate([each.is_weak for each in found])
    repeated = np.any([excerpt.priors.cycles for excerpt in held_out], axis=0)
    return HeldOutTier(coefficients, ceiling, is_rare, truths, candidates, is_weak, repeated)


def fit_probability(covariates: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Find the most probable coefficients, given the `Candidates.covariates` of segments and which were hits."""
    from scipy.optimize import Bounds, minimize

    actions = covariates.shape[1] - len(_TERMS)
    prior, precision, lower_bounds = np.transpose([*_TERMS.values(), *[_ACTION_TERM] * actions])

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits, offsets = covariates @ coefficients, coefficients - prior
        loss = (np.logaddexp(0, logits) - hits * logits).sum() + precision @ offsets**2 / 2
        return loss, covariates.T @ (expit(logits) - hits) + precision * offsets

    return np.asarray(minimize(loss_and_gradient, prior, jac=True, bounds=Bounds(lower_bounds)).x)


def leads(means: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Say how far each segment's action leads the next best class, from its (segments, classes) mean evidence."""
    chosen = np.eye(means.shape[1], dtype=bool)[labels]
    return np.asarray(means[chosen] - np.where(chosen, -np.inf, means).max(axis=1), float)


def _shapes(evidence: TierEvidence, found: Segments) -> np.ndarray:
    """Give the first six of `_TERMS` for each segment."""
    rows = []
    for start, end, label in zip(*evidence.in_steps(found), found.label, strict=True):
        margin = (end - start) // 2 + 1
        inside = np.exp(evidence.classes[start:end, label]).clip(0.01, 0.99)
        around = np.exp(evidence.classes[max(start - margin, 0) : end + margin, label]).clip(0.01, 0.99)
        odds = inside.mean() / (1 - inside.mean())
        contrast = 4 * inside.sum() / around.sum() - 3
        edges = evidence.boundaries[[0, 1], [start, end]].clip(min=-5)
        rows.append([1, np.log(odds), contrast, *edges, np.log((end - start) / 12)])
    return np.array(rows).reshape(-1, 6)
