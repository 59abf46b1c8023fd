"""HOG3D descriptors (Klaser, Marszalek and Schmid 2008) of boxes in a stream of frames.

A box is cut into cells, and each cell into 4 x 4 x 4 sub-blocks. The gradient summed over a sub-block votes for the
faces of an icosahedron that it points at, opposite faces together, and a cell's histogram is the sum of its votes.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from hardist.core.compiled import compiled

_PHI = (1 + 5**0.5) / 2
_A, _B = 1 / _PHI, _PHI
_CUBE = [(1, 1, 1), (1, 1, -1), (1, -1, -1), (1, -1, 1)]
_RECTANGLES = [(0, _A, _B), (0, _A, -_B), (_A, _B, 0), (_A, -_B, 0), (_B, 0, _A), (_B, 0, -_A)]

NORMALS = (np.array(_CUBE + _RECTANGLES) / 3**0.5).astype(np.float32)
"""(10, 3) one of each pair of opposite faces, as x, y and t."""

BINS = len(NORMALS)
_SPLIT = 4
"""Sub-blocks along each side of a cell."""

_NEIGHBOUR = np.float32(5**0.5 / 3)
"""The cosine between neighbouring faces. With it subtracted, a gradient along a normal votes for that face alone."""

_DAMPING = np.float32(0.02 * _SPLIT**3 * 255)
"""Added to a cell's norm, so that flat cells stay near zero."""


class Box(NamedTuple):
    """The support of a descriptor: `sigmas` x sigma pixels square and `taus` x tau frames long, and its cells.

    A box grows where it must to give each sub-block a pixel and a frame.
    """

    sigmas: float
    taus: float
    cells_across: int
    cells_along: int

    @property
    def dimensions(self) -> int:
        return self.cells_across**2 * self.cells_along * BINS

    def context(self, tau: float) -> int:
        """Count the frames on each side of a point that its descriptor depends on."""
        return int(np.ceil(max(self.taus * tau, self.cells_along * _SPLIT) / 2))


class Hog3D:
    """`push` (H, W) uint8 frames, and `describe` points in order of time, once their context has been pushed.

    Frames are kept only until `describe` has passed them. Beyond its ends the video stands still, and the part of a
    box that lies outside the frame has no gradient.
    """

    def __init__(self, box: Box, *, longest_tau: float) -> None:
        self._box = box
        self._context = box.context(longest_tau)
        self._waiting: deque[np.ndarray] = deque()
        self._pushed = 0

    def push(self, grey: np.ndarray) -> None:
        if not self._pushed:
            self._integrals = np.empty((2 * self._context + 1, grey.shape[0] + 1, grey.shape[1] + 1), np.int32)
        self._waiting.append(grey)
        self._pushed += 1

    def forget(self, before: int) -> None:
        """Let go of the frames that no point at time `before` or later needs."""
        while self._waiting and self._pushed - len(self._waiting) < before - self._context:
            self._waiting.popleft()

    def describe(self, points: np.ndarray) -> np.ndarray:
        """Describe (n, 5) points of x, y, t, sigma and tau, as (n, dimensions) uint8.

        Entries are ordered by x cell, y cell, t cell and bin, and 255 stands for 1.
        """
        box = self._box
        ring = 2 * self._context + 1
        points = np.ascontiguousarray(points, np.float32)
        cells = np.empty((len(points), box.cells_across, box.cells_across, box.cells_along, BINS), np.uint8)
        times, starts = np.unique(points[:, 2].astype(int), return_index=True)
        for t, start, end in zip(times, starts, [*starts[1:], len(points)], strict=False):
            self.forget(t)
            while self._waiting:
                frame = self._pushed - len(self._waiting)
                if frame > t + self._context:
                    break
                cv2.integral(self._waiting.popleft(), self._integrals[frame % ring], cv2.CV_32S)
            last = self._pushed - 1
            _describe(self._integrals, last, points[start:end], float(box.sigmas), float(box.taus), cells[start:end])
        return cells.reshape(len(points), box.dimensions)


def mirror_order(box: Box) -> np.ndarray:
    """Return the order of a descriptor's entries that gives the descriptor of its mirror image, left for right."""
    bins = np.abs((NORMALS * [-1, 1, 1]) @ NORMALS.T).argmax(axis=1)
    return np.arange(box.dimensions).reshape(box.cells_across, -1, BINS)[::-1, :, bins].ravel()


@compiled
def _describe(
    integrals: np.ndarray, last: int, points: np.ndarray, sigmas: float, taus: float, cells: np.ndarray
) -> None:
    """Fill `cells` with the points' histograms.

    Sub-blocks lie flat by their top left corner, in rows of `side`, whose last entry belongs to no sub-block.
    """
    ring, height, width = integrals.shape
    flat = integrals.reshape(ring, -1)
    side = cells.shape[1] * _SPLIT + 1
    along = cells.shape[3]
    corners = np.empty(side * side, np.uint32)
    now, then = np.empty((3, side * side), np.int32), np.empty((3, side * side), np.int32)
    count = (side - 1) * side - 1
    sums = np.empty((3, count), np.float32)
    votes = np.empty((BINS, count + 1), np.float32)
    for n in range(len(points)):
        x, y, t, sigma, tau = points[n, 0], points[n, 1], points[n, 2], points[n, 3], points[n, 4]
        for i in range(side):
            corners[i] = min(max(_edge(x, sigmas * sigma, i, side - 1), 0), width - 2)
        for j in range(side - 1, -1, -1):
            row = min(max(_edge(y, sigmas * sigma, j, side - 1), 0), height - 2) * width
            for i in range(side):
                corners[j * side + i] = row + corners[i]
        held = -(2**30)
        for cell in range(along):
            votes[:] = 0
            for k in range(cell * _SPLIT, (cell + 1) * _SPLIT):
                sums[:] = 0
                for frame in range(
                    _edge(t, taus * tau, k, along * _SPLIT), _edge(t, taus * tau, k + 1, along * _SPLIT)
                ):
                    if held != frame:
                        _look_up(flat[min(max(frame, 0), last) % ring], corners, width, then)
                    now, then = then, now
                    held = frame + 1
                    _look_up(flat[min(max(held, 0), last) % ring], corners, width, then)
                    _add_gradients(now, then, side, sums)
                _vote(sums, votes)
            _pool(votes, side, cells[n, :, :, cell])


@compiled
def _edge(centre: float, length: float, number: int, count: int) -> int:
    return int(np.floor(centre + max(length / count, 1) * (number - count // 2) + 0.5))


@compiled
def _look_up(integral: np.ndarray, corners: np.ndarray, width: int, values: np.ndarray) -> None:
    """Read an integral image at each corner, one pixel to its right, and one pixel below it."""
    right, below = integral[1:], integral[width:]
    for i, corner in enumerate(corners):
        values[0, i], values[1, i], values[2, i] = integral[corner], right[corner], below[corner]


@compiled
def _add_gradients(now: np.ndarray, then: np.ndarray, side: int, sums: np.ndarray) -> None:
    """Add each sub-block's summed forward differences: its sum when moved by one, minus its sum in place."""
    for axis in range(3):
        moved = now[axis + 1] if axis < 2 else then[0]
        still = now[0]
        total = sums[axis]
        moved_below, still_below = moved[side:], still[side:]
        for i in range(len(total)):
            change = (moved[i] - moved[i + 1] - moved_below[i] + moved_below[i + 1]) - (
                still[i] - still[i + 1] - still_below[i] + still_below[i + 1]
            )
            total[i] += np.float32(np.int32(change))


@compiled
def _vote(sums: np.ndarray, votes: np.ndarray) -> None:
    for i in range(sums.shape[1]):
        x, y, t = sums[0, i], sums[1, i], sums[2, i]
        length = np.sqrt(x * x + y * y + t * t)
        total = np.float32(1e-20)
        for face in range(BINS):
            total += _share(face, x, y, t, length)
        for face in range(BINS):
            votes[face, i] += _share(face, x, y, t, length) * (length / total)


@compiled
def _share(face: int, x: float, y: float, t: float, length: float) -> np.float32:
    along = abs(NORMALS[face, 0] * x + NORMALS[face, 1] * y + NORMALS[face, 2] * t) - _NEIGHBOUR * length
    return along if along > 0 else np.float32(0)


@compiled
def _pool(votes: np.ndarray, side: int, cells: np.ndarray) -> None:
    """Sum the sub-blocks of each (x, y) cell, and normalise its histogram."""
    columns = np.empty((BINS, side), np.float32)
    histogram = np.empty(BINS, np.float32)
    for y in range(cells.shape[1]):
        top = np.uint64(y * _SPLIT * side)
        for face in range(BINS):
            for i in range(np.uint64(side)):
                total = np.float32(0)
                for j in range(_SPLIT):
                    total += votes[face, top + np.uint64(j * side) + i]
                columns[face, i] = total
        for x in range(cells.shape[0]):
            squares = np.float32(0)
            for face in range(BINS):
                total = np.float32(0)
                for i in range(_SPLIT):
                    total += columns[face, x * _SPLIT + i]
                histogram[face] = total
                squares += total * total
            scale = np.float32(255) / (np.sqrt(squares) + _DAMPING)
            for face in range(BINS):
                cells[x, y, face] = np.int32(histogram[face] * scale + np.float32(0.5))
