"""Compiled steps from a landmark network's outputs to joints."""

import numpy as np

from hardist.core.compiled import compiled

_REACH = 3
"""A joint's place is refined from the cells of its heat map that are within so many of it."""


@compiled
def refined(points: np.ndarray, heat: np.ndarray, stride: float) -> tuple[np.ndarray, np.ndarray]:
    """Move (n, 2) points to the centre of the heat around them where that is clear. Also returns the (n,) peaks."""
    moved, peaks = points.astype(np.float64), np.zeros(len(points))
    for joint in range(len(points)):
        column, row = int(np.floor(points[joint, 0] / stride)), int(np.floor(points[joint, 1] / stride))
        total = across = down = 0.0
        for y in range(max(row - _REACH, 0), min(row + _REACH + 1, len(heat))):
            for x in range(max(column - _REACH, 0), min(column + _REACH + 1, len(heat))):
                weight = 1 / (1 + np.exp(-np.float64(heat[y, x, joint])))
                total, across, down = total + weight, across + weight * x, down + weight * y
                peaks[joint] = max(peaks[joint], weight)
        if peaks[joint] >= 0.5:
            moved[joint] = stride * across / total, stride * down / total
    return moved, peaks


@compiled
def scaled_depth(metres: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Scale the depth of (J, 3) joints in metres as the (J, 2) joints are scaled in the picture."""
    in_pixels, in_metres = pixels[:, 0].var() + pixels[:, 1].var(), metres[:, 0].var() + metres[:, 1].var()
    return metres[:, 2] * np.sqrt(in_pixels / max(in_metres, 1e-12))
