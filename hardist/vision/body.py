"""Normalise poses for position, body proportions and heading (Vemulapalli et al. 2014).

Joints are (..., J, 2 or 3) with y up, in any units. Bones are (parent, child) pairs, parents first, so that the first
parent is the root. Joints without bones have their centre for a root. Each pose is treated by itself: no result
depends on other frames.
"""

from collections.abc import Sequence

import numpy as np

Bones = Sequence[tuple[int, int]]

BODY_SIZE = 4.0
"""The sum of a normalised body's bones. It is about that of an adult in metres."""

_SPREAD = 0.5
"""The root mean square of a normalised body's distances from its centre, roughly."""
_TINY = 1e-12


def bone_vectors(joints: np.ndarray, *, bones: Bones) -> np.ndarray:
    """Compute the (..., bones, D) vectors from parent to child."""
    parent, child = np.transpose(bones)
    return joints[..., child, :] - joints[..., parent, :]


def root_of(joints: np.ndarray, *, bones: Bones) -> np.ndarray:
    """Give each body's (..., D) position."""
    return joints[..., bones[0][0], :] if bones else joints.mean(axis=-2)


def body_size(joints: np.ndarray, *, bones: Bones) -> np.ndarray:
    """Sum each pose's bone lengths, to just above 0 at least. Without bones, estimate that from the joints' spread."""
    if not bones:
        offsets = joints - joints.mean(axis=-2, keepdims=True)
        return BODY_SIZE / _SPREAD * np.sqrt(np.vecdot(offsets, offsets).mean(axis=-1)) + _TINY
    return np.linalg.norm(bone_vectors(joints, bones=bones), axis=-1).sum(axis=-1) + _TINY


def proportions(joints: np.ndarray, *, bones: Bones) -> np.ndarray:
    """Compute each bone's median share of the body's size, over all the poses given."""
    lengths = np.linalg.norm(bone_vectors(joints, bones=bones), axis=-1).reshape(-1, len(bones))
    return np.median(lengths / (lengths.sum(axis=1, keepdims=True) + _TINY), axis=0)


def reference_lengths(shares: np.ndarray) -> np.ndarray:
    """Turn (clips, bones) `proportions` into typical positive lengths that sum to `BODY_SIZE`."""
    typical = np.maximum(np.median(shares, axis=0), 1e-3)
    return (BODY_SIZE * typical / typical.sum()).astype(np.float32)


def normalise(
    joints: np.ndarray, lengths: np.ndarray, *, bones: Bones, hips: tuple[int, int] | None = None
) -> np.ndarray:
    """Move (..., J, D) poses so that the root is at the origin, and scale them to `BODY_SIZE`, as float32.

    In 3D each bone keeps its direction and takes its reference length, and if `hips` (left, right) are given the pose
    is turned about the vertical until they lie along +x. In 2D a bone's length tells how it points at the camera, so
    the pose is scaled as a whole. A bone of no length, whose joint was never found, hangs down.
    """
    if not bones:
        scale = BODY_SIZE / body_size(joints, bones=bones)[..., None, None]
        return ((joints - root_of(joints, bones=bones)[..., None, :]) * scale).astype(np.float32)
    vectors = bone_vectors(joints, bones=bones).astype(np.float32)
    actual = np.linalg.norm(vectors, axis=-1, keepdims=True)
    size = actual.sum(axis=-2, keepdims=True)
    found = actual > 1e-6 * size
    reference = lengths[:, None].astype(np.float32)
    if joints.shape[-1] == 3:
        vectors *= reference / (actual + _TINY)
    else:
        vectors *= (reference * found).sum(axis=-2, keepdims=True) / (size + _TINY)
    vectors = np.where(found, vectors, -reference * np.eye(joints.shape[-1], dtype=np.float32)[1])
    rebuilt = np.zeros(joints.shape, dtype=np.float32)
    for bone, (parent, child) in enumerate(bones):
        rebuilt[..., child, :] = rebuilt[..., parent, :] + vectors[..., bone, :]
    return rebuilt if hips is None else turn(rebuilt, heading(rebuilt, hips=hips)[..., None])


def heading(joints: np.ndarray, *, hips: tuple[int, int]) -> np.ndarray:
    """Compute the angle on the ground from +x to the line from the left hip to the right. It is 0 in 2D."""
    line = joints[..., hips[1], :] - joints[..., hips[0], :]
    return np.arctan2(line[..., 2], line[..., 0]) if joints.shape[-1] == 3 else np.zeros_like(line[..., 0])


def turn(points: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Rotate (..., D) points about the vertical so that the heading `angle` (...,) becomes +x. 2D points stay."""
    if points.shape[-1] == 2:
        return points
    x, y, z = np.moveaxis(points, -1, 0)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos * x + sin * z, y, cos * z - sin * x], axis=-1)


def mirrored(joints: np.ndarray, *, mirror: Sequence[int]) -> np.ndarray:
    """Mirror poses: negate x, and swap each joint with its twin on the other side of the body."""
    image = joints[..., list(mirror), :]
    image[..., 0] *= -1
    return image
