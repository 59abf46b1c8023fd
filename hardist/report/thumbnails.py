"""A clip at a glance: three of its frames, or a row of its poses."""

import base64
from collections.abc import Iterable

import cv2
import numpy as np

from hardist.readers.poses.reading import SkeletonSettings
from hardist.readers.video import Frame
from hardist.report.view import View

_HEIGHT = 112
_MOST_FRAMES = 1500
"""Of a long clip only the start is decoded."""


def thumbnail(view: View, clip: int) -> str:
    """A data URI."""
    method = view.method
    if method.kind == "video":
        image = _film_strip(view.read(clip))
    else:
        image = _pose_strip(next(iter(view.read(clip)))["joints"], method.settings[SkeletonSettings].layout.bones)  # type: ignore[union-attr]
    _, encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return "data:image/jpeg;base64," + base64.b64encode(encoded).decode()


def _film_strip(frames: Iterable[Frame]) -> np.ndarray:
    kept, step = [], 1
    for number, frame in zip(range(_MOST_FRAMES), frames, strict=False):
        if number % step == 0:
            kept.append(frame)
        if len(kept) > 16:  # The length is not known in advance, so thin out as it grows.
            kept, step = kept[::2], 2 * step
    return np.hstack([kept[len(kept) * share // 6].rgb(_HEIGHT) for share in (1, 3, 5)])


def _pose_strip(joints: np.ndarray, bones: Iterable[tuple[int, int]], count: int = 6) -> np.ndarray:
    poses = joints[np.linspace(0, len(joints) - 1, count).astype(int), ..., :2] * [1, -1]
    poses = poses - (poses.min(axis=(1, 2), keepdims=True) + poses.max(axis=(1, 2), keepdims=True)) / 2
    height, width = 2 * _HEIGHT, 3 * _HEIGHT // 2
    poses *= 0.46 * np.min([width, height] / np.abs(poses).max(axis=(0, 1, 2)).clip(min=1e-9))
    image = np.full((height, count * width, 3), 245, np.uint8)
    for place, pose in enumerate(poses):
        points = (pose + np.array([(place + 0.5) * width, height / 2])).astype(np.int32)
        cv2.polylines(image, list(points[:, list(bones)].reshape(-1, 2, 2)), False, (36, 87, 197), 3, cv2.LINE_AA)
    return image
