"""Clips that are given as arrays. They become files, without loss, so that they take the same path as any other."""

import io
from fractions import Fraction

import av
import numpy as np

from hardist.core.digest import digest
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.io import storage
from hardist.readers.video import VideoSettings


def as_file(clip: np.ndarray, folder: str, settings: Settings) -> str:
    """The URL of a file in `folder` that holds the clip. Video is taken to run at `video.fps`."""
    is_video = clip.dtype == np.uint8 and clip.size > 0 and (clip.ndim == 3 or clip.shape[3:] == (3,))
    is_pose = clip.dtype.kind in "fi" and clip.ndim in (3, 4) and clip.shape[-1] in (2, 3) and clip.shape[-2] > 3
    if not is_video and not is_pose:
        raise InputError(
            f"A clip cannot be {clip.dtype} of shape {clip.shape}. Give uint8 video, (frames, height, width) or "
            "(frames, height, width, 3), or float poses, (frames, joints, 2 or 3)."
        )
    fps = settings[VideoSettings].fps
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
