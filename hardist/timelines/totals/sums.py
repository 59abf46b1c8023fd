"""The time that each action takes, summed for the figures and the pages."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hardist.core.segments import Timeline

_MOST_POINTS = 3000


def seconds_by_class(timeline: Timeline) -> np.ndarray:
    return np.bincount(timeline.segments.label, timeline.ends - timeline.starts, len(timeline.classes)).astype(float)


def action_totals(timelines: Sequence[Timeline]) -> list[dict[str, Any]]:
    """For each class, its `bouts`, their `seconds`, and its `share` of all the time."""
    bouts = np.sum([np.bincount(t.segments.label, minlength=len(t.classes)) for t in timelines], axis=0)
    seconds, everything = (
        np.sum(list(map(seconds_by_class, timelines)), axis=0),
        sum(t.clock.duration for t in timelines),
    )
    columns = zip(timelines[0].classes, bouts.tolist(), seconds.tolist(), strict=True)
    return [{"action": name, "bouts": n, "seconds": time, "share": time / everything} for name, n, time in columns]


def total_points(recordings: Iterable[tuple[str, Timeline, Timeline]]) -> list[dict[str, Any]]:
    """For each named recording, and each action that either of its timelines has, the seconds labelled and found."""
    points = []
    for name, *timelines in recordings:
        seconds = np.column_stack([seconds_by_class(timeline) for timeline in timelines])
        points += [
            {"recording": name, "label": label, "labelled": labelled, "found": found}
            for label, (labelled, found) in enumerate(seconds.round(2).tolist())
            if labelled or found
        ]
    return points[:: max(-(-len(points) // _MOST_POINTS), 1)]
