"""Each limb's direction from its parent joint, and its change between frames (Yang et al. 2019).

Joints are (frames, people, J, 2 or 3) with y up. 2D poses lie in the plane z = 0.
"""

import numpy as np

from hardist.vision import body
from hardist.vision.pose_series import changes

_SMOOTHING_RADIUS = 7
"""A body's heading and size are averaged over this many frames on each side, since tracked hips and bones jitter."""

REACH = 2 * _SMOOTHING_RADIUS + 1
"""A row depends on no frame further from it than this."""


def spherical_angles(vectors: np.ndarray) -> np.ndarray:
    """Convert (..., 3) vectors to (..., 2) angles.

    Theta runs from 0 (up) to pi (down). Phi runs from x towards z, from -pi to pi.
    """
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.stack([np.arctan2(np.hypot(x, z), y), np.arctan2(z, x)], axis=-1)


def angle_changes(angles: np.ndarray) -> np.ndarray:
    """Compute each angle's change per frame, the short way round, as (frames, ...)."""
    return changes(np.unwrap(angles, axis=0))


def limb_features(
    joints: np.ndarray, *, bones: body.Bones, hips: tuple[int, int] | None = None, on_sphere: bool = True
) -> np.ndarray:
    """Compute (frames, d) float32 features: each person's limb directions, their changes, and the body's movement.

    With `hips` (left, right), directions are relative to the way that the person faces. With `on_sphere`, a direction
    is the point (theta, phi) of the unit sphere, as x, y and z. Unlike the two angles, that neither jumps at
    phi = pi nor spins at the poles, where a limb at rest points.
    """
    facing = np.zeros(joints.shape[:2], np.float32)
    if hips and joints.shape[-1] == 3:
        facing = body.heading(_moving_average(joints[:, :, list(hips)]), hips=(0, 1))
    joints = np.concatenate([joints, np.zeros_like(joints[..., : 3 - joints.shape[-1]])], axis=-1)
    limbs = body.turn(body.bone_vectors(joints, bones=bones), facing[..., None])
    lengths = np.linalg.norm(limbs, axis=-1, keepdims=True)
    pose = limbs / (lengths + 1e-12) if on_sphere else spherical_angles(limbs)
    change = changes(pose) if on_sphere else angle_changes(pose)

    # Angles alone cannot tell walking from treading on the spot, nor where a second person stands.
    root = joints[:, :, bones[0][0]]
    unit = _moving_average(lengths.sum(axis=2)) / body.BODY_SIZE + 1e-12
    step = 4 * body.turn(changes(root), facing) / unit
    travel = np.stack([step, _moving_average(step)], axis=2)
    other = np.tanh(body.turn(root[:, 1:] - root[:, :1], facing[:, :1]) / unit[:, :1])
    parts = pose, _movement(change), 2 * _movement(travel), other
    return np.concatenate([part.reshape(len(joints), -1) for part in parts], axis=1, dtype=np.float32)


def _movement(steps: np.ndarray) -> np.ndarray:
    """Append each step's length, and shrink both to their roots, so that tracker jumps do not drown slow movement."""
    length = np.linalg.norm(steps, axis=-1, keepdims=True)
    return np.concatenate([steps, length], axis=-1) / np.sqrt(length + 0.05)


def _moving_average(values: np.ndarray) -> np.ndarray:
    padded = values.take(np.arange(-_SMOOTHING_RADIUS, len(values) + _SMOOTHING_RADIUS), axis=0, mode="clip")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * _SMOOTHING_RADIUS + 1, axis=0).mean(axis=-1)
