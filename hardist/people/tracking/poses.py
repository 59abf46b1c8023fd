"""The two things that the networks and the tracker hand each other: where to look, and who was seen there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from hardist.readers.poses.layouts import built_in_layouts

JOINTS = 33
NOSE = 0
EARS, SHOULDERS, HIPS, KNEES = [7, 8], [11, 12], [23, 24], [25, 26]
BODY = [NOSE, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
"""The nose, the ears and the twelve large joints. The face, hands and feet have 18 more, which would outvote them."""

LIMBS = [(11, 13), (12, 14), (13, 15), (14, 16), (23, 25), (24, 26), (25, 27), (26, 28)]

SURE, CLEAR, LIKELY, POSSIBLE = 0.63, 0.58, 0.53, 0.36
"""Levels of `Pose.quality`. Scenery that the network takes for a person is about 0.4, and seldom passes 0.52."""

Region = np.ndarray
"""(2, 2) in pixels: a person's centre, between the hips, and the point above the head on a circle around them."""


def joint_names() -> tuple[str, ...]:
    return tuple(built_in_layouts()["mediapipe33"].joints[:JOINTS])


def radius(region: Region) -> float:
    """About half of the person's height."""
    return max(float(np.hypot(*(region[1] - region[0]))), 1.0)


def upright(x: float, y: float, height: float) -> Region:
    """The region of someone who stands with their hips at (x, y)."""
    return np.array([[x, y], [x, y - 0.55 * height]])


@dataclass(frozen=True, eq=False)
class Pose:
    """One person in one picture."""

    joints: np.ndarray
    """(33, 2) pixels. Joints that are hidden or outside the picture are the network's guess."""
    depth: np.ndarray
    """(33,) how far each joint is behind the hips, in pixels."""
    visibility: np.ndarray
    """(33,) the probability that each joint is not hidden."""
    evidence: np.ndarray
    """(33,) from 0 to 1: how strongly the picture itself shows each joint where it was put."""
    region: Region
    """Where to look for this person next."""
    presence: float
    """The probability that there is anybody at all."""

    @cached_property
    def radius(self) -> float:
        return radius(self.region)

    @cached_property
    def quality(self) -> float:
        """From 0 to 1: the evidence for the better half of the body, so that half a person can score in full.

        `presence` alone is no test, since the network is as sure of a bush as of a person once it has drawn one there.
        """
        return float(np.sort(self.evidence[BODY])[-7:].mean()) if self.presence > 0.5 else 0.0

    @cached_property
    def trunk(self) -> np.ndarray:
        """(3, 2) the middle of the head, of the shoulders and of the hips, which is the same seen from behind."""
        return self.joints[[EARS, SHOULDERS, HIPS]].mean(axis=1)

    def distance(self, points: np.ndarray) -> np.ndarray:
        """(n,) how far (n, 2) points are from this person's trunk and limbs, in radii."""
        ends = np.concatenate([self.trunk[[(0, 1), (1, 2)], :], self.joints[LIMBS, :]])
        along = (np.array([[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1]]) @ ends).reshape(-1, 2)
        return np.asarray(np.linalg.norm(points[:, None] - along, axis=2).min(axis=1) / self.radius)


def same_body(a: Pose, b: Pose) -> bool:
    """Whether two poses are of one person: their heads or trunks coincide, or a doubtful one lies on a clearer one.

    The network will draw a whole small person on a back or an arm.
    """
    apart = np.linalg.norm(a.trunk - b.trunk, axis=1) / min(a.radius, b.radius)
    if apart[0] < 0.09 or apart[:2].mean() < 0.13 or apart.mean() < 0.17:
        return True
    worse, better = (a, b) if a.quality < b.quality else (b, a)
    doubtful = worse.quality < SURE or worse.radius < 0.5 * better.radius
    return bool(doubtful and better.distance(worse.trunk).mean() < 0.14)


@dataclass(frozen=True, eq=False)
class Detection:
    """A head that the detector found, and its guess at the body below."""

    head: np.ndarray
    """(2,) pixels."""
    region: Region
    score: float


class Networks(Protocol):
    """What the tracker needs. Pictures are (H, W, 3) uint8 RGB."""

    def detect(self, picture: np.ndarray, square: np.ndarray) -> list[Detection]:
        """The people in a square (centre x, centre y, side) of the picture, the likeliest first."""

    def estimate(self, picture: np.ndarray, region: Region) -> Pose:
        """The pose of whoever is in a region."""
