"""Clips that are given as arrays. They become files, without loss, so that they take the same path as any other."""

import io
import os
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import av
import numpy as np

from hardist.core.clips import Clip
from hardist.core.digest import digest
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.io import storage
from hardist.readers.video import VideoSettings

ClipLike = str | os.PathLike[str] | np.ndarray


def as_clips(given: Any, folder: str, settings: Settings, fps: float | None = None) -> list[Clip]:
    """Make a clip of each path or array in a list, or in the one column of a table. Arrays are written to `folder`.

    `fps` is the frame rate of the arrays, and of pose files that have no clock. Without it, video runs at `video.fps`.
    """
    if isinstance(given, str | bytes | os.PathLike) or not isinstance(given, Iterable):
        raise InputError(f"Expected a list of clips, and got {given!r}. Put a single path in a list.")
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise InputError(f"Expected one column of paths, and got a table of {shape[1]} columns. Select that one.")
        given = np.asarray(given)[:, 0]
    clips = [
        Clip(storage.public(os.fspath(item)), storage.absolute(item), fps=fps)
        if isinstance(item, str | os.PathLike)
        else Clip(f"X[{position}]", _as_file(np.asarray(item), folder, fps or settings[VideoSettings].fps), fps=fps)
        for position, item in enumerate(given)
    ]
    if not clips:
        raise InputError("The list of clips is empty. Give at least one path or array.")
    return clips


def _as_file(clip: np.ndarray, folder: str, fps: float) -> str:
    """Write the clip to a file in `folder`, and give its URL. Video gets the frame rate `fps`."""
    is_video = clip.dtype == np.uint8 and clip.size > 0 and (clip.ndim == 3 or clip.shape[3:] == (3,))
    is_pose = clip.dtype.kind in "fi" and clip.ndim in (3, 4) and clip.shape[-1] in (2, 3) and clip.shape[-2] > 3
    if not is_video and not is_pose:
        raise InputError(
            f"A clip cannot be {clip.dtype} of shape {clip.shape}. Give uint8 video, (frames, height, width) or "
            "(frames, height, width, 3), or float poses, (frames, joints, 2 or 3)."
        )
    url = storage.join(folder, digest(clip, fps) + (".nut" if is_video else ".npy"))
    if not storage.file_info(url):
        content = io.BytesIO()
        if is_video:
            _encode(content, clip, fps)
        else:
            np.save(content, clip)
        storage.write_bytes(url, content.getvalue())
    return url


def _encode(file: io.BytesIO, frames: np.ndarray, fps: float) -> None:
    pixels = "gray" if frames.ndim == 3 else "rgb24"
    with av.open(file, "w", format="nut") as container:
        stream = container.add_stream("rawvideo", rate=Fraction(fps).limit_denominator(1001))
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = frames.shape[1], frames.shape[2], pixels
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), pixels)))
        container.mux(stream.encode())
