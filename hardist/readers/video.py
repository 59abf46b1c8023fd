"""Video as a stream of upright frames of one size at a steady rate."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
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
from hardist.readers.decoding import Decoder, open_decoder

_SLACK = 1e-4
"""Frames by which a sum of time stamps may be off through rounding."""


class VideoSettings(Section):
    section: ClassVar[str] = "video"

    short_side: int = Field(180, ge=0, description="Frames are shrunk to it, never enlarged; 0 keeps them.")
    fps: float = Field(25, gt=0, le=1000, description="Frames a second, resampled by time stamp.")


class Frame:
    """One picture, converted only when and as a method asks for it."""

    def __init__(self, picture: av.VideoFrame, view: "_View") -> None:
        self._picture, self._view = picture, view

    @cached_property
    def grey(self) -> np.ndarray:
        """(height, width) uint8, shrunk to `video.short_side`."""
        return self._view.convert(self._picture, "gray", self._view.short_side)

    def rgb(self, short_side: int) -> np.ndarray:
        """(height, width, 3) uint8, shrunk from the full picture to `short_side`; 0 keeps its size."""
        return self._view.convert(self._picture, "rgb24", short_side)


def read_video(path: str, settings: VideoSettings, stretch: Stretch = WHOLE) -> Iterator[Frame]:
    """The frames of a local file: frame k is the picture shown k / fps seconds into the stretch.

    A stretch in seconds that starts at a multiple of 1 / fps gives the same frames as that part of the whole.
    """
    with open_decoder(path) as decoder:
        if stretch.unit == "frames":
            timed, count = _numbered(decoder, path, int(stretch.start), stretch.end), math.inf
        else:
            timed = ((time - stretch.start, picture) for time, picture in decoder.pictures(stretch.start))
            count = math.inf if stretch.end is None else (stretch.end - stretch.start) * settings.fps - _SLACK
        view, made = None, 0
        for picture, until in _resample(timed, settings.fps, decoder.interval):
            view = view or _View(picture, decoder.pixel_aspect, settings.short_side)
            frame = Frame(picture, view)
            while made < min(until, count):
                pulse.beat()
                yield frame
                made += 1
            if made >= count:
                break
    if not made:
        raise ClipError("the stretch starts after the end of the file. Correct its start, or its unit")


def frame_times(path: str) -> np.ndarray:
    """When each frame of the file is shown, in seconds from the first, and then when the last one ends."""
    with open_decoder(path) as decoder:
        times = decoder.times()
        return np.append(times, times[-1] + decoder.interval)


def _numbered(decoder: Decoder, path: str, start: int, end: float | None) -> Iterator[tuple[float, av.VideoFrame]]:
    """Pictures `start` to `end` of the file, timed from the first of them."""
    if decoder.indexed and start > 1000:
        times = frame_times(path)
        since = times[min(start, len(times) - 1)]
        onwards: Iterator[tuple[float, av.VideoFrame]] = (p for p in decoder.pictures(since) if p[0] > since - 1e-6)
    else:
        onwards = islice(decoder.pictures(), start, None)
    origin = None
    for time, picture in islice(onwards, None if end is None else int(end) - start):
        origin = time if origin is None else origin
        yield time - origin, picture


def _resample(
    timed: Iterable[tuple[float, av.VideoFrame]], fps: float, interval: float
) -> Iterator[tuple[av.VideoFrame, int]]:
    """Each picture, with the output frame at which the next one takes over.

    That is the nearest picture at ordinary rates. After a long pause, as screen recorders make, the next picture
    does not appear before its time.
    """
    shown, since = None, 0.0
    for time, picture in timed:
        if shown is not None:
            yield shown, math.ceil((time - min(time - since, 1 / fps) / 2) * fps - _SLACK)
        shown, since = picture, time
    if shown is not None:
        yield shown, max(math.ceil((since + interval) * fps - 0.5), int(since >= 0))


class _View:
    """How a file's pictures are meant to be seen: with square pixels, turned and mirrored as its metadata says."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float, short_side: int) -> None:
        self.width, self.height, self.pixel_aspect, self.short_side = (
            first.width,
            first.height,
            pixel_aspect,
            short_side,
        )
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        self.transposed = abs(b) > abs(a)
        across, down = (c, b) if self.transposed else (a, d)
        self.flips = np.s_[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]
        self._scalers: dict[tuple[str, int], VideoReformatter] = {}

    def convert(self, picture: av.VideoFrame, pixels: str, short_side: int) -> np.ndarray:
        width, height = self._size(short_side)
        scaler = self._scalers.setdefault((pixels, short_side), VideoReformatter())
        image = scaler.reformat(picture, width, height, pixels, interpolation="AREA", threads=1).to_ndarray()
        return np.ascontiguousarray((image.swapaxes(0, 1) if self.transposed else image)[self.flips])

    def _size(self, short_side: int) -> tuple[int, int]:
        if not short_side:
            return self.width, self.height
        width = self.width * self.pixel_aspect
        scale = min(1, 1 / self.pixel_aspect, short_side / min(width, self.height))
        return max(round(width * scale), 1), max(round(self.height * scale), 1)
