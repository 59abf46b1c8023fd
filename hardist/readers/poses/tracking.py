"""From the bodies in each frame to the people of a clip. Trackers lose people, reorder them and see ghosts."""

import numpy as np

from hardist.readers.poses.bodies import Bodies
from hardist.readers.poses.layouts import Layout

_STEP = 0.5
"""How far, in its own size, a body may move between frames and be the same person."""
_DRIFT = 0.05
"""How much further for each frame in which it was lost."""
_TRUST = 4
"""How many times nearer a body counts if the file gives it the same id. Some ids are only places in a list."""
_DOUBLE = 0.03
"""A new body within this share of its size of another in the same frame is the same one, found twice."""
_FLICKER = 0.2
"""A body is a ghost if its bones typically change their length by this share from one frame to the next."""
_BRIEF = 0.2
"""A body is a ghost or a passer-by if it has less than this share of the joints that the best seen one has."""


def find_people(bodies: Bodies, layout: Layout) -> list[Bodies]:
    """Each person's rows, the one who moves most first. Missing joints must be NaN, and no row all NaN."""
    if np.diff(bodies.frame).all():
        return [bodies]
    track = _link(bodies)
    people = [bodies.take(np.flatnonzero(track == number)) for number in range(track.max() + 1)]
    presence = np.array([np.isfinite(person.joints).sum() for person in people])
    people = [person for person, seen in zip(people, presence, strict=True) if seen >= _BRIEF * presence.max()]
    solid = [person for person in people if _flicker(person.joints, layout) < _FLICKER]
    return sorted(solid or people, key=lambda person: -_activity(person.joints))


def _link(bodies: Bodies) -> np.ndarray:
    """(rows,) each body's track, or -1. In each frame the nearest pairs of a body and a track are joined first."""
    joints, frame = bodies.joints, bodies.frame
    size = np.linalg.norm(np.nanmax(joints, axis=1) - np.nanmin(joints, axis=1), axis=1)

    def apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(a, b) the mean distance between the joints that two rows both have, in body sizes."""
        distance = _mean(np.linalg.norm(joints[a, None] - joints[b], axis=-1), axis=-1, empty=np.inf)
        return distance / (np.maximum(size[a, None], size[b]) + 1e-12)

    track = np.full(len(frame), -1)
    latest: list[int] = []  # each track's latest row
    for rows in np.split(np.arange(len(frame)), np.flatnonzero(np.diff(frame)) + 1):
        last = np.array(latest, dtype=int)
        distance = apart(rows, last)
        if bodies.ids is not None:
            distance[bodies.ids[rows, None] == bodies.ids[last]] /= _TRUST
        slack = _DRIFT * (frame[rows[0]] - frame[last] - 1)
        near = np.argwhere(distance < _STEP + slack)
        # A track that was seen just now has the better claim.
        cost = (distance + np.minimum(slack, _STEP / 2))[tuple(near.T)]
        for body, number in near[np.argsort(cost, kind="stable")]:
            if track[rows[body]] < 0 and latest[number] < rows[0]:
                track[rows[body]], latest[number] = number, rows[body]
        for row in rows[track[rows] < 0]:
            if not (apart(row[None], rows[track[rows] >= 0]) < _DOUBLE).any():
                track[row] = len(latest)
                latest.append(row)
    return track


def _flicker(joints: np.ndarray, layout: Layout) -> float:
    parent, child = np.transpose(layout.bones)
    lengths = np.linalg.norm(joints[:, child] - joints[:, parent], axis=-1)
    change, length = np.nansum(np.abs(np.diff(lengths, axis=0)), axis=1), np.nansum(lengths[1:], axis=1)
    return float(np.median(change[length > 0] / length[length > 0])) if length.any() else 0.0


def _activity(joints: np.ndarray) -> float:
    """NTU RGB+D's rule: the spread of the joints over time. Summed, so that being there for longer counts too."""
    return float(np.nansum((joints - _mean(joints, axis=0, empty=0)) ** 2))


def _mean(values: np.ndarray, axis: int, empty: float) -> np.ndarray:
    """The mean of what is not NaN."""
    count = np.isfinite(values).sum(axis)
    return np.where(count > 0, np.nansum(values, axis) / np.maximum(count, 1), empty)
