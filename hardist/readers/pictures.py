"""Read a folder of numbered pictures as a video."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from hardist.core import pulse
from hardist.errors import ClipError
from hardist.readers.suffixes import SEQUENCE_INFO, frame_files, is_picture, split_frame_name

NO_RATE = (
    "it is a folder of pictures with no frame rate, so it has no seconds. "
    f"Put a file {SEQUENCE_INFO} in it with a line such as frameRate=25"
)
_NOMINAL_FPS = 25
"""The pace at which pictures without a stated rate reach a model of cut clips, which reports no seconds."""
_FORMATS = "jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe"


class PictureFolder:
    """The counterpart of `Decoder` for a folder. Frame 0 is the picture with the lowest number."""

    indexed = True
    pixel_aspect = 1.0
    stream_count = 1

    def __init__(self, folder: str, most_pixels: int) -> None:
        self._paths = _in_order(Path(folder))
        self._most_pixels = most_pixels
        fps = stated_rate(folder)
        self.states_rate = fps is not None
        self.interval = 1 / (fps or _NOMINAL_FPS)
        self.promised = len(self._paths) * self.interval
        self.codec_name = f"{self._paths[0].suffix[1:].lower()} pictures"

    def pictures(self, since: float = 0) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield each picture with its time, from the one that is shown at `since`."""
        first = min(int(since / self.interval), len(self._paths) - 1)
        for number in range(first, len(self._paths)):
            pulse.beat()
            yield number * self.interval, self._decode(self._paths[number])

    def times(self) -> np.ndarray:
        return np.arange(len(self._paths)) * self.interval

    def _decode(self, path: Path) -> av.VideoFrame:
        container_options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
        options = {"max_pixels": str(self._most_pixels)}
        try:
            with av.open(io.BytesIO(path.read_bytes()), "r", None, options, container_options) as container:
                container.streams.video[0].codec_context.thread_count = 1
                return next(container.decode(video=0))
        except (av.FFmpegError, StopIteration):
            raise ClipError(f"its picture {path.name} is damaged or larger than 8K. Copy or export it again") from None


def stated_rate(folder: str) -> float | None:
    """Read the frame rate of a folder of pictures from the `seqinfo.ini` in it or beside it, if there is one."""
    for path in (Path(folder, SEQUENCE_INFO), Path(folder).parent / SEQUENCE_INFO):
        if path.is_file():
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            match = re.search(r"(?im)^\s*frameRate\s*[=:]\s*(\d+(?:[.,]\d+)?)\s*$", text)
            fps = float(match[1].replace(",", ".")) if match else 0
            if not fps:
                raise ClipError(f"its {SEQUENCE_INFO} states no frame rate. Add a line such as frameRate=25")
            return fps
    return None


def _in_order(folder: Path) -> list[Path]:
    numbered = sorted(
        (parts, name)
        for name in frame_files(os.listdir(folder))
        if is_picture(name) and (parts := split_frame_name(name))
    )
    if not numbered:
        raise ClipError("it is a folder with no numbered pictures, such as img_00001.jpg. Give the path of a video")
    keys = [key for key, _ in numbered]
    if keys[0][0] != keys[-1][0] or len(set(keys)) < len(keys):
        raise ClipError(
            f"it holds several series of pictures, from {numbered[0][1]} to {numbered[-1][1]}. "
            "Give each recording a folder of its own"
        )
    return [folder / name for _, name in numbered]
