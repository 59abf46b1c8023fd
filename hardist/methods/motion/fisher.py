"""Fisher vectors (Perronnin et al. 2010): the gradient of rows' log-likelihood under a Gaussian mixture."""

import numpy as np

from hardist.core.arrays import Arrays
from hardist.learning.mixture import moments


def fisher_vector(rows: np.ndarray, mixture: Arrays) -> np.ndarray:
    """Compute the (K, 2, d) Fisher vector of (n, d) rows.

    It is the gradient of their mean log-likelihood by each mean and deviation, scaled by the Fisher information.
    """
    counts, sums, squares, _ = moments(rows, mixture)
    counts = counts[:, None]
    weights = mixture["weights"][:, None]
    means, variances = mixture["means"], mixture["variances"]
    by_mean = (sums - counts * means) / np.sqrt(variances * weights)
    by_deviation = ((squares - 2 * means * sums + counts * means * means) / variances - counts) / np.sqrt(2 * weights)
    return np.stack([by_mean, by_deviation], axis=1) / max(len(rows), 1)


def power_normalised(vector: np.ndarray) -> np.ndarray:
    """Power-normalise a (K, 2, d) Fisher vector, so that rows that repeat count less.

    It takes the root of each value, and then of each of the K components' lengths.
    """
    roots = np.sign(vector) * np.sqrt(np.abs(vector))
    return roots / np.sqrt(np.linalg.norm(roots, axis=(1, 2), keepdims=True).clip(min=1e-12))


def even_and_odd(vector: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Split a Fisher vector into (2, K d): the half that stays when its rows are reflected, and the half that flips.

    The mixture must have been fitted with these `signs`. The first half has length 1, unless it is zero.
    """
    original, reflected = np.split(vector, 2)
    reflected = reflected * np.stack([signs, np.ones_like(signs)])
    even, odd = (original + reflected).ravel(), (original - reflected).ravel()
    return np.stack([even, odd]) / max(float(np.linalg.norm(even)), 1e-12)
