"""Join broken tracks. A lane is a chain of tracks that are never visible at the same time."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.geometry import bounds

_MOST_OVERLAP = 0.1
"""The share of a track's frames that may be dropped to fit it into a lane."""


def in_lanes(tracks: Tracks) -> Tracks:
    """Rename the poses so that there are about as many people as are visible at one time.

    A cut or a long occlusion gives someone a new track, and a model that took only the longest would miss the rest of
    the recording. The largest and longest tracks are placed first, each in the free lane whose person was nearest.
    While there are fewer lanes than the usual number of people, a track that is near nobody starts a new lane.

    Examples
    --------
    >>> tracks = Tracks(np.ones((4, 33, 2)), np.arange(4), 4, np.array([0, 0, 1, 1]), ("0", "1"))
    >>> in_lanes(tracks).people
    ('0',)
    """
    assert tracks.person is not None
    if not len(tracks.frame) or not np.ptp(tracks.person):
        return tracks
    lane = assign_lanes(tracks)
    return replace(tracks, person=lane, people=tuple(map(str, range(lane.max() + 1)))).take(lane >= 0)


def assign_lanes(tracks: Tracks) -> np.ndarray:
    """Give each row's lane as `in_lanes` describes, or -1 for a row that overlaps another in its lane."""
    assert tracks.person is not None
    low, high = bounds(tracks.joints[..., :2])
    centres = (low + high) / 2
    sizes = np.nan_to_num(np.maximum(*(high - low).T)) + 1e-9
    weights = np.bincount(tracks.person, sizes)
    order = np.argsort(tracks.person, kind="stable")
    rows_by_track = np.split(order, np.cumsum(np.bincount(tracks.person))[:-1])
    frame = tracks.frame - tracks.frame[0]
    people_by_frame = np.bincount(frame)
    usual_people = np.median(people_by_frame[people_by_frame > 0])
    lanes: list[np.ndarray] = []  # For each frame, the row that is in the lane, or -1.

    def distance(lane: np.ndarray, rows: np.ndarray) -> float:
        """Measure from a track's two ends to the lane's poses just before and just after it."""
        taken = np.flatnonzero(lane >= 0)
        places = np.searchsorted(taken, frame[rows[[0, -1]]]) - [1, 0]
        neighbours = lane[taken[places.clip(0, len(taken) - 1)]]
        return float(np.linalg.norm(centres[neighbours] - centres[rows[[0, -1]]], axis=1).min())

    for track in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
        rows = rows_by_track[track]
        free = [lane for lane in lanes if np.mean(lane[frame[rows]] >= 0) <= _MOST_OVERLAP]
        distances = [distance(lane, rows) for lane in free]
        if not free or (len(lanes) < usual_people and min(distances) > np.median(sizes[rows])):
            lane = np.full(frame[-1] + 1, -1)
            lanes.append(lane)
        else:
            lane = free[int(np.argmin(distances))]
        fitting = rows[lane[frame[rows]] < 0]
        lane[frame[fitting]] = fitting

    person = np.full(len(frame), -1)
    for number, lane in enumerate(lanes):
        person[lane[lane >= 0]] = number
    return person
