"""From tracklets to `Tracks`: runs of one person are joined across losses, and what was only scenery is dropped."""

from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hardist.core.tracks import Tracks
from hardist.networks.people.appearance import unlikeness
from hardist.networks.people.poses import EARS, HIPS, JOINTS, LIKELY, SHOULDERS, SURE, joint_names
from hardist.networks.people.tracklets import Tracklets

_END_SECONDS = 0.5
"""How much of a tracklet's end tells where it was heading."""
_FILLED_SECONDS = 0.2
"""Shorter gaps in a track are interpolated."""
_SHORTEST_SECONDS = 0.3
_SMOOTHING_SECONDS = 0.03


class _End(NamedTuple):
    """How a tracklet begins or ends."""

    time: float
    shot: int
    place: np.ndarray
    velocity: np.ndarray
    radius: float
    colours: np.ndarray


def link(tracklets: Tracklets, times: np.ndarray, *, lost_seconds: float) -> Tracks:
    """The tracks of everyone in a video, named 0, 1, ... in the order in which they appear, and from the left.

    Parameters
    ----------
    tracklets : Tracklets
    times : (frames + 1,) array
        The second at which each frame of the video is shown, and at which the last one ends.
    lost_seconds : float
        The longest loss across which someone keeps their name.

    Returns
    -------
    Tracks
        With x, y and depth in pixels.

    Examples
    --------
    >>> link(follower.finish((320, 240)), np.arange(41) / 25, lost_seconds=2).people  # doctest: +SKIP
    ('0', '1')
    """
    runs = _groups(tracklets.tracklet)
    chains = DisjointSet(range(len(runs)))
    for earlier, later in _successions(tracklets, runs, times, lost_seconds):
        chains.merge(earlier, later)
    joined = (np.concatenate([runs[run] for run in chain]) for chain in chains.subsets())
    in_order = (rows[np.argsort(tracklets.frame[rows])] for rows in joined)
    people = [rows for rows in in_order if _is_person(tracklets, rows, times)]
    people.sort(key=lambda rows: (tracklets.frame[rows[0]], tracklets.joints[rows[0], HIPS, 0].mean()))

    steadied = [_steadied(tracklets, rows, times) for rows in people]
    frame = np.concatenate([np.zeros(0, int), *(frames for frames, _ in steadied)])
    values = np.concatenate([np.zeros((0, JOINTS, 4), np.float32), *(values for _, values in steadied)])
    person = np.repeat(np.arange(len(people)), [len(frames) for frames, _ in steadied])
    order = np.argsort(frame, kind="stable")
    return Tracks(
        joints=values[order, :, :3],
        frame=frame[order],
        frames=len(times) - 1,
        person=person[order],
        people=tuple(map(str, range(len(people)))),
        confidence=values[order, :, 3],
        joint_names=joint_names(),
        fps=round(float((len(times) - 1) / (times[-1] - times[0])), 6),
        times=times[:-1],
        up="-y",
        picture=(int(tracklets.picture[0]), int(tracklets.picture[1])),
    )


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    """The positions of each label, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def _successions(
    tracklets: Tracklets, runs: list[np.ndarray], times: np.ndarray, lost_seconds: float
) -> list[tuple[int, int]]:
    """Pairs of tracklets of which the second continues the first, chosen together wherever they compete."""
    heads, tails = ([_end(tracklets, rows[::way], times) for rows in runs] for way in (1, -1))
    by_start = np.argsort([head.time for head in heads], kind="stable")
    starts = np.array([heads[run].time for run in by_start])
    longest = max(lost_seconds, _FILLED_SECONDS)
    options = [
        (earlier, later, cost - 1)
        for earlier, tail in enumerate(tails)
        for later in by_start[slice(*np.searchsorted(starts, [tail.time, tail.time + longest], "right"))]
        if (cost := _cost(tail, heads[later])) < 1
    ]
    if not options:
        return []
    earlier, later, gain = map(np.array, zip(*options, strict=True))
    rivals = coo_array((gain, (earlier, later + len(runs))), shape=(2 * len(runs),) * 2)
    pairs = []
    for contest in _groups(connected_components(rivals, directed=False)[1][earlier]):
        (ending, row), (beginning, column) = (
            np.unique(side[contest], return_inverse=True) for side in (earlier, later)
        )
        gains = coo_array((gain[contest], (row, column))).toarray()
        pairs += [(ending[i], beginning[j]) for i, j in zip(*linear_sum_assignment(gains), strict=True) if gains[i, j]]
    return pairs


def _end(tracklets: Tracklets, rows: np.ndarray, times: np.ndarray) -> _End:
    """The end of a tracklet from which `rows` lead away."""
    seconds = times[tracklets.frame[rows]] - times[tracklets.frame[rows[0]]]
    near, further = rows[np.abs(seconds) <= _END_SECONDS], rows[np.abs(seconds) <= 4 * _END_SECONDS]
    places = tracklets.joints[near][:, EARS + SHOULDERS + HIPS, :2].mean(axis=1)
    velocity = np.polyfit(seconds[: len(near)], places, 1)[0] if len(near) > 3 else np.zeros(2)
    colours = np.ma.median(np.ma.masked_invalid(tracklets.colours[further]), axis=0).filled(np.nan)
    frame = tracklets.frame[rows[0]]
    shot = int(np.searchsorted(tracklets.cuts, frame, "right"))
    return _End(times[frame], shot, places[0], velocity, float(np.median(tracklets.radius[near])), colours)


def _cost(tail: _End, head: _End) -> float:
    """Under 1 if one person could have made both ends. The longer the loss, the less their place tells."""
    if tail.shot != head.shot:
        return np.inf
    gap, size = head.time - tail.time, (tail.radius + head.radius) / 2
    moved = head.place - tail.place
    velocities = tail.velocity, head.velocity, (tail.velocity + head.velocity) / 2
    away = np.mean([np.linalg.norm(moved - velocity * gap) for velocity in velocities]) / size
    growth = abs(np.log(head.radius / tail.radius))
    return float(away / (1.2 + 2 * gap) + 0.4 * growth + 1.6 * unlikeness(tail.colours, head.colours) + 0.1 * gap)


def _is_person(tracklets: Tracklets, rows: np.ndarray, times: np.ndarray) -> bool:
    """A person is seen for more than a moment, and is clear in some frames or likely in most."""
    frames, quality = tracklets.frame[rows], tracklets.quality[rows]
    lasts = times[frames[-1] + 1] - times[frames[0]] >= min(_SHORTEST_SECONDS, (times[-1] - times[0]) / 2)
    return bool(lasts and (np.quantile(quality, 0.8) >= SURE - 0.04 or np.median(quality) >= LIKELY))


def _steadied(tracklets: Tracklets, rows: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A track's frames and (frames, 33, 4) joints and visibility, with short gaps filled and jitter smoothed."""
    found = tracklets.frame[rows]
    values = np.dstack([tracklets.joints[rows], tracklets.visibility[rows]])
    usual = np.median(np.diff(times[found])) if len(found) > 1 else 0
    breaks = np.flatnonzero(np.diff(times[found]) > max(_FILLED_SECONDS, 1.5 * usual) + 1e-6) + 1
    frames, parts = [], []
    for own, part in zip(np.split(found, breaks), np.split(values, breaks), strict=True):
        frames.append(every := np.arange(own[0], own[-1] + 1))
        position = np.interp(every, own, np.arange(len(own)))
        before, share = position.astype(int), (position % 1).astype(np.float32)[:, None, None]
        filled = (1 - share) * part[before] + share * part[np.minimum(before + 1, len(own) - 1)]
        sigma = _SMOOTHING_SECONDS * len(every) / (times[own[-1] + 1] - times[own[0]])
        parts.append(gaussian_filter1d(filled, sigma, axis=0, mode="nearest"))
    return np.concatenate(frames), np.concatenate(parts)
