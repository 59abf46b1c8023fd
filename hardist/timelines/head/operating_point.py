"""The threshold on the probability: its default, chosen on held-out recordings, and how the user moves it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.segments import Segments
from hardist.errors import InputError
from hardist.evaluation.detection import pooled_hits
from hardist.timelines.head.probability import HeldOutTier
from hardist.timelines.head.repetitions import repetition_error
from hardist.timelines.head.settings import TimelineSettings

_DEFAULTS = np.linspace(0, 0.5, 21)
"""The thresholds that are tried. Leaving out a segment that is likelier right than wrong cannot be expected to pay."""
_PREFERRED, _PREFERRED_FOR_RARE = 0.3, 0.5
"""Among thresholds that are equally good. For rare events it is high, since new footage brings new false alarms."""
_NOISE_BOUTS, _LEAST_NOISE = 0.6, 0.001
"""Differences in F1 are noise if they are less than so many bouts' worth, or less than this."""
_CURVE_POINTS = 200
_FEWEST_ALARMS = 0.05
"""Every segment has some chance of being false, so an allowance of none is read as so many in the held-out hours."""


class OperatingPoint(NamedTuple):
    """What held-out recordings showed. The defaults are those of a model that had none."""

    default: float = 0.0
    thresholds: np.ndarray = np.empty(0)
    """From 1 down."""
    false_alarms: np.ndarray = np.empty(0)
    """How many each of the `thresholds` let through, of all actions together."""
    hours: float = 0.0

    @classmethod
    def choose(cls, tiers: Sequence[HeldOutTier], hours: float) -> Self:
        """Choose the default, and count the false alarms at every threshold, in so many held-out hours."""
        truths = [truth for tier in tiers for truth in tier.truths]
        candidates = [segments for tier in tiers for segments in tier.candidates]
        is_weak = np.concatenate([tier.is_weak for tier in tiers])
        probabilities, hits = Segments.concatenate(candidates).probability, pooled_hits(truths, candidates)
        order = np.argsort(-probabilities, kind="stable")
        # A few hours often show no false alarm at all, so the count is at least what the regression expects.
        ceilings = np.repeat([tier.ceiling for tier in tiers], [len(tier.is_weak) for tier in tiers])
        counts = np.maximum(np.cumsum(~hits[order]), np.cumsum((1 - probabilities / ceilings)[order]))
        rows = np.unique(np.searchsorted(counts, np.geomspace(_FEWEST_ALARMS, len(counts) + 1, _CURVE_POINTS)))
        rows = np.union1d(rows - 1, rows)  # Both ends of each step of the count.
        rows = rows[(rows >= 0) & (rows < len(counts))]
        best = _best_thresholds(truths, candidates, is_weak, hits, _repetition_errors(tiers))
        preferred = _PREFERRED_FOR_RARE if all(tier.is_rare for tier in tiers) else _PREFERRED
        preferred *= min(tier.ceiling for tier in tiers)  # With few bouts, no probability gets near 1.
        default = round(float(best[np.abs(best - preferred).argmin()]), 3)
        return cls(default, np.append(1, probabilities[order][rows]), np.append(0, counts[rows]), hours)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        if not arrays:
            return cls()
        return cls(float(arrays["default"]), arrays["thresholds"], arrays["false_alarms"], float(arrays["hours"]))

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in self._asdict().items()}

    def threshold(self, settings: TimelineSettings) -> float:
        """Give the least probability of a segment that is kept. If both settings are given, the stricter holds."""
        limits = [] if settings.min_probability is None else [settings.min_probability]
        if settings.false_alarms is not None:
            limits.append(self._allowing(settings.false_alarms))
        return max(limits, default=self.default)

    def caveat(self, settings: TimelineSettings) -> str | None:
        """Warn of an allowance that the held-out recordings were too short to test."""
        if settings.false_alarms is None or settings.false_alarms * self.hours >= 1:
            return None
        return (
            f"The model counted its false alarms in {60 * self.hours:.1f} minutes, too few to show a rate as low as "
            f"{settings.false_alarms:g} an hour, so its threshold of {self.threshold(settings):.2f} is an estimate. "
            "To make it firmer, train with more recordings in which nothing happens."
        )

    def _allowing(self, alarms_an_hour: float) -> float:
        if not self.hours:
            raise InputError(
                "This model has not counted its false alarms: it finds timelines with its clip classifier, or it is "
                "from an earlier release. Use --min-probability, or train it on whole recordings with --task segment."
            )
        allowance = max(alarms_an_hour * self.hours, _FEWEST_ALARMS)
        return float(np.interp(allowance, self.false_alarms, self.thresholds, right=0))


def _repetition_errors(tiers: Sequence[HeldOutTier]) -> np.ndarray:
    """Give the error in counts of repetitions at each of the `_DEFAULTS`. A set of a doubtful action should stay."""
    errors = np.zeros(len(_DEFAULTS))
    for tier in filter(lambda tier: tier.repeated.any(), tiers):
        for row, threshold in enumerate(_DEFAULTS):
            kept = [segments[segments.probability >= threshold] for segments in tier.candidates]
            errors[row] += repetition_error(tier.truths, kept, tier.repeated)
    return errors


def _best_thresholds(
    truths: Sequence[Segments],
    candidates: Sequence[Segments],
    is_weak: np.ndarray,
    hits: np.ndarray,
    repetition_errors: np.ndarray,
) -> np.ndarray:
    """List the thresholds that are as good as any, within noise.

    Quality is the mean of F1@0.5 and F1@0.1, less whatever the threshold adds to the error in counts, and less the
    `repetition_errors` at each of the `_DEFAULTS`.
    """
    bouts, found = Segments.concatenate(truths), Segments.concatenate(candidates)
    bout_count = max(len(bouts), 1)
    credits = hits.astype(int) + pooled_hits(truths, candidates, overlap=0.5)
    actions = np.append(bouts.label, found.label).max(initial=0) + 1

    def cells(several: Sequence[Segments]) -> np.ndarray:
        """Number each segment by its excerpt and action."""
        return np.concatenate([row * actions + segments.label for row, segments in enumerate(several)])

    found_cells, labelled = cells(candidates), np.bincount(cells(truths), minlength=len(truths) * actions)

    def count_error(kept: np.ndarray) -> float:
        return float(np.abs(np.bincount(found_cells[kept], minlength=len(labelled)) - labelled).sum() / bout_count)

    def quality(kept: np.ndarray) -> float:
        f1 = credits[kept].sum() / (bout_count + kept.sum())
        return float(f1 - max(count_error(kept) - count_error(~is_weak), 0))

    qualities = np.array([quality(found.probability >= threshold) for threshold in _DEFAULTS]) - repetition_errors
    noise = max(_NOISE_BOUTS / bout_count, _LEAST_NOISE)
    return np.asarray(_DEFAULTS[qualities >= qualities.max() - noise])
