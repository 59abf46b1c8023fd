"""Who is who in a pose file. A file's own identities stand, and bodies that have none go to the tracker."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.geometry import bounds, distance_in_bodies
from hardist.vision.boxes import iou
from hardist.vision.tracker import Detections, identify

_NOMINAL_FPS = 30
"""The tracker measures gaps in seconds. Who is who must not depend on whether a file has a clock, so it gets this."""
_LOST_SECONDS = 10
_LEAP = 0.125
"""A step of more than this share of a body's size, from one frame to the next, is a leap."""
_NEARER = 4
"""A leap is a swap if someone else was this many times nearer to where it lands."""
_SWAPS_AMONG_LEAPS, _SWAPS_AMONG_STEPS = 0.2, 0.01
"""Ids are places in a list if swaps make up this share of the leaps, or of all steps from one frame to the next."""
_LEAPS_SAMPLED = 300
_DOUBLE = 0.03
"""A body within this share of its size of another in the same frame is the same one, found twice."""


def identified(tracks: Tracks) -> Tracks:
    """Give every row a person, with no one twice in a frame. No row may be all NaN."""
    if len(tracks.people) == 1 and tracks.person is not None and not tracks.person.any():
        return tracks if np.diff(tracks.frame).all() else _once_a_frame(tracks)
    given = np.full(len(tracks.frame), -1) if tracks.person is None else tracks.person
    loose = np.flatnonzero((given < 0) | (not tracks.tracked and _change_places(tracks, given)))
    person, people = given.copy(), list(tracks.people)
    if len(loose):
        bodies = tracks.take(loose)
        alone = not people and np.diff(bodies.frame).all()
        track = np.zeros(len(loose), dtype=int) if alone else _link(bodies, given[loose])
        # A track is called what the file calls its first body, unless that name is taken.
        numbers, first = np.unique(track, return_index=True)
        who: list[int] = []
        for named in given[loose[first[numbers >= 0]]].tolist():
            if named < 0 or named in who:
                named = len(people)
                people.append(next(str(n) for n in range(named, 2 * named + 1) if str(n) not in people))
            who.append(named)
        person[loose] = np.array([*who, -1])[track]
    return _once_a_frame(replace(tracks, person=person, people=tuple(people), tracked=True).take(person >= 0))


def _once_a_frame(tracks: Tracks) -> Tracks:
    assert tracks.person is not None
    _, first = np.unique(tracks.frame.astype(np.int64) * len(tracks.people) + tracks.person, return_index=True)
    return tracks if len(first) == len(tracks.frame) else tracks.take(first)


def _change_places(tracks: Tracks, given: np.ndarray) -> bool:
    """Tell whether ids are only places in a list, which shows when people leap to where someone else just was.

    A tracker also swaps identities now and then, but rarely, and its noise makes far more leaps that lead nowhere.
    """
    order = np.argsort(given, kind="stable")
    same = np.diff(given[order]) == 0
    before, after = order[:-1][same], order[1:][same]
    steps = distance_in_bodies(tracks.joints[before], tracks.joints[after])
    leaps = np.flatnonzero(np.isfinite(steps) & (steps > _LEAP))
    if not len(leaps):
        return False

    def is_swap(leap: int) -> bool:
        frame = int(tracks.frame[before[leap]])
        nearest = distance_in_bodies(tracks.joints[after[leap]], tracks.between(frame, frame + 1).joints).min()
        return bool(nearest < steps[leap] / _NEARER)

    sampled = leaps[:: -(-len(leaps) // _LEAPS_SAMPLED)]
    swap_share = float(np.mean([is_swap(leap) for leap in sampled]))
    return swap_share >= _SWAPS_AMONG_LEAPS or swap_share * len(leaps) > _SWAPS_AMONG_STEPS * len(steps)


def _link(tracks: Tracks, given: np.ndarray) -> np.ndarray:
    """Give each body its track, or -1 if it is a duplicate. `given` is its place in its frame's list, or -1."""
    frame, joints = tracks.frame, tracks.joints
    boxes = np.stack(bounds(joints), axis=1)
    is_kept = np.ones(len(frame), bool)
    for offset in range(1, np.bincount(frame).max()):
        rows = np.flatnonzero(frame[offset:] == frame[:-offset])
        rows = rows[iou(boxes[rows, :, :2], boxes[rows + offset, :, :2]) > 0]
        is_kept[rows[distance_in_bodies(joints[rows], joints[rows + offset]) < _DOUBLE] + offset] = False
    detections = Detections(frame[is_kept] / _NOMINAL_FPS, boxes[is_kept], given[is_kept], joints[is_kept])
    track = np.full(len(frame), -1)
    track[is_kept] = identify(detections, lost_seconds=_LOST_SECONDS)
    return track
