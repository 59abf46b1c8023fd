"""Choose the people whom a clip is about, among everyone whom the tracker found."""

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.geometry import lengths, mean_of_found
from hardist.readers.poses.lanes import assign_lanes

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
    tracks = _without_ghosts(tracks)
    assert tracks.person is not None
    joints_found = np.einsum("rj->r", np.isfinite(tracks.joints[..., 0]), dtype=np.int32)
    by_track = np.bincount(tracks.person, joints_found)
    is_lasting = (by_track >= _BRIEF * by_track.max())[tracks.person]

    lane = assign_lanes(tracks)
    by_lane = np.bincount(lane + 1, joints_found)[1:]
    rows_by_lane = [np.flatnonzero(lane == kept) for kept in np.flatnonzero(by_lane >= _BRIEF * by_lane.max())]
    # A lane of short tracks may be many passers-by. It moves a lot, but is no more than a partner.
    rows_by_lane.sort(key=lambda rows: (not is_lasting[rows].any(), -_activity(tracks.joints, rows)))
    first, *others = map(tracks.take, rows_by_lane)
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
    for start, crowd in zip(starts.tolist(), np.maximum.reduceat(crowd_by_frame, starts), strict=True):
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


def _flicker(joints: np.ndarray, rows: np.ndarray) -> float:
    """Measure the median share by which distances between joints change from one of these rows to the next."""
    stride = len(rows) // _STEPS_SAMPLED + 1
    before = lengths(np.diff(joints[rows[:-1:stride]], axis=1))
    after = lengths(np.diff(joints[rows[1::stride]], axis=1))
    change = np.nansum(np.abs(after - before), axis=1)
    length = np.nansum(after, axis=1)
    return float(np.median(change[length > 0] / length[length > 0])) if length.any() else 0.0


def _activity(joints: np.ndarray, rows: np.ndarray) -> float:
    """Sum the spread of the joints over time, as NTU RGB+D does. Being visible for longer counts too."""
    stride = len(rows) // _STEPS_SAMPLED + 1
    sample = joints[rows[::stride]]
    return float(np.nansum((sample - mean_of_found(sample, axis=0)) ** 2)) * len(rows) / len(sample)
