"""How well linear SVMs, one for each class, do on held-out clips when they see only some of the features.

A linear kernel is a sum of one Gram block for each feature, so the kernels of a whole batch of masks are one matrix
product, however long the features are. Each SVM starts from the solution for all features, which is near its own.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hardist.core.compiled import compiled

TOLERANCE = 0.01
"""The solver stops when no pair of clips breaks the optimality conditions by more than this share of the margin."""
MOST_CLIPS = 1024
"""The most clips in a problem."""

_TINY = 1e-12
_SOFTNESS = 0.25
"""The margin that turns a near miss into a near hit. A clean hit has a margin of 2."""


class Problem(NamedTuple):
    """One class against the rest, in n clips, under several plans. A plan is a list of folds."""

    blocks: np.ndarray
    """(features, entries): each feature's Gram matrix, as the upper triangle of the rows that train."""
    variances: np.ndarray
    """(features,): the blocks' mean diagonals. Every kernel is scaled to a mean diagonal of 1."""
    signs: np.ndarray
    """(n,): 1 in the class and -1 outside it."""
    bounds: list[np.ndarray]
    """For each plan, (folds, n): each clip's C, which is 0 where the fold does not train on it."""
    starts: list[np.ndarray]
    """For each plan, (folds, n): the signed dual coefficients with all features."""


def make_problem(
    features: Iterable[np.ndarray], count: int, positive: np.ndarray, plans: Sequence[np.ndarray], *, c: float
) -> Problem:
    """Build a problem from `count` features of shape (n, length) and plans of shape (folds, n), true where a clip
    trains.

    Clips that train no fold should come last: their products with each other are then left out.
    """
    if len(positive) > MOST_CLIPS:
        raise ValueError(f"A problem has at most {MOST_CLIPS} clips, not {len(positive)}.")
    rows = np.flatnonzero(np.concatenate(plans).any(axis=0))[-1] + 1
    upper = np.flatnonzero(np.triu(np.ones((rows, len(positive)), bool)))
    blocks, variances = np.empty((count, len(upper)), np.float32), np.empty(count, np.float32)
    for feature, values in enumerate(features):
        centred = values - values[:rows].mean(axis=0)
        gram = centred[:rows] @ centred.T
        blocks[feature] = gram.take(upper)
        variances[feature] = gram.trace() / rows
    signs = np.where(positive, 1, -1).astype(np.float32)
    whole = blocks.sum(axis=0) / (variances.sum() + _TINY)
    bounds = [_balanced(trains, positive, c) for trains in plans]
    starts = [np.zeros_like(bound) for bound in bounds]
    for bound, start in zip(bounds, starts, strict=True):
        _solve_folds(whole, signs, bound, start)
    return Problem(blocks, variances, signs, bounds, starts)


def held_out_scores(masks: np.ndarray, problems: Sequence[Problem], *, plan: int) -> np.ndarray:
    """Score each clip under (masks, features) bool masks, in the last fold that leaves it out.

    Returns (masks, n, classes) decision values.
    """
    kept = masks.astype(np.float32)
    scores = np.empty((len(masks), len(problems[0].signs), len(problems)), np.float32)
    for column, (blocks, variances, signs, bounds, starts) in enumerate(problems):
        for row, gram in enumerate(kept / (kept @ variances + _TINY)[:, None] @ blocks):
            scores[row, :, column] = _solve_folds(gram, signs, bounds[plan], starts[plan].copy())
    return scores


def margins(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute by how much each clip's worst true class beats its best other class, as (..., n).

    A side with no class counts as 0.
    """
    worst_true = np.where(targets, scores, np.inf).min(axis=-1)
    best_other = np.where(targets, -np.inf, scores).max(axis=-1)
    return np.where(targets.any(axis=1), worst_true, 0) - np.where(targets.all(axis=1), 0, best_other)


def soft_errors(clip_margins: np.ndarray) -> np.ndarray:
    """Turn `margins` into smooth errors, from 1 for a clear miss to 0 for a clear hit."""
    return (1 - np.tanh(clip_margins / (2 * _SOFTNESS), dtype=float)) / 2


def _balanced(trains: np.ndarray, positive: np.ndarray, c: float) -> np.ndarray:
    """Compute each clip's C, so that the two sides of a fold weigh the same."""
    total = trains.sum(axis=1, keepdims=True)
    positives = (trains & positive).sum(axis=1, keepdims=True)
    side = np.where(positive, positives, total - positives)
    return (trains * c * total / (2 * side.clip(min=1))).astype(np.float32)


@compiled
def _solve_folds(packed: np.ndarray, signs: np.ndarray, bounds: np.ndarray, duals: np.ndarray) -> np.ndarray:
    """Solve every fold from `duals`, in place, and return the held-out decision values."""
    count = len(signs)
    gram, diagonal = np.empty((count, count), np.float32), np.zeros(count, np.float32)
    rows = entry = 0
    while entry < len(packed):
        diagonal[rows] = packed[entry]
        for column in range(rows, count):
            gram[rows, column] = gram[column, rows] = packed[entry + column - rows]
        entry += count - rows
        rows += 1
    scores = np.zeros(count, np.float32)
    for fold in range(len(bounds)):
        residuals, intercept = _solve(gram, diagonal, rows, signs, bounds[fold], duals[fold])
        for i in range(count):
            if bounds[fold, i] == 0:
                scores[i] = signs[i] - residuals[i] + intercept
    return scores


@compiled
def _solve(
    gram: np.ndarray, diagonal: np.ndarray, rows: int, signs: np.ndarray, bounds: np.ndarray, dual: np.ndarray
) -> tuple[np.ndarray, float]:
    """Solve an SVM by sequential minimal optimisation (SMO) with second-order pairs (Fan, Chen and Lin 2005).

    Returns signs - gram @ dual, which it keeps for the held-out clips too, and the intercept.
    """
    residuals, low, high = signs.copy(), np.empty(rows, np.float32), np.empty(rows, np.float32)
    for i in range(rows):
        low[i], high[i] = min(signs[i] * bounds[i], 0), max(signs[i] * bounds[i], 0)
        if dual[i] != 0:
            for k in range(len(signs)):
                residuals[k] -= dual[i] * gram[i, k]
    rising, falling, gains = np.empty(rows, np.float32), np.empty(rows, np.float32), np.empty(rows, np.float32)
    minus_infinity, zero, tiny = np.float32(-np.inf), np.float32(0), np.float32(_TINY)
    top = bottom = zero
    for _ in range(100 * rows):
        for k in range(rows):
            residual = residuals[k]
            rising[k] = residual if dual[k] < high[k] else minus_infinity
            falling[k] = -residual if dual[k] > low[k] else minus_infinity
        i = _argmax(rising)
        top, bottom = rising[i], -falling[_argmax(falling)]
        if top - bottom < TOLERANCE:
            break
        diagonal_i = diagonal[i]
        for k in range(rows):
            gap = max(top + falling[k], zero)
            gains[k] = gap * gap / max(diagonal_i + diagonal[k] - gram[i, k] - gram[i, k], tiny)
        j = _argmax(gains)
        step = min(gains[j] / (top + falling[j]), high[i] - dual[i], dual[j] - low[j])
        dual[i], dual[j] = min(dual[i] + step, high[i]), max(dual[j] - step, low[j])
        for k in range(len(signs)):
            residuals[k] -= step * (gram[i, k] - gram[j, k])
    if top > minus_infinity and bottom < -minus_infinity:
        return residuals, float(top + bottom) / 2
    # The fold lacks a side, so every clip gets the sign of the other.
    return residuals, 1.0 if top > minus_infinity else -1.0


@compiled
def _argmax(values: np.ndarray) -> int:
    """Find the position of the largest of at most `MOST_CLIPS` float32 values, compared to four digits.

    Unlike a plain search, a maximum of integers vectorises. So each value becomes an integer of the same rank, with
    its position in place of its last bits.
    """
    best = np.int32(-(2**31))
    for k in range(len(values)):
        bits = np.float32(values[k]).view(np.int32)
        best = max(best, np.int32((bits ^ (bits >> 31 & 0x7FFFFFFF)) & -MOST_CLIPS | k))
    return int(best & (MOST_CLIPS - 1))
