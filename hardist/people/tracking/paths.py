"""Where people are in every frame, between their detections and while they are occluded."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hardist.people.tracking.tracklets import Tracklets
from hardist.vision.boxes import coverage
from hardist.vision.pose_series import interpolated

_CENTRE_SECONDS, _SIZE_SECONDS = 0.12, 0.25
"""Over how long a box is smoothed. Its size swings with every step, and its centre must keep up with a fall."""
_AWAY_SECONDS, _EDGE = 1.0, 0.55
"""Someone who is lost for longer, within this share of their size of the picture's edge, has left the picture."""
_OCCLUDED = 0.25
"""The share of a box that another person's must cover to count as hiding it."""
_LONGEST_OCCLUSION = 10
"""Seconds."""


class Path(NamedTuple):
    """One person's box in each frame in which they are there."""

    frame: np.ndarray
    boxes: np.ndarray


def path_through(found: Tracklets, rows: np.ndarray, times: np.ndarray) -> Path:
    """Interpolate and smooth the boxes of one person's rows, which are in the order of time."""
    seen, boxes = found.frame[rows], found.boxes[rows]
    frame = np.arange(seen[0], seen[-1] + 1)
    rate = len(frame) / (times[seen[-1] + 1] - times[seen[0]])
    filled = interpolated(boxes, np.interp(frame, seen, np.arange(len(seen))))
    centre = gaussian_filter1d(filled.mean(axis=1), _CENTRE_SECONDS * rate, axis=0, mode="nearest")
    size = gaussian_filter1d(filled[:, 1] - filled[:, 0], _SIZE_SECONDS * rate, axis=0, mode="nearest")

    # A close-up touches the edge too, but someone who leaves does not reach far into the picture.
    reach = np.minimum(boxes[:, 1], found.picture - boxes[:, 0]).min(axis=1)
    at_edge = reach < _EDGE * np.median(size.max(axis=1))
    leaves = np.append(at_edge[:-1] & at_edge[1:] & (np.diff(times[seen]) > _AWAY_SECONDS), False)
    last_seen = np.searchsorted(seen, frame, "right") - 1
    present = (seen[last_seen] == frame) | ~leaves[last_seen]
    return Path(frame[present], np.stack([centre - size / 2, centre + size / 2], axis=1)[present])


class Crowd:
    """Everyone's paths, indexed by frame. A person is a position in `paths`."""

    def __init__(self, found: Tracklets, people: Sequence[np.ndarray], times: np.ndarray) -> None:
        self.paths = [path_through(found, rows, times) for rows in people]
        self._times, self._shot_edges = times, np.concatenate([[0], found.cuts, [len(times) - 1]])
        frame = np.concatenate([np.zeros(0, int), *(path.frame for path in self.paths)])
        order = np.argsort(frame, kind="stable")
        self._frame = frame[order]
        self._boxes = np.concatenate([np.zeros((0, 2, 2)), *(path.boxes for path in self.paths)])[order]
        self._person = np.repeat(np.arange(len(people)), [len(path.frame) for path in self.paths])[order]

    def at(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Return who is in a frame, and their boxes."""
        rows = slice(*np.searchsorted(self._frame, [frame, frame + 1]))
        return self._person[rows], self._boxes[rows]

    def occluded_until(self, person: int, direction: int = 1) -> int:
        """Find the last frame after a path, or with -1 the first before it, in which others hide where it ends.

        They must have been there with the person. Whoever only comes in their place may be the same person.
        """
        end = -1 if direction > 0 else 0
        frame, box = int(self.paths[person].frame[end]), self.paths[person].boxes[end]
        limit, since = self._shot_limit(frame, direction), self._times[frame]
        companions = self.at(frame)[0]
        while frame != limit and abs(self._times[frame] - since) < _LONGEST_OCCLUSION:
            present, boxes = self.at(frame + direction)
            if not (coverage(box, boxes[np.isin(present, companions)]) >= _OCCLUDED).any():
                break
            frame += direction
        return frame

    def extended(self, person: int) -> Path:
        """Extend a path to the start or the end of its shot, if the person is occluded for all of that time.

        Only someone who was once seen apart counts. Any other may be a duplicate of the one in front.
        """
        frame, boxes = self.paths[person]
        first, last = self.occluded_until(person, -1), self.occluded_until(person, 1)
        before = np.arange(first if first == self._shot_limit(first, -1) else frame[0], frame[0])
        after = np.arange(frame[-1], last if last == self._shot_limit(last, 1) else frame[-1]) + 1
        if all(self._is_occluded(person, *place) for place in zip(frame, boxes, strict=True)):
            return self.paths[person]
        padding = (len(before), len(after)), (0, 0), (0, 0)
        return Path(np.concatenate([before, frame, after]), np.pad(boxes, padding, "edge"))

    def _is_occluded(self, person: int, frame: int, box: np.ndarray) -> bool:
        present, boxes = self.at(frame)
        return bool((coverage(box, boxes[present != person]) >= _OCCLUDED).any())

    def _shot_limit(self, frame: int, direction: int) -> int:
        """Give the last frame of a frame's shot or, with -1, the first."""
        shot = np.searchsorted(self._shot_edges, frame, "right")
        return int(self._shot_edges[shot] - 1 if direction > 0 else self._shot_edges[shot - 1])
