"""Open-set recognition: whether a clip shows any class that the model knows, judged by its highest score.

Training has no clip of an unknown class. A held-out clip stands in for one when the score of its own class is hidden,
since the remaining classes then meet something that none of them was taught.
"""

from typing import NamedTuple

import numpy as np

from hardist.evaluation.calibration import calibrate

_FAMILIAR_SHARE = 0.92
"""The share of the held-out clips that count as familiar."""
_ODDS_OF_KNOWN = 4
"""The prior odds that a new clip shows a known class, before its scores are seen."""


class Familiarity(NamedTuple):
    threshold: float
    """The least highest score of a familiar clip."""
    slope: float
    offset: float
    """With `slope`, from the highest score to the log odds that the class is a known one."""

    @property
    def even_score(self) -> float:
        """The highest score that is as typical of a known class as of an unknown one."""
        return float((np.log(_ODDS_OF_KNOWN) - self.offset) / self.slope)

    def is_familiar(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scores.max(axis=1) >= self.threshold)

    def probability(self, scores: np.ndarray) -> np.ndarray:
        """Estimate the (clips,) probability that each clip shows a known class."""
        from scipy.special import expit

        return np.asarray(expit(self.slope * scores.max(axis=1) + self.offset))


def fit_familiarity(scores: np.ndarray, targets: np.ndarray) -> Familiarity | None:
    """Fit the threshold and the probability to (clips, classes) held-out scores and bool targets.

    Returns None if no clip has some of the classes but not all.
    """
    usable = targets.any(axis=1) & ~targets.all(axis=1)
    if not usable.any():
        return None
    known = scores[usable].max(axis=1)
    unknown = np.where(targets, -np.inf, scores)[usable].max(axis=1)
    highest = np.append(known, unknown)
    is_known = np.arange(len(highest)) < len(known)
    middle = highest.mean()
    slope, offset = calibrate((highest - middle)[:, None], is_known[:, None], multilabel=True)
    threshold = np.quantile(known, 1 - _FAMILIAR_SHARE, method="lower")
    fitted = threshold, slope, offset - slope * middle + np.log(_ODDS_OF_KNOWN)
    return Familiarity(*(float(f"{value:.6g}") for value in fitted))
