"""Zernike moments of square images, whose inscribed circle is the unit disc, and images rebuilt from them."""

from functools import lru_cache
from math import comb

import numpy as np


def indices(order: int) -> np.ndarray:
    """List each (n, m) with n up to `order`, m >= 0 and n - m even, in order of n, as (moments, 2)."""
    return np.array([(n, m) for n in range(order + 1) for m in range(n % 2, n + 1, 2)])


def disc(size: int) -> np.ndarray:
    """Return x + iy at the centre of each pixel, as a complex (size, size) array."""
    axis = (2 * np.arange(size) + 1) / size - 1
    return axis + 1j * axis[:, None]


def zernike_moments(images: np.ndarray, order: int) -> np.ndarray:
    """Compute the paper's Z_nm of (n, size, size) images, as (n, moments) complex64 in the order of `indices`."""
    size = images.shape[-1]
    # Real and imaginary parts stand side by side, so that the whole batch is one real matrix product.
    sums = images.reshape(-1, size * size).astype(np.float32, copy=False) @ _conjugates(size, order).view(np.float32)
    return sums.view(np.complex64) * ((indices(order)[:, 0] + 1) / np.pi * (2 / size) ** 2).astype(np.float32)


def zernike_magnitudes(images: np.ndarray, order: int) -> np.ndarray:
    """Compute (n, features) magnitudes |Z_nm| from order 2 on. Orders 0 and 1 only tell the mass and the centroid."""
    return np.abs(zernike_moments(images, order)[:, 2:])


def reconstructions(figures: np.ndarray, order: int) -> np.ndarray:
    """Rebuild binary figures from the moments of orders 0 to i, for each i, as (order + 1, n, size, size) bool."""
    n, m = indices(order).T
    # Each moment with m > 0 also stands for its conjugate at -m.
    moments = zernike_moments(figures, order) * np.where(m, 2, 1).astype(np.float32)
    conjugates = _conjugates(figures.shape[-1], order)
    terms = [(moments[:, n == i].conj() @ conjugates[:, n == i].T).real for i in range(order + 1)]
    return np.cumsum(terms, axis=0).reshape(order + 1, *figures.shape) > 0.5


def reconstruction_errors(figures: np.ndarray, order: int) -> np.ndarray:
    """Measure each figure's Hamming distance to its reconstructions, as (n, order + 1) shares of the disc."""
    inside = np.abs(disc(figures.shape[-1])) <= 1
    return np.count_nonzero(reconstructions(figures, order) != (figures & inside), axis=(2, 3)).T / inside.sum()


@lru_cache(maxsize=4)
def _conjugates(size: int, order: int) -> np.ndarray:
    """Tabulate the conjugate of each polynomial V_nm, zero outside the disc, as (pixels, moments) complex64."""
    points = disc(size).ravel()
    inside = np.abs(points) <= 1
    powers = np.vander(np.abs(points) * inside, order + 1, increasing=True) * inside[:, None]
    pairs = indices(order)
    coefficients = np.zeros((order + 1, len(pairs)))
    for column, (n, m) in enumerate(pairs.tolist()):
        for s in range((n - m) // 2 + 1):
            coefficients[n - 2 * s, column] = (-1) ** s * comb(n - s, s) * comb(n - 2 * s, (n - m) // 2 - s)
    turns = np.vander(np.exp(-1j * np.angle(points)), order + 1, increasing=True)
    return np.ascontiguousarray(powers @ coefficients * turns[:, pairs[:, 1]], dtype=np.complex64)
