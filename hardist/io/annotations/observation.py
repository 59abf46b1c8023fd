"""What every annotation format is read into, and what every writer shares."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from hardist.io import storage

if TYPE_CHECKING:
    from hardist.core.segments import Timeline

ANNOTATED = "annotated"
"""The name of an action that marks which parts of a recording were watched, and is no class."""


class Event(NamedTuple):
    """One bout, on its observation's clock. A point event ends where it starts, and one never closed ends at inf."""

    action: str
    start: float
    end: float
    subject: str = ""
    tier: str = ""
    """Where the tool keeps events in named rows. The name may then be the action, and `action` only a tick."""
    modifiers: tuple[str, ...] = ()


class Media(NamedTuple):
    """A recording as an annotation file names it."""

    name: str
    length: float | None = None
    """In seconds."""
    fps: float | None = None
    aliases: tuple[str, ...] = ()
    """Other places that the file gives for it: an absolute path beside a relative one, or the video's pose file."""


class View(NamedTuple):
    """Recordings from one camera, which play one after another."""

    files: Sequence[Media]
    start: float = 0
    """The time of an event that happens as the first file begins."""


@dataclass
class Observation:
    """One session that someone annotated."""

    name: str
    views: list[View]
    """The main camera first. There are none if the session was watched live."""
    events: list[Event] = field(default_factory=list)
    unit: Literal["seconds", "frames", "unstated"] = "seconds"
    """Frames are those of the file, from 0, end excluded. "unstated" are such frames at a rate that is not given."""
    total: float | None = None
    """The length of all the main camera's files, where the tool states it and may have left some of them out."""
    whole: bool = False
    """Whether the events label the recording as one clip."""
    variables: dict[str, str] = field(default_factory=dict)
    """What the user noted about the session, such as BORIS's independent variables."""
    model_labelled: bool = False
    """Whether it began as an export of hardist's."""


@dataclass
class Annotations:
    """The content of one annotation file."""

    observations: list[Observation]
    reading: list[str] = field(default_factory=list)
    """Sentences on how the file was understood. The same sentence from many files is printed once."""
    actions: list[str] = field(default_factory=list)
    """The actions that the file offers for scoring, if it lists them: an ethogram, or a controlled vocabulary."""


def one_file(name: str, start: float = 0, aliases: Iterable[str | None] = ()) -> list[View]:
    """Make the views of an observation of a single recording."""
    return [View([Media(name, aliases=tuple(filter(None, aliases)))], start)]


@dataclass(frozen=True)
class Recording:
    """The timelines of one file, ready to be written: one for the whole scene, or one for each person."""

    name: str
    """Unique within the export, and fit to be a file's name."""
    timelines: Sequence["Timeline"]
    partly: bool
    """Whether only a timeline's `seen` parts count as annotated or, if it has none, only its segments."""
    video: str | None = None
    """For a pose file, the video that it was made from."""

    @property
    def place(self) -> str:
        """The absolute path of the file for the tool to play, or its URL without any secret."""
        return storage.public(self.video or self.timelines[0].url or self.timelines[0].path)

    @property
    def poses(self) -> str | None:
        """The pose file that the timelines are about, if its video is played in its place."""
        return storage.public(self.timelines[0].url) if self.video else None

    def events(self) -> Iterator[Event]:
        """List the bouts in seconds, person by person and then in order of start."""
        for timeline in self.timelines:
            subject = "" if timeline.person is None else f"person {timeline.person}"
            for action, start, end in zip(timeline.actions, timeline.starts, timeline.ends, strict=True):
                yield Event(action, float(start), float(end), subject)
            if self.partly:
                parts = timeline.segments if timeline.seen is None else timeline.seen
                starts, ends = timeline.clock.seconds([parts.start, parts.end]).tolist()
                yield from (Event(ANNOTATED, *span, subject) for span in merged(zip(starts, ends, strict=True)))
            elif not len(timeline.segments) and subject:
                yield Event(ANNOTATED, 0, timeline.clock.end, subject)


def actions_of(recordings: Sequence[Recording]) -> list[str]:
    """List every action that a corrector may want to choose, found or not."""
    known = (name for recording in recordings for timeline in recording.timelines for name in timeline.classes)
    used = (event.action for recording in recordings for event in recording.events())
    return list(dict.fromkeys([*known, *used]))


def milliseconds(second: float) -> int:
    """Round down to milliseconds, so that the time never passes the frame that it stands for."""
    return math.floor(second * 1000 + 1e-6)


def merged(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Sort spans, and join those that overlap. Two that only touch stay two.

    Examples
    --------
    >>> merged([(4, 6), (0, 2), (1, 4)])
    [(0, 4), (4, 6)]
    """
    kept: list[tuple[float, float]] = []
    for start, end in sorted(set(spans)):
        if kept and start < kept[-1][1]:
            kept[-1] = kept[-1][0], max(kept[-1][1], end)
        else:
            kept.append((start, end))
    return kept
