"""A linear model on the Nystroem feature map, for more clips than an n x n kernel can hold.

A clip is described by its kernel with m landmark clips. Ridge regression on that needs only (m, m) sums, which
blocks of clips give independently, so time is linear in the clips and memory does not depend on them.
"""

import numpy as np

_RIDGES = (0.01, 0.1, 1.0, 10.0)


def block_sums(kernel: np.ndarray, targets: np.ndarray, checking: np.ndarray) -> np.ndarray:
    """Sum the products over the clips that fit and over those that are `checking`, as (2, m + 1, m + 1 + classes)."""
    rows = np.column_stack([kernel, np.ones(len(kernel))])
    sides = [(rows[side], np.where(targets[side], 1.0, -1.0)) for side in (~checking, checking)]
    return np.stack([np.hstack([x.T @ x, x.T @ y]) for x, y in sides])


def solve(sums: np.ndarray, landmark_gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve for (m, classes) coefficients and intercepts, with the ridge that does best on the checking clips."""
    m = len(landmark_gram)
    penalty = np.zeros((m + 1, m + 1))
    # The jitter outweighs float32 rounding, which leaves the Gram matrix of near-identical clips indefinite.
    penalty[:m, :m] = landmark_gram + 1e-4 * np.eye(m)

    def fit(part: np.ndarray, ridge: float) -> np.ndarray:
        return np.linalg.solve(part[:, : m + 1] + ridge * penalty, part[:, m + 1 :])

    def checking_error(ridge: float) -> float:
        weights = fit(sums[0], ridge)
        return float((weights * (sums[1][:, : m + 1] @ weights - 2 * sums[1][:, m + 1 :])).sum())

    weights = fit(sums.sum(axis=0), min(_RIDGES, key=checking_error))
    return weights[:m], weights[m]
