"""Average precision of held-out scores that several folds' models gave."""

import warnings

import numpy as np

from hardist.learning.scoring import average_precision

_FEWEST = 20
"""Clips with a label, and clips without it, that each fold needs for an average precision of its own."""


def class_precisions(scores: np.ndarray, targets: np.ndarray, folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Compute each class's average precision: the mean over the folds if all are large, and otherwise on all rows.

    Two models' scores are on slightly different scales, so large folds are best ranked apart. But the precision of a
    short ranking is too high: in a fold without negatives it is 100%, whatever the scores.

    Parameters
    ----------
    scores, targets
        (rows, classes), float and bool.
    folds
        (rows,) the fold that held each row out.
    weights
        (draws, rows) how many times each row counts.

    Returns
    -------
    ndarray
        (classes, draws), with NaN where a class has no clip, or every clip.

    Examples
    --------
    >>> scores, targets = np.array([[0.1], [0.2], [0.3], [0.4]]), np.array([[True], [True], [False], [False]])
    >>> class_precisions(scores, targets, np.array([0, 0, 1, 1]), np.ones((1, 4))).round(2).tolist()
    [[0.42]]
    """
    by_fold = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    precisions = []
    for column, positive in zip(scores.T, targets.T, strict=True):
        large = all(_FEWEST <= positive[rows].sum() <= len(rows) - _FEWEST for rows in by_fold)
        rankings = by_fold if large else [np.arange(len(folds))]
        precisions.append(known_mean(np.array([_ranked(column[r], positive[r], weights[:, r]) for r in rankings])))
    return np.array(precisions)


def known_mean(values: np.ndarray) -> np.ndarray:
    """Average over the first axis, ignoring NaN. Where all values are NaN, so is the result."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice")
        return np.asarray(np.nanmean(values, axis=0))


def _ranked(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.where(weights @ ~positive > 0, average_precision(scores, positive, weights), np.nan)
