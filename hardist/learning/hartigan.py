"""Hartigan's K-means (Hartigan and Wong 1979), searching only the words next to a row's own.

Rows change word one at a time, whenever that lowers the inertia once both centres have moved. This escapes many of the
places at which Lloyd's steps stall. A sweep costs a row a few dozen distances, however many words there are.
"""

import numpy as np

from hardist.core.compiled import compiled

_NEIGHBOURS = 48
"""The words nearest to its own that a row may move to in one sweep."""

_CONVERGED_SHARE = 0.05
"""Sweeps end once one moves less than this share of the rows."""

_CHUNK = 256


def hartigan(rows: np.ndarray, words: np.ndarray, size: int, *, sweeps: int) -> np.ndarray:
    """Reassign rows to words so as to lower the inertia. No word loses its last row.

    Parameters
    ----------
    rows
        (n, d) float32.
    words
        (n,) numbers below `size`, to start from.
    sweeps
        The most passes over the rows.

    Returns
    -------
    (n,) words whose inertia is no higher.

    Examples
    --------
    >>> hartigan(np.array([[0], [1], [8], [9]], np.float32), np.array([0, 1, 1, 1]), 2, sweeps=5).tolist()
    [0, 0, 1, 1]
    """
    words = words.copy()
    counts = np.bincount(words, minlength=size).astype(np.float32)
    centres = sums_by_word(rows, words, size) / counts.clip(min=1)[:, None]
    for _ in range(sweeps):
        # Rows of one word follow each other, so that its neighbours stay in the processor's cache.
        moved = _sweep(rows, np.argsort(words, kind="stable"), _neighbours(centres), words, centres, counts)
        if moved <= _CONVERGED_SHARE * len(rows):
            break
    return words


def sums_by_word(rows: np.ndarray, words: np.ndarray, size: int) -> np.ndarray:
    """Sum the (n, d) rows of each word, as (size, d) float32."""
    sums = np.zeros((size, rows.shape[1]), np.float32)
    _add_rows(np.ascontiguousarray(rows, np.uint8 if rows.dtype == np.uint8 else np.float32), words, sums)
    return sums


def _neighbours(centres: np.ndarray) -> np.ndarray:
    """Find the indices of the centres nearest to each centre, itself among them."""
    half_norms = np.einsum("ij,ij->i", centres, centres) / 2
    count = min(_NEIGHBOURS, len(centres))
    nearest = np.empty((len(centres), count), np.uint32)
    for start in range(0, len(centres), _CHUNK):
        costs = half_norms - centres[start : start + _CHUNK] @ centres.T
        nearest[start : start + _CHUNK] = np.argpartition(costs, count - 1)[:, :count]
    return nearest


@compiled
def _add_rows(rows: np.ndarray, words: np.ndarray, sums: np.ndarray) -> None:
    for i, word in enumerate(words):
        for k in range(rows.shape[1]):
            sums[word, k] += rows[i, k]


@compiled
def _sweep(
    rows: np.ndarray,
    order: np.ndarray,
    neighbours: np.ndarray,
    words: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Update `words`, `centres` and `counts` in place, and say how many rows moved."""
    moved = 0
    for i in order:
        row = rows[i]
        current = words[i]
        if counts[current] < 2:
            continue
        # What the inertia loses when the row leaves its word, and gains when it joins another.
        best = current
        least = _distance(row, centres, current) * counts[current] / (counts[current] - 1)
        for word in neighbours[current]:
            cost = _distance(row, centres, word) * counts[word] / (counts[word] + 1)
            if cost < least and word != current:
                best, least = word, cost
        if best != current:
            words[i] = best
            moved = moved + 1
            counts[current] -= 1
            counts[best] += 1
            for k in range(len(row)):
                centres[current, k] -= (row[k] - centres[current, k]) / counts[current]
                centres[best, k] += (row[k] - centres[best, k]) / counts[best]
    return moved


@compiled
def _distance(row: np.ndarray, centres: np.ndarray, word: int) -> float:
    total = np.float32(0)
    for k in range(len(row)):
        total += (row[k] - centres[word, k]) ** 2
    return float(total)
