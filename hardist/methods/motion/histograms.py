"""Histograms of oriented gradients (HOG), of flow (HOF) and of motion boundaries (MBH), summed for fast look-up."""

import cv2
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
    """Return the permutation of the bins that swaps left and right."""
    turn = np.arange(8)
    # A mirror negates x. It also negates the horizontal flow, so that flow's gradient has its y negated instead.
    negate_x, negate_y = (4 - turn) % 8, -turn % 8
    return np.concatenate([negate_x, 8 + negate_x, [16], 17 + negate_y, 25 + negate_x])


def integral_histograms(picture: np.ndarray, flow: np.ndarray, *, rest: float) -> np.ndarray:
    """Compute integral histograms, as (H / CELL + 1, W / CELL + 1, BINS) float32.

    Entry [i, j] holds the votes of the first i rows and j columns of cells.

    `flow` is (H, W, 2) float32 and `picture` (2 H, 2 W) uint8, for finer gradients.
    A pixel that moves less than `rest` votes, with the difference, for the bin of pixels at rest.
    """
    height, width = flow.shape[:2]
    votes = np.zeros((height // CELL + 1, width // CELL + 1, BINS), np.float32)
    across, down = cv2.split(flow)
    _vote_gradients(np.ascontiguousarray(picture), 2 * CELL, votes, CHANNELS["hog"].start)
    _vote_flow(across, down, np.float32(rest), votes, CHANNELS["hof"].start)
    _vote_gradients(across, CELL, votes, CHANNELS["mbhx"].start)
    _vote_gradients(down, CELL, votes, CHANNELS["mbhy"].start)
    _integrate(votes.reshape(len(votes), -1))
    return votes


def _ramps() -> np.ndarray:
    """Make two linear forms of (x, y) for each bin, as (8, 4). They are 1 in its direction and 0 in a neighbour's.

    The lesser of the two, if positive, is a vector's vote. Its two votes, each along its bin, add up to the vector.
    """
    angles = np.pi / 4 * (np.arange(8) + np.array([[-1], [1]]))
    forms = -np.sin(angles[0]), np.cos(angles[0]), np.sin(angles[1]), -np.cos(angles[1])
    return (2**0.5 * np.column_stack(forms)).round(9).astype(np.float32)


_RAMPS = _ramps()

# Votes are summed down the rows of a cell with one line of pixels to a bin, which can be vectorised.


@compiled
def _vote_gradients(image: np.ndarray, cell: int, votes: np.ndarray, first: int) -> None:
    height, width = image.shape
    across = np.zeros(width, np.float32)
    down = np.zeros(width, np.float32)
    lines = np.zeros((8, width), np.float32)
    for i in range(len(votes) - 1):
        for y in range(max(i * cell, 1), min((i + 1) * cell, height - 1)):
            for x in range(width - 2):
                across[x + 1] = np.float32(image[y, x + 2]) - np.float32(image[y, x])
                down[x + 1] = np.float32(image[y + 1, x + 1]) - np.float32(image[y - 1, x + 1])
            _vote_line(across, down, lines)
        _move_to_cells(lines, cell, votes[i + 1], first)


@compiled
def _vote_flow(across: np.ndarray, down: np.ndarray, rest: np.float32, votes: np.ndarray, first: int) -> None:
    lines = np.zeros((9, across.shape[1]), np.float32)
    for i in range(len(votes) - 1):
        for y in range(i * CELL, (i + 1) * CELL):
            _vote_line(across[y], down[y], lines)
            for x in range(across.shape[1]):
                a, b = abs(across[y, x]), abs(down[y, x])
                lines[8, x] += max(rest - abs(a - b) - np.float32(2**0.5) * min(a, b), np.float32(0))
        _move_to_cells(lines, CELL, votes[i + 1], first)


@compiled
def _vote_line(across: np.ndarray, down: np.ndarray, lines: np.ndarray) -> None:
    for k in range(8):
        a, b, c, d = _RAMPS[k, 0], _RAMPS[k, 1], _RAMPS[k, 2], _RAMPS[k, 3]
        for x in range(len(across)):
            lines[k, x] += max(min(a * across[x] + b * down[x], c * across[x] + d * down[x]), np.float32(0))


@compiled
def _move_to_cells(lines: np.ndarray, cell: int, row: np.ndarray, first: int) -> None:
    """Sum each bin's line over cells of 2 or 4 pixels into a row of votes, and clear it."""
    for k in range(len(lines)):
        line = lines[k]
        into = np.uint64(first + k)  # An unsigned index spares numba its test for negative ones.
        if cell == 2:
            for j in range(len(row) - 1):
                row[j + 1, into] = line[2 * j] + line[2 * j + 1]
        else:
            for j in range(len(row) - 1):
                row[j + 1, into] = line[4 * j] + line[4 * j + 1] + line[4 * j + 2] + line[4 * j + 3]
        for x in range(len(line)):
            line[x] = 0


@compiled
def _integrate(rows: np.ndarray) -> None:
    """Take running sums across and down, in place, of votes whose columns and bins share the last axis."""
    running = np.zeros(rows.shape[1], np.float32)
    for i in range(1, len(rows)):
        for j in range(BINS, rows.shape[1], BINS):
            left, here, total = running[j - BINS : j], running[j : j + BINS], rows[i, j : j + BINS]
            for k in range(BINS):
                here[k] = left[k] + total[k]
        above, row = rows[i - 1], rows[i]
        for k in range(len(row)):
            row[k] = above[k] + running[k]
