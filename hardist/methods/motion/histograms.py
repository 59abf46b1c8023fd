"""Histograms of oriented gradients (HOG), of flow (HOF) and of motion boundaries (MBH), summed for fast look-up."""

import numpy as np

from hardist.core.compiled import compiled

CELL = 2
"""The side, in pixels of the flow, of the squares into which votes are gathered."""

CHANNELS = {"hog": slice(0, 8), "hof": slice(8, 17), "mbhx": slice(17, 25), "mbhy": slice(25, 33)}
"""Where each histogram lies among the bins. Bin k of a channel points 45 k degrees from right towards down.

The ninth bin of HOF counts pixels at rest. MBHx and MBHy are the gradients of the flow's two components.
"""
BINS = 33


def mirrored_bins() -> np.ndarray:
    """The permutation of the bins that swaps left and right."""
    turn = np.arange(8)
    # A mirror negates x. It also negates the horizontal flow, so that flow's gradient has its y negated instead.
    negate_x, negate_y = (4 - turn) % 8, -turn % 8
    return np.concatenate([negate_x, 8 + negate_x, [16], 17 + negate_y, 25 + negate_x])


def integral_histograms(picture: np.ndarray, flow: np.ndarray, *, rest: float) -> np.ndarray:
    """(H / CELL + 1, W / CELL + 1, BINS) float32: at [i, j], the votes of the first i rows and j columns of cells.

    `flow` is (H, W, 2) float32 and `picture` (H, W) uint8, or a whole multiple of that size for finer gradients.
    A pixel that moves less than `rest` votes, with the difference, for the bin of pixels at rest.
    """
    height, width = flow.shape[:2]
    votes = np.zeros((height // CELL + 1, width // CELL + 1, BINS), np.float32)
    _vote_gradients(picture.astype(np.float32), CELL * (len(picture) // height), votes, CHANNELS["hog"].start)
    _vote_flow(flow, np.float32(rest), votes, CHANNELS["hof"].start)
    _vote_gradients(np.ascontiguousarray(flow[..., 0]), CELL, votes, CHANNELS["mbhx"].start)
    _vote_gradients(np.ascontiguousarray(flow[..., 1]), CELL, votes, CHANNELS["mbhy"].start)
    _integrate(votes.reshape(len(votes), -1))
    return votes


# For each octant, numbered 4 (y < 0) + 2 (x < 0) + (|x| < |y|): the axis and the diagonal that bound it.
_AXIS = np.array([0, 2, 4, 2, 0, 6, 4, 6], np.uint64)
_DIAGONAL = np.array([1, 1, 3, 3, 7, 7, 5, 5], np.uint64)


@compiled
def _split(x: float, y: float) -> tuple:
    """A vector as the sum of a step along an axis and a step along a diagonal: their bins and lengths."""
    across, down = abs(x), abs(y)
    octant = np.uint64(4 * (y < 0) + 2 * (x < 0) + (across < down))
    return _AXIS[octant], abs(across - down), _DIAGONAL[octant], np.float32(2**0.5) * min(across, down)


@compiled
def _vote_gradients(image: np.ndarray, cell: int, votes: np.ndarray, first: int) -> None:
    # Unsigned indices spare numba its test for negative ones.
    height, width = image.shape
    for y in range(1, min(height - 1, cell * (votes.shape[0] - 1))):
        above, line, below, row = image[y - 1], image[y], image[y + 1], votes[y // cell + 1]
        for j in range(len(row) - 1):
            for x in range(max(j * cell, 1), min((j + 1) * cell, width - 1)):
                at, bins = np.uint64(x), np.uint64(first)
                axis, along, diagonal, aslant = _split(
                    line[np.uint64(x + 1)] - line[np.uint64(x - 1)], below[at] - above[at]
                )
                row[j + 1, bins + axis] += along
                row[j + 1, bins + diagonal] += aslant


@compiled
def _vote_flow(flow: np.ndarray, rest: np.float32, votes: np.ndarray, first: int) -> None:
    bins = np.uint64(first)
    for y in range(CELL * (votes.shape[0] - 1)):
        for x in range(CELL * (votes.shape[1] - 1)):
            axis, along, diagonal, aslant = _split(flow[y, x, 0], flow[y, x, 1])
            i, j = y // CELL + 1, x // CELL + 1
            votes[i, j, bins + axis] += along
            votes[i, j, bins + diagonal] += aslant
            votes[i, j, first + 8] += max(rest - along - aslant, np.float32(0))


@compiled
def _integrate(rows: np.ndarray) -> None:
    """Running sums across and down, in place, of votes whose columns and bins share the last axis."""
    running = np.zeros(rows.shape[1], np.float32)
    for i in range(1, len(rows)):
        for j in range(BINS, rows.shape[1], BINS):
            left, here, total = running[j - BINS : j], running[j : j + BINS], rows[i, j : j + BINS]
            for k in range(BINS):
                here[k] = left[k] + total[k]
        above, row = rows[i - 1], rows[i]
        for k in range(len(row)):
            row[k] = above[k] + running[k]
