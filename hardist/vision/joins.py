"""Join clips of poses into one recording, with no jump by which a model could find the joins."""

from collections.abc import Sequence

import numpy as np

_BLENDED = 6
"""Frames on each side of a join."""


def blended(clips: Sequence[np.ndarray]) -> np.ndarray:
    """Join clips so that each starts where the last ended, and one pose eases into the other.

    Parameters
    ----------
    clips : each (frames, people, J, D)

    Returns
    -------
    joints : (all their frames, people, J, D) float32
    """
    joints = np.concatenate(clips, dtype=np.float32)
    for join in np.unique(np.cumsum([len(clip) for clip in clips])):
        if not 0 < join < len(joints):
            continue
        # The jump is what the step across the join has beyond the steps beside it.
        steps = np.diff(joints[np.arange(join - 2, join + 2).clip(0, len(joints) - 1)], axis=0)
        jump = steps[1] - (steps[0] + steps[2]) / 2
        travel = jump[0].mean(axis=0)
        joints[join:] -= travel
        near = np.arange(max(join - _BLENDED, 0), min(join + _BLENDED, len(joints)))
        eased = 0.5 + 0.5 * np.sin(np.pi / 2 * (near - join + 0.5) / _BLENDED)
        joints[near] += (eased - (near >= join))[:, None, None, None] * (jump - travel)
    return joints
