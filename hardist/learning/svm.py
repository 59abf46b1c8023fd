"""Support vector machines on a precomputed Gram matrix."""

import warnings
from collections.abc import Sequence

import numpy as np


def fit_svm(gram: np.ndarray, positive: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """Fit a binary SVM. Return its (n,) signed dual coefficients and its intercept.

    The decision value is `kernel @ coefficients + intercept`.

    The two sides have equal total weight. If one is empty, the machine always answers the other.
    """
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    coefficients = np.zeros(len(gram))
    share = float(np.mean(positive))
    if share in (0, 1):
        return coefficients, 2 * share - 1
    # Identical clips with different labels converge very slowly, and gain nothing from the last steps.
    svm = SVC(C=c, kernel="precomputed", max_iter=max(100_000, 100 * len(gram)))
    with config_context(skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(gram, positive, sample_weight=_weights(positive))
    coefficients[svm.support_] = svm.dual_coef_[0]
    return coefficients, float(svm.intercept_[0])


def fit_one_against_rest(gram: np.ndarray, targets: np.ndarray, cs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Fit a one-vs-rest SVM for each C and class.

    Returns (len(cs), n, classes) coefficients and (len(cs), classes) intercepts.
    """
    gram = np.ascontiguousarray(gram, dtype=np.float64)
    coefficients, intercepts = np.empty((len(cs), *targets.shape)), np.empty((len(cs), targets.shape[1]))
    for column, positive in enumerate(targets.T):
        largest = np.inf
        for row in np.argsort(cs)[::-1]:
            if largest > cs[row]:  # Otherwise the last solution lies within this C's bounds, so it solves this C too.
                dual, intercept = fit_svm(gram, positive, cs[row])
                largest = (np.abs(dual) / _weights(positive)).max()
            coefficients[row, :, column], intercepts[row, column] = dual, intercept
    return coefficients, intercepts


def _weights(positive: np.ndarray) -> np.ndarray:
    share = float(np.mean(positive))
    return np.divide(0.5, np.where(positive, share, 1 - share))
