"""How much moves in each frame, from the features of any method. It tells an idle spell from an action."""

import numpy as np

from hardist.core.features import Features

REACH = 32
"""The movement of a frame depends on no row that is further from it than this."""
_LAG = 2
"""Joints are compared this many frames before and after, so that a slow movement stands out from jitter."""
_COLUMNS = 256


def movement(features: Features) -> np.ndarray:
    """Measure each frame's movement. The unit depends on the method, so compare only like with like."""
    if features.parts:
        return movement(features.part(features.parts[0]))
    if not len(features.time):
        return np.zeros(features.frames)
    return _joint_speed(features) if "joints" in features else _rate_of_change(features)


def _joint_speed(features: Features) -> np.ndarray:
    """Give the mean displacement of the joints as a share of the body's size, for the person who moves most."""
    joints = features["joints"]
    frames = np.arange(features.frames)
    before, now, after = (joints.take(frames + offset, axis=0, mode="clip") for offset in (-_LAG, 0, _LAG))
    size = now.var(axis=2).mean(axis=2) ** 0.5
    displacement = np.abs(after - before).mean(axis=(2, 3))
    return np.asarray(np.divide(displacement, size, out=np.zeros_like(size), where=size > 0).max(axis=1))


def _rate_of_change(features: Features) -> np.ndarray:
    """Sum the rows of each frame, and measure how fast those sums change. Frames without rows get 0."""
    largest = max(features.values(), key=np.size).reshape(len(features.time), -1)
    rows = np.nan_to_num(largest[:, :: -(-largest.shape[1] // _COLUMNS)].astype(np.float32))
    order = np.argsort(features.time, kind="stable")
    times, firsts = np.unique(features.time[order].astype(int), return_index=True)
    sums = np.add.reduceat(rows[order], firsts)
    gaps = np.diff(times)
    rates = np.abs(np.diff(sums, axis=0)).mean(axis=1) / gaps
    by_frame = np.zeros(features.frames)
    by_frame[times[0] : times[-1]] = np.where(gaps <= REACH, rates, 0).repeat(gaps)
    return by_frame
