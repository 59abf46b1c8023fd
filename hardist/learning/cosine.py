"""Rows compared by direction alone."""

import numpy as np

_COLUMNS = 4096
"""Long rows are taken so many columns at a time, so that no float32 copy of them all is made."""


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """(n, d) rows of any float type as float32 of length 1. A row of zeros stays so."""
    rows = rows.astype(np.float32)
    rows /= np.sqrt(np.einsum("nd,nd->n", rows, rows)).clip(min=1e-12)[:, None]
    return rows


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)) cosines of the angles between rows, and 0 where a row is zero."""
    products = np.zeros((len(a), len(b)), np.float32)
    left_squares, right_squares = np.zeros(len(a), np.float32), np.zeros(len(b), np.float32)
    for start in range(0, a.shape[1], _COLUMNS):
        left = a[:, start : start + _COLUMNS].astype(np.float32)
        right = left if b is a else b[:, start : start + _COLUMNS].astype(np.float32)
        products += left @ right.T
        left_squares += np.einsum("nd,nd->n", left, left)
        right_squares += np.einsum("nd,nd->n", right, right)
    products /= np.sqrt(left_squares).clip(min=1e-12)[:, None]
    products /= np.sqrt(right_squares).clip(min=1e-12)
    return products
