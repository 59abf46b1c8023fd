"""The data of a page's viewer, as JSON: the scripts in templates/scripts/ read it."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from hardist.core.digest import digest
from hardist.core.segments import Segments, Timeline
from hardist.io.storage import public
from hardist.report.colours import colour

NO_ACTION = "no action"
_SPARE_COLOURS = 20
"""For the labels that a user types."""

ReviewMode = Literal["bouts", "stretches", "hits", "clips"]
"""What the user checks: any bout of whole timelines, suggested stretches, the hits of a search, or classified clips."""

Data = dict[str, Any]
"""Either `{"content": ...}`, or `{"script": link}` for a file beside the page that holds the content."""


class Source(TypedDict, total=False):
    """One way to play a recording."""

    video: str
    """A link or a data URI."""
    figures: Data
    """From `pose_data.figure_data`."""
    start: float
    """The second of the recording at which the video begins."""
    excerpt: bool
    """Whether it holds only a part of the recording."""
    drawn: bool
    """Whether it is a copy with the results drawn on it."""


class Entry(TypedDict):
    """What the page knows of a timeline before it loads the bouts. Times are in seconds."""

    key: str
    """A digest of the model's answer, by which the user's edits are kept."""
    name: str
    path: str
    """Absolute, for the manifest of corrections."""
    person: str | None
    columns: list[tuple[str, str]]
    start: float
    end: float
    fps: float
    secondsSeen: float
    count: int
    leastSure: float
    """The lowest certainty among the bouts."""
    agreement: float | None
    data: Data
    """From `timeline_data`."""
    sources: list[Source]
    """To be tried in turn."""
    reason: NotRequired[str]
    """Why there is no source."""
    boxes: NotRequired[Data]
    """From `pose_data.box_data`."""
    whole: NotRequired[bool]
    """Whether its one bout is a clip that was given as a whole file."""
    untimed: NotRequired[bool]
    """Whether the file has no frame rate, so that corrections are saved in frames."""


class Card(TypedDict):
    """A bout that plays as a loop, and leads to its place in the viewer."""

    timeline: int
    bout: int
    """Its position among the found bouts, or among the `labelled` ones."""
    labelled: bool
    start: float
    end: float
    loop: NotRequired[Source]
    """Without it, the timeline's own sources are played."""


def viewer_data(
    actions: Sequence[str],
    entries: Sequence[Entry],
    cards: Sequence[Card],
    out: str,
    review: ReviewMode | None,
    *,
    exclusive: bool = False,
) -> dict[str, Any]:
    """Put a viewer together. The browser keeps edits apart by `out`. If actions are `exclusive`, none overlap."""
    return {
        "actions": list(actions),
        "colours": [colour(number) for number in range(len(actions) + _SPARE_COLOURS)],
        "timelines": list(entries),
        "cards": list(cards),
        "review": review,
        "storageKey": f"hardist {digest(out, review)}",
        "exclusive": exclusive,
    }


def timeline_data(found: Timeline, truth: Timeline | None, intervals: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Give the part of a timeline that the page loads when it is first seen. `intervals` are those of its totals."""

    def spans(parts: Segments | None) -> list[list[float]] | None:
        if parts is None:
            return None
        return list(found.clock.seconds(np.column_stack([parts.start, parts.end])).round(3).tolist())

    ranges = {
        measure: [bounds.round(1).tolist() if np.isfinite(bounds).all() else None for bounds in by_action]
        for measure, by_action in intervals.items()
    }
    return {
        "found": packed_bouts(found),
        "labelled": None if truth is None else packed_bouts(truth),
        "seen": spans((truth or found).seen),
        "unfamiliar": spans(found.unfamiliar),
        "intervals": ranges if any(map(any, ranges.values())) else None,
    }


def packed_bouts(timeline: Timeline) -> list[int]:
    """Give five numbers for each bout.

    They are its label, the milliseconds since the last start and until its end, its certainty (the probability in
    percent, or -1), and 1 if it is unfamiliar.
    """
    bouts = timeline.segments
    starts, ends = np.rint(1000 * timeline.starts), np.rint(1000 * timeline.ends)
    certainty = np.nan_to_num(np.rint(100 * bouts.probability), nan=-1)
    columns = bouts.label, np.diff(starts, prepend=0), ends - starts, certainty, bouts.familiar == 0
    return list(np.column_stack(columns).astype(int).ravel().tolist())


def short_names(paths: Sequence[str]) -> list[str]:
    """Drop the folders that all the paths share.

    Examples
    --------
    >>> short_names(["/lab/day1/a.mp4", "/lab/day2/a.mp4"])
    ['day1/a.mp4', 'day2/a.mp4']
    """
    split = [public(path).replace("\\", "/").split("/") for path in paths]
    levels = zip(*(parts[:-1] for parts in split), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return ["/".join(parts[shared:]) for parts in split]
