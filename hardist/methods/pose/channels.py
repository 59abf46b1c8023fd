"""What is measured in each frame of a clip: (frames, channels) curves for each view of `pose`.

motion    where the key joints are and how fast they move
posture   the same of all joints, with the bones between them
spectrum  where the key joints are, as the person usually faces
shape     what no camera angle changes: the key joints' distances from each other, their heights and their speeds
history   the same
arm       the same of each side of the upper body by itself
pace      how fast each of those changes, whichever way
pair      the distances between two people's key joints, where each stands as the other sees it, and both their shapes

Mirroring a clip, or swapping its people, only reorders channels and changes their signs.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from hardist.readers.poses.geometry import legs
from hardist.readers.poses.layouts import Layout
from hardist.vision import body
from hardist.vision.pyramid import resample

FEWEST_FRAMES = 32
"""Shorter clips are resampled to this length. Longer ones keep every frame."""
MOST_KEY_JOINTS = 14

_NOSE = 0.2
"""How far ahead of the root the point lies that shows which way the person has turned."""
_SPEED = 0.8
"""The weight of a speed's square root beside positions. The root lets slow movements count beside quick ones."""
_REACH = 0.5
"""Beyond about this distance, a change in the distance between two people's joints counts less and less."""
_UPRIGHT, _LYING = np.cos(np.radians([25, 45])).tolist()
"""A lean of up to the first angle is taken for the camera's tilt, and one beyond the second for the person's own."""


class Person(NamedTuple):
    """One person through a clip, normalised for place, size and heading."""

    poses: np.ndarray
    """(T, J, D) from the root."""
    path: np.ndarray
    """(T, D) the root, from its mean over the clip."""
    heading: np.ndarray
    """(T,) the angle by which each pose was turned."""
    turning: np.ndarray
    """(T,) that angle, from its usual value in the clip."""


def prepared(joints: np.ndarray) -> np.ndarray:
    """Remove one-frame glitches and jitter from (frames >= 1, ...) joints, and resample to `FEWEST_FRAMES` if fewer."""
    before, now, after = joints[:-2], joints[1:-1], joints[2:]
    joints = joints.astype(np.float32)
    joints[1:-1] = np.maximum(np.minimum(before, after), np.minimum(now, np.maximum(before, after)))  # The median.
    joints = resample(joints, FEWEST_FRAMES) if len(joints) < FEWEST_FRAMES else joints
    smooth = joints.copy()
    smooth[1:-1] = (joints[:-2] + joints[2:] + 2 * joints[1:-1]) / 4
    return smooth


def person_of(joints: np.ndarray, layout: Layout, hips: tuple[int, int] | None) -> Person:
    """Normalise (T, J, D) prepared joints.

    One scale serves the whole clip, so a bone that points at the camera stays short.
    """
    root = body.root_of(joints, bones=layout.bones)
    scale = _scale(joints, layout)
    poses = (joints - root[:, None]) * scale
    path = (root - root.mean(axis=0)) * scale
    if hips is None or joints.shape[-1] == 2:
        return Person(poses, path, *np.zeros((2, len(poses)), np.float32))
    levelling = _levelling(poses, layout)
    poses, path = poses @ levelling, path @ levelling
    heading = body.heading(poses, hips=hips)
    usual = np.arctan2(np.sin(heading).sum(), np.cos(heading).sum())
    return Person(body.turn(poses, heading[:, None]), body.turn(path, usual), heading, heading - usual)


def key_joints(distances: np.ndarray, layout: Layout) -> np.ndarray:
    """Choose about a dozen joints that lie far apart, each with its mirror twin, from their (J, J) usual distances.

    A layout with many joints on the face or the hands then counts no more of them than any other.
    """
    chosen = {layout.root, layout.mirror[layout.root]}
    while len(chosen) < min(MOST_KEY_JOINTS - 1, len(distances)):
        farthest = max(set(range(len(distances))) - chosen, key=lambda joint: distances[joint, list(chosen)].min())
        chosen |= {farthest, layout.mirror[farthest]}
    return np.array(sorted(chosen))


def one_person(person: Person, key: np.ndarray, layout: Layout) -> dict[str, np.ndarray]:
    """Compute each view's (T, F) curve. Those of `arm` and `spectrum` are (T, 2, F), for the two sides."""
    speeds = _speeds(person, key)
    nose = _NOSE * np.stack([np.sin(person.turning), np.cos(person.turning) - 1], axis=1)
    travel = person.path, nose, speeds
    bones = body.bone_vectors(person.poses, bones=layout.bones) if layout.bones else person.poses[:, :0]
    geometry = _geometry(person, key)
    shape = _side_by_side(geometry, speeds)
    sides = [
        _side_by_side(_geometry(person, side), _speeds(person, side)) for side in _arms(layout, tuple(key.tolist()))
    ]
    return {
        "motion": _side_by_side(person.poses[:, key], *travel),
        "posture": _side_by_side(person.poses, bones, *travel),
        "shape": shape,
        "history": shape,
        "arm": np.stack(sides, axis=1),
        "pace": _side_by_side(_SPEED / 2 * np.sqrt(np.abs(change(geometry))), speeds),
        "spectrum": _both_ways(person, key, layout),
    }


def two_people(joints: np.ndarray, key: np.ndarray, layout: Layout) -> np.ndarray:
    """Compute the curve of a pair from (T, 2, J, D) prepared joints."""
    people = [person_of(joints[:, who], layout, layout.hips) for who in (0, 1)]
    scale = (_scale(joints[:, 0], layout) + _scale(joints[:, 1], layout)) / 2
    points = scale * joints[:, :, key]
    between = np.log1p(_lengths(points[:, 0, :, None] - points[:, 1, None]) / _REACH)
    roots = scale * body.root_of(joints, bones=layout.bones)
    offset = roots[:, 1] - roots[:, 0]
    direction = offset / (_lengths(offset)[:, None] + _REACH)
    bearings = body.turn(direction, people[0].heading), body.turn(-direction, people[1].heading)
    shapes = [measure(person, key) for person in people for measure in (_geometry, _speeds)]
    return _side_by_side(between * (4 / len(key)), *bearings, *shapes)


def change(curve: np.ndarray) -> np.ndarray:
    """Differentiate a (T, ...) curve. The unit of time lies between one frame and a fixed share of the clip."""
    rate = np.empty_like(curve)
    rate[1:-1] = (curve[2:] - curve[:-2]) / 2
    rate[0] = curve[1] - curve[0]
    rate[-1] = curve[-1] - curve[-2]
    return rate * np.float32(np.sqrt(min(len(curve), 4 * FEWEST_FRAMES) / FEWEST_FRAMES))


def _levelling(poses: np.ndarray, layout: Layout) -> np.ndarray:
    """Find the (3, 3) rotation that undoes a camera's tilt, from the person's most stretched-out poses."""
    lines = _spine_weights(layout) @ poses
    lengths = _lengths(lines)
    up = lines[lengths >= np.sort(lengths)[int(0.7 * len(lengths))]].sum(axis=0)
    x, y, z = (up / (np.sqrt(up @ up) + 1e-12)).tolist()
    # Someone who is far from upright is lying or bent over, and says nothing of the camera.
    trust = min(max((y - _LYING) / (_UPRIGHT - _LYING), 0), 1)
    x, z = trust * x, trust * z
    y = np.sqrt(max(1 - x * x - z * z, 0))
    k = 1 / (1 + y)
    return np.array([[1 - k * x * x, x, -k * x * z], [-x, y, -z], [-k * x * z, z, 1 - k * z * z]], np.float32)


@cache
def _spine_weights(layout: Layout) -> np.ndarray:
    """Make (J,) weights that give the line from the ends of the legs to the joints in the middle of the body."""
    parents = [parent for parent, _ in layout.bones]
    feet = legs(layout) & ~np.isin(np.arange(len(layout.joints)), parents)
    middle = np.array(layout.mirror) == np.arange(len(layout.joints))
    return (middle / max(middle.sum(), 1) - feet / max(feet.sum(), 1)).astype(np.float32)


@cache
def _arms(layout: Layout, key: tuple[int, ...]) -> np.ndarray:
    """List each side's key joints above the legs, with those in the middle of the body, as (2, n)."""
    side = [joint for joint in key if layout.mirror[joint] >= joint and not legs(layout)[joint]] or [layout.root]
    return np.array([side, [layout.mirror[joint] for joint in side]])


def _both_ways(person: Person, key: np.ndarray, layout: Layout) -> np.ndarray:
    """Stack the key joints and the root of the clip and of its mirror image, as (T, 2, F). Turning is left in."""
    poses = body.turn(person.poses, -person.turning[:, None])
    points = [
        np.concatenate([poses[:, side], person.path[:, None]], axis=1) for side in (key, np.take(layout.mirror, key))
    ]
    points[1][..., 0] *= -1
    return np.stack(points, axis=1).reshape(len(poses), 2, -1)


def _geometry(person: Person, joints: np.ndarray) -> np.ndarray:
    """Measure the joints' distances from each other, heights above the root, and rise and fall, as (T, F)."""
    points = person.poses[:, joints]
    first, second = _pairs(len(joints))
    distances = _lengths(points[:, first] - points[:, second]) * np.float32(4 / np.sqrt(len(joints)))
    lift = points[..., 1] + person.path[:, 1:2]
    return _side_by_side(distances, points[..., 1], lift - lift.mean(axis=0))


def _scale(joints: np.ndarray, layout: Layout) -> np.float32:
    sizes = np.sort(body.body_size(joints[:: -(-len(joints) // FEWEST_FRAMES)], bones=layout.bones))
    size = sizes[len(sizes) // 2]
    return np.float32(body.BODY_SIZE / size if size > 1e-9 else 0)


def _speeds(person: Person, joints: np.ndarray) -> np.ndarray:
    """Measure the speeds of the joints around the root, and that of the root, as (T, joints + 1)."""
    points = np.concatenate([person.poses[:, joints], person.path[:, None]], axis=1)
    return _SPEED * np.sqrt(_lengths(change(points)))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors) @ np.ones(vectors.shape[-1], np.float32))


def _side_by_side(*curves: np.ndarray) -> np.ndarray:
    return np.concatenate([curve.reshape(len(curve), curve[0].size) for curve in curves], axis=1)


@cache
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)
