"""How likely a segment is to be right, meaning that it would count for F1@0.5: a logistic model of its evidence."""

import numpy as np
from scipy.special import expit

from hardist.core.segments import Segments
from hardist.timelines.head.decoding import TierEvidence

_PRIOR = np.array([0, 0.4, 0.5, 0.2, 0.2, 0])
"""The coefficients that stand where there are few held-out segments to say otherwise."""
_PRIOR_WEIGHT = np.array([0.05, 4, 4, 4, 4, 4])
_STEPS = 200


def covariates(evidence: TierEvidence, found: Segments) -> np.ndarray:
    """(segments, 6): 1, the action's log odds, how it stands out, its start, its end, and its log length."""
    rows = []
    for start, end, label in zip(*evidence.in_steps(found), found.label, strict=True):
        beside = (end - start) // 2 + 1
        inside = np.exp(evidence.classes[start:end, label]).clip(0.01, 0.99)
        around = np.exp(evidence.classes[max(start - beside, 0) : end + beside, label]).clip(0.01, 0.99)
        odds, contrast = inside.mean() / (1 - inside.mean()), 4 * inside.sum() / around.sum() - 3
        edges = evidence.boundaries[[0, 1], [start, end]].clip(min=-5)
        rows.append([1, np.log(odds), contrast, *edges, np.log((end - start) / 12)])
    return np.array(rows).reshape(-1, len(_PRIOR))


def fit_probability(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The coefficients for `covariates`, from held-out segments and whether each was right.

    The targets are Platt's, so that a few segments that were all right do not promise certainty.
    """
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    # Böhning's bound on the curvature makes every step a safe one.
    curvature = rows.T @ rows / 4 + np.diag(_PRIOR_WEIGHT)
    coefficients = _PRIOR.copy()
    for _ in range(_STEPS):
        gradient = rows.T @ (expit(rows @ coefficients) - targets) + _PRIOR_WEIGHT * (coefficients - _PRIOR)
        coefficients -= np.linalg.solve(curvature, gradient)
    return coefficients
