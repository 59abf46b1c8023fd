"""From a view's curve to a vector whose length does not depend on the clip's, and the kernel between such vectors.

A curve is reduced to a few principal axes, and the vector holds the second moments of the result and of its velocity.
Each axis either stays or changes its sign when the clip is mirrored, and so does each entry of the vector. One vector
thus stands for the mirror image too, and likewise for the clip with its two people swapped.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import hadamard

from hardist.methods.pose.channels import change

_VELOCITY = 3
"""Velocities are given as the distance covered in so many frames, which is near the spread of the positions."""
_POWER = 0.4
"""Moments are raised to this matrix power, so that a small movement of the hands counts beside a large one."""
_NOISE = 5e-4
"""Variances below this, about two centimetres squared, are not raised."""
_USUAL_VARIANCE = 0.05
"""Axes with less are stretched, and those with more are shrunk, halfway to this."""
_WAVES, _WAVE_HEIGHT = 3, 0.2
"""Cosines over the clip, of no, half a and one period. Their moments with the curve tell what happens when."""


@dataclass(frozen=True)
class MomentView:
    """One view's way from curves to vectors.

    An image of a clip is numbered by bits: 1 for mirrored, 2 for swapped. An axis or an entry has a parity of the same
    bits, for the changes that turn its sign.
    """

    counts: tuple[int, ...]
    """How many axes of each parity: two counts, or four for a pair of people."""
    centred: bool = False
    """Whether each clip's mean is taken away, which leaves only its movement."""

    def scatter(self, images: np.ndarray) -> np.ndarray:
        """(parities, F + 1, F + 1) sums for `axes`, from the (images, T, F) curves of one clip. Clips count alike."""
        rows = images[:, :: -(-images.shape[1] // 16)].astype(np.float64)
        rows = np.concatenate([rows, np.ones((*rows.shape[:2], 1))], axis=2)
        parts = np.tensordot(hadamard(len(rows)) / len(rows), rows, axes=1)
        return np.asarray(parts.mT @ parts / rows.shape[1])

    def axes(self, scatter: np.ndarray) -> np.ndarray:
        """(F + 1, axes) the leading axes of each parity, from summed `scatter`. The last row is their offset."""
        moments = scatter / max(scatter[0, -1, -1], 1)
        axes = []
        for own, count in zip(moments, self.counts, strict=True):
            mean = own[-1, :-1]
            values, vectors = np.linalg.eigh(own[:-1, :-1] - np.outer(mean, mean))
            values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
            gain = 1 if self.centred else (_USUAL_VARIANCE / (values.clip(min=0) + _NOISE)) ** 0.25
            vectors = vectors * gain * (values > 1e-9)  # An axis along which nothing varies has no parity.
            axes.append(np.pad(np.vstack([vectors, -mean @ vectors]), ((0, 0), (0, count - len(values)))))
        return np.hstack(axes).astype(np.float32)

    def vector(self, curve: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """(size,) of norm 1, or less if next to nothing happens, with its entries in the order of their parity."""
        reduced = curve @ axes[:-1] + axes[-1]
        states = [reduced, _VELOCITY * change(reduced)]
        rows = np.concatenate(states if self.centred else [*states, _waves(len(curve))], axis=1)
        rows = rows - rows.mean(axis=0) if self.centred else rows
        position, weight, _ = self._entries
        entries = moment_power(rows, power=_POWER, noise=_NOISE).ravel()[position] * weight
        return np.asarray(entries / max(np.sqrt(entries @ entries), _NOISE**_POWER))

    @property
    def size(self) -> int:
        return len(self._entries[0])

    def width(self, vectors: np.ndarray) -> float:
        """The mean squared distance between the vectors that are not zero."""
        present = vectors[vectors.any(axis=1)].astype(np.float32)
        width = 2 * float(present.var(axis=0).sum()) if len(present) else 0
        return width if width > 1e-4 else 1

    def kernel(self, a: np.ndarray, b: np.ndarray, *, width: float, mirror: bool) -> np.ndarray:
        """The (len(a), len(b)) Gaussian kernel, as the mean over the images of b: all, or those not mirrored."""
        a, b = a.astype(np.float32), b.astype(np.float32)
        scale = np.float32(1 / width)
        base = -scale * (np.vecdot(a, a)[:, None] + np.vecdot(b, b))
        products = [(2 * scale * a[:, start:end]) @ b[:, start:end].T for start, end in pairwise(self._entries[2])]
        images = hadamard(len(self.counts))[:: 1 if mirror else 2]
        gram = np.zeros_like(base)
        for signs in images:
            exponent = base.copy()
            for sign, product in zip(signs, products, strict=True):
                (np.add if sign > 0 else np.subtract)(exponent, product, out=exponent)
            gram += np.exp(exponent, out=exponent)
        return gram / len(images)

    @cached_property
    def _entries(self) -> tuple[np.ndarray, np.ndarray, list[int]]:
        return _upper_triangle(self.counts, 0 if self.centred else _WAVES)


def moment_power(rows: np.ndarray, *, power: float, noise: float) -> np.ndarray:
    """(d, d) the second moments of (T, d) rows, to a matrix power. Variances below `noise` are not raised."""
    rows = rows / np.float32(np.sqrt(len(rows)))
    # The T x T products have the same eigenvalues as the d x d moments, so the smaller matrix serves.
    if len(rows) < rows.shape[1]:
        values, vectors = np.linalg.eigh(rows @ rows.T)
        directions = rows.T @ vectors
    else:
        values, vectors = np.linalg.eigh(rows.T @ rows)
        directions = vectors * np.sqrt(values.clip(min=0))
    return np.asarray((directions * (values.clip(min=0) + noise) ** (power - 1)) @ directions.T)


@cache
def _upper_triangle(counts: tuple[int, ...], waves: int) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each entry's position in the flat matrix and its weight, by parity, and where each parity's entries begin."""
    parity = np.concatenate([np.tile(np.repeat(np.arange(len(counts)), counts), 2), np.zeros(waves, int)])
    row, column = np.triu_indices(len(parity))
    own = parity[row] ^ parity[column]
    order = np.argsort(own, kind="stable")
    weight = np.where(row == column, 1, np.sqrt(2)).astype(np.float32)  # Distances are then the matrices' own.
    return (
        (row * len(parity) + column)[order],
        weight[order],
        np.searchsorted(own[order], range(len(counts) + 1)).tolist(),
    )


def _waves(frames: int) -> np.ndarray:
    phase = np.outer(np.arange(frames) + 0.5, np.pi / frames * np.arange(_WAVES))
    return (_WAVE_HEIGHT * np.cos(phase) * np.sqrt(np.minimum(np.arange(_WAVES) + 1, 2))).astype(np.float32)
