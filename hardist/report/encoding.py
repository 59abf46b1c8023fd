"""Pictures into H.264 MP4, which every browser and player opens."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, pairwise

import av
import numpy as np

from hardist.core import pulse
from hardist.readers.decoding import open_video_file

Picture = tuple[float, np.ndarray]
"""The second at which it is shown, and (height, width, 3) uint8 RGB."""

_TICKS = 90_000
_SOUND_RATE = 48_000
_SMPTE_170M = 6
"""FFmpeg's number for the matrix by which it turns RGB into YUV. Untagged, large pictures are shown with another."""


def encode(pictures: Iterable[Picture], path: str, *, quality: int = 23, sound_of: str | None = None) -> None:
    """Write pictures of one size to a local file as they come, each at its own time.

    Parameters
    ----------
    pictures
        At least one, in order of time. An odd last row or column is dropped.
    quality
        x264's constant rate factor: lower is better and larger.
    sound_of
        A local video on the same clock, whose sound is taken over if it has any.
    """
    timed = _with_durations(pictures)
    first = next(timed)
    height, width = (max(side - side % 2, 2) for side in first[2].shape[:2])
    # With the index in front, a browser can play the start before it has the end.
    with av.open(path, "w", "mp4", container_options={"movflags": "faststart"}) as container:
        options = {"crf": str(quality), "preset": "veryfast", "bf": "0", "g": "60"}
        stream = container.add_stream("libx264", rate=max(round(_TICKS / first[1]), 1), options=options)
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt, coder.colorspace = width, height, "yuv420p", _SMPTE_170M
        coder.time_base = Fraction(1, _TICKS)
        coder.thread_count = 1
        sound = _Sound(container, sound_of)
        durations: dict[int | None, int] = {}

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations.pop(packet.pts)
                container.mux(packet)

        for start, duration, image in chain([first], timed):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[:height, :width]), "rgb24")
            frame.pts = start
            frame.time_base = coder.time_base
            durations[start] = duration
            write(frame)
            sound.write_until((start + duration) / _TICKS)
            pulse.beat()
        write(None)
        sound.finish()


def _with_durations(pictures: Iterable[Picture]) -> Iterator[tuple[int, int, np.ndarray]]:
    """Start and duration in ticks, and the image. The last picture lasts as long as the one before."""
    duration = _TICKS // 25
    for (time, image), following in pairwise(chain(pictures, [None])):  # type: ignore[misc]
        start = round(time * _TICKS)
        duration = duration if following is None else round(following[0] * _TICKS) - start
        if duration > 0:
            yield start, duration, image


class _Sound:
    """Another file's sound, written as AAC in step with the pictures. What cannot be decoded is left silent."""

    def __init__(self, container: av.container.OutputContainer, source: str | None) -> None:
        self._container = container
        self._frames = _sound_frames(source) if source else iter(())
        self._due = next(self._frames, None)
        self._stream = container.add_stream("aac", rate=_SOUND_RATE, layout="stereo") if self._due else None

    def write_until(self, second: float) -> None:
        while self._stream and self._due and (self._due.time or 0) < second:
            self._container.mux(self._stream.encode(self._due))
            self._due = next(self._frames, None)

    def finish(self) -> None:
        if self._stream:
            self._container.mux(self._stream.encode())


def _sound_frames(path: str) -> Iterator[av.AudioFrame]:
    """Stereo at one rate, timed from the start of the file, and never overlapping."""
    if os.path.isdir(path):  # A folder of pictures is silent.
        return
    with open_video_file(path) as decoder, suppress(av.FFmpegError, ValueError):
        source = decoder.container
        if not source.streams.audio or source.streams.audio[0].codec_context is None:
            return
        origin = (source.start_time or 0) / av.time_base
        reached = 0
        resampler = av.AudioResampler("fltp", "stereo", _SOUND_RATE)
        for frame in chain.from_iterable(map(resampler.resample, source.decode(audio=0))):
            stated = reached if frame.time is None else round((frame.time - origin) * _SOUND_RATE)
            frame.pts, frame.time_base = max(stated, reached), Fraction(1, _SOUND_RATE)
            reached = frame.pts + frame.samples
            yield frame
