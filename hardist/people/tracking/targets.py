"""What the follower remembers: recent pictures, and each person whose joints it follows."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hardist.people.tracking import appearance
from hardist.people.tracking.poses import DOUBTFUL, LIKELY, POSSIBLE, Pose
from hardist.vision.tracker import colour_distance

_DOUBT_SECONDS = 0.6
"""Someone who is never `LIKELY` for so long is given up."""
_VELOCITY_SECONDS, _COLOUR_SECONDS = 0.15, 1.0
"""The times over which a person's velocity and colours are averaged."""


@dataclass(eq=False)
class Snapshot:
    """A frame that is still in memory, and the poses that have been found in it so far."""

    frame: int
    time: float
    picture: np.ndarray
    grey: np.ndarray
    """A small copy, for motion and cuts."""
    poses: list[Pose] = field(default_factory=list)
    _colours: dict[Pose, np.ndarray] = field(default_factory=dict)

    def contains(self, point: np.ndarray) -> bool:
        return bool(((point > 0) & (point < self.picture.shape[1::-1])).all())

    def colours(self, pose: Pose) -> np.ndarray:
        if pose not in self._colours:
            self._colours[pose] = appearance.pose_colours(self.picture, pose)
        return self._colours[pose]


class Row(NamedTuple):
    frame: int
    pose: Pose
    colours: np.ndarray


class Target:
    """One person, followed from a first pose in one direction of time. Their rows become a tracklet."""

    def __init__(self, snapshot: Snapshot, pose: Pose) -> None:
        self.rows = [Row(snapshot.frame, pose, snapshot.colours(pose))]
        self.region = pose.region
        self.time = snapshot.time
        self.likely_at = snapshot.time
        self._colours = snapshot.colours(pose)
        self._velocity = np.zeros(2)

    @property
    def pose(self) -> Pose:
        return self.rows[-1].pose

    def shift(self, time: float) -> np.ndarray:
        """Predict how far, as (2,) pixels, they will have moved by then."""
        return self._velocity * (time - self.time)

    def misfit(self, snapshot: Snapshot, pose: Pose) -> float:
        """Measure how badly a pose continues this person, in place and colours. From about 1 it is somebody else."""
        expected = self.pose.trunk + self.shift(snapshot.time)
        distance = np.linalg.norm(pose.trunk - expected, axis=1).mean() / self.pose.radius
        return float(distance + 2 * colour_distance(self._colours, snapshot.colours(pose)))

    def cost(self, snapshot: Snapshot, pose: Pose) -> float:
        """Rank poses as the next one of this person: lower for one that fits and is clear."""
        return self.misfit(snapshot, pose) - pose.score / 2

    def accepts(self, snapshot: Snapshot, pose: Pose) -> bool:
        in_doubt = pose.score < DOUBTFUL and abs(snapshot.time - self.likely_at) > _DOUBT_SECONDS
        return pose.score >= POSSIBLE and not in_doubt and self.misfit(snapshot, pose) < 1.2

    def add(self, snapshot: Snapshot, pose: Pose) -> None:
        colours, elapsed = snapshot.colours(pose), snapshot.time - self.time
        velocity = (pose.trunk - self.pose.trunk).mean(axis=0) / (elapsed or np.inf)
        self._velocity += min(abs(elapsed) / _VELOCITY_SECONDS, 1) * (velocity - self._velocity)
        # The size and tilt of the region are smoothed, or the estimator would chase its own noise.
        axis = (self.region[1] - self.region[0] + pose.region[1] - pose.region[0]) / 2
        self.region = np.stack([pose.region[0], pose.region[0] + axis])
        blended = self._colours + min(abs(elapsed) / _COLOUR_SECONDS, 1) * (colours - self._colours)
        self._colours = np.where(np.isnan(blended), np.fmax(self._colours, colours), blended)
        self.time = snapshot.time
        if pose.score >= LIKELY:
            self.likely_at = snapshot.time
        self.rows.append(Row(snapshot.frame, pose, colours))
        snapshot.poses.append(pose)
