"""Following everyone through a stream of pictures: each pose says where to look in the next picture.

People are searched for on key frames. Whoever is found is also followed backwards through the last pictures, so a
person is there from the moment they came in, and also while their back was turned.
"""

from collections import deque
from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from hardist.core import pulse
from hardist.people.tracking import appearance
from hardist.people.tracking.poses import (
    CLEAR,
    JOINTS,
    LIKELY,
    POSSIBLE,
    SURE,
    Networks,
    Pose,
    Region,
    radius,
    same_body,
)
from hardist.people.tracking.runs import Moment, Row, Run
from hardist.people.tracking.search import Search
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.tracklets import Tracklets
from hardist.vision.footage import is_cut

_MEMORY_SECONDS, _MEMORY_BYTES = 2.0, 192 * 2**20
"""How much of the past is kept to follow someone back through."""
_EAGER_SECONDS = 1.5
"""For so long after a shot begins or the last clear person is lost, the search is thorough and twice as frequent."""
_RETRY_SECONDS = 1.0
"""For so long after a loss, the person is looked for where they were heading."""
_MOTION_SECONDS = 0.2
_GREY_SIDE = 320
_NEAR = 0.9
"""People whose centres are within so many radii are in each other's view."""


class Follower:
    """Takes the pictures of a video one by one, and keeps at most two seconds of them.

    Parameters
    ----------
    networks : Networks
    settings : TrackingSettings
    sweep : bool
        Whether to search the first picture tile by tile, so that small people need not wait for their tile's turn.

    Examples
    --------
    >>> follower = Follower(BlazePose(find_weights().folder), TrackingSettings())  # doctest: +SKIP
    >>> for number, picture in enumerate(pictures):  # doctest: +SKIP
    ...     follower.push(number, number / 25, picture)
    >>> tracklets = follower.finish((320, 240))  # doctest: +SKIP
    """

    def __init__(self, networks: Networks, settings: TrackingSettings, *, sweep: bool = False) -> None:
        self._sweep = sweep
        self._networks, self._settings = networks, settings
        self._past: deque[Moment] = deque()
        self._live: list[Run] = []
        self._lost: list[Run] = []
        self._runs: list[Run] = []
        self._cuts: list[int] = []
        self._search: Search | None = None
        self._searched_at = self._clear_at = -np.inf
        self._width = 1

    def push(self, frame: int, time: float, picture: np.ndarray) -> None:
        """The next (H, W, 3) uint8 RGB picture, with its frame number and the second at which it is shown."""
        moment = Moment(frame, time, picture, _small_grey(picture), [], {})
        if not self._past or is_cut(self._past[-1].grey, moment.grey):
            self._begin_shot(moment)
        self._remember(moment)
        self._follow(moment)
        self._retry_lost(moment)
        if any(pose.quality >= CLEAR for pose in moment.poses):
            self._clear_at = time
        eager = 0 <= time - self._clear_at < _EAGER_SECONDS
        interval = self._settings.search_seconds / (2 if eager and self._clear_at < time else 1)
        if time - self._searched_at >= interval - 1e-6:
            self._look_for_people(moment, eager=eager)

    def finish(self, displayed: tuple[int, int]) -> Tracklets:
        """All that was found, in pixels of a picture of the `displayed` width and height."""
        if self._past and self._past[-1].time - self._searched_at > self._settings.search_seconds / 2:
            self._look_for_people(self._past[-1], eager=False)
        rows = [row for run in self._runs for row in run.rows]
        scale = displayed[0] / self._width

        def stacked(values: Sequence[object], *shape: int) -> np.ndarray:
            return np.array(values, np.float32).reshape(-1, *shape)

        return Tracklets(
            frame=np.array([row.frame for row in rows], np.int32),
            tracklet=np.repeat(np.arange(len(self._runs), dtype=np.int32), [len(run.rows) for run in self._runs]),
            joints=scale * stacked([np.column_stack([row.pose.joints, row.pose.depth]) for row in rows], JOINTS, 3),
            visibility=stacked([row.pose.visibility for row in rows], JOINTS),
            quality=stacked([row.pose.quality for row in rows]),
            radius=scale * stacked([row.pose.radius for row in rows]),
            colours=stacked([row.colours for row in rows], appearance.PARTS, 3),
            cuts=np.array(self._cuts, np.int32),
            picture=np.array(displayed, np.int32),
        )

    def _begin_shot(self, moment: Moment) -> None:
        self._cuts += [moment.frame] if self._past else []
        self._past.clear()
        self._live, self._lost = [], []
        self._searched_at, self._clear_at = -np.inf, moment.time - 1e-6
        height, self._width = moment.picture.shape[:2]
        self._search = Search(self._networks, self._width, height, smallest=self._settings.smallest)

    def _remember(self, moment: Moment) -> None:
        self._past.append(moment)
        most = max(_MEMORY_BYTES // moment.picture.nbytes, 2)
        while len(self._past) > most or moment.time - self._past[0].time > _MEMORY_SECONDS:
            self._past.popleft()

    # From one picture to the next

    def _follow(self, moment: Moment) -> None:
        """Continue every run. Where two arrive at one body, the one that fits it less looks again without it."""
        found = {run: self._next_pose(run, moment, [o.pose for o in self._live if o is not run]) for run in self._live}
        for a, b in combinations(self._live, 2):
            first, second = found[a], found[b]
            if first and second and same_body(first, second):
                other = b if a.misfit(moment, first) - first.quality <= b.misfit(moment, second) - second.quality else a
                taken = [pose for run, pose in found.items() if pose and run is not other]
                found[other] = self._beside(other, moment, taken)
        for run, pose in found.items():
            if pose:
                run.add(moment, pose)
            else:
                self._live.remove(run)
                self._lost.append(run)

    def _next_pose(self, run: Run, moment: Moment, others: Sequence[Pose]) -> Pose | None:
        pose = self._networks.estimate(moment.picture, run.region + run.shift(moment.time))
        near = _near(run.region, others)
        if near and (pose.quality < LIKELY or run.misfit(moment, pose) > 0.3):
            second = self._beside(run, moment, near)
            if second and run.misfit(moment, second) - second.quality < run.misfit(moment, pose) - pose.quality:
                return second
        return pose if run.is_continued_by(moment, pose) else None

    def _beside(self, run: Run, moment: Moment, others: Sequence[Pose]) -> Pose | None:
        """The run's next pose with other people painted out, unless it is hidden behind them."""
        shift = run.shift(moment.time)
        painted = appearance.without(moment.picture, _near(run.region, others), spared=run.pose.trunk + shift)
        pose = self._networks.estimate(painted, run.region + shift)
        return (
            pose if run.is_continued_by(moment, pose) and not any(same_body(pose, other) for other in others) else None
        )

    # New people, and lost ones

    def _retry_lost(self, moment: Moment) -> None:
        recent = (run for run in self._lost if moment.time - run.time <= _RETRY_SECONDS)
        self._lost = [run for run in recent if max(row.pose.quality for row in run.rows[-50:]) >= LIKELY]
        for run in (run for run in list(self._lost) if run in self._lost):
            wider = run.region[0] + 1.2 * (run.region - run.region[0])
            region, trunk = wider + run.shift(moment.time), run.pose.trunk + run.shift(moment.time)
            in_view = ((trunk > 0) & (trunk < moment.picture.shape[1::-1])).all(axis=1).any()
            due = (moment.frame - run.rows[-1].frame) % 3 == 1
            if in_view and due and self._check(moment, region, least=LIKELY - 0.06):
                self._lost = [other for other in self._lost if other is not run]

    def _look_for_people(self, moment: Moment, *, eager: bool) -> None:
        assert self._search is not None
        self._searched_at = moment.time
        if self._is_full(moment):
            return
        earlier = next(past for past in self._past if moment.time - past.time <= _MOTION_SECONDS + 1e-6)
        greys = (earlier.grey, moment.grey)
        sweep, self._sweep = self._sweep, False
        for region in self._search.proposals(moment.picture, greys, lambda: moment.poses, eager=eager, sweep=sweep):
            pulse.beat()
            self._check(moment, region, least=LIKELY)
            if self._is_full(moment):
                return

    def _is_full(self, moment: Moment) -> bool:
        return sum(pose.quality >= CLEAR for pose in moment.poses) >= self._settings.most_people

    def _check(self, moment: Moment, region: Region, *, least: float) -> bool:
        """Begin a run if a person is in the region who is not followed yet, or is followed much worse."""
        others = _near(region, [other for other in moment.poses if other.quality >= CLEAR])
        pose = self._settled(appearance.without(moment.picture, others), region, moment.poses)
        least = least + 0.07 if others else least  # What is left of someone who is painted out can look like a person.
        rivals = [run for run in self._live if same_body(pose, run.pose)]
        if not rivals and len(self._live) >= self._settings.most_people:
            rivals = [min(self._live, key=lambda run: run.pose.quality)]  # The least clear one may make room.
        if pose.quality < max([least, *(run.pose.quality + 0.1 for run in rivals)]):
            return False
        for rival in rivals:
            self._live.remove(rival)
            moment.poses.remove(rival.rows.pop().pose)
        run = Run.starting(moment, pose)
        moment.poses.append(pose)
        run.rows[:0] = self._before(moment, pose)
        self._live.append(run)
        self._runs.append(run)
        return True

    def _settled(self, picture: np.ndarray, region: Region, known: Sequence[Pose]) -> Pose:
        """The pose in a rough region, looked at again from its own region while that makes it clearer."""
        best = self._networks.estimate(picture, region)
        alone = all(other.quality < SURE for other in known)
        for least in (POSSIBLE - 0.04, LIKELY - 0.08) if alone else (LIKELY - 0.08, LIKELY):
            if not least <= best.quality < SURE + 0.07 or any(o.quality >= SURE and same_body(best, o) for o in known):
                break
            again = self._networks.estimate(picture, best.region)
            if again.quality < best.quality + 0.02:
                return again
            best = again
        return best

    def _before(self, moment: Moment, pose: Pose) -> list[Row]:
        """The rows that lead up to a pose, back to where the person is followed as well already, or not there."""
        run = Run.starting(moment, pose)
        for past in reversed(list(self._past)[:-1]):
            pulse.beat()
            earlier = self._next_pose(run, past, past.poses)
            if not earlier or any(same_body(earlier, o) and o.quality > earlier.quality - 0.1 for o in past.poses):
                break
            self._forget([other for other in past.poses if same_body(earlier, other)], past)
            run.add(past, earlier)
        return run.rows[:0:-1]

    def _forget(self, poses: Sequence[Pose], moment: Moment) -> None:
        """Take back poses for which a clearer one has been found, if they are the last of their runs."""
        for pose in poses:
            for run in self._runs[-2 * self._settings.most_people :]:
                if run.rows and run.pose is pose and run not in self._live:
                    moment.poses.remove(run.rows.pop().pose)
        self._lost = [run for run in self._lost if run.rows]


def _near(region: Region, poses: Sequence[Pose]) -> list[Pose]:
    return [pose for pose in poses if np.linalg.norm(pose.region[0] - region[0]) < _NEAR * radius(region)]


def _small_grey(picture: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    while max(grey.shape) > 2 * _GREY_SIDE and min(grey.shape) > 1:
        grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return grey
