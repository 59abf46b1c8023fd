"""Read a video file's header: which stream is the main one, and how long the file should be."""

import re
import struct
from collections.abc import Sequence
from typing import BinaryIO

import av
from av.stream import Disposition
from av.video.stream import VideoStream

_STILL = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
"""The identifier of ASF's File Properties Object."""


def main_stream(streams: Sequence[VideoStream]) -> VideoStream | None:
    """Choose the stream that a player shows: the default one, passing over covers and thumbnails."""
    films = [stream for stream in streams if not stream.disposition & Disposition.attached_pic]
    longest = max(map(stated_end, films), default=0)

    def rank(stream: VideoStream) -> tuple[bool, bool]:
        is_still = bool(stream.disposition & _STILL) or stream.frames == 1 or 0 < stated_end(stream) < longest / 10
        return not is_still, bool(stream.disposition & Disposition.default)

    return max(films, key=rank, default=None)


def stated_end(stream: VideoStream) -> float:
    """Read the second at which a stream says that it ends, or 0. Matroska keeps it in a tag."""
    tag = next((value for name, value in stream.metadata.items() if name.upper().startswith("DURATION")), "")
    if "matroska" in stream.container.format.name and (clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", tag)):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    return ((stream.start_time or 0) + stream.duration) * float(stream.time_base or 0) if stream.duration else 0


def stated_length(container: av.container.InputContainer, stream: VideoStream, file: BinaryIO) -> float:
    """Read the seconds of pictures and sound that the header states, or 0 where FFmpeg could only estimate them."""
    name = container.format.name.partition(",")[0]
    if name in ("avi", "ivf"):
        return stream.frames * float(stream.time_base or 0)
    if name == "mov":
        return stated_end(stream) - (container.start_time or 0) / av.time_base
    if name in ("matroska", "flv"):  # They state the last time stamp, whatever the first is.
        return ((container.duration or 0) - max(container.start_time or 0, 0)) / av.time_base
    if name == "mxf":
        return (container.duration or 0) / av.time_base
    return _asf_length(_head(file)) if name == "asf" else 0


def _asf_length(header: bytes) -> float:
    """Read an ASF file's stated length, which FFmpeg drops when the file is truncated."""
    properties = header.partition(_ASF_PROPERTIES)[2]
    if len(properties) < 76:
        return 0
    play, _, preroll, flags = struct.unpack_from("<QQQI", properties, 48)
    return 0 if flags & 1 else float(play / 1e7 - preroll / 1e3)  # A live broadcast has no length.


def _head(file: BinaryIO) -> bytes:
    """Read the first bytes, keeping FFmpeg's position in the file."""
    place = file.tell()
    file.seek(0)
    content = file.read(1 << 16)
    file.seek(place)
    return content
