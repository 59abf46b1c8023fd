"""Independent subspace analysis (Hyvärinen and Hoyer 2000) of whitened rows that stay on the workers.

It looks for orthonormal filters W whose responses, pooled in groups of `size`, are as sparse as can be:

    minimise the mean over rows z of  the sum over subspaces S of  sqrt(EPSILON + sum over i in S of (w_i . z)^2)

Filters have the shape (size, subspaces, d). Size 1 is independent component analysis.
"""

from collections.abc import Sequence

import numpy as np

from hardist.core.pool import Held, Pool

EPSILON = 1e-4
MOMENTUM = 0.7
TURN = 0.5
"""How far each of the early steps moves a filter, as a root mean square."""
STEPS_A_PASS = 8
"""A step sees one row in this many."""
UNGROUPED = 0.3
"""The share of the steps that is taken before the filters are put into subspaces."""


def independent_subspaces(
    pool: Pool, blocks: Sequence[Held], *, dimensions: int, size: int, steps: int, seed: int
) -> np.ndarray:
    """Learn (size, dimensions / size, dimensions) float32 orthonormal filters from (rows, dimensions) float32 blocks.

    This is projected gradient descent with momentum, on a part of every block at each step. Steps have a set length,
    so that nothing depends on the scale of the gradient, and it falls to zero during the second half.
    Descent cannot move a filter from one subspace to another. So the first steps seek independent components, and
    those whose magnitudes rise and fall together then make up the subspaces.
    """
    shape = 1, dimensions, dimensions
    filters = orthonormal(np.random.default_rng(seed).standard_normal((dimensions, dimensions))).astype(np.float32)
    velocity = np.zeros_like(filters)
    for step in range(steps):
        if step == int(UNGROUPED * steps) and size > 1:
            order = _regrouped(_dependence(pool, blocks, filters), size)
            filters, velocity = filters[order], velocity[order][:, order]
            shape = size, dimensions // size, dimensions
        _, gradient = pool.sum(_part_objective, blocks, filters.reshape(shape), step % STEPS_A_PASS)
        rotation = gradient.reshape(filters.shape) @ filters.T
        velocity = MOMENTUM * velocity + rotation - rotation.T
        speed = max(float(np.linalg.norm(velocity)) / dimensions**0.5, 1e-12)
        filters = orthonormal(filters - TURN * min(1, 2 * (1 - step / steps)) / speed * velocity @ filters)
    return filters.reshape(shape)


def objective(rows: np.ndarray, filters: np.ndarray) -> tuple[float, np.ndarray]:
    """Compute the objective, summed over (n, d) rows, and its gradient with respect to the filters."""
    linear = responses(rows, filters)
    norms = np.sqrt(np.einsum("nis,nis->ns", linear, linear) + EPSILON)
    linear /= norms[:, None]
    gradient = linear.reshape(len(rows), filters[..., 0].size).T @ rows
    return float(norms.sum(dtype=np.float64)), gradient.reshape(filters.shape)


def responses(rows: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Compute the paper's simple units s_i for (n, d) rows, as (n, size, subspaces)."""
    return (rows @ filters.reshape(-1, filters.shape[-1]).T).reshape(len(rows), *filters.shape[:-1])


def orthonormal(matrix: np.ndarray) -> np.ndarray:
    """Find the nearest matrix with orthonormal rows: (W W^T)^(-1/2) W."""
    values, vectors = np.linalg.eigh(matrix @ matrix.T)
    return vectors / np.sqrt(values) @ (vectors.T @ matrix)


def _dependence(pool: Pool, blocks: Sequence[Held], filters: np.ndarray) -> np.ndarray:
    """Compute the (k, k) correlation between the magnitudes of k filters' responses, with zeros on the diagonal."""
    rows, total, products = pool.sum(_magnitude_moments, blocks, filters)
    covariance = products - np.outer(total, total) / max(rows, 1)
    spread = np.sqrt(covariance.diagonal().clip(min=1e-6))
    return covariance / np.outer(spread, spread) * (1 - np.eye(len(filters)))


def _magnitude_moments(block: np.ndarray, filters: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    magnitudes = np.abs(block @ filters.T)
    return len(block), magnitudes.sum(axis=0, dtype=np.float64), magnitudes.T @ magnitudes


def _regrouped(dependence: np.ndarray, size: int) -> np.ndarray:
    """Order the filters so that no exchange of two adds to the dependence within subspaces."""
    count = len(dependence)
    order = np.arange(count)
    subspace = np.arange(count) % (count // size)
    for _ in range(count):
        between = dependence[order][:, order]
        ties = between.reshape(count, size, -1).sum(axis=1)[:, subspace]
        # What filter i would gain in the place of filter j.
        gains = ties - between - ties.diagonal()[:, None]
        gains = np.where(subspace == subspace[:, None], 0, gains + gains.T)
        i, j = divmod(int(gains.argmax()), count)
        if gains[i, j] < 1e-6:
            break
        order[[i, j]] = order[[j, i]]
    return order


def _part_objective(block: np.ndarray, filters: np.ndarray, part: int) -> tuple[float, np.ndarray]:
    return objective(block[part::STEPS_A_PASS], filters)
