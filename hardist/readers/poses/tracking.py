"""Who is who in a pose file. A file's own identities stand; bodies that have none are followed by distance."""

from dataclasses import replace

import numpy as np

from hardist.core.tracks import Tracks
from hardist.readers.poses.geometry import bounds, lengths, mean_of_found

_STEP = 0.5
"""How far, in its own size, a body may move between frames and be the same person."""
_DRIFT, _MOST_DRIFT = 0.05, 1.0
"""How much further for each frame in which it was lost, and in all."""
_MOST_LOST = 100
"""So many of the people who were seen last are looked for again."""
_TRUST = 4
"""How many times nearer a body counts if it has the same place in its frame's list."""
_SWAPS_AMONG_LEAPS, _SWAPS_AMONG_STEPS = 0.2, 0.01
"""Ids are places in a list if swaps make up this share of the leaps, or of all steps from one frame to the next."""
_LEAPS_SAMPLED = 300
_DOUBLE = 0.03
"""A new body within this share of its size of another in the same frame is the same one, found twice."""


def identified(tracks: Tracks) -> Tracks:
    """With a person for every row, and no one twice in a frame. No row may be all NaN."""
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


def _apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The mean distance between the joints that (..., J, D) poses both have, in body sizes; infinite with none."""
    size = np.maximum(lengths(np.subtract(*bounds(a))), lengths(np.subtract(*bounds(b))))
    distance = mean_of_found(lengths(a - b), axis=-1) / (size + 1e-12)
    return np.where(np.isnan(distance), np.inf, distance)


def _change_places(tracks: Tracks, given: np.ndarray) -> bool:
    """Tell whether ids are only places in a list, which shows when people leap to where someone else just was.

    A tracker also swaps identities now and then, but rarely, and its noise makes far more leaps that lead nowhere.
    """
    order = np.argsort(given, kind="stable")
    same = np.diff(given[order]) == 0
    before, after = order[:-1][same], order[1:][same]
    steps = _apart(tracks.joints[before], tracks.joints[after])
    leaps = np.flatnonzero(np.isfinite(steps) & (steps > _STEP / 4))
    if not len(leaps):
        return False

    def is_swap(leap: int) -> bool:
        frame = int(tracks.frame[before[leap]])
        nearest = _apart(tracks.joints[after[leap]], tracks.between(frame, frame + 1).joints).min()
        return bool(nearest < steps[leap] / _TRUST)

    sampled = leaps[:: -(-len(leaps) // _LEAPS_SAMPLED)]
    swap_share = float(np.mean([is_swap(leap) for leap in sampled]))
    return swap_share >= _SWAPS_AMONG_LEAPS or swap_share * len(leaps) > _SWAPS_AMONG_STEPS * len(steps)


def _link(tracks: Tracks, given: np.ndarray) -> np.ndarray:
    """(rows,) each body's track, or -1. In each frame the nearest pairs of a body and a track are joined first."""
    joints, frame = tracks.joints, tracks.frame
    track = np.full(len(frame), -1)
    latest: dict[int, int] = {}  # each track's latest row
    count = 0
    for rows in np.split(np.arange(len(frame)), np.flatnonzero(np.diff(frame)) + 1):
        last = np.array(sorted(latest.values())[-len(rows) - _MOST_LOST :], dtype=int)
        latest = dict(zip(track[last].tolist(), last.tolist(), strict=True))
        distance = _apart(joints[rows, None], joints[last])
        distance[(given[rows, None] == given[last]) & (given[last] >= 0)] /= _TRUST
        slack = np.minimum(_DRIFT * (frame[rows[0]] - frame[last] - 1), _MOST_DRIFT)
        near = np.argwhere(distance < _STEP + slack)
        # A track that was seen just now has the better claim.
        cost = (distance + np.minimum(slack, _STEP / 2))[tuple(near.T)]
        for body, earlier in near[np.argsort(cost, kind="stable")]:
            number = track[last[earlier]]
            if track[rows[body]] < 0 and latest[number] < rows[0]:
                track[rows[body]], latest[number] = number, rows[body]
        for row in rows[track[rows] < 0]:
            if not (_apart(joints[row], joints[rows[track[rows] >= 0]]) < _DOUBLE).any():
                track[row], latest[count] = count, row
                count += 1
    return track
