"""The colours of a person's clothes, which tell two people apart, and how to hide someone from the networks."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from hardist.core.compiled import compiled
from hardist.people.tracking.poses import Pose, body_parts

PARTS = 3
"""The chest, the belly and the thighs."""


def _sample_weights() -> np.ndarray:
    """Place 12 points on each part, as (PARTS, 12, 6) weights of the shoulders, the hips and the knees."""

    def grid(upper: int, downs: Iterable[float], acrosses: Iterable[float]) -> np.ndarray:
        rows = [np.outer([1 - down, down], [1 - across, across]).ravel() for down in downs for across in acrosses]
        return np.pad(rows, [(0, 0), (2 * upper, 2 - 2 * upper)])

    across = (0.25, 0.5, 0.75)
    chest, belly = grid(0, np.linspace(0.1, 0.4, 4), across), grid(0, np.linspace(0.5, 0.8, 4), across)
    return np.stack([chest, belly, grid(1, np.linspace(0.2, 0.8, 6), (0, 1))])


_SAMPLES = _sample_weights()
_IN_A_BOX = np.array([[0.3, 0.19], [0.7, 0.19], [0.36, 0.52], [0.64, 0.52], [0.38, 0.73], [0.62, 0.73]])
"""Where the shoulders, hips and knees of someone who stands are, as shares of their box."""


def pose_colours(picture: np.ndarray, pose: Pose) -> np.ndarray:
    """Measure the (PARTS, 3) mean RGB of each part of the body, from 0 to 1. NaN for a part outside the picture."""
    return _mean_colours(picture, _SAMPLES @ pose.joints[body_parts(pose.layout).trunk[1:].ravel()])


def box_colours(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Measure `pose_colours` without joints. They are NaN unless the box has the shape of someone who stands."""
    size = box[1] - box[0]
    if size[1] < 1.6 * size[0]:
        return np.full((PARTS, 3), np.nan)
    return _mean_colours(picture, _SAMPLES @ (box[0] + _IN_A_BOX * size))


@compiled
def _mean_colours(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    means = np.full((len(points), 3), np.nan)
    for part in range(len(points)):
        total, inside = np.zeros(3), 0
        for x, y in points[part]:
            if 0 <= x < picture.shape[1] and 0 <= y < picture.shape[0]:
                total += picture[int(y), int(x)]
                inside += 1
        if 2 * inside > points.shape[1]:
            means[part] = total / (255 * inside)
    return means


def painted_out(picture: np.ndarray, others: Sequence[Pose], spared: np.ndarray | None = None) -> np.ndarray:
    """Copy the picture with some people painted out, except over `spared`, the (3, 2) trunk of someone else.

    A pose estimator takes the clearest person in its view. This is how it is made to see the one beside them.
    """
    painted = picture.copy() if others else picture
    for pose in others:
        reach = int(1.3 * pose.radius)
        left, top = np.maximum(pose.region[0].astype(int) - reach, 0)
        window = np.s_[top : max(int(pose.region[0, 1]) + reach, 0), left : max(int(pose.region[0, 0]) + reach, 0)]
        if not picture[window].size:
            continue
        mask, corner = np.zeros(picture[window].shape[:2], np.uint8), np.array([left, top])
        _stroke(mask, pose.trunk - corner, 0.36 * pose.radius, 1)
        for limb in pose.limbs:
            _stroke(mask, limb - corner, 0.17 * pose.radius, 1)
        if spared is not None:
            _stroke(mask, spared - corner, 0.26 * pose.radius, 0)
        around = np.median(picture[window][:: reach // 8 + 1, :: reach // 8 + 1], axis=(0, 1))
        painted[window][mask > 0] = around
    return painted


def _stroke(mask: np.ndarray, points: np.ndarray, width: float, value: int) -> None:
    cv2.polylines(mask, [points.round().astype(np.int32)], False, value, int(np.clip(width, 1, 4000)))
