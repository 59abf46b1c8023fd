"""A clip's tubes (patches along dense trajectories), found as its frames stream past."""

from collections import deque
from itertools import takewhile

import cv2
import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.methods.motion.flow import SMALLEST
from hardist.methods.motion.histograms import BINS
from hardist.methods.motion.tubes import CELLS, Design, Step, describe_tubes, step_between

HOP = 3
"""Steps between one set of tubes and the next."""

_USUAL_ASPECT_RATIO = 4 / 3
"""A wider frame is shrunk to the area of one of this shape, so that a step costs the same."""

_MAX_ASPECT_RATIO = 4
"""A frame more than this many times as long as it is wide is squeezed."""


class Trajectories:
    """Takes every `design.stride`-th grey frame of a clip, and keeps only as many steps as the longest tube needs.

    Flow is found at the design's size, whatever the frames' size. No tube crosses a cut.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self._previous: np.ndarray | None = None
        self._steps: deque[Step | None] = deque()
        self._first = 0  # The number, in the clip, of the first of the steps.
        self._found = [
            {
                "time": np.empty(0, np.int32),
                "places": np.empty((0, 2), np.float16),
                "offsets": np.empty((0, 2), np.float16),
                "speeds": np.empty(0, np.float16),
                "descriptors": np.empty((0, CELLS * BINS), np.uint8),
            }
        ]

    def push(self, grey: np.ndarray) -> None:
        """Take the next (H, W) uint8 frame."""
        frame = self._sized(grey)
        if self._previous is not None:
            self._steps.append(step_between(self._previous, frame, self.design))
            if len(self._steps) == max(*self.design.lengths, HOP):
                self._advance()
        self._previous = frame

    def finish(self) -> Arrays:
        """Return all tubes, in the form of `describe_tubes`, sorted by `time`, the frame at their middle."""
        while self._steps:
            self._advance()
        tubes = {name: np.concatenate([found.pop(name) for found in self._found]) for name in list(self._found[0])}
        return Features(tubes).take(np.argsort(tubes["time"], kind="stable"))

    def _advance(self) -> None:
        shot = list(filter(None, takewhile(bool, self._steps)))  # The steps before the first cut, which is None.
        if shot:
            tubes = describe_tubes(shot, self.design)
            time = self.design.stride * (2 * self._first + tubes.pop("length")) // 2
            self._found.append(tubes | {"time": time.astype(np.int32)})
        for _ in range(min(HOP, len(self._steps))):
            self._steps.popleft()
        self._first += HOP

    def _sized(self, grey: np.ndarray) -> np.ndarray:
        """Resize a frame to twice the size of the flow, whose sides are even."""
        short = min(grey.shape)
        side = float(self.design.side)
        shape = [min(length / short, _MAX_ASPECT_RATIO) for length in grey.shape]
        if not self.design.thorough:
            side = max(side * min(_USUAL_ASPECT_RATIO / max(shape), 1) ** 0.5, SMALLEST)
        height, width = (4 * round(side * length / 2) for length in shape)
        smoothing = cv2.INTER_AREA if short > 3 * side else cv2.INTER_LINEAR
        return cv2.resize(grey, (width, height), interpolation=smoothing)
