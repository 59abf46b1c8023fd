"""Poses along time: their changes, and the same movement at another frame rate."""

import numpy as np


def changes(values: np.ndarray) -> np.ndarray:
    """(frames, ...) the change for each frame, by central differences. A single frame has none."""
    return np.gradient(values, axis=0) if len(values) > 1 else np.zeros_like(values)


def interpolated(joints: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(positions, people, J, D): the (frames, people, J, D) joints at fractional positions among their frames."""
    before, after = joints[np.floor(positions).astype(int)], joints[np.ceil(positions).astype(int)]
    return np.asarray(before + (after - before) * (positions % 1).astype(np.float32)[:, None, None, None])
