"""Three views of a clip of poses, each a vector whose length does not depend on the clip's.

motion    how the joints move together: the covariance of their positions and velocities
posture   which poses are taken, and how they are entered and left: the second moments of bones and their velocities
spectrum  what happens when, and how fast: the Fourier temporal pyramid of the positions
"""

from collections.abc import Sequence

import numpy as np

from hardist.vision import body
from hardist.vision.pyramid import fourier_pyramid, resample

_FEWEST_FRAMES, _MOST_FRAMES = 32, 96
"""Shorter and longer clips are resampled to these lengths."""
_BINS = 4
_VELOCITY = 4
"""Velocities are given as the distance covered in so many frames, which is near the spread of the positions."""
_POWER = 1 / 3
"""Moments are raised to this matrix power, so that a small movement of the hands counts beside a large one."""
_NOISE = 1e-4
"""Variances below this, about a square centimetre, are not raised."""
_NOSE = 0.2
"""How far ahead of the root the point lies that shows which way the person has turned."""


def tracks(joints: np.ndarray, lengths: np.ndarray, *, bones: body.Bones, hips: tuple[int, int] | None) -> np.ndarray:
    """(2, T, people, J + 2, D) the joints, and then the bones that end in them, of (frames >= 1, people, J, D) poses.

    Poses are normalised, and turned as the first person's `hips` are. Two more points give back what that removes:
    where the root is, and which way the first person faces. The first person's root is measured from its mean over the
    clip, and the second's from the first's.
    """
    joints = resample(joints, min(max(len(joints), _FEWEST_FRAMES), _MOST_FRAMES))
    poses = body.normalise(joints, lengths, bones=bones)
    root = joints[:, :, bones[0][0]]
    place = root - root[:, :1]
    place[:, 0] = root[:, 0] - root[:, 0].mean(axis=0)
    size = np.median(body.body_size(joints[:, 0], bones=bones))
    place *= body.BODY_SIZE / size if size > 1e-9 else 0
    nose = np.zeros_like(place)
    if hips is not None and joints.shape[-1] == 3:
        heading = body.heading(poses[:, :1], hips=hips)
        usual = np.angle(np.exp(1j * heading).mean())
        poses = body.turn(poses, heading[..., None])
        place[:, 0], place[:, 1:] = body.turn(place[:, 0], usual), body.turn(place[:, 1:], heading)
        nose[:, :1, 0], nose[:, :1, 2] = _NOSE * np.sin(usual - heading), _NOSE * (np.cos(usual - heading) - 1)
    both = np.stack([np.concatenate([poses, place[:, :, None], nose[:, :, None]], axis=2)] * 2)
    both[1][:, :, [child for _, child in bones]] = body.bone_vectors(poses, bones=bones)
    return both


def with_mirror_image(both: np.ndarray, *, mirror: Sequence[int]) -> np.ndarray:
    """(2, 2, T, F) `tracks` and their mirror image, with each frame as one row."""
    image = body.mirrored(both, mirror=[*mirror, len(mirror), len(mirror) + 1])
    return np.stack([both, image]).reshape(2, *both.shape[:2], -1)


def views(curves: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """(..., n) the three views end to end, of (..., 2, T, F) joints and bones. `axes` (2, F, k) reduce each to k."""
    reduced = curves @ axes
    states = np.concatenate([reduced, _VELOCITY * np.gradient(reduced, axis=-2)], axis=-1)
    states[..., 0, :, :] -= states[..., 0, :, :].mean(axis=-2, keepdims=True)
    parts = moment_power(states, power=_POWER), np.sqrt(fourier_pyramid(curves[..., 0, :, :], bins=_BINS))
    return np.concatenate([part.reshape(*curves.shape[:-3], -1) for part in parts], axis=-1, dtype=np.float32)


def leading_axes(moments: np.ndarray, count: int) -> np.ndarray:
    """(..., F, count) the leading eigenvectors of (..., F, F) second moments, and zeros where F is too small."""
    axes = np.zeros((*moments.shape[:-1], count), dtype=np.float32)
    axes[..., : moments.shape[-1]] = np.linalg.eigh(moments).eigenvectors[..., ::-1][..., :count]
    return axes


def view_columns(count: int) -> list[slice]:
    """Where motion, posture and spectrum lie in what `views` gives with so many axes."""
    size = count * (2 * count + 1)
    return [slice(0, size), slice(size, 2 * size), slice(2 * size, None)]


def moment_power(rows: np.ndarray, *, power: float) -> np.ndarray:
    """(..., d (d + 1) / 2) the second moments of (..., T, d) rows to a matrix power, scaled to a norm of 1.

    Distances between these vectors are the Frobenius distances between the matrices.
    """
    rows = rows.astype(np.float64) / np.sqrt(rows.shape[-2])
    # The T x T products have the same eigenvalues as the d x d moments, and are usually the smaller matrix.
    values, vectors = np.linalg.eigh(rows @ rows.mT)
    directions = rows.mT @ vectors
    matrix = (directions * (values[..., None, :].clip(min=0) + _NOISE) ** (power - 1)) @ directions.mT
    i, j = np.triu_indices(rows.shape[-1])
    upper = matrix[..., i, j] * np.where(i == j, 1, np.sqrt(2))
    return upper / np.maximum(np.linalg.norm(upper, axis=-1, keepdims=True), _NOISE**power)
