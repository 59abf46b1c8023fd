"""Points on a regular grid in space, time and scale: the alternative to detecting them (Wang et al. 2009)."""

import numpy as np

SIGMAS = 2 * 2 ** (np.arange(6) / 2)
"""The spatial scales of Harris3D."""

TAU = 2.0


class DensePoints:
    """Gives points as `Harris3D` does: every `spacing` x sigma pixels at each scale, on every `period`-th frame.

    The grid is centred in the frame, and a frame too small for a step has one point at the finest scale.
    """

    def __init__(self, *, spacing: float, period: int) -> None:
        self._spacing = spacing
        self._period = period
        self.frames_done = 0

    def push(self, grey: np.ndarray) -> np.ndarray:
        if not self.frames_done:
            self._grid = self._points(*grey.shape)
        t = self.frames_done
        self.frames_done += 1
        return self.finish() if t % self._period else self._grid + np.array([0, 0, t, 0, 0], np.float32)

    def finish(self) -> np.ndarray:
        return np.empty((0, 5), np.float32)

    def _points(self, height: int, width: int) -> np.ndarray:
        points: list[tuple[float, ...]] = []
        for sigma in SIGMAS:
            step = self._spacing * sigma
            if points and 2 * step > min(height, width):
                break
            ys, xs = (_centred(size, step) for size in (height, width))
            points += [(x, y, 0, sigma, TAU) for y in ys for x in xs]
        return np.array(points, np.float32)


def _centred(size: int, step: float) -> np.ndarray:
    count = max(1, int(size / step) - 1)
    return np.floor(size / 2 + step * (np.arange(count) - (count - 1) / 2))
