"""Nearest neighbours, class by class."""

import numpy as np

ROWS_AT_ONCE = 128


def class_distances(rows: np.ndarray, examples: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Measure the (n, classes) distances from (n, d) rows to each class's nearest example; infinite if it has none.

    The (m, d) examples are in order of class, and `counts` says how many each class has.
    """
    squares = np.full((len(rows), len(counts)), np.inf, np.float32)
    present = counts > 0
    starts = (np.cumsum(counts) - counts)[present]
    halves = np.einsum("md,md->m", examples, examples) / 2
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = slice(start, start + ROWS_AT_ONCE)
        squares[batch, present] = 2 * np.minimum.reduceat(halves - rows[batch] @ examples.T, starts, axis=1)
    return np.sqrt((squares + np.einsum("nd,nd->n", rows, rows)[:, None]).clip(min=0))
