"""From the scores of windows to the best stretches, by non-maximum suppression in time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hardist.searching.windows import Windows

_OWN_BASELINE = 16
"""A recording with this many windows is judged against its own median score, and a shorter one against that of all."""
_PART_OF_HIT, _SAME_MOMENT = 0.75, 0.5
"""How high a neighbouring window must score, from 0 at that median to 1 at the peak."""
_MOST_NEIGHBOURS = 7
"""On each side of a hit's best window."""


class Moment(NamedTuple):
    """A stretch of a clip, in seconds."""

    clip: int
    start: float
    end: float
    score: float


def best_moments(windows: Windows, scores: np.ndarray) -> Iterator[Moment]:
    """Yield the peaks of the scores, best first.

    A peak claims the windows that overlap or touch it, and those around it for as long as they stay high. So a long
    bout is one hit. Where windows do not overlap, the hit also takes in neighbours that score nearly as well.

    Parameters
    ----------
    windows : Windows
    scores : (windows,) float

    Returns
    -------
    iterator of Moment

    Examples
    --------
    >>> windows = Windows.of([(10 * n, 10 * n + 10) for n in range(7)], 70, np.zeros((7, 0)))
    >>> next(best_moments(windows, np.array([0, 8, 9, 0, 0, 5, 0])))
    Moment(clip=0, start=10.0, end=30.0, score=9.0)
    """
    claimed = np.zeros(len(windows), bool)
    overall_median = np.median(scores)
    for peak in np.argsort(-scores, kind="stable"):
        if claimed[peak]:
            continue
        rows = slice(*windows.clip.searchsorted([windows.clip[peak], windows.clip[peak] + 1]))
        starts = windows.start[rows]
        ends = windows.end[rows]
        clip_scores = scores[rows]
        centre = int(peak - rows.start)
        baseline = min(
            np.median(clip_scores) if len(clip_scores) >= _OWN_BASELINE else overall_median, clip_scores[centre]
        )
        height = np.where(claimed[rows], -np.inf, clip_scores - baseline)

        first = last = centre
        if (starts[1:] >= ends[:-1]).all():
            first, last = _run(height > _PART_OF_HIT * height[centre], centre, starts, ends)
            first, last = max(first, centre - _MOST_NEIGHBOURS), min(last, centre + _MOST_NEIGHBOURS)
        yield Moment(int(windows.clip[peak]), float(starts[first]), float(ends[last]), float(clip_scores[centre]))

        first, last = _run(height > _SAME_MOMENT * height[centre], centre, starts, ends)
        claimed[rows] |= (starts <= ends[last]) & (ends >= starts[first])


def _run(high: np.ndarray, at: int, starts: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """Find the first and the last of the windows that are joined to window `at` by high ones, with no gap in time."""
    first = last = at
    while first > 0 and high[first - 1] and ends[first - 1] >= starts[first]:
        first -= 1
    while last + 1 < len(high) and high[last + 1] and starts[last + 1] <= ends[last]:
        last += 1
    return first, last
