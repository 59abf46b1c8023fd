"""Cosine similarity: rows compared by direction alone."""

import numpy as np

_COLUMNS = 4096
"""Long rows are taken this many columns at a time, so that no float32 copy of them all is made."""


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Scale (n, d) rows of any float type to length 1, as float32. A row of zeros stays zero."""
    rows = rows.astype(np.float32)
    rows /= np.sqrt(np.einsum("nd,nd->n", rows, rows)).clip(min=1e-12)[:, None]
    return rows


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute the (len(a), len(b)) cosine similarities between rows. A row of zeros gives 0."""
    products = np.zeros((len(a), len(b)), np.float32)
    left_squares, right_squares = np.zeros(len(a), np.float32), np.zeros(len(b), np.float32)
    for start in range(0, a.shape[1], _COLUMNS):
        left = a[:, start : start + _COLUMNS].astype(np.float32, copy=False)
        right = left if b is a else b[:, start : start + _COLUMNS].astype(np.float32, copy=False)
        products += left @ right.T
        left_squares += np.einsum("nd,nd->n", left, left)
        right_squares += np.einsum("nd,nd->n", right, right)
    products /= np.sqrt(left_squares).clip(min=1e-12)[:, None]
    products /= np.sqrt(right_squares).clip(min=1e-12)
    return products
