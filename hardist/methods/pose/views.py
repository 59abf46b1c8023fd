"""From a view's curve to a vector whose length does not depend on the clip's, and the kernel between such vectors.

Most curves are reduced to a few principal axes, and the vector holds the second moments of the result. Each axis either
stays or changes its sign when the clip is mirrored, and so does each entry of the vector. One vector thus stands for
the mirror image too, and likewise for the clip with its two people swapped.

An image of a clip is numbered by bits: 1 for mirrored, 2 for swapped. An axis or an entry has a parity of the same
bits, for the changes that turn its sign.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from hardist.methods.pose.channels import MOST_KEY_JOINTS, change
from hardist.vision.pyramid import fourier_pyramid

_VELOCITY = 3
"""Velocities are given as the distance covered in this many frames, which is near the spread of the positions."""
_HISTORY = 6
"""This factor brings a running sum over the clip near the same spread."""
_POWER = 0.4
"""Moments are raised to this matrix power, so that a small movement of the hands counts beside a large one."""
_NOISE = 5e-4
"""Variances below this, that of about two centimetres, are not raised."""
_USUAL_VARIANCE = 0.05
"""Axes with less are stretched, and those with more are shrunk, halfway to this."""
_WAVES, _WAVE_HEIGHT = 3, 0.2
"""Cosines over the clip, of no, half a and one period. Their moments with the curve tell what happens when."""
_SEGMENTS, _BINS = 7, 4
"""The segments and frequency bins of the Fourier temporal pyramid."""


class PoseView(ABC):
    """One view's encoding of curves as vectors."""

    @property
    @abstractmethod
    def bounds(self) -> list[int]:
        """Where the entries of each parity begin in a vector, and where the last end."""

    @abstractmethod
    def vector(self, curve: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Encode one clip's curve as a (size,) vector."""

    def scatter(self, images: np.ndarray) -> np.ndarray:
        """Compute what `axes` needs from one clip's (images, T, F) curves. The result is summed over clips."""
        return np.zeros(0)

    def axes(self, scatter: np.ndarray) -> np.ndarray:
        """Fit what `vector` needs, from the training clips' summed `scatter`."""
        return scatter

    @property
    def size(self) -> int:
        return self.bounds[-1]

    def width(self, vectors: np.ndarray) -> float:
        """Measure the mean squared distance between the vectors that are not zero."""
        present = vectors[vectors.any(axis=1)].astype(np.float32)
        width = 2 * float(present.var(axis=0).sum()) if len(present) else 0
        return width if width > 1e-4 else 1

    def kernel(self, a: np.ndarray, b: np.ndarray, *, width: float, mirror: bool) -> np.ndarray:
        """Compute the (len(a), len(b)) Gaussian kernel, averaged over the images of b: all, or those not mirrored."""
        a, b = a.astype(np.float32, copy=False), b.astype(np.float32, copy=False)
        scale = np.float32(1 / width)
        base = -scale * (np.vecdot(a, a)[:, None] + np.vecdot(b, b))
        products = [(2 * scale * a[:, start:end]) @ b[:, start:end].T for start, end in pairwise(self.bounds)]
        images = hadamard(len(products))[:: 1 if mirror else 2]
        gram = np.zeros_like(base)
        for signs in images:
            exponent = base.copy()
            for sign, product in zip(signs, products, strict=True):
                (np.add if sign > 0 else np.subtract)(exponent, product, out=exponent)
            gram += np.exp(exponent, out=exponent)
        return gram / len(images)


@dataclass(frozen=True)
class MomentView(PoseView):
    """The second moments of a (T, F) curve along its principal axes, to a matrix power and scaled to a norm of 1."""

    counts: tuple[int, ...]
    """How many axes of each parity: one count, two with mirror images, or four for a pair of people."""
    beside: Literal["velocity", "history"] | None = "velocity"
    """What stands beside the reduced curve: its rate of change, or its running sum."""
    centred: bool = False
    """Whether each clip's mean is taken away, which leaves only its movement."""

    @property
    def bounds(self) -> list[int]:
        return self._entries().bounds

    def scatter(self, images: np.ndarray) -> np.ndarray:
        """Compute the moments of each parity's part of the curve, and of a constant, as (parities, F + 1, F + 1)."""
        rows = images[: len(self.counts), :: -(-images.shape[1] // 16)].astype(np.float64)
        rows = np.concatenate([rows, np.ones((*rows.shape[:2], 1))], axis=2)
        parts = np.tensordot(hadamard(len(rows)) / len(rows), rows, axes=1)
        return np.asarray(parts.mT @ parts / rows.shape[1])

    def axes(self, scatter: np.ndarray) -> np.ndarray:
        """Find the leading principal axes of each parity, as (F + 1, axes). The last row is their offset."""
        moments = scatter / max(scatter[0, -1, -1], 1)
        axes = []
        for moment, count in zip(moments, self.counts, strict=True):
            mean = moment[-1, :-1]
            values, vectors = np.linalg.eigh(moment[:-1, :-1] - np.outer(mean, mean))
            values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
            gain = 1 if self.centred else (_USUAL_VARIANCE / (values.clip(min=0) + _NOISE)) ** 0.25
            vectors = vectors * gain * (values > 1e-9)  # An axis along which nothing varies has no parity.
            axes.append(np.pad(np.vstack([vectors, -mean @ vectors]), ((0, 0), (0, count - len(values)))))
        return np.hstack(axes).astype(np.float32)

    def vector(self, curve: np.ndarray, axes: np.ndarray) -> np.ndarray:
        reduced = curve @ axes[:-1] + axes[-1]
        states = [reduced]
        if self.beside == "velocity":
            states.append(_VELOCITY * change(reduced))
        elif self.beside == "history":
            states.append(_HISTORY / len(reduced) * np.cumsum(reduced - reduced.mean(axis=0), axis=0))
        rows = np.concatenate(states if self.centred else [*states, _waves(len(curve))], axis=1)
        rows = rows - rows.mean(axis=0) if self.centred else rows
        position, weight, _ = self._entries()
        entries = moment_power(rows, power=_POWER, noise=_NOISE).ravel()[position] * weight
        return np.asarray(entries / max(np.sqrt(entries @ entries), _NOISE**_POWER))

    def _entries(self) -> "_Entries":
        return _upper_triangle(self.counts, 2 if self.beside else 1, 0 if self.centred else _WAVES)


class SpectrumView(PoseView):
    """The square root of a (T, F) curve's Fourier temporal pyramid, padded to the most channels that there can be."""

    @property
    def bounds(self) -> list[int]:
        return [0, _SEGMENTS * _BINS * 3 * (MOST_KEY_JOINTS + 1)]

    def vector(self, curve: np.ndarray, axes: np.ndarray) -> np.ndarray:
        vector = np.zeros(self.size, np.float32)
        vector[: _SEGMENTS * _BINS * curve.shape[1]] = np.sqrt(fourier_pyramid(curve, bins=_BINS)).ravel()
        return vector


@dataclass(frozen=True)
class TwoSided(PoseView):
    """A view of a (T, 2, F) curve, whose two sides change places in the mirror image. Each has a vector of its own.

    The kernel is a sum over the sides, so an arm that the camera could not see does not spoil the other.
    """

    side: PoseView

    @property
    def bounds(self) -> list[int]:
        return [0, 2 * self.side.size]

    def scatter(self, images: np.ndarray) -> np.ndarray:
        return self.side.scatter(images[:, :, 0]) + self.side.scatter(images[:, :, 1])

    def axes(self, scatter: np.ndarray) -> np.ndarray:
        return self.side.axes(scatter)

    def vector(self, curve: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return np.concatenate([self.side.vector(curve[:, side], axes) for side in (0, 1)])

    def width(self, vectors: np.ndarray) -> float:
        return self.side.width(vectors.reshape(2 * len(vectors), -1))

    def kernel(self, a: np.ndarray, b: np.ndarray, *, width: float, mirror: bool) -> np.ndarray:
        sides = self.side.kernel(a.reshape(2 * len(a), -1), b.reshape(2 * len(b), -1), width=width, mirror=False)
        same = sides[::2, ::2] + sides[1::2, 1::2]
        return (same + sides[::2, 1::2] + sides[1::2, ::2]) / 4 if mirror else same / 2


def moment_power(rows: np.ndarray, *, power: float, noise: float) -> np.ndarray:
    """Raise the (d, d) second moments of (T, d) rows to a matrix power. Variances below `noise` are not raised."""
    rows = rows / np.float32(np.sqrt(len(rows)))
    # The T x T products have the same eigenvalues as the d x d moments, so the smaller matrix serves.
    if len(rows) < rows.shape[1]:
        values, vectors = np.linalg.eigh(rows @ rows.T)
        directions = rows.T @ vectors
    else:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        directions = vectors * np.sqrt(values.clip(min=0))
    return np.asarray((directions * (values.clip(min=0) + noise) ** (power - 1)) @ directions.T)


class _Entries(NamedTuple):
    """The upper triangle of a matrix of moments, in the order of the entries' parity."""

    position: np.ndarray
    """In the flat matrix."""
    weight: np.ndarray
    """With these, distances between vectors are those between the matrices."""
    bounds: list[int]


@cache
def _upper_triangle(counts: tuple[int, ...], copies: int, waves: int) -> _Entries:
    parity = np.concatenate([np.tile(np.repeat(np.arange(len(counts)), counts), copies), np.zeros(waves, int)])
    row, column = np.triu_indices(len(parity))
    order = np.argsort(parity[row] ^ parity[column], kind="stable")
    row, column = row[order], column[order]
    bounds = np.searchsorted(parity[row] ^ parity[column], range(len(counts) + 1)).tolist()
    return _Entries(row * len(parity) + column, np.where(row == column, 1, np.sqrt(2)).astype(np.float32), bounds)


@lru_cache(maxsize=256)
def _waves(frames: int) -> np.ndarray:
    phase = np.outer(np.arange(frames) + 0.5, np.pi / frames * np.arange(_WAVES))
    return (_WAVE_HEIGHT * np.cos(phase) * np.sqrt(np.minimum(np.arange(_WAVES) + 1, 2))).astype(np.float32)
