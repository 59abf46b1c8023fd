"""A person while they are being followed: where they are heading, what they look like, and their poses so far."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from hardist.people.tracking import appearance
from hardist.people.tracking.poses import LIKELY, POSSIBLE, Pose, Region

_DOUBT_SECONDS = 0.6
"""Someone who is never `LIKELY` for so long is given up."""
_HEADING_SECONDS, _LOOKS_SECONDS = 0.15, 1.0
"""The times over which a person's velocity and colours are averaged."""


class Moment(NamedTuple):
    """A picture that is still remembered, and the poses in it so far."""

    frame: int
    time: float
    picture: np.ndarray
    grey: np.ndarray
    poses: list[Pose]
    sampled: dict[Pose, np.ndarray]
    """The `colours` that are known already."""

    def colours(self, pose: Pose) -> np.ndarray:
        if pose not in self.sampled:
            self.sampled[pose] = appearance.colours(self.picture, pose)
        return self.sampled[pose]


class Row(NamedTuple):
    frame: int
    pose: Pose
    colours: np.ndarray


@dataclass(eq=False)
class Run:
    """One person, followed in one direction of time."""

    rows: list[Row]
    region: Region
    """Where they were at `time`, that of the last row."""
    time: float
    likely_at: float
    """When their pose was last `LIKELY`."""
    colours: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @property
    def pose(self) -> Pose:
        return self.rows[-1].pose

    def shift(self, time: float) -> np.ndarray:
        """(2,) how far they will have moved by then."""
        return self.velocity * (time - self.time)

    def misfit(self, moment: Moment, pose: Pose) -> float:
        """How badly a pose continues this person, in place and in looks. From about 1 it is somebody else."""
        expected = self.pose.trunk + self.shift(moment.time)
        away = np.linalg.norm(pose.trunk - expected, axis=1).mean() / self.pose.radius
        return float(away + 2 * appearance.unlikeness(self.colours, moment.colours(pose)))

    def is_continued_by(self, moment: Moment, pose: Pose) -> bool:
        in_doubt = pose.quality < LIKELY - 0.06 and abs(moment.time - self.likely_at) > _DOUBT_SECONDS
        return pose.quality >= POSSIBLE and not in_doubt and self.misfit(moment, pose) < 1.2

    def add(self, moment: Moment, pose: Pose) -> None:
        colours = moment.colours(pose)
        elapsed = moment.time - self.time
        step = (pose.trunk - self.pose.trunk).mean(axis=0) / (elapsed or np.inf)
        self.velocity += min(abs(elapsed) / _HEADING_SECONDS, 1) * (step - self.velocity)
        # The size and tilt of the view are steadied, or the network would chase its own noise.
        axis = (self.region[1] - self.region[0] + pose.region[1] - pose.region[0]) / 2
        self.region = np.stack([pose.region[0], pose.region[0] + axis])
        blended = self.colours + min(abs(elapsed) / _LOOKS_SECONDS, 1) * (colours - self.colours)
        self.colours = np.where(np.isnan(blended), np.fmax(self.colours, colours), blended)
        self.time, self.likely_at = moment.time, moment.time if pose.quality >= LIKELY else self.likely_at
        self.rows.append(Row(moment.frame, pose, colours))
        moment.poses.append(pose)

    @classmethod
    def starting(cls, moment: Moment, pose: Pose) -> Self:
        colours = moment.colours(pose)
        return cls([Row(moment.frame, pose, colours)], pose.region, moment.time, moment.time, colours)
