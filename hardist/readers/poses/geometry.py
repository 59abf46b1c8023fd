"""Infer from the poses themselves which layout they are in, which way is up, and what a third number is.

Joints are (poses, J, 2 or 3), with NaN where they are missing.
"""

from functools import cache
from typing import Literal

import numpy as np

from hardist.core.tracks import Axis
from hardist.readers.poses.layouts import Layout, built_in_layouts

FITS = 0.2
"""A `misfit` up to this is that of a body read in its own layout."""
CLEARLY = 0.06
"""A layout is clearly better than another if its `misfit` is lower by this much."""

_SPREAD = 0.45
"""The mean distance of an adult's joints from their centre, in metres."""
_CROUCHED = 1.3
"""A body's bones may be this many times longer than that suggests, as in a crouch or with many joints unseen."""
_WAVERING = 2.5
"""A third number is a score if it makes the distances between joints vary this many times more."""
_SAMPLE = 12
"""This many poses of a file tell what its bodies are like."""

# fmt: off
_ADULT = {
    (0, 0.95, 0): "hip hip_center mid_hip pelvis spine_base", (0, 1.2, 0): "spine spine_mid torso",
    (0, 1.45, 0): "neck shoulder_center spine_shoulder thorax", (0, 1.53, 0): "upper_neck", (0, 1.66, 0): "head",
    (0, 1.75, 0): "head_top", (0, 1.61, 0.09): "nose",
    (0.02, 1.64, 0.08): "left_eye_inner", (0.03, 1.64, 0.08): "left_eye", (0.04, 1.64, 0.08): "left_eye_outer",
    (0.08, 1.62, 0): "left_ear", (0.02, 1.57, 0.08): "left_mouth",
    (0.17, 1.43, 0): "left_shoulder", (0.2, 1.15, 0): "left_elbow", (0.2, 0.9, 0): "left_wrist",
    (0.2, 0.82, 0): "left_hand left_index left_pinky", (0.2, 0.84, 0.03): "left_thumb", (0.2, 0.75, 0): "left_hand_tip",
    (0.1, 0.93, 0): "left_hip", (0.1, 0.5, 0): "left_knee", (0.1, 0.08, 0): "left_ankle",
    (0.1, 0.02, -0.04): "left_heel", (0.1, 0.02, 0.1): "left_foot", (0.1, 0.02, 0.13): "left_big_toe left_foot_index",
    (0.14, 0.02, 0.11): "left_small_toe",
}
"""Where the joints of the built-in layouts lie in someone who stands, in metres. The right side mirrors the left."""
# fmt: on


def sample(joints: np.ndarray) -> np.ndarray:
    """Take a few of the poses, evenly spread."""
    return joints[:: -(-len(joints) // _SAMPLE) or 1]


def with_midpoints(joints: np.ndarray, layout: Layout) -> np.ndarray:
    """Append the layout's midpoints to the joints that a file stores."""
    middles = [(joints[:, a, None] + joints[:, b, None]) / 2 for a, b in layout.midpoints]
    return np.concatenate([joints, *middles], axis=1) if middles else joints


def layouts_of_size(count: int) -> list[Layout]:
    """List the built-in layouts whose files have this many joints."""
    return [layout for layout in built_in_layouts().values() if layout.stored == count]


def misfit(joints: np.ndarray, layout: Layout) -> float:
    """Measure how unlike a human body the poses are in this layout. It is NaN if too few bones were found.

    Read in the wrong order, some short bones span half the body. So this is the share of the bones' total length that
    lies in other bones than in an adult, and more if that total is too long for the room that the body takes up.
    """
    parent, child, usual = _adult_bones(layout.name)
    poses = with_midpoints(sample(joints), layout)
    bones = mean_of_found(lengths(poses[:, child] - poses[:, parent]), axis=0)
    found = np.isfinite(bones)
    bones, usual = bones[found], usual[found]
    if 3 * len(bones) < len(found) or not bones.any():
        return np.nan
    offsets = poses - mean_of_found(poses, axis=1)[:, None]
    spread = mean_of_found(lengths(offsets).ravel(), axis=0)
    excess_length = (bones.sum() / spread) / (usual.sum() / _SPREAD)
    return float(np.abs(bones / bones.sum() - usual / usual.sum()).sum() / 2 + max(excess_length - _CROUCHED, 0) / 3)


def least_misfit(joints: np.ndarray) -> float:
    """Give the `misfit` of the best built-in layout, or infinity if none has this many joints."""
    return float(np.fmin.reduce([np.inf, *(misfit(joints, layout) for layout in layouts_of_size(joints.shape[1]))]))


@cache
def _adult_bones(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List each bone's parent, its child, and its length in an adult."""
    layout = built_in_layouts()[name]
    places = {joint: np.array(place) for place, joints in _ADULT.items() for joint in joints.split()}
    places |= {joint.replace("left", "right"): at * [-1, 1, 1] for joint, at in places.items() if "left" in joint}
    adult = np.array([places[joint] for joint in layout.joints])
    parent, child = np.transpose(layout.bones)
    return parent, child, np.linalg.norm(adult[child] - adult[parent], axis=1)


def rise(joints: np.ndarray, layout: Layout) -> tuple[float, float]:
    """Compute y and z of the mean unit vector from the legs to the rest of the body, or zeros if it is unknown."""
    below, poses = legs(layout), with_midpoints(sample(joints), layout)
    lines = mean_of_found(poses[:, ~below], axis=1) - mean_of_found(poses[:, below], axis=1)
    lines = lines[np.isfinite(lines[:, 0])]
    lines /= lengths(lines)[:, None] + np.finfo(np.float32).tiny
    mean = [*(lines.sum(axis=0) / max(len(lines), 1)).tolist(), 0.0]
    return round(mean[1], 3), round(mean[2], 3)


@cache
def legs(layout: Layout) -> np.ndarray:
    """Mark the hips and the joints below them, as (J,) bool."""
    below = set(layout.hips or ())
    for parent, child in layout.bones:
        if parent in below and layout.root not in below:
            below.add(child)
    return np.isin(np.arange(len(layout.joints)), list(below))


def up_axis(y: float, z: float) -> Axis:
    """Choose the axis that a `rise` follows. Depth guessed from one camera can exceed height, so z must be clear."""
    return "z" if z > 0.7 and z > 2 * abs(y) else "y" if y >= 0 else "-y"


def could_be_scores(numbers: np.ndarray) -> bool:
    """Tell whether all numbers lie from 0 to about 1."""
    return bool(np.fmin.reduce(numbers, axis=None) >= 0 and np.fmax.reduce(numbers, axis=None) < 1.5)


def third_number(joints: np.ndarray) -> Literal["depth", "doubtful", "score"]:
    """Guess what the third number of one clip's joints is. One clip may mislead, so a data set goes by majority."""
    third = joints[..., 2]
    if not could_be_scores(third):
        return "depth"
    typical = np.nanmedian(third)
    if typical < 0.35:  # No tracker is so unsure of most joints.
        return "depth"
    wavering = _unsteadiness(joints)
    if wavering > _WAVERING:
        return "score"
    # The scores of a good tracker hardly vary, and lie just under 1.
    return "doubtful" if wavering >= 1 or (typical > 0.9 and np.nanmax(third) <= 1) else "depth"


def _unsteadiness(joints: np.ndarray) -> float:
    """Measure how many times more the distances between near joints vary with the third number than without.

    Depth makes bones keep their length, which gives less than 1. Scores make them waver.
    """
    poses = sample(joints)
    gaps = poses[:, :, None] - poses[:, None]
    flat, deep = lengths(gaps[..., :2]), lengths(gaps)
    usual = np.nan_to_num(mean_of_found(flat, axis=0), nan=np.inf) + np.diag(np.full(poses.shape[1], np.inf))
    pairs = slice(None), np.arange(poses.shape[1]), usual.argmin(axis=1)
    with_third, without = (np.nansum(np.abs(d[pairs] - mean_of_found(d[pairs], axis=0))) for d in (deep, flat))
    return float((with_third + 1e-9) / (without + 1e-9))


def mean_of_found(values: np.ndarray, axis: int) -> np.ndarray:
    """Average what is not NaN. Unlike `numpy.nanmean`, give NaN with no warning if that is nothing."""
    found = np.isfinite(values)
    count = found.sum(axis)
    return np.where(found, values, 0).sum(axis) / np.where(count > 0, count, np.nan)


def bounds(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the (..., D) least and greatest coordinates of (..., J, D) poses, ignoring missing joints."""
    by_joint = np.ascontiguousarray(np.moveaxis(joints, -2, 0))  # NumPy reduces a short inner axis very slowly.
    return np.fmin.reduce(by_joint), np.fmax.reduce(by_joint)


def distance_in_bodies(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Measure the mean distance between the joints that (..., J, D) poses both have, in body sizes, or infinity."""
    size = np.maximum(lengths(np.subtract(*bounds(a))), lengths(np.subtract(*bounds(b))))
    distance = mean_of_found(lengths(a - b), axis=-1) / (size + 1e-12)
    return np.where(np.isnan(distance), np.inf, distance)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Compute the lengths of (..., D) vectors."""
    return np.asarray(np.sqrt(np.einsum("...d,...d->...", vectors, vectors)))
