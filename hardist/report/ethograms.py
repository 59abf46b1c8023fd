"""Timelines as the page shows them: each recording's name, its player and its bouts, as JSON."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from hardist.core.segments import Timeline
from hardist.io.storage import public

NO_ACTION = "no action"


class Player(NamedTuple):
    """How a recording is played. One of the three is set."""

    video: Sequence[str] = ()
    """Links to try in turn."""
    figures: str = ""
    """The link to a script from `previews.figure_script`, which is also its key."""
    reason: str = ""
    """Why it cannot be."""


def recording_names(timelines: Sequence[Timeline]) -> list[str]:
    """Each one's path without the folders that all of them share, and its person."""
    paths = [public(timeline.path).split("/") for timeline in timelines]
    levels = zip(*(parts[:-1] for parts in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    people = ("" if timeline.person is None else f" · person {timeline.person}" for timeline in timelines)
    return ["/".join(parts[shared:]) + person for parts, person in zip(paths, people, strict=True)]


def ethogram(
    name: str, found: Timeline, player: Player, truth: Timeline | None = None, agreement: float | None = None
) -> dict[str, Any]:
    """One recording for the viewer. Its `bouts` are read only when it is first seen, so they stand apart."""
    return {
        "about": {
            "name": name,
            "seconds": round(found.clock.end, 3),
            "count": len(found.segments),
            "agreement": agreement,
            **player._asdict(),
        },
        "bouts": {"found": _bouts(found), "labelled": None if truth is None else _bouts(truth)},
    }


def _bouts(timeline: Timeline) -> list[int]:
    """Four numbers a bout: its label, the milliseconds since the last start and to its end, and its percent or -1."""
    starts, ends = np.rint(1000 * timeline.starts), np.rint(1000 * timeline.ends)
    percent = np.nan_to_num(np.rint(100 * timeline.segments.probability), nan=-1)
    columns = timeline.segments.label, np.diff(starts, prepend=0), ends - starts, percent
    return list(np.column_stack(columns).astype(int).ravel().tolist())
