"""Keeping a box on someone whom no network recognises, such as a person who lies curled up on the floor.

With a still camera they remain in the foreground: their place differs from how it looked before they came.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from hardist.people.tracking.targets import Snapshot
from hardist.vision.boxes import area, coverage

STEP_SECONDS = 0.25
_LONGEST_SECONDS = 20
"""A door that was left open is foreground too, so nobody is held for ever."""
_LAG_SECONDS = 1.0
"""A picture joins the background only when those in it have had time to be found."""
_SIDE = 160
_CHANGE = 24
"""Levels by which a pixel of the foreground differs from the background, in some colour."""
_MOST_FOREGROUND = 0.2
"""If more of the picture differs, the camera has moved or the light has changed."""
_LEAST_FILL = 0.1
"""The share of a person's last box that must be left as foreground."""
_MARGIN = 0.2
"""The share of its size by which a box is widened, to take in all of a person."""


class _Held(NamedTuple):
    box: np.ndarray
    lost_at: float
    lost_box: np.ndarray


class ForegroundHolder:
    """Learns the background of one shot, and follows the foreground where someone was lost."""

    def __init__(self, first: Snapshot) -> None:
        height, width = first.picture.shape[:2]
        self._scale = min(_SIDE / max(height, width), 1)
        self._size = max(round(width * self._scale), 1), max(round(height * self._scale), 1)
        self._background = np.zeros((*self._size[::-1], 3), np.uint8)
        self._is_known = np.zeros(self._size[::-1], bool)
        self._waiting: deque[tuple[Snapshot, np.ndarray, list[np.ndarray]]] = deque()
        self._held: list[_Held] = []

    def hold(self, box: np.ndarray, time: float) -> None:
        """Begin to hold someone who was last seen in this box."""
        self._held.append(_Held(box, time, box))

    def step(self, now: Snapshot) -> list[np.ndarray]:
        """Return the boxes of those who are still there and have no pose. Call it every `STEP_SECONDS`."""
        doubled = cv2.resize(now.picture, (2 * self._size[0], 2 * self._size[1]))
        small = cv2.resize(doubled, self._size, interpolation=cv2.INTER_AREA)
        if self._held:
            self._follow(now, small)
        boxes = [held.box for held in self._held]
        self._waiting.append((now, small, boxes))
        while self._waiting and (now.time - self._waiting[0][0].time >= _LAG_SECONDS or not self._is_known.any()):
            self._learn(*self._waiting.popleft())
        return boxes

    def _learn(self, snapshot: Snapshot, small: np.ndarray, held: list[np.ndarray]) -> None:
        is_empty = np.ones_like(self._is_known)
        for box in [*held, *(pose.box for pose in snapshot.poses)]:
            is_empty[self._window(box, _MARGIN / 2)] = False
        self._background[is_empty] = small[is_empty]
        self._is_known |= is_empty

    def _follow(self, now: Snapshot, small: np.ndarray) -> None:
        foreground = (cv2.absdiff(small, self._background).max(axis=2) > _CHANGE) & self._is_known
        for pose in now.poses:
            foreground[self._window(pose.box, 0)] = False
        if foreground.mean() > _MOST_FOREGROUND:
            self._held = []
        foreground = cv2.morphologyEx(foreground.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
        kept = []
        for held in self._held:
            is_found = any(coverage(held.box, pose.box) > 0.5 for pose in now.poses)
            window = self._window(held.box, _MARGIN)
            rows, columns = np.nonzero(foreground[window])
            is_there = len(rows) > max(_LEAST_FILL * area(held.lost_box) * self._scale**2, 8)
            if is_there and not is_found and now.time - held.lost_at < _LONGEST_SECONDS:
                points = np.column_stack([columns + window[1].start, rows + window[0].start])
                box = (np.quantile(points, [0.01, 0.99], axis=0) + np.array([[0], [1]])) / self._scale
                kept.append(held._replace(box=box))
                foreground[window] = 0
        self._held = kept

    def _window(self, box: np.ndarray, margin: float) -> tuple[slice, slice]:
        """Give the rows and columns of the small picture that a widened box covers."""
        widened = box + margin * (box[1] - box[0]).max() * np.array([[-1], [1]])
        (left, top), (right, bottom) = (widened * self._scale).round().clip(0).astype(int)
        return slice(top, bottom), slice(left, right)
