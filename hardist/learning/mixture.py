"""A Gaussian mixture with diagonal covariances, fitted by the same map-reduce as K-means.

In each step of expectation maximisation every block sends its rows' moments by component, and their total gives the
new mixture. A mixture is `weights` (K,), `means` (K, d) and `variances` (K, d).
"""

from collections.abc import Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.compiled import compiled
from hardist.core.pool import Held, Pool
from hardist.learning.kmeans import count_rows, kmeans

_LEAST_VARIANCE = 0.02
_ROWS_A_COMPONENT = 50
_TOLERANCE = 0.01
"""Steps end once one raises a row's mean log likelihood by less than this."""
_NEGLIGIBLE = 9
"""A component that is less likely than a row's best by this many nats gets none of the row."""
_CHUNK = 1024


def fit_mixture(
    pool: Pool, blocks: Sequence[Held], components: int, *, seed: int, signs: np.ndarray | None = None, steps: int = 12
) -> Arrays:
    """Fit a mixture to (rows, d) blocks whose columns have about unit variance. Few rows get fewer components.

    With `signs` (d,) of 1 and -1, the rows count together with their reflections `signs * rows`, at no further cost.
    Then the second half of the components is the reflection of the first.
    """
    copies = 1 if signs is None else 2
    rows = count_rows(pool, blocks)
    free = max(min(components // copies, rows // _ROWS_A_COMPONENT), 1)
    centres = kmeans(pool, blocks, free, seed=seed, steps=2)["centres"]
    mixture = _completed(np.ones(len(centres)), centres, np.ones_like(centres), signs)
    before = -np.inf
    for _ in range(steps if rows else 0):
        counts, sums, squares, likelihood = pool.sum(moments, blocks, mixture)
        if signs is not None:
            counts, sums, squares = _folded(counts, 1), _folded(sums, signs), _folded(squares, 1)
        # One pseudo-row at the current mean keeps alive a component that has lost all its rows.
        means, variances = mixture["means"][: len(counts)], mixture["variances"][: len(counts)]
        counts, sums, squares = counts + 1, sums + means, squares + means**2 + variances
        means = sums / counts[:, None]
        mixture = _completed(counts, means, squares / counts[:, None] - means**2, signs)
        if likelihood - before < _TOLERANCE * rows:
            break
        before = likelihood
    return mixture


def moments(rows: np.ndarray, mixture: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Do the expectation step.

    Returns each component's share of the rows (K,), of their sum and of their squares (K, d), and the rows'
    log-likelihood.
    """
    weights, means, variances = mixture["weights"], mixture["means"], mixture["variances"]
    slopes = np.hstack([means / variances, -0.5 / variances]).T
    offsets = np.log(weights) - 0.5 * (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
    counts = np.zeros(len(weights))
    totals = np.zeros(slopes.shape[::-1])
    likelihood = 0.0
    for start in range(0, len(rows), _CHUNK):
        chunk = rows[start : start + _CHUNK]
        powers = np.hstack([chunk, chunk * chunk], dtype=np.float32)
        densities = powers @ slopes + offsets
        best = densities.max(axis=1)
        likelihood += _share_out(powers, densities, best, counts, totals)
    sums, squares = np.hsplit(totals, 2)
    return counts, sums, squares, likelihood


def _folded(totals: np.ndarray, signs: np.ndarray | int) -> np.ndarray:
    original, reflected = np.split(totals, 2)
    return original + signs * reflected


def _completed(counts: np.ndarray, means: np.ndarray, variances: np.ndarray, signs: np.ndarray | None) -> Arrays:
    if signs is not None:
        counts, means, variances = np.tile(counts, 2), np.vstack([means, signs * means]), np.tile(variances, (2, 1))
    mixture = {"weights": counts / counts.sum(), "means": means, "variances": variances.clip(min=_LEAST_VARIANCE)}
    return {name: array.astype(np.float32) for name, array in mixture.items()}


@compiled
def _share_out(
    powers: np.ndarray, densities: np.ndarray, best: np.ndarray, counts: np.ndarray, totals: np.ndarray
) -> float:
    """Add each row to the few components that may have made it, by their log `densities`."""
    likely, odds = np.empty(len(counts), np.int64), np.empty(len(counts))
    likelihood = 0.0
    for n in range(len(powers)):
        candidates = 0
        total = 0.0
        for k in range(len(counts)):
            likely[candidates] = k
            candidates += densities[n, k] > best[n] - _NEGLIGIBLE
        for i in range(candidates):
            odds[i] = np.exp(densities[n, likely[i]] - best[n])
            total += odds[i]
        likelihood += best[n] + np.log(total)
        for i in range(candidates):
            k = likely[i]
            share = odds[i] / total
            counts[k] += share
            row, into = powers[n], totals[k]
            for j in range(len(row)):
                into[j] += share * row[j]
    return likelihood
