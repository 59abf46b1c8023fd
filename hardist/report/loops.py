"""A few seconds of a video, small enough to lie inside the page."""

import base64
import tempfile
from itertools import islice
from pathlib import Path

from hardist.core.clips import Stretch
from hardist.readers.video import VideoSettings, read_video
from hardist.report.encoding import encode

_FPS, _HEIGHT, _QUALITY = 15, 240, 29


def video_loop(path: str, stretch: Stretch, most_seconds: float = 6) -> str:
    """Encode the start of a stretch of a local video as a data URI."""
    frames = islice(read_video(path, VideoSettings(fps=_FPS, short_side=_HEIGHT), stretch), round(most_seconds * _FPS))
    pictures = ((number / _FPS, frame.rgb(_HEIGHT)) for number, frame in enumerate(frames))
    with tempfile.TemporaryDirectory(prefix="hardist-") as folder:
        loop = Path(folder, "loop.mp4")
        encode(pictures, str(loop), quality=_QUALITY)
        return "data:video/mp4;base64," + base64.b64encode(loop.read_bytes()).decode()
