"""Which tracklets are one person: across losses, across pieces of a video, and through crossings.

Where one person passes another, one tracklet breaks off and the other may come out on the wrong person. So that one
is cut too, and who is who on either side is decided by place, heading, size and clothes, with the hindsight that
following frame by frame lacks.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hardist.people.tracking.appearance import unlikeness
from hardist.people.tracking.poses import EARS, HIPS, SHOULDERS
from hardist.people.tracking.tracklets import Tracklets

_HEADING_SECONDS, _LOOKS_SECONDS = 0.6, 2.0
"""How much of a run's end tells where it was heading, and what the person looks like."""
_CONTACT = 0.7
"""Radii within which a person who vanishes or appears may have been mistaken for another."""
_LONGEST_CROSSING = 1.0
"""Seconds."""
_TRUST = 0.1
"""What it is worth, against the cost of a link, that the two runs were one tracklet."""


class _End(NamedTuple):
    """How a run begins or ends."""

    time: float
    shot: int
    tracklet: int
    place: np.ndarray
    velocity: np.ndarray
    radius: float
    colours: np.ndarray


def chains(tracklets: Tracklets, times: np.ndarray, *, lost_seconds: float) -> list[np.ndarray]:
    """The rows of each person, in the order of time, with at most one in a frame.

    Parameters
    ----------
    tracklets : Tracklets
    times : (frames + 1,) array
        The second at which each frame of the video is shown, and at which the last one ends.
    lost_seconds : float
        The longest loss across which someone is known again.

    Returns
    -------
    list of (n,) int arrays

    Examples
    --------
    >>> len(chains(follower.finish((320, 240)), np.arange(41) / 25, lost_seconds=2))  # doctest: +SKIP
    2
    """
    places = tracklets.joints[:, EARS + SHOULDERS + HIPS, :2].mean(axis=1)
    runs, crossings = _cut_at_contacts(tracklets, places, times)
    heads, tails = ([_end(tracklets, places, rows[::way], times) for rows in runs] for way in (1, -1))
    people = DisjointSet(range(len(runs)))
    for earlier, later in _successions(heads, tails, lost_seconds):
        people.merge(earlier, later)

    rows_of = defaultdict(list)
    for run, rows in enumerate(runs):
        rows_of[people[run]].append(rows)
    for before, rows in crossings:
        looks = _looks(tracklets, rows)
        nearer = unlikeness(looks, tails[before].colours) <= unlikeness(looks, heads[before + 1].colours)
        rows_of[people[before if nearer else before + 1]].append(rows)
    joined = (np.concatenate(parts) for parts in rows_of.values())
    return [rows[np.unique(tracklets.frame[rows], return_index=True)[1]] for rows in joined]


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    """The positions of each label, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def _cut_at_contacts(
    tracklets: Tracklets, places: np.ndarray, times: np.ndarray
) -> tuple[list[np.ndarray], list[tuple[int, np.ndarray]]]:
    """The rows of each run, and the rows of each crossing with the number of the run before it.

    A tracklet is cut wherever another ends or begins close by. A short part between two cuts is a crossing.
    """
    whole, frame = _groups(tracklets.tracklet), tracklets.frame
    by_frame = np.argsort(frame, kind="stable")
    in_order, cut_before = frame[by_frame], np.zeros(len(frame), bool)
    for row, offset in ((rows[end], offset) for rows in whole for end, offset in ((0, 0), (-1, 1))):
        present = by_frame[slice(*np.searchsorted(in_order, [frame[row] + offset, frame[row] + offset + 1]))]
        close = np.linalg.norm(places[present] - places[row], axis=1) < _CONTACT * tracklets.radius[present]
        cut_before[present[close]] = True

    runs: list[np.ndarray] = []
    crossings = []
    for rows in whole:
        cuts = [0, *(np.flatnonzero(cut_before[rows[1:]]) + 1), len(rows)]
        for start, end in pairwise(cuts):
            # The time counts from the last run, or flicker could make one long crossing that nothing links across.
            inside = start > 0 and end < len(rows)
            if inside and times[frame[rows[end]]] - times[frame[runs[-1][-1]]] <= _LONGEST_CROSSING:
                crossings.append((len(runs) - 1, rows[start:end]))
            else:
                runs.append(rows[start:end])
    return runs, crossings


def _successions(heads: list[_End], tails: list[_End], lost_seconds: float) -> list[tuple[int, int]]:
    """Pairs of runs of which the second continues the first, chosen together wherever they compete."""
    by_start = np.argsort([head.time for head in heads], kind="stable")
    starts = np.array([heads[run].time for run in by_start])
    reach = max(lost_seconds, _LONGEST_CROSSING) + 1e-6
    options = [
        (earlier, later, cost - 1)
        for earlier, tail in enumerate(tails)
        for later in by_start[slice(*np.searchsorted(starts, [tail.time, tail.time + reach], "right"))]
        if (cost := _cost(tail, heads[later])) < 1
    ]
    if not options:
        return []
    earlier, later, gain = map(np.array, zip(*options, strict=True))
    rivals = coo_array((gain, (earlier, later + len(heads))), shape=(2 * len(heads),) * 2)
    pairs = []
    for contest in _groups(connected_components(rivals, directed=False)[1][earlier]):
        ending, row = np.unique(earlier[contest], return_inverse=True)
        beginning, column = np.unique(later[contest], return_inverse=True)
        gains = coo_array((gain[contest], (row, column))).toarray()
        pairs += [(ending[i], beginning[j]) for i, j in zip(*linear_sum_assignment(gains), strict=True) if gains[i, j]]
    return pairs


def _end(tracklets: Tracklets, places: np.ndarray, rows: np.ndarray, times: np.ndarray) -> _End:
    """The end of a run from which `rows` lead away."""
    frame = tracklets.frame[rows[0]]
    seconds = times[tracklets.frame[rows]] - times[frame]
    near = rows[np.abs(seconds) <= _HEADING_SECONDS]
    velocity = np.polyfit(seconds[: len(near)], places[near], 1)[0] if len(near) > 3 else np.zeros(2)
    return _End(
        time=times[frame],
        shot=int(np.searchsorted(tracklets.cuts, frame, "right")),
        tracklet=tracklets.tracklet[rows[0]],
        place=places[rows[0]],
        velocity=velocity,
        radius=float(np.median(tracklets.radius[near])),
        colours=_looks(tracklets, rows[np.abs(seconds) <= _LOOKS_SECONDS]),
    )


def _looks(tracklets: Tracklets, rows: np.ndarray) -> np.ndarray:
    """The median `colours` of some rows. Sorting puts NaN, for parts that were out of the picture, last."""
    colours = np.sort(tracklets.colours[rows], axis=0)
    return np.take_along_axis(colours, np.isfinite(colours).sum(axis=0, keepdims=True) // 2, axis=0)[0]


def _cost(tail: _End, head: _End) -> float:
    """Under 1 if one person could have made both ends. The longer the loss, the less their place tells."""
    if tail.shot != head.shot:
        return np.inf
    gap, size = head.time - tail.time, (tail.radius + head.radius) / 2
    expected = gap * np.stack([tail.velocity, head.velocity, (tail.velocity + head.velocity) / 2])
    away = np.linalg.norm(head.place - tail.place - expected, axis=1).mean() / size / (1.2 + 2 * gap)
    swerve = min(0.1 * float(np.linalg.norm(head.velocity - tail.velocity)) / size, 0.15)
    growth = 0.4 * abs(np.log(head.radius / tail.radius))
    cost = float(away + swerve + growth + 1.5 * unlikeness(tail.colours, head.colours) + 0.08 * gap)
    return min(cost - _TRUST, 0.9) if tail.tracklet == head.tracklet else cost
