"""Decode a video file's pictures in order, each with the time at which it is shown."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, BinaryIO

import av
import numpy as np

from hardist.core import pulse
from hardist.errors import ClipError
from hardist.readers.containers import main_stream, stated_length
from hardist.readers.endings import breaks_off
from hardist.readers.pictures import PictureFolder

MOST_PIXELS = 8192 * 4608
MOST_SECONDS = 24 * 3600
LEAST_FPS = 0.1
"""Of a file's average rate. Below it, resampling would repeat each picture many hundred times."""

# Containers that hold their own pictures. Playlists and the like would make FFmpeg open other files and URLs.
_FORMATS = "asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,yuv4mpegpipe"
# Before version 19, PyAV refuses a file whose tags are not UTF-8. Python 3.11 gets no later version.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
_BARE = ("h264", "hevc", "m4v", "mpegvideo")
"""Streams without a container. FFmpeg's average rate for them is a placeholder."""
_UNFRAMED = ("mpeg", "mpegts", *_BARE)
"""Formats that state no size for a frame, so that only decoding the last one shows whether it is whole."""
_NEAR = 10.0
"""Seconds from the start within which decoding is as cheap as seeking."""


class Decoder:
    """The main video stream of an open file. Times are in seconds on the clock that a player shows.

    That clock starts with the first picture or the first sound, whichever comes first.
    """

    states_rate = True

    def __init__(self, container: av.container.InputContainer, file: BinaryIO) -> None:
        stream = main_stream(container.streams.video)
        if stream is None or stream.codec_context is None:
            raise ClipError("it holds no video that can be decoded. Export it again, for example as H.264 in MP4")
        self.container, self.stream, self._file = container, stream, file
        codec = self.stream.codec_context
        codec.thread_count = 1
        codec.options = {"max_pixels": str(MOST_PIXELS)}
        self.codec_name = codec.name
        self.stream_count = len(container.streams.video)
        self.format = container.format.name.partition(",")[0]
        self.tick = float(self.stream.time_base or 0)
        average = None if self.format in _BARE else stream.average_rate
        self.interval = 1 / float(average or stream.guessed_rate or 25)
        self.pixel_aspect = float(self.stream.sample_aspect_ratio or 1)
        if codec.width * codec.height > MOST_PIXELS:
            raise ClipError(f"its {codec.width}x{codec.height} frames are larger than 8K. Shrink it first")
        self._ends_damaged = False
        self.promised = stated_length(container, stream, file)
        _check_length(self.promised)

    @property
    def indexed(self) -> bool:
        """Whether packets carry true presentation times. Elsewhere a seek lands on wrong frames."""
        return self.format in ("mov", "matroska")

    def pictures(self, since: float = 0) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each picture with its time. Those well before `since` may be skipped."""
        frames = self._decode()
        frame = next(frames, None)
        if frame is None:
            raise ClipError("it has no frames. Export or download it again")
        time = self._sound_lead(frame.pts)
        if self.indexed and since - time > _NEAR and frame.pts is not None:
            origin = frame.pts
            self.container.seek(origin + int((since - time - 1) / self.tick), stream=self.stream)
            frames = self._decode()
            frame = next(frames, frame)
            time += ((frame.pts or origin) - origin) * self.tick
        yield time, frame
        # Broadcast streams that were joined jump in time. Elsewhere a long gap is a picture that is held.
        longest_gap = 10 if self.format in ("mpeg", "mpegts") else np.inf
        for following in frames:
            # AVI has no presentation times, and FFmpeg's guesses are out of order around B-frames.
            before, after = (frame.dts, following.dts) if self.format == "avi" else (frame.pts, following.pts)
            gap = 0 if before is None or after is None else (after - before) * self.tick
            time += gap if 0 < gap <= longest_gap else self.interval
            _check_length(time)
            frame = following
            yield time, frame
        self.check_complete(time + max(self.interval, frame.duration * self.tick))

    def times(self) -> np.ndarray:
        """List the time of every picture. An indexed file is not decoded for this."""
        if not self.indexed:
            return np.array([time for time, _ in self.pictures()])
        packets = self.container.demux(self.stream)
        stamps = np.sort([p.pts for p in packets if p.size and p.pts is not None and not p.is_discard])
        if not len(stamps):
            raise ClipError("it has no frames. Export or download it again")
        times: np.ndarray = (stamps - stamps[0]) * self.tick + self._sound_lead(int(stamps[0]))
        self.check_complete(times[-1] + self.interval)
        return times

    def check_complete(self, length: float) -> None:
        """Raise if pictures that end after `length` seconds show that the file was cut."""
        # Headers are often a few frames off, and AVI's counts frames that were dropped.
        least = (0.8 if self.format == "avi" else 0.95) * self.promised - 3 * self.interval
        if length < least and self._last_packet_end() < least:
            raise ClipError(
                f"it is cut short: {length:.1f} s of the {self.promised:.1f} s in its header. Copy or download it again"
            )
        if (self._ends_damaged and self.format in _UNFRAMED) or breaks_off(self.format, self._file.name):
            raise ClipError(
                f"it is cut short: it breaks off after {length:.1f} s. Copy or download it again or, if the recording "
                "itself stopped there, export it again"
            )

    def _last_packet_end(self) -> float:
        """Find where the last packet of any stream ends. Sound may outlast the pictures, or a last picture be held."""
        if self.format == "avi":
            return 0
        with open_video_file(self._file.name) as again:
            end = 0.0
            for packet in again.container.demux():
                pulse.beat()
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        return end - self._origin

    @property
    def _origin(self) -> float:
        """The time stamp at which a player's clock shows 0."""
        return max(self.container.start_time or 0, 0) / av.time_base

    def _sound_lead(self, first_stamp: int | None) -> float:
        """Measure the seconds of sound before the first picture. Less than a frame is only the sound codec's delay."""
        if first_stamp is None or self.format in ("avi", *_BARE) or len(self.container.streams) == 1:
            return 0.0
        lead = round(first_stamp * self.tick - self._origin, 6)
        return lead if self.interval <= lead <= (MOST_SECONDS if self.indexed else 60) else 0.0

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Yield the decoded frames, skipping a few damaged packets."""
        packets = damaged = 0
        for packet in self.container.demux(self.stream):
            packets += 1
            pulse.beat()
            if packet.size:  # The empty one at the end only brings out the frames that were held back.
                self._ends_damaged = False
            try:
                for frame in self.stream.decode(packet):
                    self._ends_damaged |= frame.is_corrupt
                    yield frame
            except av.InvalidDataError:
                self._ends_damaged = True
                damaged += 1  # Broadcast captures often start with a few.
        if damaged > packets / 10:
            raise ClipError(f"{damaged} of its {packets - 1} frames are damaged. Copy or export it again")


@contextmanager
def open_decoder(path: str) -> Iterator[Decoder | PictureFolder]:
    """Open a local video, or a folder of pictures, for its frames."""
    with nullcontext(PictureFolder(path, MOST_PIXELS)) if os.path.isdir(path) else open_video_file(path) as decoder:
        if decoder.interval > 1 / LEAST_FPS:
            raise ClipError(
                f"it states {1 / decoder.interval:.3g} frames a second, and the least is {LEAST_FPS}. "
                "Export it again at its true rate or, for a time lapse, at the rate at which it should play"
            )
        yield decoder


@contextmanager
def open_video_file(path: str) -> Iterator[Decoder]:
    """Open a local video file. Whatever FFmpeg has against it becomes a `ClipError`."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        with (
            open(path, "rb") as file,
            av.open(file, "r", container_options=options, **_ANY_TAGS) as opened,
        ):
            yield Decoder(opened, file)
    except av.FFmpegError as error:
        raise ClipError(f"it is damaged or is not a video ({error.strerror}). Copy or export it again") from None


def _check_length(seconds: float) -> None:
    if seconds > MOST_SECONDS:
        raise ClipError(f"it is longer than {MOST_SECONDS // 3600} hours. Cut it into parts")
