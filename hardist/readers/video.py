"""Read video as a stream of upright frames of one size at a steady rate."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import ClassVar

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from pydantic import Field

from hardist.core import pulse
from hardist.core.clips import WHOLE, Stretch
from hardist.core.settings import Section
from hardist.errors import ClipError
from hardist.readers.colour import is_hdr, mend_tags, tone_mapped
from hardist.readers.decoding import MOST_PIXELS, Decoder, open_decoder
from hardist.readers.pictures import NO_RATE, PictureFolder, stated_rate

SLACK = 1e-4
"""Frames by which a sum of time stamps may be off through rounding."""
_WIDEST_PIXEL = 8
_Timed = Iterator[tuple[float, av.VideoFrame]]


class VideoSettings(Section):
    section: ClassVar[str] = "video"

    short_side: int = Field(
        180,
        ge=0,
        description="Frames are brought to it; 0 keeps them. Training on smaller video lowers it to that size.",
    )
    enlarge: bool | None = Field(
        default=None,
        description="Whether smaller frames are enlarged to `short_side`. By default training turns it on, so that a "
        "model sees all video at one size.",
    )
    fps: float = Field(25, gt=0, le=1000, description="Frames a second, resampled by time stamp.")


class Frame:
    """One picture, converted only when and as a method asks for it."""

    def __init__(self, picture: av.VideoFrame, view: "View") -> None:
        self._picture, self._view = picture, view

    @cached_property
    def grey(self) -> np.ndarray:
        """The picture as (height, width) uint8, at `video.short_side`."""
        return self._view.convert(self._picture, "gray", self._view.short_side, enlarge=self._view.enlarge)

    def rgb(self, short_side: int) -> np.ndarray:
        """Convert to (height, width, 3) uint8, shrunk from the full picture to `short_side`; 0 keeps its size."""
        return self._view.convert(self._picture, "rgb24", short_side)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height) as a player displays it: turned, with square pixels, and not shrunk."""
        return self._view.displayed

    def cropped(self, left: int, top: int, width: int, height: int) -> "Frame":
        """Cut a box of the displayed picture out as a frame of its own. Where it sticks out, the edge is repeated."""
        return _Crop(self, (left, top, width, height))


class _Crop(Frame):
    def __init__(self, whole: Frame, box: tuple[int, int, int, int]) -> None:
        super().__init__(whole._picture, whole._view)
        self._box = box

    @cached_property
    def grey(self) -> np.ndarray:
        return self._cut("gray", self._view.short_side)

    def rgb(self, short_side: int) -> np.ndarray:
        return self._cut("rgb24", short_side)

    @property
    def size(self) -> tuple[int, int]:
        return self._box[2:]

    def cropped(self, left: int, top: int, width: int, height: int) -> Frame:
        return _Crop(self, (self._box[0] + left, self._box[1] + top, width, height))

    def _cut(self, pixels: str, short_side: int) -> np.ndarray:
        """Shrink the whole picture as far as the box needs and then crop, to spare a conversion at full size."""
        left, top, width, height = self._box
        scale = min(1, (short_side or math.inf) / min(width, height))
        image = self._view.convert(self._picture, pixels, max(round(min(self._view.displayed) * scale), 1))
        full_width, full_height = self._view.displayed
        for axis, (start, length, full) in enumerate([(top, height, full_height), (left, width, full_width)]):
            centres = start + (np.arange(max(round(length * scale), 1)) + 0.5) / scale
            image = image.take(np.floor(centres * image.shape[axis] / full).astype(int), axis, mode="clip")
        return image


def read_video(path: str, settings: VideoSettings, stretch: Stretch = WHOLE) -> Iterator[Frame]:
    """Yield the frames of a local file: frame k is the picture shown k / fps seconds into the stretch.

    A stretch in seconds that starts at a multiple of 1 / fps gives the same frames as that part of the whole. Where
    sound begins before the pictures, the first picture stands for that time, as in a player.
    """
    if stretch.unit == "seconds":
        require_rate(path)
    if stretch.seconds:
        stretch.frames(cached_frame_times(path))
    with open_decoder(path) as decoder:
        if stretch.unit == "frames" and stretch != WHOLE:
            timed = _timed_from_first(_pictures_by_frame(decoder, path, stretch))
            count = math.inf
        else:
            timed = _pictures_by_time(decoder, stretch)
            count = math.inf if stretch.end is None else (stretch.end - stretch.start) * settings.fps - SLACK
        view = None
        yielded = 0
        for picture, until in resample(timed, settings.fps, decoder.interval):
            view = view or View(picture, decoder.pixel_aspect, settings.short_side, bool(settings.enlarge))
            frame = Frame(picture, view)
            while yielded < min(until, count):
                pulse.beat()
                yield frame
                yielded += 1
            if yielded >= count:
                break
    if not yielded:
        raise ClipError("the stretch starts after the end of the file. Correct its start, or its unit")


def read_own_frames(
    path: str, start: int = 0, end: int | None = None, *, short_side: int = 0
) -> Iterator[tuple[float, Frame]]:
    """Yield frames `start` to `end` of a local file, not resampled, each with its time from `frame_times`.

    The range may reach past the end of the file. `short_side` is the size of `Frame.grey`.
    """
    with open_decoder(path) as decoder:
        view = None
        for time, picture in islice(_pictures_from(decoder, path, start), None if end is None else max(end - start, 0)):
            view = view or View(picture, decoder.pixel_aspect, short_side)
            yield time, Frame(picture, view)


def require_rate(path: str) -> None:
    """Raise a `ClipError` for a folder of pictures that states no frame rate. Call it before reporting seconds."""
    if os.path.isdir(path) and not stated_rate(path):
        raise ClipError(NO_RATE)


def frame_times(path: str) -> np.ndarray:
    """List when each frame is shown, in seconds on a player's clock, and then when the last one ends."""
    with open_decoder(path) as decoder:
        times = decoder.times()
        return np.append(times, times[-1] + decoder.interval)


def cached_frame_times(path: str) -> np.ndarray:
    """Give `frame_times`, cached for the latest file, since a file's stretches come one after another."""
    return _frame_times_of_version(path, os.stat(path).st_mtime_ns)


@lru_cache(maxsize=1)
def _frame_times_of_version(path: str, version: int) -> np.ndarray:
    return frame_times(path)


def _pictures_from(decoder: Decoder | PictureFolder, path: str, start: int) -> _Timed:
    """Yield the pictures from number `start` on, seeking if the container allows it."""
    if not decoder.indexed or start <= 1000:
        return islice(decoder.pictures(), start, None)
    times = cached_frame_times(path)
    since = times[min(start, len(times) - 1)]
    return (timed for timed in decoder.pictures(since) if timed[0] > since - 1e-6)


def _pictures_by_frame(decoder: Decoder | PictureFolder, path: str, stretch: Stretch) -> _Timed:
    """Yield the pictures of a stretch in frames."""
    start = int(stretch.start)
    yielded = 0
    for timed in islice(
        _pictures_from(decoder, path, start), None if stretch.end is None else int(stretch.end) - start
    ):
        yielded += 1
        yield timed
    stretch.check_within(start + yielded if yielded else len(cached_frame_times(path)) - 1)


def _timed_from_first(pictures: _Timed) -> _Timed:
    """Count times from the first picture."""
    origin = None
    for time, picture in pictures:
        origin = time if origin is None else origin
        yield time - origin, picture


def _pictures_by_time(decoder: Decoder | PictureFolder, stretch: Stretch) -> _Timed:
    """Yield pictures timed from the start of a stretch in seconds. At the end of the file, check that it fits."""
    time = 0.0
    for time, picture in decoder.pictures(stretch.start):
        yield time - stretch.start, picture
    stretch.check_within(time + decoder.interval)


def resample(
    timed: Iterable[tuple[float, av.VideoFrame]], fps: float, interval: float
) -> Iterator[tuple[av.VideoFrame, int]]:
    """Yield each picture with the output frame at which the next one replaces it.

    That is the nearest picture at ordinary rates. After a long pause, as screen recorders make, the next picture
    does not appear before its time.
    """
    shown, since = None, 0.0
    for time, picture in timed:
        if shown is not None:
            yield shown, math.ceil((time - min(time - since, 1 / fps) / 2) * fps - SLACK)
        shown, since = picture, time
    if shown is not None:
        yield shown, max(math.ceil((since + interval) * fps - 0.5), int(since >= 0))


class View:
    """How a file's pictures are meant to be seen: with square pixels, turned and mirrored as its metadata says."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float, short_side: int, enlarge: bool = False) -> None:
        self.width, self.height = first.width, first.height
        self.pixel_aspect, self.short_side, self.enlarge = pixel_aspect, short_side, enlarge
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        self.transposed = abs(b) > abs(a)
        across, down = (c, b) if self.transposed else (a, d)
        self.flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        stored = self._size(math.inf)
        self.displayed = (stored[1], stored[0]) if self.transposed else stored
        self._scalers: dict[tuple[str, int], VideoReformatter] = defaultdict(VideoReformatter)

    def convert(self, picture: av.VideoFrame, pixels: str, short_side: int, *, enlarge: bool = False) -> np.ndarray:
        """Convert a picture to an upright array in FFmpeg's pixel format `pixels`."""
        width, height = self._size(short_side, enlarge)
        scaler = self._scalers[pixels, short_side]
        mend_tags(picture)
        target = "rgb48le" if is_hdr(picture) else pixels
        try:
            image = scaler.reformat(picture, width, height, target, interpolation="AREA", threads=1).to_ndarray()
        except av.FFmpegError as error:
            raise ClipError(f"its pixels cannot be converted ({error.strerror}). Export it again as H.264") from None
        if is_hdr(picture):
            image = tone_mapped(image, picture, grey=pixels == "gray")
        return np.ascontiguousarray((image.swapaxes(0, 1) if self.transposed else image)[self.flips])

    def _size(self, short_side: float, enlarge: bool = False) -> tuple[int, int]:
        """Compute the stored (width, height) with square pixels at a short side. 0 keeps the size as stored."""
        if not short_side:
            return self.width, self.height
        width = self.width * min(self.pixel_aspect, _WIDEST_PIXEL)
        scale = short_side / min(width, self.height)
        scale = min(scale, math.sqrt(MOST_PIXELS / (width * self.height)), math.inf if enlarge else 1)
        return max(round(width * scale), 1), max(round(self.height * scale), 1)
