"""From one tier's evidence to its segments, with what training showed of how long actions last and what follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit, log_softmax

from hardist.core.segments import Segments
from hardist.evaluation.segment_scores import overlapping
from hardist.learning.semi_markov import Cycles, best_segments
from hardist.timelines.head.cycles import LONGEST_PERIOD, CycleTrack
from hardist.timelines.head.repetitions import repetition_error

_LONGEST = LONGEST_PERIOD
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
    cycles: CycleTrack | None = None

    @cached_property
    def classes(self) -> np.ndarray:
        """(steps, classes + 1) log probabilities, with background last."""
        return np.asarray(log_softmax(self.logits[:, :-2], axis=1))

    @cached_property
    def boundaries(self) -> np.ndarray:
        """(2, steps + 1) how far a start and an end are favoured before each step. The recording's own are neutral."""
        return np.pad(log_expit(self.logits[1:, -2:].T) + 1, [(0, 0), (1, 1)])

    @cached_property
    def cycles_elapsed(self) -> np.ndarray:
        """(steps + 1,) how many cycles the movement has gone through before each step."""
        rates = 1 / self.cycles.periods if self.cycles else np.zeros(len(self.logits))
        return np.append(0, rates.cumsum(dtype=float))

    def in_steps(self, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        return segments.start // self.step, -(-segments.end // self.step)

    def means(self, segments: Segments) -> np.ndarray:
        """Average `classes` over each segment, to (segments, classes + 1)."""
        spans = zip(*self.in_steps(segments), strict=True)
        return np.array([self.classes[a:b].mean(axis=0) for a, b in spans]).reshape(-1, self.classes.shape[1])


class Priors(NamedTuple):
    """What the labels say of a tier's timelines, as `best_segments` takes it."""

    durations: np.ndarray
    transitions: np.ndarray
    cycles: np.ndarray
    """(classes,) how many cycles of the movement a repetition takes. It is 0 for an action that is not repeated."""

    @classmethod
    def learnt(cls, excerpts: Sequence[tuple[TierEvidence, Segments]], repeated: np.ndarray) -> Self:
        """Learn from the tier's bouts in each excerpt. `repeated` says of each class whether to count its cycles."""
        uncut = [(evidence, uncut_bouts(truth, evidence.frames)) for evidence, truth in excerpts]
        labels = np.concatenate([bouts.label for _, bouts in uncut])
        steps = np.concatenate([bouts.lengths / evidence.step for evidence, bouts in uncut])
        cycles = np.concatenate([_cycles_in(evidence, bouts) for evidence, bouts in uncut])
        durations, usual_cycles = np.zeros((len(repeated), _LONGEST)), np.zeros(len(repeated))
        for label in np.unique(labels):
            durations[label] = _duration_scores(np.log(np.maximum(steps[labels == label], 0.5)))
            if repeated[label]:
                usual_cycles[label] = np.median(cycles[labels == label])
        return cls(durations, _transition_scores([truth for _, truth in excerpts], len(repeated)), usual_cycles)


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
    cycles: float = 0.0
    """Of a repetition's length in cycles of the movement. With a weight, that replaces most of its length in time."""


_FOR_FEW_POSES, _FEW_BOUTS = SearchWeights(order=1.0, cost=0.5, classes=0.3), 500
"""Fewer bouts than this give weaker evidence, so the priors count for more. Tuning on them does harm on average."""
_FOR_REPETITIONS = SearchWeights(order=1.0, pause=0.0, classes=0.2, cycles=6.0)
_DURATION_BESIDE_CYCLES = 0.3
_CLOSURE_WEIGHT, _USUAL_RETURN = 0.4, 0.5
"""A repetition gains if it ends nearer to its first pose than this, and otherwise loses. That keeps it in phase."""
_QUALITY_NOISE = 0.2
"""How far chance moves a difference in quality that is measured on a single set of repetitions."""
_CHOICES = {
    "order": (0.0, 0.5, 1.0, 1.5),
    "pause": (-1.2, -0.7, -0.3, 0.0, 0.5),
    "cost": (-1.0, 0.0, 1.0, 2.0, 4.0),
    "classes": (0.1, 0.2, 0.4, 0.8),
    "boundaries": (0.35, 0.7, 1.2),
    "cycles": (0.0, 3.0, 6.0, 12.0),
}


class HeldOutExcerpt(NamedTuple):
    """An excerpt's bouts in one tier, with evidence and priors that were learnt without it."""

    evidence: TierEvidence
    priors: Priors
    truth: Segments


def uncut_bouts(truth: Segments, frames: int) -> Segments:
    """Keep the bouts whose lengths are known. One that touches an edge of its excerpt may go on beyond it."""
    return truth[(truth.start > 0) & (truth.end < frames)]


def decode(evidence: TierEvidence, priors: Priors, weights: SearchWeights) -> Segments:
    """Find the tier's best timeline, in frames, labelled by position among the tier's classes."""
    starts, ends = weights.boundaries * evidence.boundaries
    gains = evidence.classes[:, :-1] - evidence.classes[:, -1:] - weights.pause
    durations, cycles, repeated = priors.durations, None, priors.cycles > 0
    if repeated.any():
        # Doubt about which action is repeated should not favour background.
        among = evidence.classes[:, :-1][:, repeated]
        gains[:, repeated] += (np.logaddexp.reduce(among, axis=1) - among.max(axis=1))[:, None]
    if weights.cycles and evidence.cycles:
        durations = durations * np.where(repeated, _DURATION_BESIDE_CYCLES, 1)[:, None]
        closures = _CLOSURE_WEIGHT * weights.cycles * (_USUAL_RETURN - evidence.cycles.returns)
        cycles = Cycles(evidence.cycles_elapsed, priors.cycles, weights.cycles, closures)
    found = best_segments(
        weights.classes * gains,
        starts=starts - weights.cost,
        ends=ends,
        durations=durations,
        transitions=weights.order * priors.transitions,
        cycles=cycles,
    )
    return replace(found, start=found.start * evidence.step, end=(found.end * evidence.step).clip(max=evidence.frames))


def choose_weights(
    held_out: Sequence[HeldOutExcerpt], *, on_poses: bool, pauses: bool, repeated: np.ndarray
) -> SearchWeights:
    """Choose the weights that suit the kind of data, and tune them by coordinate ascent if there are bouts enough.

    A change must gain more than chance would.
    """
    bouts, choices = max(sum(len(excerpt.truth) for excerpt in held_out), 1), dict(_CHOICES)
    if repeated.any():
        # The repetitions in an excerpt are found or missed together.
        best, least_gain = _FOR_REPETITIONS, _QUALITY_NOISE / len(held_out) ** 0.5
    elif on_poses and bouts < _FEW_BOUTS:
        return _FOR_FEW_POSES if pauses else _FOR_FEW_POSES._replace(pause=NO_PAUSES)
    else:
        best, least_gain = SearchWeights(), max(1 / bouts, 0.002)
    if not repeated.any():
        del choices["cycles"]
    if not pauses:
        best = best._replace(pause=NO_PAUSES)
        del choices["pause"]

    tried = {best: _quality(held_out, best, repeated)}
    for _ in range(2):
        for name, values in choices.items():
            for value in values:
                weights = best._replace(**{name: value})
                if weights not in tried:
                    tried[weights] = _quality(held_out, weights, repeated)
                if tried[weights] > tried[best] + least_gain:
                    best = weights
    return best


def _quality(held_out: Sequence[HeldOutExcerpt], weights: SearchWeights, repeated: np.ndarray) -> float:
    """Score a choice of weights by what users take from a timeline: its bouts, their seconds and their count.

    That is the F1 of segments, averaged over IoU thresholds from 0.3 to 0.7, plus half the F1 of frames, less the mean
    relative error in the count of repetitions.
    """
    credit = segments = common = frames = 0.0
    truths = [excerpt.truth for excerpt in held_out]
    timelines = [decode(excerpt.evidence, excerpt.priors, weights) for excerpt in held_out]
    for truth, found in zip(truths, timelines, strict=True):
        true_rows, found_rows, shared = overlapping(truth, found)
        shared = shared * (truth.label[true_rows] == found.label[found_rows])
        iou = shared / (truth.lengths[true_rows] + found.lengths[found_rows] - shared)
        credit += ((iou - 0.3) / 0.4).clip(0, 1).sum()
        common += shared.sum()
        segments += len(truth) + len(found)
        frames += truth.lengths.sum() + found.lengths.sum()
    return 2 * credit / max(segments, 1) + common / max(frames, 1) - repetition_error(truths, timelines, repeated)


def _cycles_in(evidence: TierEvidence, bouts: Segments) -> np.ndarray:
    elapsed = evidence.cycles_elapsed
    start, end = np.interp([bouts.start, bouts.end], np.arange(len(elapsed)) * evidence.step, elapsed)
    return np.asarray(end - start)


def _duration_scores(log_lengths: np.ndarray) -> np.ndarray:
    """Score each length by Student's t on its logarithm, with 0 at the peak. The tails allow for an unusual bout."""
    middle = log_lengths.mean()
    squares = np.square(log_lengths - middle).sum() + _USUAL_SPREAD_BOUTS * _USUAL_SPREAD**2
    deviations = np.log(np.arange(1, _LONGEST + 1)) - middle
    deviations[-1] = max(deviations[-1], 0)  # It stands for all longer ones too.
    return np.asarray(-2.5 * np.log1p(deviations**2 * (len(log_lengths) - 1 + _USUAL_SPREAD_BOUTS) / squares / 4))


def _transition_scores(truths: Sequence[Segments], classes: int) -> np.ndarray:
    """Score how much likelier an action is after another than at all, as a logarithm whose expected value is 0."""
    counts = np.zeros((classes + 1, classes))
    for truth in truths:
        np.add.at(counts, (np.append(classes, truth.label)[:-1], truth.label), 1)
    overall = (counts.sum(axis=0) + 1) / (counts.sum() + classes)
    following = counts + overall * classes / 2
    following /= following.sum(axis=1, keepdims=True)
    ratios = np.log(following / overall)
    return np.asarray(ratios - (following * ratios).sum(axis=1, keepdims=True))
