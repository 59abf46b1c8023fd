"""The chi-squared distance between histograms, and the kernel made from it."""

import numpy as np

from hardist.core.compiled import compiled

_TILE = 16
"""Rows of one side that stay in the processor's cache while the other side streams past."""

_MOST_ROWS = 256
"""Rows whose pairs estimate the mean distance: their 32,640 pairs leave an error of a percent or so."""


def chi_squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute the distances D = 1/2 sum (a - b)^2 / (a + b) between non-negative rows, as (len(a), len(b)) float32."""
    if a.shape[1] != b.shape[1]:
        raise ValueError(f"Histograms of {a.shape[1]} bins cannot be compared with histograms of {b.shape[1]}.")
    distances = np.empty((len(a), len(b)), np.float32)
    _fill_distances(np.ascontiguousarray(a, np.float32), np.ascontiguousarray(b, np.float32), a is b, distances)
    return distances


def mean_distance(histograms: np.ndarray) -> float:
    """Estimate A, the mean of D between different rows. It is 1 if they are all alike."""
    rows = histograms[:: -(-len(histograms) // _MOST_ROWS)]
    total = float(chi_squared_distances(rows, rows).sum(dtype=np.float64))
    return total / (len(rows) * (len(rows) - 1)) if total > 0 else 1.0


def chi_squared_kernel(a: np.ndarray, b: np.ndarray, *, scale: float) -> np.ndarray:
    """Compute K = exp(-D / A), where A is the `scale`."""
    distances = chi_squared_distances(a, b)
    distances *= -1 / scale
    return np.exp(distances, out=distances)


@compiled
def _fill_distances(a: np.ndarray, b: np.ndarray, symmetric: bool, distances: np.ndarray) -> None:
    for tile in range(0, len(b), _TILE):
        for i in range(tile if symmetric else 0, len(a)):
            for j in range(tile, min(tile + _TILE, len(b))):
                total = np.float32(0)
                for k in range(a.shape[1]):
                    difference = a[i, k] - b[j, k]
                    total += difference * difference / max(a[i, k] + b[j, k], np.float32(1e-30))
                distances[i, j] = total / 2
                if symmetric:
                    distances[j, i] = total / 2
