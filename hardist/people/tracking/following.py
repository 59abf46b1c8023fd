"""When and where to look for people in a stream of pictures. `live_targets` then follows their joints.

New people come from the light search and from the detector. Whoever is found is also followed backwards through the
last pictures, so a person is there from the moment they came in. The detector's boxes are kept whether or not joints
are found in them. Who is who is decided afterwards, by `assembly`.
"""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from hardist.core import pulse
from hardist.people.tracking import appearance, holding
from hardist.people.tracking.detection import Detection, DetectorSchedule, regions_in, unexplained
from hardist.people.tracking.live_targets import LiveTargets
from hardist.people.tracking.poses import CLEAR, DOUBTFUL, LIKELY, Detector, PoseEstimator, Region
from hardist.people.tracking.search import LightSearch
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.targets import Snapshot, Target
from hardist.people.tracking.tracklets import Tracklets
from hardist.vision.footage import is_cut

_MEMORY_SECONDS, _MEMORY_BYTES = 2.0, 192 * 2**20
"""How much of the past is kept to follow someone back through."""
_EAGER_SECONDS = 1.5
"""For so long after a shot begins or the last clear person is lost, the search is thorough and twice as frequent."""
_RETRY_SECONDS = 1.0
"""Without a detector, someone is looked for where they were heading for so long after a loss."""
_MOTION_SECONDS = 0.2
_GREY_SIDE = 320


class Follower:
    """Takes the pictures of a video one by one, and keeps at most two seconds of them.

    Parameters
    ----------
    estimator : PoseEstimator
    detector : Detector or None
    settings : TrackingSettings
    sweep : bool
        Whether to search the first picture for small people at once, with the detector or else tile by tile.

    Examples
    --------
    >>> follower = Follower(BlazePose.load(settings), None, settings)  # doctest: +SKIP
    >>> for number, picture in enumerate(pictures):  # doctest: +SKIP
    ...     follower.push(number, number / 25, picture)
    >>> tracklets = follower.finish((320, 240))  # doctest: +SKIP
    """

    def __init__(
        self, estimator: PoseEstimator, detector: Detector | None, settings: TrackingSettings, *, sweep: bool = False
    ) -> None:
        self._estimator, self._settings = estimator, settings
        self._sweep = sweep and not detector
        self._schedule = DetectorSchedule(detector, settings, sweep=sweep) if detector else None
        self._past: deque[Snapshot] = deque()
        self._live = LiveTargets(estimator, settings.most_people)
        self._lost: list[Target] = []
        self._targets: list[Target] = []
        self._cuts: list[int] = []
        self._search: LightSearch | None = None
        self._holder: holding.ForegroundHolder | None = None
        self._held: list[Detection] = []
        self._searched_at = self._held_at = self._clear_at = -np.inf

    def push(self, frame: int, time: float, picture: np.ndarray) -> None:
        """Take the next (H, W, 3) uint8 RGB picture, with its frame number and the second at which it is shown."""
        now = Snapshot(frame, time, picture, _small_grey(picture))
        if not self._past or is_cut(self._past[-1].grey, now.grey):
            self._begin_shot(now)
        self._remember(now)
        for target in self._live.advance(now):
            self._note_loss(now, target)
        self._retry_lost(now)
        if any(pose.score >= CLEAR for pose in now.poses):
            self._clear_at = time
        eager = 0 <= time - self._clear_at < _EAGER_SECONDS
        interval = self._settings.search_seconds / (2 if eager and self._clear_at < time else 1)
        if time - self._searched_at >= interval - 1e-6:
            self._search_lightly(now, eager=eager)
        if self._schedule and self._schedule.is_due(now):
            self._detect(now)
        if time - self._held_at >= holding.STEP_SECONDS - 1e-6:
            self._hold(now)

    def finish(self, displayed: tuple[int, int]) -> Tracklets:
        """Return all that was found, in pixels of a picture of the `displayed` width and height."""
        last = self._past[-1]
        if last.time - self._searched_at > self._settings.search_seconds / 2:
            self._search_lightly(last, eager=False)
        if self._schedule and self._schedule.is_due_at_end(last):
            self._detect(last)
        if last.time > self._held_at:
            self._hold(last)
        detections = [*(self._schedule.detections if self._schedule else []), *self._held]
        return _as_tracklets(
            self._targets,
            detections,
            len(self._settings.joint_names),
            scale=displayed[0] / last.picture.shape[1],
            detected=np.array(self._schedule.frames if self._schedule else [], np.int32),
            cuts=np.array(self._cuts, np.int32),
            picture=np.array(displayed, np.int32),
        )

    def _begin_shot(self, now: Snapshot) -> None:
        if self._past:
            self._cuts.append(now.frame)
        self._past.clear()
        self._live.clear()
        self._lost.clear()
        self._searched_at, self._clear_at = -np.inf, now.time - 1e-6
        height, width = now.picture.shape[:2]
        self._search = LightSearch(
            self._estimator, width, height, smallest=self._settings.smallest, alone=not self._schedule
        )
        self._holder, self._held_at = holding.ForegroundHolder(now), -np.inf
        if self._schedule:
            self._schedule.begin_shot(now.time)

    def _remember(self, now: Snapshot) -> None:
        self._past.append(now)
        most = max(_MEMORY_BYTES // now.picture.nbytes, 2)
        while len(self._past) > most or now.time - self._past[0].time > _MEMORY_SECONDS:
            self._past.popleft()

    def _note_loss(self, now: Snapshot, target: Target) -> None:
        assert self._holder is not None
        if not self._schedule and max(row.pose.score for row in target.rows[-50:]) >= LIKELY:
            self._lost.append(target)
        # The last poses before a loss are often astray.
        if last := next((row.pose for row in reversed(target.rows) if row.pose.score >= DOUBTFUL), None):
            self._holder.hold(last.box, now.time)
            if self._schedule and self._live and now.contains(last.region[0]):
                self._schedule.note_loss(now)

    def _retry_lost(self, now: Snapshot) -> None:
        """Look for those who were lost just now, on every third frame."""
        self._lost = [target for target in self._lost if now.time - target.time <= _RETRY_SECONDS]
        for target in [target for target in self._lost if (now.frame - target.rows[-1].frame) % 3 == 1]:
            shift, centre = target.shift(now.time), target.region[0]
            wider = centre + 1.2 * (target.region - centre)
            is_in_view = any(now.contains(point) for point in target.pose.trunk + shift)
            if is_in_view and self._try_region(now, wider + shift, least=DOUBTFUL):
                self._lost.remove(target)

    def _search_lightly(self, now: Snapshot, *, eager: bool) -> None:
        assert self._search is not None
        self._searched_at = now.time
        if self._is_full(now):
            return
        earlier = next(past for past in self._past if now.time - past.time <= _MOTION_SECONDS + 1e-6)
        sweep, self._sweep = self._sweep, False
        for region in self._search.proposals(now, earlier, eager=eager, sweep=sweep):
            pulse.beat()
            self._try_region(now, region)
            if self._is_full(now):
                return
        if self._schedule:
            self._schedule.note_search(now, earlier)

    def _detect(self, now: Snapshot) -> None:
        """Run the detector, and look for joints in the boxes that have none."""
        assert self._schedule is not None
        boxes = self._schedule.detect(now)
        for box in unexplained(boxes, [pose for pose in now.poses if pose.score >= DOUBTFUL]):
            self._try_box(now, box)
        self._schedule.note_poses(now)

    def _hold(self, now: Snapshot) -> None:
        """Keep the boxes of lost people who are still in the foreground, and look for their joints again."""
        assert self._holder is not None
        self._held_at = now.time
        for box in self._holder.step(now):
            self._held.append(Detection(now.frame, box, 0, np.full((appearance.PARTS, 3), np.nan)))
            self._try_box(now, box)

    def _try_box(self, now: Snapshot, box: np.ndarray) -> None:
        for region in regions_in(box):
            pulse.beat()
            if self._is_full(now) or self._try_region(now, region, box):
                return
        if not now.poses:  # The one person there is worth a search for their head.
            square = np.append(box.mean(axis=0), 1.4 * np.ptp(box, axis=0).max())
            for proposal in self._estimator.propose(now.picture, square)[:1]:
                self._try_region(now, proposal.region, box)

    def _is_full(self, now: Snapshot) -> bool:
        return sum(pose.score >= CLEAR for pose in now.poses) >= self._settings.most_people

    def _try_region(self, now: Snapshot, region: Region, box: np.ndarray | None = None, least: float = LIKELY) -> bool:
        """Look for a new person in a region, and tell whether there is one. See `LiveTargets.begin`."""
        target = self._live.begin(self._past, region, box, least)
        if target is None:
            return False
        self._targets.append(target)
        if self._schedule and box is None and len(self._live) > 1:
            self._schedule.note_company()
        return True


def _as_tracklets(
    targets: Sequence[Target], detections: Sequence[Detection], joint_count: int, *, scale: float, **video: np.ndarray
) -> Tracklets:
    """Stack the poses of the targets, and then the boxes without joints."""
    rows = [row for target in targets for row in target.rows]
    found = [*(Detection(row.frame, row.pose.box, row.pose.score, row.colours) for row in rows), *detections]
    joints = np.full((len(found), joint_count, 3), np.nan, np.float32)
    visibility = np.zeros(joints.shape[:2], np.float32)
    for number, (_, pose, _) in enumerate(rows):
        joints[number, :, :2] = pose.joints
        joints[number, :, 2] = 0 if pose.depth is None else pose.depth
        visibility[number] = pose.visibility
    lengths = [*(len(target.rows) for target in targets), len(detections)]
    return Tracklets(
        frame=np.array([detection.frame for detection in found], np.int32),
        tracklet=np.repeat(np.array([*range(len(targets)), -1], np.int32), lengths),
        boxes=scale * np.array([detection.box for detection in found], np.float32).reshape(-1, 2, 2),
        joints=scale * joints,
        visibility=visibility,
        score=np.array([detection.score for detection in found], np.float32),
        colours=np.array([detection.colours for detection in found], np.float32).reshape(-1, appearance.PARTS, 3),
        **video,
    )


def _small_grey(picture: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    while max(grey.shape) > 2 * _GREY_SIDE and min(grey.shape) > 1:
        grey = cv2.resize(grey, (grey.shape[1] // 2, grey.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return grey
