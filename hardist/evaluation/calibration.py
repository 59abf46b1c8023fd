"""From scores to probabilities: temperature scaling for one label a clip, and Platt scaling for several."""

import numpy as np


def probabilities(scores: np.ndarray, calibration: tuple[float, float], multilabel: bool) -> np.ndarray:
    """Turn scores into (clips, classes) probabilities, with the slope and offset that `calibrate` found."""
    return np.exp(_log_probabilities(calibration[0] * scores + calibration[1], multilabel))


def calibrate(scores: np.ndarray, targets: np.ndarray, multilabel: bool) -> tuple[float, float]:
    """Fit the slope and offset under which held-out scores give their labels the highest likelihood.

    As in Platt's method each target is softened by what one more clip could show, so a perfect score on few clips
    does not claim certainty.
    """
    from scipy.optimize import minimize

    spread = float((scores if multilabel else scores - scores.mean(axis=1, keepdims=True)).std()) or 1.0
    smoothing = 1 / (len(targets) + 2)
    soft = np.where(targets, 1 - smoothing, smoothing if multilabel else smoothing / (targets.shape[1] - 1))
    standardised = scores / spread

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[0] * standardised + point[1]
        logs = _log_probabilities(logits, multilabel)
        value = (soft * logs).sum() + (((1 - soft) * (logs - logits)).sum() if multilabel else 0)
        error = np.exp(logs) - soft
        return -value / len(soft), np.array([(error * standardised).sum(), error.sum() * multilabel]) / len(soft)

    slope, offset = minimize(loss, np.array([1.0, 0.0]), jac=True, bounds=[(1e-6, 1e4), (None, None)]).x
    return float(f"{slope / spread:.6g}"), float(f"{offset:.6g}")


def cross_probabilities(scores: np.ndarray, targets: np.ndarray, parts: np.ndarray, multilabel: bool) -> np.ndarray:
    """Calibrate each part of the clips on the other parts, so that its probabilities can be judged fairly."""
    result = np.empty(scores.shape)
    for part in np.unique(parts):
        others = parts != part if (parts != part).any() else parts == part
        calibration = calibrate(scores[others], targets[others], multilabel)
        result[parts == part] = probabilities(scores[parts == part], calibration, multilabel)
    return result


def decide(scores: np.ndarray, multilabel: bool) -> np.ndarray:
    """Choose the top class or, with several labels a clip, all that score above 0, as (clips, classes) bool."""
    return scores > 0 if multilabel else np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]


def _log_probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    from scipy.special import log_expit, log_softmax  # Slow to import, and every command imports this module.

    return np.asarray(log_expit(logits) if multilabel else log_softmax(logits, axis=1))
