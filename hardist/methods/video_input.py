"""Video as a source, and the base of the inputs that extract features from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.settings import Section, Settings
from hardist.core.subjects import Subject
from hardist.io import storage
from hardist.methods.base import Input, Inspect, Source
from hardist.people.tracking.settings import TrackingSettings
from hardist.readers.video import Frame, VideoSettings, read_video
from hardist.readers.video_facts import short_side

_SIZES_SAMPLED = 15
_LEAST_CONTRAST = 6
"""Grey levels within which a picture is plain: noise and compression leave a few even in a black one."""


@dataclass(frozen=True)
class VideoSource(Source):
    """Gives one `Frame` at a time, all of one size, at least one a clip."""

    video: VideoSettings
    people: TrackingSettings = field(default_factory=TrackingSettings)
    """The tracking settings for a clip of one person, which is cropped to that person."""

    @property
    def fps(self) -> float:
        return self.video.fps

    def key(self) -> dict[str, Any]:
        tracking = self.people.key()
        crop = {} if tracking == TrackingSettings().key() else {"crop": tracking}
        return {"version": 3} | self.video.model_dump(mode="json") | crop

    def read(self, path: str, stretch: Stretch) -> Iterator[Frame]:
        return read_video(path, self.video, stretch)

    def tracking(self, person: str | None) -> TrackingSettings | None:
        return None if person is None else self.people

    def read_subject(self, path: str, subject: Subject) -> Iterator[Frame]:
        frames = self.read(path, subject.stretch)
        if subject.person is None:
            return frames
        from hardist.methods.tracked_input import person_crops

        return person_crops(frames, subject, subject.tracks[self.people], self.fps)

    def shows_something(self, item: Frame, before: Frame | None) -> bool:
        """Look for a new picture that is not plain. Resampling repeats one picture for as long as it lasts."""
        return before is not None and item is not before and bool(np.ptp(item.grey) > _LEAST_CONTRAST)


class VideoInput(Input):
    sections: tuple[type[Section], ...] = (VideoSettings,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # The crops of single people depend on the tracker, so every model of video keeps its settings.
        self.sections = (*self.sections, TrackingSettings)

    @property
    def source(self) -> VideoSource:
        return VideoSource(self.settings[VideoSettings], self.settings[TrackingSettings])

    def settle(self, inspect: Inspect) -> Mapping[str, Any]:
        return self.pinned_tracking() | self._pinned_size(inspect)

    def pinned_tracking(self) -> dict[str, Any]:
        """Pin the networks that the user named for tracking, so that the model finds and recognises them later."""
        tracking = self.settings[TrackingSettings]
        if not tracking.weights:
            return {}
        return {"tracking.weights": storage.absolute(tracking.weights), "tracking.digest": tracking.pinned().digest}

    def _pinned_size(self, inspect: Inspect) -> dict[str, Any]:
        """Pin the typical size of the training frames, to which all video is then shrunk or enlarged."""
        video = self.settings[VideoSettings]
        if not video.short_side or video.enlarge is not None:
            return {}
        outcomes = inspect(short_side, VideoSettings.model_validate({}), _SIZES_SAMPLED)
        sides = [outcome for outcome in outcomes if isinstance(outcome, int)] or [video.short_side]
        return {"video.short_side": min(video.short_side, median_low(sides)), "video.enlarge": True}
