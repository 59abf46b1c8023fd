"""The seam between the networks and the tracker: a `Detector` gives boxes, and a `PoseEstimator` gives joints.

Pictures are (H, W, 3) uint8 RGB. A box is (2, 2): its top left and bottom right corners, in pixels.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from hardist.readers.poses.layouts import built_in_layouts
from hardist.vision.boxes import boxes_around

if TYPE_CHECKING:
    from hardist.people.tracking.settings import TrackingSettings

POSSIBLE, DOUBTFUL, LIKELY, CLEAR, SURE = 0.16, 0.38, 0.5, 0.6, 0.7
"""Levels of `Pose.score`. An estimator scales its score so that scenery seldom reaches `LIKELY`."""

Region = np.ndarray
"""(2, 2) in pixels: a person's centre, between the hips, and the point above the head on a circle around them."""

_LIMBS = [("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")]


def radius(region: Region) -> float:
    """Return about half of the person's height."""
    return max(float(np.hypot(*(region[1] - region[0]))), 1.0)


def upright(x: float, y: float, height: float) -> Region:
    """Return the region of someone who stands with their hips at (x, y)."""
    return np.array([[x, y], [x, y - 0.55 * height]])


class BodyParts(NamedTuple):
    """Where a layout has the joints that the tracker uses, as positions in it."""

    trunk: np.ndarray
    """(4, 2) the left and the right of the head, the shoulders, the hips and the knees."""
    limbs: np.ndarray
    """(8, 2) the ends of the upper and lower arms and legs."""


@cache
def body_parts(layout: str) -> BodyParts:
    """Look up a built-in layout's joints by their names. Without ears, the head or the nose stands for both."""
    names, sides = built_in_layouts()[layout].joints, ("left", "right")
    ears = [next(name for name in (f"{side}_ear", "head", "nose") if name in names) for side in sides]
    trunk = [ears, *([f"{side}_{part}" for side in sides] for part in ("shoulder", "hip", "knee"))]
    limbs = [[f"{side}_{end}" for end in ends] for ends in _LIMBS for side in sides]
    return BodyParts(np.vectorize(names.index)(trunk), np.vectorize(names.index)(limbs))


@dataclass(frozen=True, eq=False)
class Pose:
    """One person's joints in one picture."""

    layout: str
    joints: np.ndarray
    """(J, 2) pixels. Joints that are hidden or outside the picture are the estimator's guess."""
    visibility: np.ndarray
    """(J,) the probability that each joint is not hidden."""
    score: float
    """From 0 to 1: how clearly the picture shows a person with these joints. Half a person can score in full."""
    region: Region
    """Where to look for this person in the next picture."""
    depth: np.ndarray | None = None
    """(J,) how far each joint is behind the hips, in pixels, if the estimator guesses that."""

    @cached_property
    def radius(self) -> float:
        return radius(self.region)

    @cached_property
    def box(self) -> np.ndarray:
        return np.asarray(boxes_around(self.joints[None], self.visibility[None])[0])

    @cached_property
    def trunk(self) -> np.ndarray:
        """(3, 2) the middle of the head, of the shoulders and of the hips, which is the same seen from behind."""
        return np.asarray(self.joints[body_parts(self.layout).trunk[:3]].mean(axis=1))

    @property
    def limbs(self) -> np.ndarray:
        """(8, 2, 2) the ends of each limb."""
        return np.asarray(self.joints[body_parts(self.layout).limbs])

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Measure how far (n, 2) points are from this person's trunk and limbs, in radii."""
        ends = np.concatenate([self.trunk[[(0, 1), (1, 2)], :], self.limbs])
        along = (np.array([[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1]]) @ ends).reshape(-1, 2)
        return np.asarray(np.linalg.norm(points[:, None] - along, axis=2).min(axis=1) / self.radius)


def same_body(a: Pose, b: Pose) -> bool:
    """Tell whether two poses are of one person: their heads or trunks coincide, or a doubtful one lies on the other.

    An estimator may draw a whole small person on a back or an arm.
    """
    if np.abs(a.region[0] - b.region[0]).max() > 2 * (a.radius + b.radius):
        return False
    apart = np.linalg.norm(a.trunk - b.trunk, axis=1) / min(a.radius, b.radius)
    if apart[0] < 0.09 or apart[:2].mean() < 0.13 or apart.mean() < 0.17:
        return True
    worse, better = (a, b) if a.score < b.score else (b, a)
    doubtful = worse.score < SURE or worse.radius < 0.5 * better.radius
    return bool(doubtful and better.distance(worse.trunk).mean() < 0.14)


class Proposal(NamedTuple):
    """A head that an estimator's own light detector found, and its guess at the body below."""

    head: np.ndarray
    region: Region
    score: float


class PoseEstimator(ABC):
    """Finds the joints of one person at a time. A subclass is listed in `estimators.ESTIMATORS`."""

    layout: ClassVar[str]
    """The name of a built-in layout, with shoulders, elbows, wrists, hips, knees and ankles."""

    @classmethod  # noqa: B027
    def fetch(cls, settings: "TrackingSettings") -> None:
        """Put the weights on this machine, if there are any and they are not there yet."""

    @classmethod
    def digest(cls, settings: "TrackingSettings") -> str:
        """Return hexadecimal digits that change with the weights."""
        return ""

    @classmethod
    def load(cls, settings: "TrackingSettings") -> Self:
        """Make the estimator for the calling thread."""
        return cls()

    @abstractmethod
    def estimate(self, picture: np.ndarray, region: Region) -> Pose:
        """Estimate the pose of whoever is in a region. With nobody there, its score is low."""

    def propose(self, picture: np.ndarray, square: np.ndarray) -> list[Proposal]:
        """Find heads cheaply in a square (centre x, centre y, side), the likeliest first, if the estimator can."""
        return []


class Detector(Protocol):
    """Finds whole people."""

    def detect(self, picture: np.ndarray, short_side: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, 2, 2) boxes and (n,) scores from 0 to 1. The picture is looked at in about that size."""
