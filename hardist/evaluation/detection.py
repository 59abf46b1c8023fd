"""Misses against false alarms: which candidate segments are hits, and what each threshold would keep of them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hardist.core.segments import Segments
from hardist.evaluation.segment_scores import matches

HIT_IOU = 0.1
"""A segment is a hit if it matches a labelled bout of its action at this IoU. Any other is a false alarm.

It is low because raters disagree on where an event starts and ends far more than on whether it happened.
"""


def is_hit(truth: Segments, found: Segments, *, overlap: float = HIT_IOU) -> np.ndarray:
    """Say which segments match a labelled bout. Of several that claim one bout, the most probable is the hit.

    Examples
    --------
    >>> is_hit(Segments.of([0], [10]), Segments.of([0, 6, 20], [6, 9, 30], probability=[0.6, 0.9, 0.9])).tolist()
    [False, True, False]
    """
    hits = np.zeros(len(found), bool)
    hits[matches(truth, found, overlap=overlap, by_probability=True)[:, 1]] = True
    return hits


class DetectionCurve(NamedTuple):
    """What is kept at each threshold on the probability. Every field has a row for each, from the highest down."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, hits: np.ndarray) -> Self:
        """Count the hits and false alarms among the segments that have at least each of these probabilities.

        Examples
        --------
        >>> [field.tolist() for field in DetectionCurve.of(np.array([0.9, 0.2, 0.9]), np.array([True, True, False]))]
        [[0.9, 0.2], [1, 2], [1, 1]]
        """
        negated, levels = np.unique(-probabilities, return_inverse=True)
        hit_counts = np.bincount(levels[hits], minlength=len(negated))
        false_counts = np.bincount(levels[~hits], minlength=len(negated))
        return cls(-negated, hit_counts.cumsum(), false_counts.cumsum())

    def thinned(self, points: int) -> "DetectionCurve":
        """Keep at most this many thresholds: corners of the curve, spread evenly along it, and both of its ends."""
        if len(self.thresholds) <= points:
            return self
        is_corner = np.diff(self.hits, n=2) != 0
        corners = np.flatnonzero(np.concatenate([[True], is_corner, [True]]))
        rows = corners[np.unique(np.linspace(0, len(corners) - 1, points).round().astype(int))]
        return DetectionCurve(*(field[rows] for field in self))


def pooled_hits(truths: Sequence[Segments], found: Sequence[Segments], *, overlap: float = HIT_IOU) -> np.ndarray:
    """Give `is_hit` for the segments of several recordings, one after another."""
    return np.concatenate([is_hit(*pair, overlap=overlap) for pair in zip(truths, found, strict=True)])
