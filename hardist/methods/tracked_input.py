"""People in video as a source: their poses for the skeleton methods, and one person's crop for the video methods."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Stretch
from hardist.core.settings import Section
from hardist.core.subjects import Subject
from hardist.core.tracks import Tracks
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.methods.base import Extractor, Input, Inspect, Source
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.weights import require_extra
from hardist.readers.poses.lanes import in_lanes
from hardist.readers.poses.matching import in_layout
from hardist.readers.poses.missing import confident
from hardist.readers.poses.reading import NobodyError, SkeletonSettings, frames_of, position_of, skeleton_features
from hardist.readers.video import Frame, VideoSettings
from hardist.vision.boxes import steady_window
from hardist.vision.pose_series import resampled

if TYPE_CHECKING:
    from hardist.report.view import Panel, View


@dataclass(frozen=True)
class TrackedSource(Source):
    """Gives one item: the whole clip's poses, resampled like its pictures so that the two can be fused."""

    skeleton: SkeletonSettings
    people: TrackingSettings
    rate: float

    @property
    def fps(self) -> float:
        return self.rate

    def key(self) -> dict[str, Any]:
        skeleton = self.skeleton.model_dump(mode="json", include={"layout", "dimensions", "people", "min_confidence"})
        return skeleton | {"fps": self.rate, "tracking": self.people.key()}

    def tracking(self, person: str | None) -> TrackingSettings:
        return self.people

    def read(self, path: str, stretch: Stretch) -> Iterable[Arrays]:
        from hardist.people.tracking.video import track_video

        return self.read_subject(path, Subject(stretch, None, {self.people: track_video(path, self.people, stretch)}))

    def read_subject(self, path: str, subject: Subject) -> Iterable[Arrays]:
        tracks = subject.tracks[self.people]
        stretch = subject.stretch
        clock = tracks.clock
        assert clock, "The tracks of a video have its clock."
        start, end = stretch.frames(clock.times)
        seconds = self.features_clock(clock, stretch).times[:-1]
        positions = clock.positions(seconds).clip(start, end - 1) - start
        if subject.person is None:
            crowd = _crowd_size(tracks.between(start, end))
            tracks = in_lanes(confident(tracks.between(start, end), 0))
        else:
            crowd = int(len(rows_of(tracks.between(start, end), subject.person).frame) > 0)
        try:
            arrays = resampled(skeleton_features(tracks, self.skeleton, stretch, subject.person), positions)
        except NobodyError:
            arrays = nobody_features(self.skeleton, len(positions))
        yield arrays | {"people": np.maximum(arrays["people"], crowd)}


def _crowd_size(tracks: Tracks) -> int:
    """Count the people who are there together, with or without joints, in the busiest fifth of the occupied frames."""
    counts = np.unique(tracks.frame, return_counts=True)[1]
    return int(np.quantile(counts, 0.8, method="lower")) if len(counts) else 0


def rows_of(tracks: Tracks, person: str) -> Tracks:
    """Select one person's rows, with or without joints. A video of nobody has none, whoever is named."""
    return tracks.take(np.asarray(tracks.person == position_of(person, tracks.people))) if tracks.people else tracks


def nobody_features(settings: SkeletonSettings, frames: int) -> Arrays:
    """Make `skeleton_features` with no rows, which a model leaves unanswered."""
    assert settings.layout
    people = settings.people or 1
    joints = np.zeros((0, people, len(settings.layout.joints), settings.dimensions or 2), np.float32)
    found = np.zeros(joints.shape[:3], bool)
    rows = {"joints": joints, "seen": np.zeros((0, people), bool), "found": found, "time": np.zeros(0, np.int32)}
    return rows | {"frames": np.array(frames), "people": np.array(0)}


class TrackedInput(Input):
    """The features are those of a pose file, so every head on poses takes them, whatever it was trained on."""

    sections: tuple[type[Section], ...] = (SkeletonSettings, TrackingSettings, VideoSettings)

    @property
    def source(self) -> TrackedSource:
        skeleton, video = self.settings[SkeletonSettings], self.settings[VideoSettings]
        if skeleton.min_confidence is None:
            # The network's guess at a hidden joint, such as the far leg, beats filling it in.
            skeleton = skeleton.model_copy(update={"min_confidence": 0.0})
        # A model of pose files must see video at the rate of those files.
        return TrackedSource(skeleton, self.settings[TrackingSettings], skeleton.model_fps or video.fps)

    def extractor(self) -> Extractor:
        return PoseExtractor()

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "tracked", {"version": 2}

    def settle(self, inspect: Inspect) -> Mapping[str, Any]:
        source = self.source
        self.check()
        given = source.skeleton
        tracking = source.people.pinned()
        return {
            **({} if given.layout else {"skeleton.layout": tracking.layout.name}),
            **({"tracking.weights": storage.absolute(tracking.weights)} if tracking.weights else {}),
            "skeleton.dimensions": given.dimensions or 2,
            "skeleton.people": given.people or 1,
            "skeleton.min_confidence": given.min_confidence,
            "skeleton.model_fps": source.fps,
            "video.fps": source.fps,
            "tracking.digest": tracking.digest,
            "tracking.detector": tracking.detector,
        }

    def check(self) -> None:
        """Raise `InputError` unless the joints that are found in video fit the layout."""
        require_extra()
        if layout := self.settings[SkeletonSettings].layout:
            names = self.settings[TrackingSettings].joint_names
            try:
                joints = in_layout(np.ones((1, len(names), 2), np.float32), names, layout)
            except ClipError:
                joints = None
            if joints is None or not layout.bones:
                raise InputError(
                    f"The joints of the layout {layout.name} ({', '.join(layout.joints[:3])}, ...) cannot be matched "
                    "by name to those that are found in video. Give pose files, or train on video."
                )

    def panels(self, view: "View") -> Iterable["Panel"]:
        from hardist.methods.tracked_panels import panels

        return panels(view, self)


def person_crops(frames: Iterable[Frame], subject: Subject, tracks: Tracks, fps: float) -> Iterator[Frame]:
    """Crop a steady window on the subject's person from the frames that `read_video` gives of its stretch."""
    assert subject.person is not None
    person = rows_of(tracks, subject.person)
    if not len(person.frame):
        raise NobodyError("Nobody is in any frame.")
    within = person.between(*frames_of(tracks, subject.stretch))
    if len(within.frame):  # They may be away for a whole piece of a long recording.
        person = within
    corners, size = steady_window(person)
    clock = tracks.clock
    assert clock, "The tracks of a video have its clock."
    rows = np.searchsorted(clock.seconds(person.frame + 1), subject.stretch.sampled(clock, fps).times[:-1], "right")
    before = crop = None
    for number, frame in enumerate(frames):
        if crop is None or frame is not before:
            left, top = corners[min(rows[min(number, len(rows) - 1)], len(corners) - 1)].tolist()
            crop = frame.cropped(left, top, *size)
            before = frame
        yield crop


class PoseExtractor:
    """The features of poses are the one item that their source gives."""

    def push(self, arrays: Arrays, /) -> None:
        self._arrays = arrays

    def finish(self) -> Arrays:
        return self._arrays
