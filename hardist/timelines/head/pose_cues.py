"""Cues straight from poses. Some keep the camera's axes and others hold from any side, and training weighs them."""

import numpy as np

from hardist.core.features import Features
from hardist.timelines.head.cues import Cues, Scales
from hardist.vision import body
from hardist.vision.pose_series import changes

_STEADY = 16
"""A body's size is a mean over so many grains on each side. Nobody is there if they were not seen in half as many."""
_MOST_TIPS = 8
_JITTER = 0.02
"""Movement below this, in a grain and for a body of `BODY_SIZE`, is not magnified."""


def pose_reach(scales: Scales) -> int:
    """Pose cues depend on no frame further from their step than this."""
    return (_STEADY + 2) * scales.grain + scales.step


def poses_of(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """(frames, people, J, D) joints and (frames, people) `seen`, with a row for every frame even if nobody is there."""
    own = features.part(features.parts[0]) if features.parts else features
    joints, seen = own["joints"], own["seen"]
    if not len(joints):
        return np.zeros((own.frames, *joints.shape[1:]), np.float32), np.zeros((own.frames, seen.shape[1]), bool)
    rows = np.arange(own.frames).clip(max=len(joints) - 1)
    return joints[rows], seen[rows]


def pose_cues(joints: np.ndarray, seen: np.ndarray, *, bones: body.Bones, scales: Scales) -> Cues:
    """Describe each step of a recording.

    Parameters
    ----------
    joints : (frames, people, J, 2 or 3)
    seen : (frames, people) bool
    bones
        There may be none.
    """
    joints, seen = _pooled(joints, scales.grain), _pooled(seen.astype(np.float32), scales.grain)
    centres = joints[:, :, bones[0][0]] if bones else joints.mean(axis=2)
    unit = _steadied(_size(joints[:, 0], bones), _STEADY)[:, None, None] / body.BODY_SIZE + np.float32(1e-9)

    blocks = [seen]
    for person in range(joints.shape[1]):
        blocks += _one_person(joints[:, person], centres[:, person, None], unit, bones)
    if joints.shape[1] > 1:
        apart = np.tanh((joints[:, 1] - joints[:, 0]) / unit / 2)
        distances = _lengths(apart)
        blocks += [apart.mean(axis=1), distances, _rooted(changes(distances))]

    grains = scales.step // scales.grain
    absent = _pooled(_steadied(seen[:, 0], _STEADY // 2), grains) == 0
    return Cues.of([_pooled(block, grains) for block in blocks], absent)


def _one_person(joints: np.ndarray, centre: np.ndarray, unit: np.ndarray, bones: body.Bones) -> list[np.ndarray]:
    pose = (joints - centre) / unit
    limbs = body.bone_vectors(pose, bones=bones) if bones else pose
    directions = limbs / (_lengths(limbs) + np.float32(1e-9))
    movement, travel = changes(pose), changes(centre) / unit
    tips, others = _measured_pairs(joints.shape[1], bones)
    distances = _lengths(pose[:, tips] - pose[:, others])
    rooted_travel = _rooted(travel)
    return [
        pose,
        directions,
        distances,
        _rooted(movement),
        np.sqrt(_lengths(movement)),
        _rooted(changes(distances)),
        np.sqrt(_lengths(movement + travel)),
        np.vecdot(directions, rooted_travel),
        # These are few and matter much, so they are repeated to outlast dropout.
        np.concatenate([rooted_travel, np.sqrt(_lengths(travel))], axis=2).repeat(3, axis=1),
    ]


def _measured_pairs(joints: int, bones: body.Bones) -> tuple[np.ndarray, np.ndarray]:
    """Each joint with the root and with the ends of the limbs or, if that would be too many, with some of those."""
    parents = {parent for parent, _ in bones}
    ends = [bones[0][0], *(child for _, child in bones if child not in parents)] if bones else list(range(joints))
    tips = ends[:: -(-len(ends) // _MOST_TIPS)]
    pairs = [(tip, joint) for tip in tips for joint in range(joints) if joint not in tips or joint > tip]
    first, second = np.array(pairs or [(0, 0)]).T
    return first, second


def _size(joints: np.ndarray, bones: body.Bones) -> np.ndarray:
    """The sum of the bones or, without any, what that would be for a person whose joints are as spread out."""
    if bones:
        return body.body_size(joints, bones=bones)
    spread = _lengths(joints - joints.mean(axis=1, keepdims=True)).mean(axis=(1, 2))
    return np.where(spread > 0, 8 * spread, body.BODY_SIZE)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]


def _rooted(vectors: np.ndarray) -> np.ndarray:
    """Shrunk to the root of their length, so that a tracker's jump does not drown a slow movement."""
    return np.asarray(vectors / np.sqrt(_lengths(vectors) + np.float32(_JITTER)))


def _pooled(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each run of `count` rows. The last row fills up the last run."""
    if count == 1:
        return values
    rows = np.arange(-(-len(values) // count) * count).clip(max=len(values) - 1)
    return np.asarray(values[rows].reshape(-1, count, *values.shape[1:]).mean(axis=1))


def _steadied(values: np.ndarray, reach: int) -> np.ndarray:
    window = np.full(2 * reach + 1, 1 / (2 * reach + 1), np.float32)
    return np.convolve(np.pad(values, reach, mode="edge"), window, "valid")
