"""What a person looks like, by which two who meet are told apart, and how to hide one from the network."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from hardist.core.compiled import compiled
from hardist.people.tracking.poses import HIPS, KNEES, LIMBS, SHOULDERS, Pose

PARTS = 3
"""The chest, the belly and the thighs."""


def _sample_weights() -> np.ndarray:
    """(PARTS, 12, 6) each point at which a part's colour is taken, as a mixture of shoulders, hips and knees."""

    def grid(upper: int, downs: Iterable[float], acrosses: Iterable[float]) -> np.ndarray:
        rows = [np.outer([1 - down, down], [1 - across, across]).ravel() for down in downs for across in acrosses]
        return np.pad(rows, [(0, 0), (2 * upper, 2 - 2 * upper)])

    across = (0.25, 0.5, 0.75)
    chest, belly = grid(0, np.linspace(0.1, 0.4, 4), across), grid(0, np.linspace(0.5, 0.8, 4), across)
    return np.stack([chest, belly, grid(1, np.linspace(0.2, 0.8, 6), (0, 1))])


_SAMPLES = _sample_weights()


def colours(picture: np.ndarray, pose: Pose) -> np.ndarray:
    """(PARTS, 3) the mean RGB of each part of the body, from 0 to 1. NaN for a part outside the picture."""
    return _mean_colours(picture, _SAMPLES @ pose.joints[SHOULDERS + HIPS + KNEES])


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


@compiled
def unlikeness(a: np.ndarray, b: np.ndarray) -> float:
    """How far apart two sets of `colours` are: under 0.1 for one person, over 0.25 for clearly other clothes."""
    distances = np.sqrt(((a - b) ** 2).sum(axis=1))
    shared = distances[distances >= 0]  # Not NaN.
    return float(shared.mean()) if len(shared) else 0.0


def without(picture: np.ndarray, others: Sequence[Pose], spared: np.ndarray | None = None) -> np.ndarray:
    """A copy of the picture with some people painted out, except over `spared`, the (3, 2) trunk of someone else.

    The landmark network draws the clearest person in its view. This is how it is made to see the one beside them.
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
        for limb in LIMBS:
            _stroke(mask, pose.joints[list(limb)] - corner, 0.17 * pose.radius, 1)
        if spared is not None:
            _stroke(mask, spared - corner, 0.26 * pose.radius, 0)
        around = np.median(picture[window][:: reach // 8 + 1, :: reach // 8 + 1], axis=(0, 1))
        painted[window][mask > 0] = around
    return painted


def _stroke(mask: np.ndarray, points: np.ndarray, width: float, value: int) -> None:
    cv2.polylines(mask, [points.round().astype(np.int32)], False, value, int(np.clip(width, 1, 4000)))
