"""Choose the people whom a clip is about, among everyone whom the tracker found."""

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.geometry import lengths, mean_of_found
from hardist.readers.poses.lanes import in_lanes

_GHOST_FLICKER = 0.2
"""A body is a ghost if the distances between its joints typically change by this share from one frame to the next."""
_BRIEF = 0.2
"""A body is a ghost or a passer-by if it has less than this share of the joints that the best seen one has."""
_ACTION_FRAMES = 150
"""About as many frames as one action takes."""
_STEPS_SAMPLED = 2000


def main_people(tracks: Tracks) -> list[Tracks]:
    """Give each person's rows, with broken tracks joined and without ghosts and passers-by.

    The person who moves most comes first, and then those who are visible at the same time.
    """
    if len(tracks.people) == 1:
        return [tracks]
    people = _without_passers_by(in_lanes(_without_ghosts(tracks)))
    if len(people) == 1:
        return people
    first, *others = sorted(people, key=lambda person: -_activity(person.joints))
    return [first, *sorted(others, key=lambda person: not together(first, person))]


def most_together(tracks: Tracks) -> int:
    """Count the most people who are visible together. In a long recording a partner may come for one action only."""
    if len(tracks.people) == 1:
        return 1
    most = _count_together(tracks)
    if tracks.frames <= 2 * _ACTION_FRAMES:
        return most
    # Only a part with more bodies in some frame can raise the count.
    crowd_by_frame = np.bincount(tracks.frame)
    starts = np.arange(0, len(crowd_by_frame), _ACTION_FRAMES)
    for start, crowd in zip(starts, np.maximum.reduceat(crowd_by_frame, starts), strict=True):
        if crowd > most:
            most = max(most, _count_together(tracks.between(start, start + _ACTION_FRAMES)))
    return most


def together(a: Tracks, b: Tracks) -> bool:
    """Tell whether the times of two people overlap."""
    return bool(a.frame[0] <= b.frame[-1] and b.frame[0] <= a.frame[-1])


def _count_together(tracks: Tracks) -> int:
    first, *others = main_people(tracks)
    return 1 + sum(together(first, other) for other in others)


def _without_ghosts(tracks: Tracks) -> Tracks:
    """Drop the tracks whose bones flicker, unless no solid track is seen well."""
    assert tracks.person is not None
    rows_by_person = [np.flatnonzero(tracks.person == person) for person in np.flatnonzero(np.bincount(tracks.person))]
    solid = [rows for rows in rows_by_person if _flicker(tracks.joints, rows) < _GHOST_FLICKER]
    if len(solid) == len(rows_by_person) or sum(map(len, solid)) < _BRIEF * max(map(len, rows_by_person)):
        return tracks
    return tracks.take(np.sort(np.concatenate(solid)))


def _without_passers_by(tracks: Tracks) -> list[Tracks]:
    people = [person for _, person in tracks.each_person()]
    joints_found = [np.count_nonzero(np.isfinite(person.joints)) for person in people]
    return [person for person, found in zip(people, joints_found, strict=True) if found >= _BRIEF * max(joints_found)]


def _flicker(joints: np.ndarray, rows: np.ndarray) -> float:
    """Measure the median share by which distances between joints change from one of these rows to the next."""
    stride = len(rows) // _STEPS_SAMPLED + 1
    before = lengths(np.diff(joints[rows[:-1:stride]], axis=1))
    after = lengths(np.diff(joints[rows[1::stride]], axis=1))
    change = np.nansum(np.abs(after - before), axis=1)
    length = np.nansum(after, axis=1)
    return float(np.median(change[length > 0] / length[length > 0])) if length.any() else 0.0


def _activity(joints: np.ndarray) -> float:
    """Sum the spread of the joints over time, as NTU RGB+D does. Being visible for longer counts too."""
    stride = len(joints) // _STEPS_SAMPLED + 1
    sample = joints[::stride]
    return float(np.nansum((sample - mean_of_found(sample, axis=0)) ** 2)) * len(joints) / len(sample)
