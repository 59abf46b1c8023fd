"""When the detector of whole people runs. One look costs as much as ten to thirty poses, so plain scenes get few."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from hardist.people.tracking.appearance import box_colours
from hardist.people.tracking.poses import LIKELY, Detector, Pose, Region, upright
from hardist.people.tracking.search import moving_blobs
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.targets import Snapshot
from hardist.vision.boxes import iou

SAME_PERSON = 0.35
"""The IoU from which a box and a pose can be of one person."""
CONFIDENT = 0.7
"""The score from which a box without joints is worth following."""
_DUPLICATE = 0.6
"""The IoU from which the less likely of two boxes is suppressed."""
_PLAIN, _SUSPICIOUS = 8, 4
"""How many times as long as in a hard scene the detector waits otherwise."""
_HARD_SECONDS = 1.0
"""For so long after someone is lost, or seen without joints, the scene counts as hard."""
_LARGE, _SMALLER = 0.25, 0.65
"""People of this share of the picture's short side are found at this share of `tracking.detector_side`."""
_FULL_SIZE_SECONDS = 8
"""So often the picture is seen in full anyway, in case small people have come."""


class Detection(NamedTuple):
    frame: int
    box: np.ndarray
    score: float
    colours: np.ndarray


class DetectorSchedule:
    """Runs a detector often while a scene is hard, and seldom while it is plain. Keeps what it finds.

    A scene is hard while people touch, and for a moment after someone is lost among others or seen without joints.
    Whatever else the light search cannot explain is a suspicion, which gets one early look. With `sweep`, the first
    picture gets a look too.
    """

    def __init__(self, detector: Detector, settings: TrackingSettings, *, sweep: bool) -> None:
        self.detections: list[Detection] = []
        self.frames: list[int] = []
        self._detector, self._settings = detector, settings
        self._sweep = sweep
        self.begin_shot(0)

    def begin_shot(self, time: float) -> None:
        self._shot_began = self._seen_in_full_at = time
        self._detected_at = self._hard_until = -np.inf
        self._is_suspicious = self._saw_motion = self._lacks_joints = False
        self._expects_someone = True
        self._confident = np.zeros((0, 2, 2))
        """The boxes of the last look that are worth following."""

    def note_loss(self, now: Snapshot) -> None:
        """Take note that someone was lost among others, and has not left the picture."""
        self._hard_until = now.time + _HARD_SECONDS

    def note_company(self) -> None:
        """Take note that the light search has found a second person. There may be more, or it may be scenery."""
        self._is_suspicious = True

    def note_search(self, now: Snapshot, earlier: Snapshot) -> None:
        """Take note if a light search finds nobody where someone was expected, or again leaves motion unexplained."""
        has_someone = any(pose.score >= LIKELY for pose in now.poses)
        sees_motion = len(moving_blobs(earlier, now)) > 0
        if (self._expects_someone and not has_someone) or (sees_motion and self._saw_motion):
            self._is_suspicious = True
        self._expects_someone, self._saw_motion = has_someone, sees_motion

    def is_due(self, now: Snapshot) -> bool:
        interval, waited = self._settings.detector_seconds, now.time - self._detected_at + 1e-6
        if waited < interval:
            return False
        if self._sweep or now.time < self._hard_until or _in_contact(now.poses):
            return True
        if self._is_suspicious:
            return waited >= _SUSPICIOUS * interval
        return min(waited, now.time - self._shot_began) >= _PLAIN * interval

    def is_due_at_end(self, last: Snapshot) -> bool:
        """Tell whether the last picture needs a look, so that people without joints last until it."""
        return self._detected_at < last.time and self._lacks_joints

    def detect(self, now: Snapshot) -> np.ndarray:
        """Find (n, 2, 2) boxes, the likeliest first."""
        sizes = np.ptp(self._confident, axis=1).max(axis=1).tolist()
        sizes += [2 * pose.radius for pose in now.poses if pose.score >= LIKELY]
        is_first = self._detected_at < self._shot_began
        all_large = min(sizes) > _LARGE * min(now.picture.shape[:2]) if sizes else is_first
        side = self._settings.detector_side
        if all_large and not self._sweep and now.time - self._seen_in_full_at < _FULL_SIZE_SECONDS:
            side = round(_SMALLER * side)
        else:
            self._seen_in_full_at, self._sweep = now.time, False
        boxes, scores = _without_duplicates(*self._detector.detect(now.picture, side))
        self.frames.append(now.frame)
        for box, score in zip(boxes, scores, strict=True):
            self.detections.append(Detection(now.frame, box, score, box_colours(now.picture, box)))
        self._confident = boxes[scores >= CONFIDENT]
        self._detected_at, self._is_suspicious = now.time, False
        return boxes

    def note_poses(self, now: Snapshot) -> None:
        """Take note of whether joints have now been found in every box of the last look."""
        self._lacks_joints = len(unexplained(self._confident, now.poses)) > 0
        if self._lacks_joints:
            self._hard_until = now.time + _HARD_SECONDS


def unexplained(boxes: np.ndarray, poses: Sequence[Pose]) -> np.ndarray:
    """Select the boxes that are left when each pose has taken the one that fits it."""
    return np.delete(boxes, match_boxes(boxes, np.reshape([pose.box for pose in poses], (-1, 2, 2)))[0], axis=0)


def match_boxes(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair the boxes of `a` and `b` that are of one person. Returns their positions in each."""
    overlap = iou(a[:, None], b)
    in_a, in_b = linear_sum_assignment(np.where(overlap >= SAME_PERSON, overlap, 0), maximize=True)
    matched = overlap[in_a, in_b] >= SAME_PERSON
    return in_a[matched], in_b[matched]


def regions_in(box: np.ndarray) -> list[Region]:
    """Guess how someone is placed in a box: standing or, in a wide one, cut off at the waist or lying either way."""
    (x, y), (width, height) = box.mean(axis=0), box[1] - box[0]
    if width < 0.6 * height:
        return [upright(x, y, height)]
    if width < 1.1 * height:
        return [upright(x, y, height), upright(x, box[1, 1], 2 * height)]
    return [*(np.array([[x, y], [x + side * 0.55 * width, y]]) for side in (-1, 1)), upright(x, box[1, 1], 2 * height)]


def _without_duplicates(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply non-maximum suppression."""
    overlap, kept = iou(boxes[:, None], boxes), list[int]()
    for position in np.argsort(-scores, kind="stable"):
        if not (overlap[position, kept] > _DUPLICATE).any():
            kept.append(position)
    return boxes[kept], scores[kept]


def _in_contact(poses: Sequence[Pose]) -> bool:
    if len(poses) < 2:
        return False
    boxes = np.array([pose.box for pose in poses])
    return bool(np.triu(iou(boxes[:, None], boxes), 1).any())
