"""Drawn poses, and ways to save and read them."""

import numpy as np

from hardist.core.clips import WHOLE
from hardist.datasets.figure import Person, perform
from hardist.readers.poses.layouts import load_layout
from hardist.readers.poses.reading import SkeletonSettings, read_skeleton, read_tracks
from hardist.readers.poses.settling import infer_settings, summarise

NAMES = load_layout("openni15").joints


def acting(action="wave", frames=12, at=(1, 0, 3)):
    joints = perform(Person(1, 1, 1, 1), [(action, 0, frames)] if action else [], frames, 30, np.random.default_rng(0))
    return (joints + np.array(at)).round(3)


def in_layout(name, joints=None):
    """The figure with the joints of a built-in layout. Those that it lacks lie near the ones that they hang from."""
    joints = acting() if joints is None else joints
    layout = load_layout(name)
    at = dict(zip(NAMES, joints.swapaxes(0, 1), strict=True))
    at |= dict.fromkeys(
        ["hip", "hip_center", "mid_hip", "pelvis", "spine_base"], (at["left_hip"] + at["right_hip"]) / 2
    )
    at |= dict.fromkeys(["shoulder_center", "spine_shoulder", "thorax"], at["neck"])
    at |= dict.fromkeys(["spine", "spine_mid"], at["torso"]) | {"nose": at["head"] + np.array([0, -0.02, 0.05])}
    for parent, child in layout.bones:
        side = np.sign(child - layout.mirror[child])
        at.setdefault(layout.joints[child], at[layout.joints[parent]] + np.array([0.03 * side, 0.03, 0.03]))
    return np.stack([at[joint] for joint in layout.joints[: layout.stored]], axis=1).round(3)


def in_pixels(joints):
    """(..., 2) with y down."""
    return (joints[..., :2] * [100, -100] + [200, 400]).round(2)


def scored(joints, score=0.9):
    return np.concatenate([joints, np.broadcast_to(score, joints.shape[:-1])[..., None]], axis=-1)


def settled(*paths, **given):
    settings = SkeletonSettings(**given)
    return SkeletonSettings(**given | infer_settings([summarise(str(path), settings) for path in paths], settings))


def read(path, stretch=WHOLE, person=None, **given):
    return read_skeleton(str(path), settled(path, **given), stretch, person)


def tracks_of(path, **given):
    return read_tracks(str(path), SkeletonSettings(**given))


def saved(folder, array, name="clip.npy"):
    np.save(folder / name, array)
    return folder / name


def written(folder, rows, name="clip.csv", separator=","):
    (folder / name).write_text("\n".join(separator.join(map(str, row)) for row in rows), encoding="utf-8")
    return folder / name


def wide(joints, pattern="{name}_{axis}", first=0):
    header = [pattern.format(name=n, axis=axis, j=j, k=j + 1) for j, n in enumerate(NAMES) for axis in "xyz"]
    return [["frame", *header], *([first + t, *pose.ravel()] for t, pose in enumerate(joints))]


def long(joints, names=NAMES):
    rows = ([t, names[j], *point] for t, pose in enumerate(joints) for j, point in enumerate(pose))
    return [["Frame", "Landmark", "X", "Y", "Z"], *rows]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-5)
