"""Timelines as rows: a segment to a row, and the totals of each action."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from hardist.core.segments import Timeline

SEGMENT_COLUMNS = ("start_frame", "end_frame", "start", "end", "predicted", "score", "probability")
TOTAL_COLUMNS = ("action", "bouts", "seconds", "share", "mean_seconds", "first_start")
BIN_COLUMNS = ("bin_start", "bin_end")


def segment_cells(timeline: Timeline) -> Iterator[list[Any]]:
    """`SEGMENT_COLUMNS` for each segment."""
    seconds = np.column_stack([timeline.starts, timeline.ends]).round(3).tolist()
    for one, span in zip(timeline.segments, seconds, strict=True):
        probability = None if math.isnan(one.probability) else round(one.probability, 4)
        yield [one.start, one.end, *span, timeline.classes[one.label], one.score, probability]


def total_cells(timeline: Timeline, since: float, until: float) -> Iterator[list[Any]]:
    """`TOTAL_COLUMNS` for each action, between two times in seconds.

    A bout that crosses either time is counted, and averaged, where it starts. Its seconds go where they fall.
    """
    starts, ends = timeline.starts, timeline.ends
    inside, begun = ends.clip(since, until) - starts.clip(since, until), (starts >= since) & (starts < until)
    for label, action in enumerate(timeline.classes):
        own = timeline.segments.label == label
        seconds, counted = float(inside[own].sum()), own & begun
        mean, first = None, None
        if counted.any():
            mean, first = round(float((ends - starts)[counted].mean()), 3), round(float(starts[counted].min()), 3)
        yield [action, int(counted.sum()), round(seconds, 3), round(seconds / (until - since), 6), mean, first]


def binned_cells(timeline: Timeline, seconds: float) -> Iterator[list[Any]]:
    """`BIN_COLUMNS` and `TOTAL_COLUMNS`, for each bin of so many seconds. The last ends with the recording."""
    end = timeline.clock.end
    edges = [number * seconds for number in range(max(math.ceil(end / seconds - 1e-6), 1))]
    for since, until in pairwise([*edges, end]):
        yield from ([round(since, 3), round(until, 3), *cells] for cells in total_cells(timeline, since, until))
