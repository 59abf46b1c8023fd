"""From one tier's evidence to its segments, with what training showed of how long actions last and what follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit, log_softmax

from hardist.core.segments import Segments
from hardist.evaluation.segment_scores import overlapping
from hardist.learning.semi_markov import best_segments

_LONGEST = 96
"""Steps up to which lengths are told apart."""
_USUAL_SPREAD, _USUAL_SPREAD_BOUTS = 0.5, 3
"""Of the logarithm of an action's lengths. It counts as that many bouts, which matters for a rare action."""
NO_PAUSES = -30.0
"""The bias against background where training never showed any."""


@dataclass(frozen=True, eq=False)
class TierEvidence:
    """One tier's (steps, classes + 3) logits, for a recording of `frames` frames."""

    logits: np.ndarray
    step: int
    frames: int

    @cached_property
    def classes(self) -> np.ndarray:
        """(steps, classes + 1) log probabilities, with background last."""
        return np.asarray(log_softmax(self.logits[:, :-2], axis=1))

    @cached_property
    def boundaries(self) -> np.ndarray:
        """(2, steps + 1) how far a start and an end are favoured before each step. The recording's own are neutral."""
        return np.pad(log_expit(self.logits[1:, -2:].T) + 1, [(0, 0), (1, 1)])

    def in_steps(self, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        return segments.start // self.step, -(-segments.end // self.step)

    def means(self, segments: Segments) -> np.ndarray:
        """(segments, classes + 1) the mean of `classes` over each."""
        spans = zip(*self.in_steps(segments), strict=True)
        return np.array([self.classes[a:b].mean(axis=0) for a, b in spans]).reshape(-1, self.classes.shape[1])


class Priors(NamedTuple):
    """As `best_segments` takes them."""

    durations: np.ndarray
    transitions: np.ndarray

    @classmethod
    def learnt(cls, truths: Sequence[Segments], classes: int, step: int) -> Self:
        """From the bouts of one tier in each excerpt."""
        bouts = Segments.concatenate(truths)
        lengths = np.log(np.maximum(bouts.lengths / step, 0.5))
        durations = np.array([_duration_scores(lengths[bouts.label == label]) for label in range(classes)])
        return cls(durations, _transition_scores(truths, classes))


class SearchWeights(NamedTuple):
    """How much each source of knowledge counts in the search."""

    order: float = 0.0
    """Of which action followed which in training."""
    pause: float = -0.3
    """Added to the log probability of background at each step."""
    cost: float = 0.0
    """Of each segment."""
    classes: float = 0.4
    """Of a step's log probabilities. It is below 1 because steps that are close say much the same."""
    boundaries: float = 0.7


_CHOICES = {
    "order": (0.0, 0.5, 1.0, 1.5),
    "pause": (-1.2, -0.7, -0.3, 0.0, 0.5),
    "cost": (-1.0, 0.0, 1.0, 2.0, 4.0),
    "classes": (0.2, 0.4, 0.8),
    "boundaries": (0.35, 0.7, 1.2),
}


class HeldOutExcerpt(NamedTuple):
    """An excerpt's bouts in one tier, with evidence and priors that were learnt without it."""

    evidence: TierEvidence
    priors: Priors
    truth: Segments


def decode(evidence: TierEvidence, priors: Priors, weights: SearchWeights) -> Segments:
    """The tier's best timeline, in frames, labelled by position among the tier's classes."""
    starts, ends = weights.boundaries * evidence.boundaries
    found = best_segments(
        weights.classes * (evidence.classes[:, :-1] - evidence.classes[:, -1:] - weights.pause),
        starts=starts - weights.cost,
        ends=ends,
        durations=priors.durations,
        transitions=weights.order * priors.transitions,
    )
    return replace(found, start=found.start * evidence.step, end=(found.end * evidence.step).clip(max=evidence.frames))


def choose_weights(held_out: Sequence[HeldOutExcerpt], *, pauses: bool) -> SearchWeights:
    """One weight at a time, twice round. A change must gain about as much as one more bout found would."""
    best = SearchWeights() if pauses else SearchWeights(pause=NO_PAUSES)
    tried = {best: _quality(held_out, best)}
    least_gain = max(1 / max(sum(len(one.truth) for one in held_out), 1), 0.002)
    for _, (name, values) in product(range(2), _CHOICES.items()):
        for value in values if pauses or name != "pause" else ():
            if (weights := best._replace(**{name: value})) not in tried:
                tried[weights] = _quality(held_out, weights)
            if tried[weights] > tried[best] + least_gain:
                best = weights
    return best


def _quality(held_out: Sequence[HeldOutExcerpt], weights: SearchWeights) -> float:
    """F1 of segments, averaged over overlaps from 0.3 to 0.7, and half the F1 of frames, on which totals depend."""
    credit = segments = common = frames = 0.0
    for evidence, priors, truth in held_out:
        found = decode(evidence, priors, weights)
        true, own, shared = overlapping(truth, found)
        shared = shared * (truth.label[true] == found.label[own])
        shares = shared / (truth.lengths[true] + found.lengths[own] - shared)
        credit += ((shares - 0.3) / 0.4).clip(0, 1).sum()
        common += shared.sum()
        segments += len(truth) + len(found)
        frames += truth.lengths.sum() + found.lengths.sum()
    return 2 * credit / max(segments, 1) + common / max(frames, 1)


def _duration_scores(log_lengths: np.ndarray) -> np.ndarray:
    """Student's t on the logarithm of the length, with 0 at its peak. Its tails leave room for an unusual bout."""
    if not len(log_lengths):
        return np.zeros(_LONGEST)
    middle = log_lengths.mean()
    squares = np.square(log_lengths - middle).sum() + _USUAL_SPREAD_BOUTS * _USUAL_SPREAD**2
    deviations = np.log(np.arange(1, _LONGEST + 1)) - middle
    deviations[-1] = max(deviations[-1], 0)  # It stands for all longer ones too.
    return np.asarray(-2.5 * np.log1p(deviations**2 * (len(log_lengths) - 1 + _USUAL_SPREAD_BOUTS) / squares / 4))


def _transition_scores(truths: Sequence[Segments], classes: int) -> np.ndarray:
    """How much likelier an action is after another than at all, as a logarithm whose expected value is 0."""
    counts = np.zeros((classes + 1, classes))
    for truth in truths:
        np.add.at(counts, (np.append(classes, truth.label)[:-1], truth.label), 1)
    overall = (counts.sum(axis=0) + 1) / (counts.sum() + classes)
    following = counts + overall * classes / 2
    following /= following.sum(axis=1, keepdims=True)
    ratios = np.log(following / overall)
    return np.asarray(ratios - (following * ratios).sum(axis=1, keepdims=True))
