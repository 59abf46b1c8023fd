"""Fisher vectors (Perronnin et al. 2010): how a set of rows would pull at a Gaussian mixture."""

import numpy as np

from hardist.core.arrays import Arrays
from hardist.learning.mixture import moments


def fisher_vector(rows: np.ndarray, mixture: Arrays) -> np.ndarray:
    """(K, 2, d): the gradient of the (n, d) rows' mean log likelihood by each mean and deviation, in Fisher's units."""
    counts, sums, squares, _ = moments(rows, mixture)
    counts, weights = counts[:, None], mixture["weights"][:, None]
    means, variances = mixture["means"], mixture["variances"]
    by_mean = (sums - counts * means) / np.sqrt(variances * weights)
    by_deviation = ((squares - 2 * means * sums + counts * means * means) / variances - counts) / np.sqrt(2 * weights)
    return np.stack([by_mean, by_deviation], axis=1) / max(len(rows), 1)


def power_normalised(vector: np.ndarray) -> np.ndarray:
    """A (K, 2, d) Fisher vector in which rows that repeat count less: roots of its values, then of each K's length."""
    roots = np.sign(vector) * np.sqrt(np.abs(vector))
    return roots / np.sqrt(np.linalg.norm(roots, axis=(1, 2), keepdims=True).clip(min=1e-12))


def even_and_odd(vector: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """(2, K d): the half of a Fisher vector that stays when its rows are reflected, and the half that changes sign.

    The mixture must have been fitted with these `signs`. The first half has length 1, unless it is zero.
    """
    own, reflected = np.split(vector, 2)
    reflected = reflected * np.stack([signs, np.ones_like(signs)])
    even, odd = (own + reflected).ravel(), (own - reflected).ravel()
    return np.stack([even, odd]) / max(float(np.linalg.norm(even)), 1e-12)
