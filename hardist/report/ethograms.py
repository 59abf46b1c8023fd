"""Timelines as the page shows them: each recording's bouts, and the tables around them. All results are JSON."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.segments import Timeline
from hardist.io.storage import public

NO_ACTION = "no action"
_MOST_POINTS = 3000


class Player(NamedTuple):
    """How a recording is played. One of the three is set."""

    video: Sequence[str] = ()
    """Links to try in turn."""
    figures: str = ""
    """The link to a script from `previews.figure_script`, which is also its key."""
    reason: str = ""
    """Why it cannot be."""


def recording_name(timeline: Timeline) -> str:
    return public(timeline.path) + ("" if timeline.person is None else f" · person {timeline.person}")


def ethogram(
    found: Timeline, player: Player, truth: Timeline | None = None, agreement: float | None = None
) -> dict[str, Any]:
    """One recording for the viewer. Its `bouts` are read only when it is first seen, so they stand apart."""
    return {
        "about": {
            "name": recording_name(found),
            "seconds": round(float(found.times[-1]), 3),
            "count": len(found.segments),
            "agreement": agreement,
            **player._asdict(),
        },
        "bouts": {"found": _bouts(found), "labelled": None if truth is None else _bouts(truth)},
    }


def action_totals(timelines: Sequence[Timeline]) -> list[dict[str, Any]]:
    """For each class, its `bouts`, their `seconds`, and its `share` of all the time."""
    bouts = np.sum([np.bincount(t.segments.label, minlength=len(t.classes)) for t in timelines], axis=0)
    seconds, everything = np.sum(list(map(_seconds, timelines)), axis=0), sum(t.duration for t in timelines)
    columns = zip(timelines[0].classes, bouts.tolist(), seconds.tolist(), strict=True)
    return [{"action": name, "bouts": n, "seconds": time, "share": time / everything} for name, n, time in columns]


def total_points(pairs: Iterable[tuple[Timeline, Timeline]]) -> list[dict[str, Any]]:
    """For each recording and action that either timeline has, the seconds `labelled` and `found`."""
    points = [
        {"recording": recording_name(found), "label": label, "labelled": round(labelled, 2), "found": round(called, 2)}
        for truth, found in pairs
        for label, (labelled, called) in enumerate(zip(_seconds(truth).tolist(), _seconds(found).tolist(), strict=True))
        if labelled or called
    ]
    return points[:: max(-(-len(points) // _MOST_POINTS), 1)]


def _seconds(timeline: Timeline) -> np.ndarray:
    return np.bincount(timeline.segments.label, timeline.ends - timeline.starts, len(timeline.classes)).astype(float)


def _bouts(timeline: Timeline) -> list[int]:
    """Four numbers a bout: its label, the milliseconds since the last start and to its end, and its percent or -1."""
    starts, ends = np.rint(1000 * timeline.starts), np.rint(1000 * timeline.ends)
    percent = np.nan_to_num(np.rint(100 * timeline.segments.probability), nan=-1)
    columns = timeline.segments.label, np.diff(starts, prepend=0), ends - starts, percent
    return list(np.column_stack(columns).astype(int).ravel().tolist())
