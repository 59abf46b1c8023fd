"""Data augmentation for skeletons: another speed, another camera angle, or the mirror image."""

from collections.abc import Sequence

import numpy as np

from hardist.vision import body
from hardist.vision.pose_series import interpolated

_PACE = 1.35
_TURNS = (0.07, 0.15, 0.07)
"""The standard deviation, in radians, of the camera's turn about x, y and z."""


def augmented(joints: np.ndarray, *, mirror: Sequence[int] | None, random: np.random.Generator) -> np.ndarray:
    """Vary the speed and the view of (frames, people, J, 2 or 3) joints at random. With `mirror`, reflect them too."""
    from scipy.spatial.transform import Rotation

    times = np.linspace(0, len(joints) - 1, round(len(joints) * _PACE ** random.uniform(-1, 1)), dtype=np.float32)
    joints, dimensions = interpolated(joints, times), joints.shape[-1]
    rotation = Rotation.from_rotvec(random.normal(scale=_TURNS)).as_matrix()[:dimensions, :dimensions]
    joints = (joints.reshape(-1, dimensions) @ rotation.astype(np.float32)).reshape(joints.shape)
    return joints if mirror is None else body.mirrored(joints, mirror=mirror)
