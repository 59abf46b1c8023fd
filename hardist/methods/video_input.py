"""What all methods for video share."""

from collections.abc import Iterator
from typing import ClassVar

from hardist.core.clips import Kind, Stretch
from hardist.methods.base import Method
from hardist.readers.video import Frame, VideoSettings, read_video


class VideoInput(Method):
    """A method whose extractor is pushed one `Frame` at a time, all of one size, at least one a clip."""

    kind: ClassVar[Kind] = "video"

    def reading(self) -> VideoSettings:
        return self.settings[VideoSettings]

    def read(self, path: str, stretch: Stretch) -> Iterator[Frame]:
        return read_video(path, self.reading(), stretch)
