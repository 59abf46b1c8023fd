"""Video as a source, and the base of the inputs that extract features from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.settings import Section
from hardist.core.subjects import Subject
from hardist.methods.base import Input, Source
from hardist.people.tracking.settings import TrackingSettings
from hardist.readers.video import Frame, VideoSettings, read_video

_LEAST_CONTRAST = 6
"""Grey levels within which a picture is plain: noise and compression leave a few even in a black one."""


@dataclass(frozen=True)
class VideoSource(Source):
    """Gives one `Frame` at a time, all of one size, at least one a clip."""

    video: VideoSettings
    people: TrackingSettings = field(default_factory=TrackingSettings)
    """For a clip of one person, of whom it gives a crop."""

    @property
    def fps(self) -> float:
        return self.video.fps

    def key(self) -> dict[str, Any]:
        tracking = self.people.key()
        crop = {} if tracking == TrackingSettings().key() else {"crop": tracking}
        return {"version": 2} | self.video.model_dump(mode="json") | crop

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
        """A single picture is given again and again, for as long as it lasts."""
        return before is not None and item is not before and bool(np.ptp(item.grey) > _LEAST_CONTRAST)


class VideoInput(Input):
    sections: tuple[type[Section], ...] = (VideoSettings,)

    @property
    def source(self) -> VideoSource:
        return VideoSource(self.settings[VideoSettings], self.settings[TrackingSettings])
