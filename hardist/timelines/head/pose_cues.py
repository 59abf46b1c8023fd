"""Cues from poses: each individual's posture and movement, how a pair relate, and the cycles of repetitions."""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from hardist.core.features import Features
from hardist.timelines.head.cues import Cues, Scales
from hardist.timelines.head.cycles import CYCLE_REACH, cycle_cues
from hardist.vision import body
from hardist.vision.pose_series import changes

_SIZE_REACH, _PAIR_SIZE_REACH = 16, 64
"""A body's size is averaged over so many grains on each side."""
_RELIABILITY_REACH, _RELIABILITY_POWER = 64, 4
"""A joint's weight in a body's centre and size is how often it is found within so many grains, to this power."""
_ABSENCE_REACH = 8
"""Nobody is there if they were not seen within so many grains."""
_MOST_KEY_JOINTS = 8
TIMING_KINDS = 8
"""So many of the last kinds of cue tell of cycles, and of whether the body is seen, but not of what it looks like."""
_JITTER = 0.02
"""Movement below this, in a grain and for a body of `BODY_SIZE`, is not magnified."""
_CONTACT = 0.3
"""Distances between two bodies are on a logarithmic scale above this, and on a linear one below."""


class Poses(NamedTuple):
    """A recording's poses, with a row for every frame."""

    joints: np.ndarray
    """(frames, people, J, 2 or 3)"""
    seen: np.ndarray
    """(frames, people) bool"""
    found: np.ndarray
    """(frames, people, J) bool: false where a joint was filled in."""

    @classmethod
    def of(cls, features: Features) -> Self:
        """Take the poses from features. Those of a recording with nobody in it have no rows, and give zeros."""
        features = features.part(features.parts[0]) if features.parts else features
        arrays = [features[name] for name in cls._fields]
        if not len(features.time):
            return cls(*(np.zeros((features.frames, *array.shape[1:]), array.dtype) for array in arrays))
        rows = np.arange(features.frames).clip(max=len(features.time) - 1)
        return cls(*(array[rows] for array in arrays))


class OptionalCues(NamedTuple):
    """Which cues a model reads besides the basic ones, and after them. A model of format 2 reads none."""

    occlusion: bool = False
    """Which joints were found. Those that are often missing then count less in a body's centre and size."""
    pair: bool = False
    """How two individuals relate, if there are two."""
    cycles: bool = False


def pose_reach(scales: Scales, optional: OptionalCues) -> int:
    """Give the most frames from a step on which its pose cues depend."""
    grains = (_PAIR_SIZE_REACH if optional.pair else _SIZE_REACH) + 2
    if optional.occlusion:
        grains += _RELIABILITY_REACH
    steps = 1 + CYCLE_REACH if optional.cycles else 1
    return grains * scales.grain + steps * scales.step


def pose_cues(poses: Poses, *, bones: body.Bones, scales: Scales, optional: OptionalCues) -> Cues:
    """Describe each step of a recording. There need be no bones. The cues do not depend on place or units."""
    joints, seen, found = (_pooled(array.astype(np.float32, copy=False), scales.grain) for array in poses)
    people, grains = joints.shape[1], scales.step // scales.grain
    weights = _joint_weights(found if optional.occlusion else np.ones_like(found))
    # Offsets from one joint keep the centre exact where all joints coincide, so that the size is 0 there.
    centres = joints[:, :, :1] + weights @ (joints - joints[:, :, :1])
    roots = joints[:, :, bones[0][0], None] if bones else centres
    sizes = _sizes(joints, centres, weights, bones)
    unit = _unit(sizes[:, 0], _SIZE_REACH)

    blocks = [seen]
    for person in range(people):
        blocks += _individual_cues(joints[:, person], roots[:, person], unit, bones)
    if people > 1:
        offsets = np.tanh((joints[:, 1] - joints[:, 0]) / unit / 2)
        blocks += [offsets.mean(axis=1), _lengths(offsets), _compressed(changes(_lengths(offsets)))]
    if optional.occlusion:
        blocks += [found] if people == 1 else _unordered(found)
    if optional.pair and people > 1:
        blocks += _pair_cues(joints[:, :2], centres[:, :2], _unit(sizes[:, :2].mean(axis=1), _PAIR_SIZE_REACH), bones)
    blocks = [_pooled(block, grains) for block in blocks]

    cycles = None
    if optional.cycles:
        posture = _pooled((joints[:, 0] - centres[:, 0]) / unit, grains)
        cycle_blocks, cycles = cycle_cues(posture)
        blocks += [_pooled(seen[:, 0], grains), *cycle_blocks]
    absent = _pooled(maximum_filter1d(seen[:, 0], 2 * _ABSENCE_REACH + 1, mode="nearest"), grains) == 0
    return Cues.of(blocks, absent, cycles)


def _individual_cues(joints: np.ndarray, root: np.ndarray, unit: np.ndarray, bones: body.Bones) -> list[np.ndarray]:
    """Describe one body's posture and movement. Some cues keep the camera's axes, and others hold from any side."""
    pose = (joints - root) / unit
    directions = _directions(body.bone_vectors(pose, bones=bones) if bones else pose)
    movement, travel = changes(pose), changes(root) / unit
    first, second = _measured_pairs(joints.shape[1], bones)
    distances = _lengths(pose[:, first] - pose[:, second])
    compressed_travel = _compressed(travel)
    return [
        pose,
        directions,
        distances,
        _compressed(movement),
        np.sqrt(_lengths(movement)),
        _compressed(changes(distances)),
        np.sqrt(_lengths(movement + travel)),
        np.vecdot(directions, compressed_travel),
        # These are few and matter much, so they are repeated to outlast dropout.
        np.concatenate([compressed_travel, np.sqrt(_lengths(travel))], axis=2).repeat(3, axis=1),
    ]


def _pair_cues(joints: np.ndarray, centres: np.ndarray, unit: np.ndarray, bones: body.Bones) -> list[np.ndarray]:
    """Describe how two bodies relate, from (grains, 2, J, D) joints, in the same way whichever comes first."""
    unit, keys = unit[:, None], _key_joints(joints.shape[2], bones)
    points, velocities = joints[:, :, keys], changes(joints[:, :, keys]) / unit
    travel = changes(centres) / unit
    directions = _directions(points - centres)
    towards_partner = _directions(centres[:, ::-1] - centres)
    first, second = np.triu_indices(len(keys), 1)

    # (grains, 2, key joints, J): from each key joint to each joint of the partner.
    gaps = np.log(_lengths(points[:, :, :, None] - joints[:, ::-1, None])[..., 0] / unit + np.float32(_CONTACT))
    key_gaps = gaps[..., keys]
    like_gaps = key_gaps[:, 0].diagonal(axis1=1, axis2=2)
    of_each = [
        key_gaps[:, :, first, second],
        gaps.min(axis=3),
        _lengths(points[:, :, first] - points[:, :, second]) / unit,
        np.sqrt(_lengths(velocities)),
        np.sqrt(_lengths(velocities - travel)),
        np.vecdot(directions, towards_partner),  # Who faces whom.
        np.vecdot(_compressed(velocities), towards_partner),  # Who approaches.
        np.vecdot(_compressed(travel), directions),  # Forwards, backwards or sideways.
    ]
    of_both = [
        like_gaps,
        gaps.min(axis=(1, 2, 3)),
        _compressed(changes(like_gaps)[..., None]),
        np.vecdot(directions[:, 0], directions[:, 1]),
        np.sqrt(_lengths(velocities[:, 0] - velocities[:, 1])),
        np.vecdot(_compressed(velocities[:, 0]), _compressed(velocities[:, 1])),
    ]
    return [block for values in of_each for block in _unordered(values)] + of_both


def _unordered(values: np.ndarray) -> list[np.ndarray]:
    """Turn (grains, 2, ...) values of two individuals into their mean and their absolute difference."""
    return [(values[:, 0] + values[:, 1]) / 2, np.abs(values[:, 0] - values[:, 1])]


def _key_joints(joints: int, bones: body.Bones) -> list[int]:
    """List the root and the ends of the limbs or, without bones, all joints. Of too many, take an even sample."""
    parents = {parent for parent, _ in bones}
    ends = [bones[0][0], *(child for _, child in bones if child not in parents)] if bones else list(range(joints))
    return ends[:: -(-len(ends) // _MOST_KEY_JOINTS)]


def _measured_pairs(joints: int, bones: body.Bones) -> tuple[np.ndarray, np.ndarray]:
    """Pair each joint with each key joint, once."""
    keys = _key_joints(joints, bones)
    pairs = [(key, joint) for key in keys for joint in range(joints) if joint not in keys or joint > key]
    first, second = np.array(pairs or [(0, 0)]).T
    return first, second


def _joint_weights(found: np.ndarray) -> np.ndarray:
    """Weigh the joints by how reliably they are found. The weights are (grains, 1, 1, J), and sum to 1."""
    weights = (_moving_mean(found.mean(axis=1), _RELIABILITY_REACH) + np.float32(0.01)) ** _RELIABILITY_POWER
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))[:, None, None]


def _sizes(joints: np.ndarray, centres: np.ndarray, weights: np.ndarray, bones: body.Bones) -> np.ndarray:
    """Measure each body by the sum of its bones or, without any, by what that is for a person who is as spread out."""
    if bones:
        return body.body_size(joints, bones=bones)
    spread = (weights @ _lengths(joints - centres))[:, :, 0, 0]
    return np.where(spread > 0, 8 * spread, body.BODY_SIZE)


def _unit(sizes: np.ndarray, reach: int) -> np.ndarray:
    """Give the (grains, 1, 1) length in which a body of these sizes measures `BODY_SIZE`."""
    return _moving_mean(sizes, reach)[:, None, None] / body.BODY_SIZE + np.float32(1e-9)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]


def _directions(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (_lengths(vectors) + np.float32(1e-9)))


def _compressed(vectors: np.ndarray) -> np.ndarray:
    """Shrink vectors to the square root of their length, so that a tracker's jump does not drown a slow movement."""
    return np.asarray(vectors / np.sqrt(_lengths(vectors) + np.float32(_JITTER)))


def _pooled(values: np.ndarray, count: int) -> np.ndarray:
    """Average each run of `count` rows. The last row fills up the last run."""
    if count == 1:
        return values
    rows = np.arange(-(-len(values) // count) * count).clip(max=len(values) - 1)
    return np.asarray(values[rows].reshape(-1, count, *values.shape[1:]).mean(axis=1))


def _moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    return np.asarray(uniform_filter1d(values, 2 * reach + 1, axis=0, mode="nearest"))
