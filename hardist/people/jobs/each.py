"""`--each-person`: from clips to a clip for each person in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from hardist.core.clips import Clip, Stretch
from hardist.core.segments import Segments
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.methods.base import Method
from hardist.methods.tracked_input import rows_of
from hardist.people.jobs.stage import check_inputs, track, with_track_store
from hardist.people.jobs.tracks import TrackedVideo
from hardist.people.tracking.settings import TrackingSettings
from hardist.pipeline.clip_map import map_clips, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import NobodyError, SkeletonSettings, frames_of, read_tracks
from hardist.vision.boxes import Box, typical_box

_FEWEST_FRAMES = 5
"""Whoever is in fewer, and not in half of a very short clip, is a pose estimator's slip."""


class Person(NamedTuple):
    """One track within a clip."""

    name: str
    seen: Segments
    """The runs of the file's frames in which they are in the picture."""
    box: Box


@dataclass(frozen=True)
class TrackReader:
    """Gives everyone in a whole file, on a worker."""

    skeleton: SkeletonSettings
    tracking: TrackingSettings | None
    """None for pose files."""
    timeout: float | None
    store: str

    def __call__(self, file: ClipFile) -> Tracks:
        if self.tracking:
            return TrackedVideo.of(file, self.tracking, self.timeout, self.store).tracks()
        return read_guarded(file, self.timeout, read_tracks, self.skeleton)


@dataclass
class People:
    """Who is in some clips."""

    columns: ClassVar[list[str]] = list(Box._fields)

    session: Session
    """The one to go on with: it keeps the tracks, with or without an OUT."""
    reader: TrackReader
    found: dict[Clip, Person] = field(default_factory=dict)
    """In the order of the clips. Each key is one of them with its `person` set."""
    files: dict[str, ClipFile] = field(default_factory=dict)
    """By `Clip.url`, those that could be read."""
    nobody: list[Clip] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def clips(self) -> list[Clip]:
        return list(self.found)

    def cells(self, clip: Clip) -> list[float]:
        """Fill the `columns` for one of the `clips`."""
        return [float(f"{value:.5g}") if abs(value) < 10 else round(value, 1) for value in self.found[clip].box]

    def presence(self, clip: Clip) -> tuple[int, int]:
        """Give the first frame in which the person of one of the `clips` is seen, and the one after the last."""
        seen = self.found[clip].seen
        return int(seen.start[0]), int(seen.end[-1])

    def while_present(self, clip: Clip) -> Clip:
        """Cut one of the `clips` to the frames in which its person is there."""
        return replace(clip, stretch=Stretch(*self.presence(clip)))


def people_in(session: Session, method: Method, clips: Sequence[Clip]) -> People:
    """Find everyone in some clips, which are videos or pose files as the method takes them. Videos are tracked here.

    A clip that names its person keeps only that one.
    """
    located, failures = locate(clips)
    files, tracking = list(located.values()), None
    if method.kind == "video":
        check_inputs(method.inputs.values())
        session, tracking = with_track_store(session), method.settings[TrackingSettings]
        track(session, files, tracking, whole=True)
    reader = TrackReader(method.settings[SkeletonSettings], tracking, session.timeout, session.store_url)
    people = People(session, reader, failures=failures)
    for file, outcome in zip(files, map_clips(session.pool, _people_of_clip, files, reader), strict=True):
        if isinstance(outcome, Failure):
            people.failures.append(outcome)
            continue
        people.files[file.clip.url] = file
        people.found |= {replace(file.clip, person=person.name): person for person in outcome}
        if not outcome:
            people.nobody.append(file.clip)
    return people


def _people_of_clip(file: ClipFile, reader: TrackReader) -> list[Person]:
    try:
        tracks = reader(file)
    except NobodyError:
        return []
    start, end = frames_of(tracks, file.clip.stretch)
    tracks = tracks.between(start, end)
    if file.clip.person is not None:
        tracks = rows_of(tracks, file.clip.person)
    fewest = min(_FEWEST_FRAMES, (end - start) / 2)
    return [
        Person(name, _runs_of(rows.frame), typical_box(rows))
        for name, rows in tracks.each_person()
        if len(rows.frame) >= fewest
    ]


def _runs_of(frames: np.ndarray) -> Segments:
    """Find the runs of consecutive numbers among sorted frames."""
    first = int(frames[0])
    return Segments.where(np.bincount(frames - first) > 0).shifted(first)
