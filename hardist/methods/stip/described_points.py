"""A clip's points with their HOG3D descriptors, in memory that grows only with the result."""

from typing import Protocol

import numpy as np

from hardist.core.arrays import Arrays
from hardist.methods.stip.hog3d import Box, Hog3D

LONGEST_TAU = 2.0


class Detector(Protocol):
    """A source of (n, 5) points, in order of time. The first `frames_done` frames have given all their points."""

    frames_done: int

    def push(self, grey: np.ndarray) -> np.ndarray: ...
    def finish(self) -> np.ndarray: ...


class DescribedPoints:
    """`push` each (H, W) uint8 frame; `finish` gives `points`, (n, 5), and `descriptors`, (n, d) uint8."""

    def __init__(self, detector: Detector, box: Box) -> None:
        self._detector = detector
        self._box = box
        self._hog = Hog3D(box, longest_tau=LONGEST_TAU)
        self._waiting = np.empty((0, 5), np.float32)
        # A bytearray grows in place, where joining a list of arrays would hold the result twice.
        self._points = bytearray()
        self._descriptors = bytearray()
        self._frames = 0

    def push(self, grey: np.ndarray) -> None:
        self._hog.push(grey)
        self._frames += 1
        before = self._frames - self._box.context(LONGEST_TAU)
        self._describe(self._detector.push(grey), before)
        self._hog.forget(min(before, self._detector.frames_done))

    def finish(self) -> Arrays:
        self._describe(self._detector.finish(), self._frames)
        points = np.frombuffer(self._points, np.float32).reshape(-1, 5)
        return {
            "time": points[:, 2].astype(np.int32),
            "points": points,
            "descriptors": np.frombuffer(self._descriptors, np.uint8).reshape(-1, self._box.dimensions),
            "frames": np.array(self._frames),
        }

    def _describe(self, found: np.ndarray, before: int) -> None:
        """Describe the points earlier than `before`, and keep the rest until their boxes are complete."""
        if len(found):
            self._waiting = np.concatenate([self._waiting, found])
        if len(self._waiting) and self._waiting[0, 2] < before:
            ready, self._waiting = np.split(self._waiting, [np.searchsorted(self._waiting[:, 2], before)])
            self._points += ready.data
            self._descriptors += self._hog.describe(ready).data
