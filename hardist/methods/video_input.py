"""Video as a source, and the base of the inputs that extract features from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hardist.core.clips import Stretch
from hardist.core.settings import Section
from hardist.methods.base import Input, Source
from hardist.readers.video import Frame, VideoSettings, read_video

_LEAST_CONTRAST = 6
"""Grey levels within which a picture is plain: noise and compression leave a few even in a black one."""


@dataclass(frozen=True)
class VideoSource(Source):
    """Gives one `Frame` at a time, all of one size, at least one a clip."""

    video: VideoSettings

    @property
    def fps(self) -> float:
        return self.video.fps

    def key(self) -> dict[str, Any]:
        return self.video.model_dump(mode="json")

    def read(self, path: str, stretch: Stretch) -> Iterator[Frame]:
        return read_video(path, self.video, stretch)

    def shows_something(self, item: Frame, before: Frame | None) -> bool:
        """A single picture is given again and again, for as long as it lasts."""
        return before is not None and item is not before and bool(np.ptp(item.grey) > _LEAST_CONTRAST)


class VideoInput(Input):
    sections: tuple[type[Section], ...] = (VideoSettings,)

    @property
    def source(self) -> VideoSource:
        return VideoSource(self.settings[VideoSettings])
