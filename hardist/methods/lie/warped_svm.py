"""One-vs-rest linear SVMs on the Fourier pyramids of curves that are warped to the class's nominal curve.

A pyramid of bone pairs has over 100,000 numbers, so pyramids are made a few columns at a time and never all held.
"""

from collections.abc import Iterator

import numpy as np

from hardist.learning.svm import fit_svm
from hardist.methods.lie.dtw import warp_paths
from hardist.vision.pyramid import fourier_pyramid

_COLUMNS = 192
"""How many columns are made at once: a multiple of every feature's width, which is 1, 2, 3 or 6."""
_CLIPS = 64
"""How many curves are scored at once."""
_MINING_ROUNDS = 3


def warped_pyramids(curves: np.ndarray, nominal: np.ndarray) -> Iterator[np.ndarray]:
    """Warp (n, T, d) curves, and yield their (n, coefficients, d) pyramids a few columns at a time."""
    return _pyramids(curves, np.arange(len(curves)), warp_paths(curves, nominal))


def decision_values(curves: np.ndarray, nominal: np.ndarray, weights: np.ndarray, intercept: float) -> np.ndarray:
    """Compute (n,) decision values from the (coefficients, d) weights of `fit_class`."""
    values = np.full(len(curves), float(intercept))
    for first in range(0, len(curves), _CLIPS):
        runs = warped_pyramids(curves[first : first + _CLIPS], nominal)
        for pyramids, run in zip(runs, _runs(weights), strict=True):
            values[first : first + _CLIPS] += np.vecdot(pyramids.reshape(len(pyramids), -1), run.ravel())
    return values


def fit_class(
    curves: np.ndarray, nominal: np.ndarray, positive: np.ndarray, keep: np.ndarray, *, c: float, working_set: int
) -> tuple[np.ndarray, float]:
    """Fit one class's SVM. Return its (coefficients, d) weights, 0 outside the (d,) bool `keep`, and its intercept.

    The kernel is scaled to a mean diagonal of 1, so `c` means the same for any curves. Of more than `working_set`
    clips, the SVM first sees a sample, and then its support vectors with the clips that it fits worst.
    """
    paths = warp_paths(curves, nominal)
    if len(curves) <= working_set:
        return _fit(curves, np.arange(len(curves)), paths, positive, keep, c)[:2]
    sides = np.flatnonzero(positive), np.flatnonzero(~positive)
    rows = np.concatenate(
        [side[:: -(-2 * len(side) // working_set)][: working_set // 2] for side in sides if len(side)]
    )
    for _ in range(_MINING_ROUNDS):
        weights, intercept, support = _fit(curves, rows, paths, positive, keep, c)
        margins = np.where(positive, 1, -1) * decision_values(curves, nominal, weights, intercept)
        margins[support] = -np.inf
        rows = np.argsort(margins, kind="stable")[:working_set]
    return _fit(curves, rows, paths, positive, keep, c)[:2]


def _fit(
    curves: np.ndarray, rows: np.ndarray, paths: np.ndarray, positive: np.ndarray, keep: np.ndarray, c: float
) -> tuple[np.ndarray, float, np.ndarray]:
    gram = np.zeros((len(rows), len(rows)))
    means = []
    for pyramids, kept in zip(_pyramids(curves, rows, paths), _runs(keep), strict=True):
        # Centring changes no SVM with an intercept, and makes float32 exact enough.
        means.append(pyramids.mean(axis=0))
        pyramids -= means[-1]
        flat = (pyramids if kept.all() else pyramids[..., kept]).reshape(len(rows), -1)
        gram += flat @ flat.T
    variance = gram.trace() / len(rows) + 1e-12
    gram /= variance
    dual, intercept = fit_svm(gram, positive[rows], c)
    # One row at least, so that a class with no other side still gives weights of the right shape.
    used = np.flatnonzero((dual != 0) | (np.arange(len(rows)) == 0))
    dual = (dual[used] / variance).astype(np.float32)
    mean = np.hstack(means)
    runs = zip(_pyramids(curves, rows[used], paths), means, strict=True)
    weights = np.hstack([np.tensordot(dual, pyramids - centre, 1) for pyramids, centre in runs]) * keep
    return weights, intercept - float(np.sum(weights * mean, dtype=float)), rows[used]


def _pyramids(curves: np.ndarray, rows: np.ndarray, paths: np.ndarray) -> Iterator[np.ndarray]:
    return (fourier_pyramid(run[rows[:, None], paths[rows]]) for run in _runs(curves))


def _runs(array: np.ndarray) -> list[np.ndarray]:
    return [array[..., first : first + _COLUMNS] for first in range(0, array.shape[-1], _COLUMNS)]
