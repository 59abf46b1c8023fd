"""Curves over time: resampling, and the Fourier temporal pyramid (Wang et al. 2012)."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

_BLOCK = 2**17
"""How many numbers are transformed at once, so that their spectra stay in the processor's cache."""


def resample(curve: np.ndarray, frames: int) -> np.ndarray:
    """Interpolate an (n >= 1, ...) curve linearly to (frames, ...) float32, from its first point to its last."""
    position = np.linspace(0, len(curve) - 1, frames)
    before = position.astype(int)
    after = np.minimum(before + 1, len(curve) - 1)
    share = (position - before).astype(np.float32).reshape(-1, *[1] * (curve.ndim - 1))
    return ((1 - share) * curve[before] + share * curve[after]).astype(np.float32, copy=False)


def fourier_pyramid(curves: np.ndarray, *, levels: int = 3, bins: int | None = None) -> np.ndarray:
    """Take the low frequencies of (..., T, F) curves, their halves and quarters: (..., segments x bins, F) float32.

    Each of the 2^levels - 1 segments is padded with zeros to T frames. Its spectrum is the magnitudes of the first
    `bins` frequencies (by default T // 4) over T, doubled except the first.
    """
    *batch, frames, features = curves.shape
    bins = bins or max(1, frames // 4)
    stacked = curves.reshape(-1, frames, features)
    cuts = [cut for level in range(levels) for cut in pairwise(np.arange(2**level + 1) * frames // 2**level)]
    pyramid = np.empty((len(stacked), len(cuts), bins, features), dtype=np.float32)
    step = max(1, _BLOCK // (frames * features))
    for first in range(0, len(stacked), step):
        block = stacked[first : first + step].astype(np.float32, copy=False)
        for segment, (start, end) in enumerate(cuts):
            # So few bins are wanted that a matrix product beats a fast transform.
            parts = _waves(frames, bins)[:, : end - start] @ block[:, start:end]
            parts *= parts
            power = np.add(parts[:, :bins], parts[:, bins:], out=pyramid[first : first + step, segment])
            np.sqrt(power, out=power)
    return pyramid.reshape(*batch, len(cuts) * bins, features)


@lru_cache(maxsize=256)
def _waves(frames: int, bins: int) -> np.ndarray:
    """Build the (2 x bins, frames) Fourier basis: cosines, then sines."""
    phase = 2 * np.pi / frames * np.outer(np.arange(bins), np.arange(frames))
    weight = np.where(np.arange(bins) == 0, 1, 2)[:, None] / frames
    return np.concatenate([weight * np.cos(phase), weight * np.sin(phase)]).astype(np.float32)
