"""Differentiate and resample poses over time."""

import numpy as np

from hardist.core.arrays import Arrays


def changes(values: np.ndarray) -> np.ndarray:
    """Compute the (frames, ...) change for each frame, by central differences. A single frame has none."""
    return np.gradient(values, axis=0) if len(values) > 1 else np.zeros_like(values)


def interpolated(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Interpolate (frames, ...) values at fractional positions among their frames."""
    before, after = values[np.floor(positions).astype(int)], values[np.ceil(positions).astype(int)]
    shares = (positions % 1).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray(before + (after - before) * shares)


def resampled(poses: Arrays, positions: np.ndarray) -> Arrays:
    """Take skeleton features at fractional positions among their frames. Those of nobody have no rows, and get none."""
    length = {"frames": np.array(len(positions))}
    if not len(poses["time"]):
        return poses | length
    nearest = (positions + 0.5).astype(int)
    rows = {name: array[nearest] for name, array in poses.items() if array.ndim}
    rows |= {"joints": interpolated(poses["joints"], positions), "time": np.arange(len(positions), dtype=np.int32)}
    return poses | rows | length
