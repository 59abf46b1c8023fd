"""Which videos a browser plays, and small copies for the page: of a whole video, or of a few seconds."""

import base64
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePath

import av

from hardist.core.clips import Stretch
from hardist.io import storage
from hardist.readers.decoding import open_video_file
from hardist.readers.video import VideoSettings, read_own_frames, read_video
from hardist.report.encoding import Picture, encode

_FPS, _HEIGHT, _QUALITY = 15, 240, 29
_MP4, _WEBM = ("mov", {"h264"}), ("matroska", {"vp8", "vp9"})
_PLAYED = {".mp4": _MP4, ".m4v": _MP4, ".mov": _MP4, ".webm": _WEBM}
"""By suffix, the container and the codecs that Chrome, Firefox and Safari all play."""


def browsers_play(path: str) -> bool:
    """Tell whether browsers play a local video as it is, and count its time as hardist does."""
    if not (played := _PLAYED.get(PurePath(path).suffix.lower())):
        return False
    with open_video_file(path) as decoder:
        codec, container = decoder.stream.codec_context, decoder.container
        plain = codec.pix_fmt in ("yuv420p", "yuvj420p") and len(container.streams.video) == 1
        from_zero = abs(container.start_time or 0) < 0.05 * av.time_base
        return decoder.format == played[0] and codec.name in played[1] and plain and from_zero


def write_video_preview(path: str, target: str) -> None:
    """Write a small, silent copy of a local video, on the same clock."""
    encode(_thinned(path), target, quality=_QUALITY)


def video_loop(path: str, stretch: Stretch, most_seconds: float = 6) -> str:
    """Encode the start of a stretch of a local video as a data URI."""
    frames = islice(read_video(path, VideoSettings(fps=_FPS, short_side=_HEIGHT), stretch), round(most_seconds * _FPS))
    with storage.scratch_file() as loop:
        encode(((number / _FPS, frame.rgb(_HEIGHT)) for number, frame in enumerate(frames)), loop, quality=_QUALITY)
        return "data:video/mp4;base64," + base64.b64encode(Path(loop).read_bytes()).decode()


def _thinned(path: str) -> Iterator[Picture]:
    due = None
    for time, frame in read_own_frames(path):
        if due is None or time >= due:
            # Browsers differ on where a video starts whose first picture is late, so that picture is held from 0.
            yield 0 if due is None else time, frame.rgb(_HEIGHT)
            due = time + 0.9 / _FPS
