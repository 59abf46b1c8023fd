"""Who is who in a video: which poses and boxes go to the tracker, in what order, and which tracks are people.

Poses are linked first, since they were followed frame by frame. The detector's boxes then fill the gaps in those
tracks, extend them, and make tracks of their own. Last, tracks are linked through occlusions.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.people.tracking.detection import CONFIDENT, match_boxes
from hardist.people.tracking.paths import Crowd
from hardist.people.tracking.poses import CLEAR, DOUBTFUL, LIKELY, SURE
from hardist.people.tracking.tracklets import Tracklets
from hardist.vision.boxes import coverage, iou
from hardist.vision.tracker import Detections, colour_distance, groups_of, identify

_SHORTEST_SECONDS = 0.3
_FEWEST_BOXES = 3
_CONFIDENT_IF_STILL = 0.85
"""What `CONFIDENT` is for something that never moves."""
_TRAVEL = 0.4
"""Whoever goes further than this share of their size has moved."""
_FIT_SECONDS, _FIT_PRIOR = 0.3, 0.5
"""How far in time a box of the detector corrects those of the poses, and the weight of making no correction."""
_CONTACT = 0.35
"""Within this share of their height of where another vanishes or appears, a person may have been mistaken for them."""
_COLOUR_CHANGE = 0.18
"""The `colour_distance` from which a tracklet may have come out on another person."""
_HANDOVER_SECONDS, _HANDOVER_IOU = 0.4, 0.3
"""A tracklet that ends so soon after another begins in its place was the same person, found anew."""
_ATTACH_SECONDS = 0.6
"""A box is attached to a track over at most this gap. Longer ones are left to tracks that have proved to be people."""
_HELD_IOU = 0.2
"""From this IoU with a pose or a box of the detector, a box of the foreground is not needed."""
_DUPLICATE_IOU, _DUPLICATE_COVERAGE = 0.5, 0.8
"""From either, a box is a duplicate of someone's, or shows a part of them."""


def link_people(tracklets: Tracklets, times: np.ndarray, lost_seconds: float) -> tuple[Tracklets, list[np.ndarray]]:
    """Find the people among the poses and boxes of a video.

    Parameters
    ----------
    tracklets : Tracklets
    times : (frames + 1,) array
        The second at which each frame of the video is shown, and at which the last one ends.
    lost_seconds : float
        The longest loss across which someone is known again.

    Returns
    -------
    Tracklets
        Those that were given, with each pose and the detector's box around it merged.
    list of (n,) int arrays
        Each person's rows in these, in the order of time, with at most one in a frame.
    """
    found, support = _merge_boxes_into_poses(tracklets, times)
    time, is_shadow = times[found.frame], _is_shadow(found)

    def only_people(tracks: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [rows for rows in tracks if len(rows) and _is_person(found, rows, support[rows], times)]

    followed = _pose_tracklets(found, time, is_firm=(found.score >= DOUBTFUL) & ~is_shadow)
    people = only_people(_link(found, time, _cut_at_doubts(found, followed, time), lost_seconds))
    is_firm = (found.tracklet >= 0) | (found.score >= CONFIDENT) | found.is_held
    # The detector's box also counts where the pose in it was too poor to link.
    # A track that proves to be scenery frees its boxes of the foreground, which a second round offers to the others.
    for is_offered in (support > 0) | found.is_held, found.is_held:
        people, loose = _fill_with_boxes(found, is_offered, people, Crowd(found, people, times))
        longer = _link(found, time, people, _ATTACH_SECONDS, loose=loose)
        people = only_people([_trimmed(rows, is_firm) for rows in longer])

    crowd, hidden_seconds = Crowd(found, people, times), np.zeros(len(time))
    for person, rows in enumerate(people):
        hidden_seconds[rows[-1]] = times[crowd.occluded_until(person)] - time[rows[-1]]
    people = _link(found, time, people, lost_seconds, hidden_seconds=hidden_seconds)
    return found, _with_doubtful_ends(found, people, is_shadow)


def _link(
    found: Tracklets,
    time: np.ndarray,
    tracks: Sequence[np.ndarray],
    lost_seconds: float,
    *,
    loose: Sequence[int] = (),
    hidden_seconds: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Give the rows of some tracks, and some `loose` ones, to the tracker. Returns the rows of the longer tracks."""
    rows = np.concatenate([np.array(loose, int), *tracks])
    track = np.repeat(np.arange(-1, len(tracks)), [len(loose), *map(len, tracks)])
    order = np.argsort(time[rows], kind="stable")
    rows, track = rows[order], track[order]
    detections = Detections(
        time=time[rows],
        boxes=found.boxes[rows],
        hint=found.tracklet[rows],
        colours=found.colours[rows],
        shot=np.searchsorted(found.cuts, found.frame[rows], "right"),
        hidden_seconds=None if hidden_seconds is None else hidden_seconds[rows],
    )
    return [rows[members] for members in groups_of(identify(detections, track, lost_seconds=lost_seconds))]


def _merge_boxes_into_poses(found: Tracklets, times: np.ndarray) -> tuple[Tracklets, np.ndarray]:
    """Drop the boxes that are of a pose, and fit the boxes of the poses to them.

    Also returns each row's support: the detector's score for it, which is 0 if there is none.
    """
    is_pose, is_held, boxes = found.tracklet >= 0, found.is_held, found.boxes.copy()
    size = (boxes[:, 1] - boxes[:, 0]).max(axis=1)[:, None, None] + 1e-6
    support, kept = np.where(is_pose, 0, found.score), np.ones(len(boxes), bool)
    offsets = np.full(boxes.shape, np.nan)
    with_boxes = np.flatnonzero(np.isin(found.frame, found.frame[~is_pose]))
    for rows in (with_boxes[group] for group in groups_of(found.frame[with_boxes])):
        poses, held, detected = rows[is_pose[rows]], rows[is_held[rows]], rows[~is_pose[rows] & ~is_held[rows]]
        kept[held] = ~(iou(boxes[held, None], boxes[np.append(poses, detected)]) > _HELD_IOU).any(axis=1)
        in_poses, in_detected = match_boxes(boxes[poses], boxes[detected])
        poses, matched = poses[in_poses], detected[in_detected]
        offsets[poses] = (boxes[matched] - boxes[poses]) / size[poses]
        support[poses], kept[matched] = found.score[matched], False

    # A box around joints misses hair, bags and hidden limbs. The nearest of the detector's boxes say by how much.
    time = times[found.frame]
    for rows in groups_of(found.tracklet):
        if len(known := rows[np.isfinite(offsets[rows, 0, 0])]):
            weights = np.exp(-np.abs(time[rows, None] - time[known]) / _FIT_SECONDS)
            weights /= weights.sum(axis=1, keepdims=True) + _FIT_PRIOR
            boxes[rows] += size[rows] * np.tensordot(weights, offsets[known], 1)
    return replace(found, boxes=boxes).take(kept), support[kept]


def _pose_tracklets(found: Tracklets, time: np.ndarray, is_firm: np.ndarray) -> list[np.ndarray]:
    """List the rows of each tracklet, less its doubtful ends and any end that another tracklet has taken over."""
    poses = np.flatnonzero(found.tracklet >= 0)
    tracklets = [_trimmed(poses[group], is_firm) for group in groups_of(found.tracklet[poses])]
    tracklets = sorted(filter(len, tracklets), key=lambda rows: time[rows[0]])
    starts = np.array([time[rows[0]] for rows in tracklets])
    for number, rows in enumerate(tracklets):
        first, last = np.searchsorted(starts, [time[rows[-1]] - _HANDOVER_SECONDS, time[rows[-1]]], "right")
        for later in tracklets[max(first, number + 1) : last]:
            _, shared, in_later = np.intersect1d(found.frame[rows], found.frame[later], return_indices=True)
            overlap = iou(found.boxes[rows[shared]], found.boxes[later[in_later]])
            if len(shared) and time[later[-1]] > time[rows[-1]] and overlap.mean() > _HANDOVER_IOU:
                tracklets[number] = rows[: shared[0]]
                break
    return list(filter(len, tracklets))


def _with_doubtful_ends(found: Tracklets, people: list[np.ndarray], is_shadow: np.ndarray) -> list[np.ndarray]:
    """Give people back the ends that were trimmed from their tracklets. Too poor to link by, they still beat none."""
    owner = np.full(len(found.frame), -1)
    for person, rows in enumerate(people):
        owner[rows] = person
    poses = np.flatnonzero((found.tracklet >= 0) & (~is_shadow | (owner >= 0)))
    ends = [[rows[:0]] for rows in people]
    for rows in (poses[group] for group in groups_of(found.tracklet[poses])):
        if len(owned := np.flatnonzero(owner[rows] >= 0)):
            ends[owner[rows[owned[0]]]].append(rows[: owned[0]])
            ends[owner[rows[owned[-1]]]].append(rows[owned[-1] + 1 :])
    # Where a frame has two rows, the first stands.
    joined = (np.concatenate([rows, *more]) for rows, more in zip(people, ends, strict=True))
    return [rows[np.unique(found.frame[rows], return_index=True)[1]] for rows in joined]


def _is_shadow(found: Tracklets) -> np.ndarray:
    """Mark the unclear poses that lie in the place of a sure one. They are mostly of the same body."""
    is_shadow, poses = np.zeros(len(found.frame), bool), np.flatnonzero(found.tracklet >= 0)
    unclear, sure = poses[found.score[poses] < CLEAR], poses[found.score[poses] >= SURE]
    sure = sure[np.argsort(found.frame[sure], kind="stable")]
    firsts, ends = np.searchsorted(found.frame[sure], [found.frame[unclear], found.frame[unclear] + 1])
    for offset in range((ends - firsts).max(initial=0)):
        has_more = firsts + offset < ends
        rows, others = unclear[has_more], sure[firsts[has_more] + offset]
        is_shadow[rows] |= iou(found.boxes[rows], found.boxes[others]) > _DUPLICATE_IOU
    return is_shadow


def _trimmed(rows: np.ndarray, is_firm: np.ndarray) -> np.ndarray:
    firm = np.flatnonzero(is_firm[rows])
    return rows[firm[0] : firm[-1] + 1] if len(firm) else rows[:0]


def _cut_at_doubts(found: Tracklets, tracklets: Sequence[np.ndarray], time: np.ndarray) -> list[np.ndarray]:
    """Cut tracklets wherever they may have slipped from one person to another.

    The tracker can then decide who is who, with the hindsight that following frame by frame lacks.
    """
    cut_before = _contacts(found, tracklets)
    for rows in tracklets:
        cut_before[rows[_colour_changes(found.colours[rows], time[rows])]] = True
    return [part for rows in tracklets for part in np.split(rows, np.flatnonzero(cut_before[rows[1:]]) + 1)]


def _contacts(found: Tracklets, tracklets: Sequence[np.ndarray]) -> np.ndarray:
    """Mark the rows beside which another tracklet has just ended, or begins."""
    frame, centres = found.frame, found.boxes.mean(axis=1)
    heights = (found.boxes[:, 1] - found.boxes[:, 0]).max(axis=1)
    by_frame = np.argsort(frame, kind="stable")
    in_order, is_contact = frame[by_frame], np.zeros(len(frame), bool)
    for rows in tracklets:
        for row, cut_frame in (rows[0], frame[rows[0]]), (rows[-1], frame[rows[-1]] + 1):
            # A fast video is followed on every few frames, so the cut is at the next frame that has any rows.
            start = min(np.searchsorted(in_order, cut_frame), len(frame) - 1)
            present = by_frame[start : np.searchsorted(in_order, in_order[start], "right")]
            is_close = np.linalg.norm(centres[present] - centres[row], axis=1) < _CONTACT * heights[present]
            is_contact[present[is_close]] = True
    return is_contact


def _colour_changes(colours: np.ndarray, time: np.ndarray) -> list[int]:
    """Find the change points in a tracklet's colours: where the second before differs most from the second after."""
    row = np.arange(len(time))
    before, after = np.searchsorted(time, time - 1), np.searchsorted(time, time + 1)
    sums = np.insert(np.nan_to_num(colours).cumsum(axis=0), 0, 0, axis=0)
    counts = np.insert(np.isfinite(colours).cumsum(axis=0), 0, 0, axis=0)

    def mean(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        count = counts[end] - counts[start]
        return np.asarray((sums[end] - sums[start]) / np.where(count, count, np.nan))

    change = colour_distance(mean(before, row), mean(row, after))
    change[np.minimum(time - time[0], time[-1] - time) < _HANDOVER_SECONDS] = 0
    return [at for at in row[change > _COLOUR_CHANGE] if change[at] == change[before[at] : after[at]].max()]


def _fill_with_boxes(
    found: Tracklets, is_offered: np.ndarray, people: list[np.ndarray], crowd: Crowd
) -> tuple[list[np.ndarray], list[int]]:
    """Give people the boxes that fall in the gaps of their poses. Also returns the boxes that are of nobody yet."""
    filling, loose = [list[int]() for _ in people], list[int]()
    with_pose = [set(found.frame[rows].tolist()) for rows in people]
    boxes = np.setdiff1d(np.flatnonzero(is_offered), np.concatenate([np.zeros(0, int), *people]))
    for rows in (boxes[group] for group in groups_of(found.frame[boxes])):
        frame = int(found.frame[rows[0]])
        present, expected = crowd.at(frame)
        in_gap = np.array([frame not in with_pose[person] for person in present], bool)
        in_rows, in_present = match_boxes(found.boxes[rows], expected[in_gap])
        for row, person in zip(rows[in_rows], present[in_gap][in_present], strict=True):
            filling[person].append(row)
        rest = np.delete(rows, in_rows)
        is_duplicate = iou(found.boxes[rest, None], expected) > _DUPLICATE_IOU
        is_part = coverage(found.boxes[rest, None], expected) > _DUPLICATE_COVERAGE
        loose += rest[~(is_duplicate | is_part).any(axis=1)].tolist()
    return [np.append(rows, np.array(more, int)) for rows, more in zip(people, filling, strict=True)], loose


def _is_person(found: Tracklets, rows: np.ndarray, support: np.ndarray, times: np.ndarray) -> bool:
    """Tell a person from scenery. Either network can vouch for them, and more is asked of what never moves."""
    first, last = found.frame[rows[[0, -1]]]
    if times[last + 1] - times[first] < min(_SHORTEST_SECONDS, (times[-1] - times[0]) / 2):
        return False
    looks = np.ptp(np.searchsorted(found.detected, [first, last + 1]))
    boxes = found.boxes[rows]
    travel = np.linalg.norm(np.subtract(*np.quantile(boxes.mean(axis=1), [0.1, 0.9], axis=0)))
    moves = travel > _TRAVEL * np.median((boxes[:, 1] - boxes[:, 0]).max(axis=1))
    hits = np.sum(support >= (CONFIDENT if moves else _CONFIDENT_IF_STILL))
    if hits >= max(_FEWEST_BOXES, looks / 2):
        return True

    scores = found.score[rows[found.tracklet[rows] >= 0]]
    if not len(scores):
        return False
    if looks >= 2 and not support.any() and not moves:
        return bool(np.median(scores) >= SURE)
    return bool(np.quantile(scores, 0.8) >= CLEAR or np.median(scores) >= LIKELY)
