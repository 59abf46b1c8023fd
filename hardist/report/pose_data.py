"""Poses and people's boxes as the page draws them. Nothing is kept for the time in which a person is absent."""

import base64
import math
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.segments import Segments
from hardist.core.tracks import Tracks
from hardist.readers.poses.layouts import Layout
from hardist.report.stick_figures import GRID, Bones, StickFigures
from hardist.vision.boxes import body_boxes

_MOST_FPS = 25
_LEVELS = 254
"""A coordinate is a byte. The value above these marks a joint that was not seen."""
_POSES_SAMPLED = 100
_BOXES_A_SECOND = 8
_LONGEST_GAP_SECONDS = 0.5
"""The page does not move a box across a longer gap than this, or than two frames."""


def figure_data(poses: Arrays, layout: Layout | None, times: np.ndarray, *, follows_first: bool) -> dict[str, Any]:
    """Pack poses for the player.

    Parameters
    ----------
    poses
        From `skeleton_features`.
    times
        (frames + 1,) when each frame is shown, and when the last one ends.
    follows_first
        Whether to keep only the frames that have the first person, and not all that have somebody.
    """
    start, end = float(times[0]), float(times[-1])
    file_fps = (len(times) - 1) / (end - start)
    fps = file_fps / max(math.ceil(file_fps / _MOST_FPS - 0.01), 1)
    moments = start + np.arange(math.ceil((end - start) * fps - 1e-6)) / fps
    frames = np.searchsorted(times[:-1], moments + 1e-6) - 1
    seen = poses["seen"][frames]
    joints = poses["joints"][frames]
    bones = layout.bones if layout and layout.bones else likely_bones(joints[seen[:, 0], 0])
    figures = StickFigures.of(joints, seen, bones, moments)

    present = seen[:, 0] if follows_first else seen.any(axis=1)
    runs = Segments.where(np.asarray(present))
    levels = np.hstack([_levels(figures.grid), _levels(figures.points).reshape(len(frames), -1)])[present]
    return {
        "start": start,
        "end": end,
        "fps": fps,
        "runs": np.column_stack([runs.start, runs.lengths]).tolist(),
        "people": figures.points.shape[1],
        "joints": figures.points.shape[2],
        "bones": [list(bone) for bone in bones],
        "grid": GRID,
        "levels": _LEVELS,
        "points": base64.b64encode(levels.tobytes()).decode(),
    }


def _levels(coordinates: np.ndarray) -> np.ndarray:
    # fmin gives its second argument for NaN.
    return np.asarray(np.fmin(np.rint(_LEVELS * coordinates.clip(0, 1)), _LEVELS + 1).astype(np.uint8))


def likely_bones(poses: np.ndarray) -> Bones:
    """Join the joints of (poses, J, D) that have no bones, so that they look like a body and not like loose dots.

    The lines are the minimum spanning tree of the joints' median distances. No model sees them.

    Examples
    --------
    >>> likely_bones(np.array([[[0, 0], [5, 0], [2, 0]]]))
    [(0, 2), (2, 1)]
    """
    sample = poses[:: len(poses) // _POSES_SAMPLED + 1]
    if not len(sample):
        return []
    distances = np.median(np.linalg.norm(sample[:, :, None] - sample[:, None], axis=-1), axis=0)
    joined = np.arange(len(distances)) == 0
    bones = []
    while not joined.all():
        candidates = np.where(joined[:, None] & ~joined, distances, np.inf)
        parent, child = divmod(int(candidates.argmin()), len(distances))
        bones.append((parent, child))
        joined[child] = True
    return bones


def box_data(person: Tracks, times: np.ndarray) -> dict[str, Any]:
    """Pack one person's box a few times a second, in thousandths of the picture. `times` are the video's frames'."""
    assert person.picture, "The tracks of a video are in its pixels."
    corners = (body_boxes(person) / person.picture).reshape(-1, 4)
    found = np.isfinite(corners).all(axis=1)
    seconds, corners = times[person.frame[found]], corners[found]
    rows = np.unique(np.floor(seconds * _BOXES_A_SECOND), return_index=True)[1]
    frame_seconds = (times[-1] - times[0]) / (len(times) - 1)
    return {
        "times": np.rint(1000 * seconds[rows]).astype(int).tolist(),
        "corners": np.rint(1000 * corners[rows]).astype(int).tolist(),
        "longestGap": round(1000 * max(_LONGEST_GAP_SECONDS, 2 * frame_seconds)),
    }
