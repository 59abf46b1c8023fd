"""Novelty detection: whether footage is like that which a model was trained on.

Each step has two measures. Its distance from the nearest training step tells noise and strange poses, and how much its
cues change tells a frozen or a jittering tracker. Held-out training footage gives the usual range of both, by action.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.segments import BACKGROUND, Findings, Segments
from hardist.timelines.head.cues import Cues
from hardist.timelines.head.evidence import MILD, Standardiser

_PROTOTYPES, _SAMPLED_STEPS = 256, 20_000
_SMOOTHING_STEPS = 9
_TAIL = 0.01
"""The share of an action's held-out steps that may lie beyond each end of its range, before the margins."""
_MARGINS = np.log([1.25, 3])
"""By which the ranges of the log distance and the log change are widened."""
_TINY = 1e-3
_PLAUSIBLE_DISTANCE = np.log(1.4)
"""In standard deviations of a cue. A nearer segment may be unfamiliar, as a new person's is, and still be right."""
_SHORTEST_SECONDS = 1


class Novelty(NamedTuple):
    standardiser: Standardiser
    prototypes: np.ndarray
    """(prototypes, cues) standardised steps of the training footage."""
    ranges: np.ndarray
    """(actions + 1, 2, 2): by class, with background last, the low and the high end of each measure."""

    @classmethod
    def fit(
        cls, cues: Sequence[Cues], truths: Sequence[Segments], folds: np.ndarray, step: int, seed: int
    ) -> "Novelty":
        """Learn from each excerpt's cues, its bouts in frames, and its inner fold."""
        random, lengths = np.random.default_rng(seed), [len(excerpt.rows) for excerpt in cues]
        labels = _step_labels(cues, truths, step)
        stride = -(-sum(lengths) // _SAMPLED_STEPS)
        sample = np.concatenate([excerpt.rows[::stride] for excerpt in cues])
        sample_labels = np.concatenate([excerpt_labels[::stride] for excerpt_labels in labels])
        sample_folds = np.repeat(folds, [-(-steps // stride) for steps in lengths])
        standardiser = Standardiser.fitted(sample, cues[0].kinds)

        def with_prototypes(rows: np.ndarray) -> "Novelty":
            chosen = rows[_balanced_sample(sample_labels[rows], random)]
            return cls(standardiser, standardiser.apply(sample[chosen]), np.empty(0))

        everything = with_prototypes(np.arange(len(sample)))
        others = {fold: np.flatnonzero(sample_folds != fold) for fold in np.unique(folds)}
        without = {fold: with_prototypes(rows) if len(rows) else everything for fold, rows in others.items()}
        held_out = [_smoothed(without[fold].measures(excerpt)) for excerpt, fold in zip(cues, folds, strict=True)]
        actions = Segments.concatenate(truths).label.max() + 1
        return everything._replace(ranges=_ranges(np.concatenate(held_out), np.concatenate(labels), actions))

    def including(self, cues: Sequence[Cues], truths: Sequence[Segments], step: int, seed: int) -> Self:
        """Add prototypes from more cues that are known to be familiar. The ranges stay as they are."""
        rows = np.concatenate([excerpt.rows for excerpt in cues])
        chosen = _balanced_sample(np.concatenate(_step_labels(cues, truths, step)), np.random.default_rng(seed))
        return self._replace(prototypes=np.vstack([self.prototypes, self.standardiser.apply(rows[chosen])]))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Standardiser(arrays["mean"], arrays["spread"]), arrays["prototypes"], arrays["ranges"])

    def to_arrays(self) -> Arrays:
        return self.standardiser._asdict() | {"prototypes": self.prototypes, "ranges": self.ranges}

    def measures(self, cues: Cues) -> np.ndarray:
        """Give each step's log distance and log change, as (steps, 2). Both are NaN where nobody is seen."""
        rows = self.standardiser.apply(cues.rows)
        closeness = (2 * rows @ self.prototypes.T - np.square(self.prototypes).sum(axis=1)).max(axis=1)
        distance = np.sqrt((np.square(rows).sum(axis=1) - closeness).clip(min=0) / rows.shape[1])
        change = np.abs(np.diff(rows, axis=0, prepend=rows[1:2] if len(rows) > 1 else rows)).mean(axis=1)
        measures = np.log(np.column_stack([distance, change]) + _TINY)
        measures[cues.absent] = np.nan
        return measures

    def judge(self, candidates: Segments, measures: np.ndarray, step: int) -> Segments:
        """Mark each candidate as familiar or not, and lower the probability of those that are far from it."""
        plausible = self.ranges.copy()
        plausible[:, 1, 0] = max(self.ranges[:, 1, 0].max(), _PLAUSIBLE_DISTANCE)
        smoothed, familiar, implausibility = _smoothed(measures), np.zeros(len(candidates)), np.zeros(len(candidates))
        for row, (start, end, label, *_) in enumerate(candidates):
            steps = smoothed[start // step : -(-end // step)]
            familiar[row] = np.median(_excess(steps, self.ranges[label])) == 0
            implausibility[row] = np.median(_excess(steps, plausible[label]))
        return replace(candidates, familiar=familiar, probability=candidates.probability * np.exp(-2 * implausibility))

    def with_unfamiliar(self, findings: Findings, measures: np.ndarray, step: int, frames: int, fps: float) -> Findings:
        """Add the parts that are unlike every class, and the segments that are unlike their action."""
        any_class = np.array([self.ranges[:, 0].min(axis=0), self.ranges[:, 1].max(axis=0)])
        strange = _runs((_excess(_smoothed(measures), any_class) > 0).repeat(step)[:frames])
        unfamiliar = strange[strange.lengths >= _SHORTEST_SECONDS * fps].covered(frames)
        segments = findings.segments
        unfamiliar &= ~segments[segments.familiar == 1].covered(frames)
        unfamiliar |= segments[segments.familiar == 0].covered(frames)
        return findings._replace(unfamiliar=_runs(unfamiliar))


def _step_labels(cues: Sequence[Cues], truths: Sequence[Segments], step: int) -> list[np.ndarray]:
    """Give the label in the middle of each step of each excerpt."""
    pairs = zip(cues, truths, strict=True)
    return [truth.frame_labels(len(excerpt.rows) * step)[step // 2 :: step] for excerpt, truth in pairs]


def _balanced_sample(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Choose the rows of the prototypes, with more of a rare class than its share."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = counts[classes] ** -0.5
    return random.choice(len(labels), min(_PROTOTYPES, len(labels)), replace=False, p=weights / weights.sum())


def _ranges(measures: np.ndarray, labels: np.ndarray, actions: int) -> np.ndarray:
    """Give `Novelty.ranges`. A class that shows in no step takes the range of all steps."""
    seen = ~np.isnan(measures).any(axis=1)
    if not seen.any():
        return np.tile([[-np.inf], [np.inf]], (actions + 1, 1, 2))
    ranges = []
    for label in [*range(actions), BACKGROUND]:
        of_class = seen & (labels == label)
        ranges.append(np.quantile(measures[of_class if of_class.any() else seen], [_TAIL, 1 - _TAIL], axis=0))
    widened = np.array(ranges) + np.array([-_MARGINS, _MARGINS])
    # A few alike bouts give a narrow range. But the networks are trained with noise, so they know steps that far off.
    widened[:, 1, 0] = widened[:, 1, 0].clip(min=np.log(MILD.noise) + _MARGINS[0])
    widened[:, 0, 0] = -np.inf  # No step is too near to the training footage.
    return np.asarray(widened)


def _excess(measures: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Say how far each step lies outside the (2, 2) limits. It is 0 within them, and where nobody is seen."""
    low, high = limits
    return np.asarray(np.nan_to_num(np.maximum(low - measures, measures - high)).max(axis=1).clip(min=0))


def _smoothed(measures: np.ndarray) -> np.ndarray:
    padded = np.pad(measures, [(_SMOOTHING_STEPS // 2,) * 2, (0, 0)], mode="edge")
    return np.asarray(np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING_STEPS, axis=0).mean(axis=-1))


def _runs(marked: np.ndarray) -> Segments:
    return Segments.runs(np.where(marked, 0, BACKGROUND))
