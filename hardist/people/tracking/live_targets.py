"""The people whose joints are followed in one shot: how each goes on to the next picture, and how a new one begins."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from hardist.core import pulse
from hardist.people.tracking.appearance import painted_out
from hardist.people.tracking.detection import unexplained
from hardist.people.tracking.poses import (
    CLEAR,
    DOUBTFUL,
    LIKELY,
    POSSIBLE,
    SURE,
    Pose,
    PoseEstimator,
    Region,
    radius,
    same_body,
)
from hardist.people.tracking.targets import Row, Snapshot, Target

_NEAR = 0.9
"""People whose centres are within so many radii are in each other's view."""
_CLEARER = 0.2
"""By how much a pose must outscore another of the same body to take its place."""


class LiveTargets(list[Target]):
    """At most `most_people` targets, each on a body of its own."""

    def __init__(self, estimator: PoseEstimator, most_people: int) -> None:
        super().__init__()
        self._estimator = estimator
        self._most_people = most_people

    def advance(self, now: Snapshot) -> Iterator[Target]:
        """Continue every target into the next picture, and yield each that is lost once it has been removed."""
        found = {
            target: self._next_pose(target, now, [other.pose for other in self if other is not target])
            for target in self
        }
        # Where two arrive at one body, the one that fits it less looks again without it.
        for a, b in combinations(self, 2):
            first, second = found[a], found[b]
            if first and second and same_body(first, second):
                worse = b if a.cost(now, first) <= b.cost(now, second) else a
                taken = [pose for target, pose in found.items() if pose and target is not worse]
                found[worse] = self._pose_beside(worse, now, taken)
        for target, pose in found.items():
            if pose:
                target.add(now, pose)
            else:
                self.remove(target)
                yield target

    def begin(self, past: Sequence[Snapshot], region: Region, box: np.ndarray | None, least: float) -> Target | None:
        """Begin to follow whoever is in a region of the last snapshot, unless they are followed about as well already.

        The pose must score `least`, or less if it fills a `box` in which someone is known to be.
        """
        now = past[-1]
        others = _near(region, [other for other in now.poses if other.score >= CLEAR])
        pose = self._refined(painted_out(now.picture, others), region, now.poses)
        if box is not None and not len(unexplained(box[None], [pose])):
            least = DOUBTFUL
        if others:
            least += 0.14  # What is left of someone who is painted out can look like a person.
        rivals = [target for target in self if same_body(pose, target.pose)]
        if not rivals and len(self) >= self._most_people:
            rivals = [min(self, key=lambda target: target.pose.score)]  # The least clear one may make room.
        if pose.score < max([least, *(rival.pose.score + _CLEARER for rival in rivals)]):
            return None
        for rival in rivals:
            self.remove(rival)
            now.poses.remove(rival.rows.pop().pose)
        target = Target(now, pose)
        now.poses.append(pose)
        target.rows[:0] = self._follow_back(past, pose)
        self.append(target)
        return target

    def _next_pose(self, target: Target, snapshot: Snapshot, others: Sequence[Pose]) -> Pose | None:
        pose = self._estimator.estimate(snapshot.picture, target.region + target.shift(snapshot.time))
        near = _near(target.region, others)
        if near and (pose.score < LIKELY or target.misfit(snapshot, pose) > 0.3):
            second = self._pose_beside(target, snapshot, near)
            if second and target.cost(snapshot, second) < target.cost(snapshot, pose):
                return second
        return pose if target.accepts(snapshot, pose) else None

    def _pose_beside(self, target: Target, snapshot: Snapshot, others: Sequence[Pose]) -> Pose | None:
        """Estimate the target's next pose with other people painted out. None if it is hidden behind them."""
        shift = target.shift(snapshot.time)
        painted = painted_out(snapshot.picture, _near(target.region, others), target.pose.trunk + shift)
        pose = self._estimator.estimate(painted, target.region + shift)
        is_another = any(same_body(pose, other) for other in others)
        return pose if target.accepts(snapshot, pose) and not is_another else None

    def _refined(self, picture: np.ndarray, region: Region, known: Sequence[Pose]) -> Pose:
        """Estimate the pose in a rough region, and again from its own region while that makes it clearer."""
        best = self._estimator.estimate(picture, region)
        alone = all(other.score < SURE for other in known)
        for least in (POSSIBLE - 0.08, LIKELY - 0.16) if alone else (LIKELY - 0.16, LIKELY):
            is_known = any(other.score >= SURE and same_body(best, other) for other in known)
            if is_known or not least <= best.score < SURE + 0.14:
                break
            again = self._estimator.estimate(picture, best.region)
            if again.score < best.score + 0.04:
                return again
            best = again
        return best

    def _follow_back(self, past: Sequence[Snapshot], pose: Pose) -> list[Row]:
        """Find the rows that lead up to a pose, back to where the person is followed as well already, or absent."""
        target = Target(past[-1], pose)
        for snapshot in reversed(list(past)[:-1]):
            pulse.beat()
            earlier = self._next_pose(target, snapshot, snapshot.poses)
            rivals = [other for other in snapshot.poses if earlier and same_body(earlier, other)]
            if not earlier or any(rival.score > earlier.score - _CLEARER for rival in rivals):
                break
            target.add(snapshot, earlier)
        return target.rows[:0:-1]


def _near(region: Region, poses: Sequence[Pose]) -> list[Pose]:
    return [pose for pose in poses if np.linalg.norm(pose.region[0] - region[0]) < _NEAR * radius(region)]
