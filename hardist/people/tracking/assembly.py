"""From tracklets to `Tracks`: people are linked, what was only scenery is dropped, and poses are steadied."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hardist.core.tracks import Tracks
from hardist.people.tracking.linking import chains
from hardist.people.tracking.poses import CLEAR, HIPS, JOINTS, LIKELY, joint_names
from hardist.people.tracking.tracklets import Tracklets

_FILLED_SECONDS = 0.2
"""Shorter gaps in a track are interpolated."""
_SHORTEST_SECONDS = 0.3
_SMOOTHING_SECONDS = 0.015
"""Little, since a head smooths again, and a quick step must survive both."""


def assemble(tracklets: Tracklets, times: np.ndarray, *, lost_seconds: float) -> Tracks:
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
    >>> assemble(follower.finish((320, 240)), np.arange(41) / 25, lost_seconds=2).people  # doctest: +SKIP
    ('0', '1')
    """
    linked = chains(tracklets, times, lost_seconds=lost_seconds)
    people = [rows for rows in linked if _is_person(tracklets, rows, times)]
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


def _is_person(tracklets: Tracklets, rows: np.ndarray, times: np.ndarray) -> bool:
    """A person is seen for more than a moment, and is clear in some frames or likely in most."""
    frames, quality = tracklets.frame[rows], tracklets.quality[rows]
    lasts = times[frames[-1] + 1] - times[frames[0]] >= min(_SHORTEST_SECONDS, (times[-1] - times[0]) / 2)
    return bool(lasts and (np.quantile(quality, 0.8) >= CLEAR or np.median(quality) >= LIKELY))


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
