"""A few seconds of a clip as a small video inside the page."""

import base64
import tempfile
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from hardist.core.clips import Stretch
from hardist.readers.video import VideoSettings, read_video
from hardist.report.encoding import Picture, encode
from hardist.report.stick_figures import StickFigures

MOST_SECONDS = 6
"""Of anything longer only the start is shown."""
_FPS, _HEIGHT, _WIDTH, _QUALITY = 15, 180, 240, 27


def video_loop(path: str, stretch: Stretch) -> str:
    """A data URI for a stretch of a local video."""
    frames = islice(read_video(path, VideoSettings(fps=_FPS, short_side=_HEIGHT), stretch), MOST_SECONDS * _FPS)
    return _data_uri((number / _FPS, frame.rgb(_HEIGHT)) for number, frame in enumerate(frames))


def figure_loop(figures: StickFigures, start: float = 0, end: float = np.inf) -> str:
    """A data URI for the poses between two moments, in seconds."""
    start, end = max(start, figures.times[0]), min(end, figures.times[-1])
    moments = np.arange(0, np.clip(end - start, 1 / _FPS, MOST_SECONDS), 1 / _FPS)
    frames = np.searchsorted(figures.times, start + moments - 1e-6).clip(max=len(figures.times) - 1)
    return _data_uri((at, figures.picture(frame, _WIDTH, _HEIGHT)) for at, frame in zip(moments, frames, strict=True))


def _data_uri(pictures: Iterable[Picture]) -> str:
    with tempfile.TemporaryDirectory(prefix="hardist-") as folder:
        path = Path(folder, "loop.mp4")
        encode(pictures, str(path), quality=_QUALITY)
        return "data:video/mp4;base64," + base64.b64encode(path.read_bytes()).decode()
