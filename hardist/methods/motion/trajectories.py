"""A clip's tubes, found as its frames stream past."""

from collections import deque
from collections.abc import Sequence
from itertools import takewhile

import cv2
import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.methods.motion.histograms import BINS
from hardist.methods.motion.tubes import CELLS, Step, describe_tubes, step_between

HOP = 3
"""Steps between one set of tubes and the next."""

_WIDEST = 4
"""A frame more than so many times as long as it is wide is squeezed, which bounds the cost of a step."""


class Trajectories:
    """Takes every `stride`-th grey frame of a clip, and keeps only as many steps as the longest tube needs.

    Flow is found with a short side of `side` pixels, whatever the frames' size. The other settings are those of
    `describe_tubes`. No tube crosses a cut.
    """

    def __init__(self, *, stride: int, side: int, sizes: Sequence[int], lengths: Sequence[int], least: float) -> None:
        self.stride, self.side, self.sizes, self.lengths, self.least = stride, side, sizes, lengths, least
        self._previous: np.ndarray | None = None
        self._steps: deque[Step | None] = deque()
        self._first = 0  # The number, in the clip, of the first of the steps.
        self._found = [
            {
                "time": np.empty(0, np.int32),
                "places": np.empty((0, 2), np.float16),
                "descriptors": np.empty((0, CELLS * BINS), np.uint8),
            }
        ]

    def push(self, grey: np.ndarray) -> None:
        """Take the next (H, W) uint8 frame."""
        frame = self._sized(grey)
        if self._previous is not None:
            self._steps.append(step_between(self._previous, frame, rest=self.least / 2))
            if len(self._steps) == max(*self.lengths, HOP):
                self._advance()
        self._previous = frame

    def finish(self) -> Arrays:
        """`places` and `descriptors` of all tubes, in order of `time`, the frame at their middle."""
        while self._steps:
            self._advance()
        tubes = {name: np.concatenate([found.pop(name) for found in self._found]) for name in list(self._found[0])}
        return Features(tubes).take(np.argsort(tubes["time"], kind="stable"))

    def _advance(self) -> None:
        if shot := list(filter(None, takewhile(bool, self._steps))):
            tubes = describe_tubes(shot, sizes=self.sizes, lengths=self.lengths, least=self.least)
            time = self.stride * (2 * self._first + tubes.pop("length")) // 2
            self._found.append(tubes | {"time": time.astype(np.int32)})
        for _ in range(min(HOP, len(self._steps))):
            self._steps.popleft()
        self._first += HOP

    def _sized(self, grey: np.ndarray) -> np.ndarray:
        """The frame at twice the size of the flow, which is even."""
        short = min(grey.shape)
        height, width = (4 * round(self.side * min(length / short, _WIDEST) / 2) for length in grey.shape)
        smoothing = cv2.INTER_AREA if short > 3 * self.side else cv2.INTER_LINEAR
        return cv2.resize(grey, (width, height), interpolation=smoothing)
