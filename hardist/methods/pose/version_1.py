"""How a `pose` model of format version 1 scores a clip. Nothing is trained this way.

Its views are the moments of joints and of bones, and a Fourier temporal pyramid. A vector holds those of the clip and
then those of its mirror image.
"""

import numpy as np

from hardist.core.arrays import Arrays
from hardist.methods.pose.views import moment_power
from hardist.readers.poses.layouts import Layout
from hardist.vision import body
from hardist.vision.pyramid import fourier_pyramid, resample


def encode(state: Arrays, joints: np.ndarray, layout: Layout, hips: tuple[int, int] | None) -> np.ndarray:
    """Encode (frames >= 1, people, J, D) poses as a vector."""
    both = _joints_and_bones(resample(joints, min(max(len(joints), 32), 96)), state["lengths"], layout.bones, hips)
    image = body.mirrored(both, mirror=[*layout.mirror, len(layout.mirror), len(layout.mirror) + 1])
    parts = []
    for curves in np.stack([both, image]).reshape(2, *both.shape[:2], -1):
        reduced = (curves @ state["axes"]).astype(np.float64)
        motion, posture = np.concatenate([reduced, 4 * np.gradient(reduced, axis=1)], axis=-1)
        for rows in (motion - motion.mean(axis=0), posture):
            matrix = moment_power(rows, power=1 / 3, noise=1e-4)
            row, column = np.triu_indices(len(matrix))
            upper = matrix[row, column] * np.where(row == column, 1, np.sqrt(2))
            parts.append(upper / max(np.linalg.norm(upper), 1e-4 ** (1 / 3)))
        parts.append(np.sqrt(fourier_pyramid(curves[0], bins=4)).ravel())
    return np.concatenate(parts, dtype=np.float32)


def kernel(parameters: Arrays, a: np.ndarray, b: np.ndarray, weights: tuple[float, ...], axes: int) -> np.ndarray:
    cuts = axes * (2 * axes + 1) * np.array([1, 2])
    clips = np.hsplit(np.hsplit(a, 2)[0], cuts)
    sides = np.hsplit(b, 2)[: 1 + bool(parameters["mirror"])]
    gram = sum(
        weight * np.exp(-(np.vecdot(x, x)[:, None] + np.vecdot(y, y) - 2 * (x @ y.T)).clip(min=0) / width)
        for side in sides
        for x, y, weight, width in zip(clips, np.hsplit(side, cuts), weights, parameters["widths"], strict=True)
    )
    return np.asarray(gram / (sum(weights) * len(sides)))


def _joints_and_bones(
    joints: np.ndarray, lengths: np.ndarray, bones: body.Bones, hips: tuple[int, int] | None
) -> np.ndarray:
    """Normalise poses into joints and bones, as (2, T, people, J + 2, D).

    The two extra points give the root's place and the way the first person faces.
    """
    poses = body.normalise(joints, lengths, bones=bones)
    root = body.root_of(joints, bones=bones)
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
        nose[:, :1, 0], nose[:, :1, 2] = 0.2 * np.sin(usual - heading), 0.2 * (np.cos(usual - heading) - 1)
    both = np.stack([np.concatenate([poses, place[:, :, None], nose[:, :, None]], axis=2)] * 2)
    both[1][:, :, [child for _, child in bones]] = body.bone_vectors(poses, bones=bones)
    return both
