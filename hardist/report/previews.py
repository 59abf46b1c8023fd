"""What the page's player plays where it cannot play the recording itself: a small video, or a script of poses."""

import base64
import json
from collections.abc import Iterator
from pathlib import PurePath

import av
import numpy as np

from hardist.readers.decoding import open_video_file
from hardist.readers.video import read_own_frames
from hardist.report.encoding import Picture, encode
from hardist.report.stick_figures import GRID, StickFigures

_VIDEO_FPS, _FIGURE_FPS, _HEIGHT, _QUALITY = 15, 25, 240, 29
_MP4, _WEBM = ("mov", {"h264"}), ("matroska", {"vp8", "vp9"})
_PLAYED = {".mp4": _MP4, ".m4v": _MP4, ".mov": _MP4, ".webm": _WEBM}
"""By suffix, the container and the codecs that Chrome, Firefox and Safari all play."""
_LEVELS = 254
"""A coordinate is a byte. The value above these marks a joint that was not seen."""


def browsers_play(path: str) -> bool:
    """Whether browsers play a local video as it is, and count its time as hardist does."""
    if not (played := _PLAYED.get(PurePath(path).suffix.lower())):
        return False
    with open_video_file(path) as decoder:
        codec, container = decoder.stream.codec_context, decoder.container
        plain = codec.pix_fmt in ("yuv420p", "yuvj420p") and len(container.streams.video) == 1
        from_zero = abs(container.start_time or 0) < 0.05 * av.time_base
        return decoder.format == played[0] and codec.name in played[1] and plain and from_zero


def write_video_preview(path: str, target: str) -> None:
    """A small, silent copy of a local video, on the same clock."""
    encode(_thinned(path), target, quality=_QUALITY)


def figure_script(figures: StickFigures, key: str) -> bytes:
    """JavaScript that hands the poses to the page. A page opened from a disk may load scripts, but no data files."""
    moments = np.arange(0, figures.times[-1] + 1 / _FIGURE_FPS, 1 / _FIGURE_FPS)
    frames = (np.searchsorted(figures.times, moments + 1e-6) - 1).clip(min=0)
    joints = figures.points[frames].reshape(len(frames), -1, 2)
    points = np.concatenate([figures.grid[frames, None], joints], axis=1)
    levels = np.nan_to_num(np.rint(_LEVELS * points.clip(0, 1)), nan=_LEVELS + 1).astype(np.uint8)
    content = {
        "fps": _FIGURE_FPS,
        "people": figures.points.shape[1],
        "joints": figures.points.shape[2],
        "bones": [list(bone) for bone in figures.bones],
        "grid": GRID,
        "levels": _LEVELS,
        "points": base64.b64encode(levels.tobytes()).decode(),
    }
    return f"hardistFigures({json.dumps(key)}, {json.dumps(content)});\n".encode()


def _thinned(path: str) -> Iterator[Picture]:
    due = None
    for time, frame in read_own_frames(path):
        if due is None or time >= due:
            # Browsers differ on where a video starts whose first picture is late, so that picture is held from 0.
            yield 0 if due is None else time, frame.rgb(_HEIGHT)
            due = time + 0.9 / _VIDEO_FPS
