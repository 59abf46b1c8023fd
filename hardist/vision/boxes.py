"""Boxes around a tracked person: the typical one, and a steady window that follows them."""

from typing import NamedTuple

import numpy as np

from hardist.core.tracks import Tracks

_VISIBLE = 0.5
_PADDING = 0.08
"""Joints lie inside the body, and the highest is at the eyes. This share of its size is added on every side."""
_WINDOW_HEIGHT, _WINDOW_WIDTH, _WIDEST_WINDOW = 1.5, 1.5, 2.5
"""In the person's size."""


class Box(NamedTuple):
    """From the top left corner of the picture."""

    x: float
    y: float
    width: float
    height: float


def body_boxes(tracks: Tracks) -> np.ndarray:
    """Return each row's box as (rows, 2, 2) corners: the tracks' own, or else one around the joints."""
    if tracks.boxes is not None:
        return np.stack([tracks.boxes[:, :2], tracks.boxes[:, :2] + tracks.boxes[:, 2:]], axis=1)
    boxes = boxes_around(tracks.joints[..., :2], tracks.confidence)
    return boxes.clip(0, tracks.picture) if tracks.picture else boxes


def boxes_around(joints: np.ndarray, confidence: np.ndarray | None = None) -> np.ndarray:
    """Put (rows, 2, D) corners around (rows, J, D) joints: around the visible ones, if there are enough of them."""
    if confidence is not None:
        visible = (confidence >= _VISIBLE) & np.isfinite(joints[..., 0])
        used = visible | (visible.sum(axis=1, keepdims=True) < 4)
        joints = np.where(used[..., None], joints, np.nan)
    low, high = np.fmin.reduce(joints, axis=1), np.fmax.reduce(joints, axis=1)
    padding = _PADDING * (high - low).max(axis=1, keepdims=True)
    return np.stack([low - padding, high + padding], axis=1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute the intersection over union of (..., 2, D) corners, which are broadcast against each other.

    Examples
    --------
    >>> float(iou(np.array([[0, 0], [2, 2]]), np.array([[1, 0], [4, 2]])))
    0.25
    """
    shared = _intersection(a, b)
    return np.asarray(shared / np.maximum(area(a) + area(b) - shared, 1e-12))


def coverage(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute the share of each box of `a` that lies within `b`. They are broadcast as in `iou`."""
    return np.asarray(_intersection(a, b) / np.maximum(area(a), 1e-12))


def area(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[..., 1, :] - boxes[..., 0, :]).clip(0).prod(axis=-1))


def _intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[..., 1, :], b[..., 1, :]) - np.maximum(a[..., 0, :], b[..., 0, :])
    return np.asarray(sides.clip(0).prod(axis=-1))


def typical_box(person: Tracks) -> Box:
    """Return the median place and size of one person's box.

    Examples
    --------
    >>> typical_box(Tracks.of_array(np.array([[[10, 20], [30, 120]]])))
    Box(x=2.0, y=12.0, width=36.0, height=116.0)
    """
    boxes = body_boxes(person)
    centre, size = np.nanmedian(boxes.mean(axis=1), axis=0), np.nanmedian(boxes[:, 1] - boxes[:, 0], axis=0)
    return Box(*(centre - size / 2).tolist(), *size.tolist())


def steady_window(person: Tracks) -> tuple[np.ndarray, tuple[int, int]]:
    """Place a window around each row's box. Returns its (rows, 2) top left corners and its one size, in whole pixels.

    Like a camera on a tripod, it moves only when the person would otherwise leave it. A window that kept them in the
    middle would take away their own motion, and make the scenery move in its place.
    """
    boxes = body_boxes(person).astype(np.float64)
    size = max(float(np.quantile((boxes[:, 1] - boxes[:, 0]).max(axis=1), 0.9)), 16)
    low, high = np.quantile(boxes[:, 0], 0.02, axis=0), np.quantile(boxes[:, 1], 0.98, axis=0)
    width = np.clip(high[0] - low[0] + 0.2 * size, _WINDOW_WIDTH * size, _WIDEST_WINDOW * size)
    window = np.minimum([width, _WINDOW_HEIGHT * size], person.picture or np.inf).round()
    corner = (low + high - window) / 2
    corners = np.empty((len(boxes), 2))
    for row, (least, greatest) in enumerate(boxes):
        corners[row] = corner = np.clip(
            corner, np.minimum(greatest - window, least), np.maximum(greatest - window, least)
        )
    corners = corners.clip(0, np.subtract(person.picture or np.inf, window))
    return corners.round().astype(int), (int(window[0]), int(window[1]))
