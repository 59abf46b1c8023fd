"""From tracklets to `Tracks`: people are linked and numbered, gaps are filled, and jitter is smoothed."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hardist.core.tracks import Tracks
from hardist.people.tracking.linking import link_people
from hardist.people.tracking.paths import Crowd
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.tracklets import Tracklets
from hardist.vision.pose_series import interpolated

_FILLED_SECONDS = 0.2
"""Joints are interpolated over shorter gaps. In longer ones a person has only a box."""
_SMOOTHING_SECONDS = 0.015
"""Little, since a head smooths again, and a quick step must survive both."""


def assemble(tracklets: Tracklets, times: np.ndarray, settings: TrackingSettings) -> Tracks:
    """Make the tracks of everyone in a video, named 0, 1, ... in the order in which they appear, and from the left.

    Parameters
    ----------
    tracklets : Tracklets
    times : (frames + 1,) array
        The second at which each frame of the video is shown, and at which the last one ends.
    settings : TrackingSettings

    Returns
    -------
    Tracks
        With boxes, and with x, y and depth in pixels. The joints are NaN where only a box is known.
    """
    found, people = link_people(tracklets, times, settings.lost_seconds)
    crowd = Crowd(found, people, times)
    paths = [crowd.extended(person) for person in range(len(people))]
    numbering = sorted(range(len(paths)), key=lambda n: (paths[n].frame[0], paths[n].boxes[0, :, 0].sum()))
    paths, people = [paths[n] for n in numbering], [people[n] for n in numbering]

    frame = np.concatenate([np.zeros(0, int), *(path.frame for path in paths)])
    person = np.repeat(np.arange(len(paths)), [len(path.frame) for path in paths])
    corners = np.concatenate([np.zeros((0, 2, 2)), *(path.boxes for path in paths)]).clip(0, found.picture)
    poses = [_poses_on(path.frame, found.take(rows), times) for path, rows in zip(paths, people, strict=True)]
    order = np.argsort(frame, kind="stable")
    values = np.concatenate([np.zeros((0, found.joints.shape[1], 4), np.float32), *poses])[order]
    return Tracks(
        joints=values[..., :3],
        frame=frame[order],
        frames=len(times) - 1,
        person=person[order],
        people=tuple(map(str, range(len(paths)))),
        confidence=np.nan_to_num(values[..., 3]),
        joint_names=settings.joint_names,
        fps=round(float((len(times) - 1) / (times[-1] - times[0])), 6),
        times=times[:-1],
        up="-y",
        picture=(int(found.picture[0]), int(found.picture[1])),
        boxes=np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])[order].astype(np.float32),
    )


def _poses_on(frames: np.ndarray, person: Tracklets, times: np.ndarray) -> np.ndarray:
    """Give one person's (frames, J, 4) joints and visibility, or NaN in the frames that are far from any pose."""
    poses = np.full((len(frames), person.joints.shape[1], 4), np.nan, np.float32)
    person = person.take(person.tracklet >= 0)
    if not len(person.frame):
        return poses
    values, gaps = np.dstack([person.joints, person.visibility]), np.diff(times[person.frame])
    longest = max(_FILLED_SECONDS, 1.5 * np.median(gaps) if len(gaps) else 0) + 1e-6
    for rows in np.split(np.arange(len(values)), np.flatnonzero(gaps > longest) + 1):
        seen = person.frame[rows]
        span = slice(*np.searchsorted(frames, [seen[0], seen[-1] + 1]))
        filled = interpolated(values[rows], np.interp(frames[span], seen, np.arange(len(seen))))
        rate = len(filled) / (times[seen[-1] + 1] - times[seen[0]])
        poses[span] = gaussian_filter1d(filled, _SMOOTHING_SECONDS * rate, axis=0, mode="nearest")
    return poses
