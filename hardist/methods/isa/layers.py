"""Layers of whitening and ISA, and their convolutional stack (Le et al. 2011).

A layer is named arrays: the `mean` of its input, (d,), and `filters`, (size, subspaces, d), into which the whitening
and the removal of each row's own mean are folded. `axes`, (components / 2, d), are its first whitening rows.
"""

from collections.abc import Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.compiled import compiled
from hardist.core.pool import Held, Pool
from hardist.learning.pca import principal_components
from hardist.methods.isa.subspaces import EPSILON, independent_subspaces, responses

VARIANCE_FLOOR = 1e-6
"""Added to every variance, as a share of the largest, so that whitening does not blow up rounding errors."""
ROWS_AT_ONCE = 1024
"""Enough to feed BLAS, and few enough for their float32 copy to stay in the cache."""


def training_rows(parts: np.ndarray, below: Sequence[Arrays]) -> np.ndarray:
    """Compute the (n, d) float16 input of the layer above those `below`, from (n, parts, pixels) blocks.

    Each row has its mean subtracted.
    """
    rows = convolve(parts, below[0]) if below else parts[:, 0].astype(np.float32)
    return (rows - rows.mean(axis=1, keepdims=True)).astype(np.float16)


def whiten(pool: Pool, blocks: Sequence[Held], components: int) -> tuple[np.ndarray, np.ndarray, list[Held]]:
    """Whiten `training_rows` by PCA. Return their mean, the (components, d) whitening matrix and the new blocks."""
    mean, axes, variances = principal_components(pool, blocks, components)
    deviations = np.sqrt(variances + VARIANCE_FLOOR * variances.max(initial=1))
    axes = (axes - axes.mean(axis=1, keepdims=True)) / deviations[:, None]
    return mean, axes, pool.hold(_project, blocks, mean, pool.share(axes))


def fit_layer(pool: Pool, blocks: Sequence[Held], *, components: int, size: int, steps: int, seed: int) -> Arrays:
    """Fit a layer to blocks of `training_rows`."""
    mean, axes, white = whiten(pool, blocks, components)
    filters = independent_subspaces(pool, white, dimensions=components, size=size, steps=steps, seed=seed)
    return {"mean": mean, "filters": filters @ axes, "axes": axes[: components // 2]}


def descriptors(parts: np.ndarray, layers: Sequence[Arrays]) -> np.ndarray:
    """Describe (n, parts, pixels) uint8 blocks by the top layer's activations, as (n, d) float32.

    With two layers, the first layer's activations follow, on their leading principal axes.
    """
    rows = convolve(parts, layers[0])
    if len(layers) == 1:
        return rows
    filters, axes, mean = (layers[1][name] for name in ("filters", "axes", "mean"))
    pooled = np.empty((len(rows), filters.shape[1]), np.float32)
    _activate(responses(rows, filters), filters @ mean, pooled)
    return np.hstack([pooled, rows @ axes.T - axes @ mean])


def layer_weights(variances: np.ndarray, top_columns: int, top_share: float) -> np.ndarray:
    """Compute (d,) factors that give the top layer its share of the (d,) variances of two-layer `descriptors`."""
    top = np.arange(len(variances)) < top_columns
    wanted = np.where(top, top_share, 1 - top_share) * variances.sum()
    actual = np.where(top, variances[top].sum(), variances[~top].sum())
    return np.sqrt(wanted / (actual + EPSILON)).astype(np.float32)


def convolve(parts: np.ndarray, layer: Arrays) -> np.ndarray:
    """Apply the first layer to each part of (n, parts, pixels) blocks, giving (n, parts * subspaces) float32."""
    filters = layer["filters"]
    rows = parts.reshape(-1, parts.shape[2])
    offsets = filters @ layer["mean"]
    activations = np.empty((len(rows), filters.shape[1]), np.float32)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        batch = slice(start, start + ROWS_AT_ONCE)
        _activate(responses(rows[batch].astype(np.float32), filters), offsets, activations[batch])
    return activations.reshape(len(parts), parts.shape[1] * filters.shape[1])


@compiled
def _activate(linear: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Write the root of each subspace's norm to `out`. The root keeps blocks of very high contrast from dominating."""
    for n in range(len(linear)):
        energies = out[n]
        energies[:] = EPSILON
        for i in range(linear.shape[1]):
            for s in range(len(energies)):
                energies[s] += (linear[n, i, s] - offsets[i, s]) ** 2
        for s in range(len(energies)):
            energies[s] = np.sqrt(np.sqrt(energies[s]))


def _project(block: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.subtract(block, mean, dtype=np.float32) @ axes.T
