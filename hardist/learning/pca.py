"""Principal component analysis (PCA) of rows that stay on the workers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hardist.core.pool import Held, Pool


class Components(NamedTuple):
    """`(rows - mean) @ axes.T` has independent columns with these `variances`, largest first."""

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray


def principal_components(pool: Pool, blocks: Sequence[Held], count: int) -> Components:
    """Find the first `count` components of the (rows, d) blocks, from second moments summed over the workers."""
    return pool.call(_decompose, pool.share(pool.sum(_moments, blocks)), count)


def _moments(block: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    # Products are taken about the block's own mean, where float32 is exact enough.
    mean = block.sum(axis=0, dtype=np.float64) / max(len(block), 1)
    centred = np.subtract(block, mean, dtype=np.float32)
    return len(block), len(block) * mean, centred.T @ centred + len(block) * np.outer(mean, mean)


def _decompose(moments: tuple[int, np.ndarray, np.ndarray], count: int) -> Components:
    from scipy.linalg import eigh

    rows = max(moments[0], 1)
    total = moments[1]
    products = moments[2]
    mean = total / rows
    size = len(total)
    values, vectors = eigh(products / rows - np.outer(mean, mean), subset_by_index=(max(size - count, 0), size - 1))
    arrays = mean, vectors.T[::-1], values[::-1].clip(min=0)
    return Components(*(np.ascontiguousarray(array, dtype=np.float32) for array in arrays))
