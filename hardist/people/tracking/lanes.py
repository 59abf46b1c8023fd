"""For a model of whoever is there: tracks that are never there together are put end to end."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.vision.boxes import body_boxes

_SHARED = 0.1
"""The share of a track's frames that may be lost to fit it into a lane."""


def in_lanes(tracks: Tracks) -> Tracks:
    """The same poses under about as many names as there are people at one time.

    A cut or a long loss gives someone a new track. A model that took only the longest would miss the rest of the
    clip. The tracks of the largest people are placed first, each in the free lane whose person was nearest.
    While there are fewer lanes than people usually, a track that is near nobody begins a new one.

    Examples
    --------
    >>> tracks = Tracks(np.ones((4, 33, 2)), np.arange(4), 4, np.array([0, 0, 1, 1]), ("0", "1"))
    >>> in_lanes(tracks).people
    ('0',)
    """
    assert tracks.person is not None
    if not len(tracks.frame) or not np.ptp(tracks.person):
        return tracks
    boxes = body_boxes(tracks)
    centres, sizes = boxes.mean(axis=1), (boxes[:, 1] - boxes[:, 0]).max(axis=1) + 1
    weights = np.bincount(tracks.person, sizes)
    order = np.argsort(tracks.person, kind="stable")
    own_rows = np.split(order, np.cumsum(np.bincount(tracks.person))[:-1])
    frame = tracks.frame - tracks.frame[0]
    usual = np.median(np.unique(frame, return_counts=True)[1])
    lanes: list[np.ndarray] = []  # For each frame, the row that is in it, or -1.

    def distance(lane: np.ndarray, rows: np.ndarray) -> float:
        """From a track to the lane's poses that are just before and after it."""
        taken = np.flatnonzero(lane >= 0)
        place = np.searchsorted(taken, frame[rows[[0, -1]]]) - [1, 0]
        neighbours = lane[taken[place.clip(0, len(taken) - 1)]]
        return float(np.linalg.norm(centres[neighbours] - centres[rows[[0, -1]]], axis=1).min())

    for rows in (own_rows[person] for person in np.argsort(-weights, kind="stable") if weights[person]):
        free = [lane for lane in lanes if np.mean(lane[frame[rows]] >= 0) <= _SHARED]
        lane = min(free, key=lambda lane: distance(lane, rows), default=None)
        if lane is None or (len(lanes) < usual and distance(lane, rows) > np.median(sizes[rows])):
            lanes.append(lane := np.full(frame[-1] + 1, -1))
        fitting = rows[lane[frame[rows]] < 0]
        lane[frame[fitting]] = fitting

    person = np.full(len(frame), -1)
    for number, lane in enumerate(lanes):
        person[lane[lane >= 0]] = number
    return replace(tracks, person=person, people=tuple(map(str, range(len(lanes))))).take(person >= 0)
