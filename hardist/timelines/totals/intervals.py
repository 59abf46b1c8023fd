"""Prediction intervals for what a rater would have found, given what a model found.

For each action and measure, the rater's total is regressed on the model's over the held-out recordings. Both are taken
as the square root of a rate, on which scale the scatter hardly depends on how much happens. The line corrects the
model's bias, and Student's t allows for its having been fitted on few recordings.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.timelines.totals.sums import Totals

LEVEL = 0.9
MEASURES = ("bouts", "seconds")
FEWEST_RECORDINGS = 4
FEWEST_WITH_ACTION = 3
MOST_UNFAMILIAR = 0.5
"""The share of a recording that may be unlike the training footage before the held-out errors say nothing of it."""

_SLOPE_PRIOR_SD = 0.5
"""The slope is shrunk towards 1, so that recordings with much the same totals still give a line."""


class ErrorModel(NamedTuple):
    """How a rater's total of one action relates to the model's.

    A root is the square root of what a total would be in a recording of `typical_seconds`.
    """

    typical_seconds: float
    lowest_root: float
    highest_root: float
    found_mean: float
    """These three describe the roots that the model found in the held-out recordings."""
    labelled_mean: float
    slope: float
    slope_variance: float
    mean_variance: float
    residual_variance: float
    degrees_of_freedom: float
    found_total: float
    labelled_total: float
    """These two are sums over the held-out recordings."""

    def interval(self, found: float, seconds_seen: float) -> tuple[float, float]:
        """Give the bounds on a rater's total for a recording of this length in which the model found so much."""
        from scipy.special import stdtrit  # It is slow to import, and every command that loads a model comes here.

        length = seconds_seen / self.typical_seconds
        root = np.sqrt(found / length)
        centres = [self._line(root)]

        # The line is untested beyond the held-out totals, so there it may as well run through the origin.
        if nearest := min(max(root, self.lowest_root), self.highest_root):
            centres.append(self._line(nearest) * root / nearest)

        variance = self.residual_variance * _variance_factor(length) + self.mean_variance
        variance += self.slope_variance * (root - self.found_mean) ** 2
        margin = stdtrit(self.degrees_of_freedom, (1 + LEVEL) / 2) * np.sqrt(variance)
        low, high = max(min(centres) - margin, 0), max(*centres, 0) + margin
        return float(low**2 * length), float(high**2 * length)

    def _line(self, root: float) -> float:
        return self.labelled_mean + self.slope * (root - self.found_mean)


ErrorModels = dict[str, dict[str, ErrorModel]]
"""By action and then by measure. An action whose held-out recordings support no interval is absent."""


def fit_error_models(labelled: Sequence[Totals], found: Sequence[Totals], groups: Sequence[object]) -> ErrorModels:
    """Learn how far a model's totals are from a rater's.

    Parameters
    ----------
    labelled, found
        The totals of each held-out recording. One that several folds held out may come several times.
    groups
        Recordings of one group may have errors in common.
    """
    recordings = np.unique([f"{totals.url} {totals.path}" for totals in labelled], return_inverse=True)[1]
    group_numbers = np.unique([str(group) for group in groups], return_inverse=True)[1]
    if recordings.max() + 1 < FEWEST_RECORDINGS or group_numbers.max() == 0:
        return {}
    seen = np.array([totals.seconds_seen for totals in labelled])
    # Each has the shape (actions, measures, recordings).
    truth, said = (np.transpose([[totals.bouts, totals.seconds] for totals in side]) for side in (labelled, found))

    models = {}
    for action, action_truth, action_said in zip(labelled[0].actions, truth, said, strict=True):
        bouts = action_truth[0]
        if len(np.unique(recordings[bouts > 0])) >= FEWEST_WITH_ACTION:
            one_bout = action_truth.sum(axis=1) / bouts.sum()
            models[action] = {
                measure: _fit(action_truth[row], action_said[row], seen, group_numbers, one_bout[row])
                for row, measure in enumerate(MEASURES)
            }
    return models


def with_intervals(totals: Totals, models: ErrorModels) -> Totals:
    """Add the intervals to the totals that a model found. They are NaN where the data supports none."""
    intervals = {measure: np.full((len(totals.actions), 2), np.nan) for measure in MEASURES}
    seen = totals.seconds_seen
    if seen and not is_mostly_unfamiliar(totals):
        for label, action in enumerate(totals.actions):
            if model := models.get(action):
                intervals["bouts"][label] = np.rint(model["bouts"].interval(totals.bouts[label], seen))
                intervals["seconds"][label] = np.minimum(model["seconds"].interval(totals.seconds[label], seen), seen)
    return replace(totals, intervals=intervals)


def is_mostly_unfamiliar(totals: Totals) -> bool:
    return (totals.seconds_unfamiliar or 0) > MOST_UNFAMILIAR * totals.seconds_seen


def _variance_factor(length: np.ndarray | float) -> np.ndarray:
    """Give the variance of a root in a recording that is `length` times as long as is typical, relative to that.

    Errors that come by chance weigh more in a short recording. Those that come from the subject or the view do not
    average out in a long one. The two cannot be told apart, so each side assumes the worse.
    """
    return np.asarray(np.maximum(1 / length, 1))


def _fit(labelled: np.ndarray, found: np.ndarray, seen: np.ndarray, groups: np.ndarray, one_bout: float) -> ErrorModel:
    """Fit a line by weighted least squares, with a normal prior on its slope. `one_bout` is what a bout adds."""
    typical_seconds = float(np.median(seen))
    lengths = seen / typical_seconds
    weights = 1 / _variance_factor(lengths)
    found_roots, labelled_roots = np.sqrt(found / lengths), np.sqrt(labelled / lengths)
    found_mean, labelled_mean = np.average([found_roots, labelled_roots], axis=1, weights=weights)
    x, y = found_roots - found_mean, labelled_roots - labelled_mean

    # A few recordings without an error do not prove that there are none, so one miscounted bout is added to them.
    pseudo_error = np.sqrt(labelled_mean**2 + one_bout) - labelled_mean
    prior_weight = (weights @ (y - x) ** 2 + pseudo_error**2) / (len(x) - 1) / _SLOPE_PRIOR_SD**2
    slope_weight = weights @ x**2 + prior_weight
    slope = (weights @ (x * y) + prior_weight) / slope_weight
    residuals = (y - slope * x) * np.sqrt(weights)
    squares = residuals @ residuals + prior_weight * (slope - 1) ** 2 + pseudo_error**2

    design_effect = _design_effect(residuals, groups)
    degrees_of_freedom = max(len(x) / design_effect - 1, 1)
    variance = squares / design_effect / degrees_of_freedom
    fitted = ErrorModel(
        typical_seconds=typical_seconds,
        lowest_root=found_roots.min(),
        highest_root=found_roots.max(),
        found_mean=found_mean,
        labelled_mean=labelled_mean,
        slope=slope,
        slope_variance=variance * design_effect / slope_weight,
        mean_variance=variance * design_effect / weights.sum(),
        residual_variance=variance,
        degrees_of_freedom=degrees_of_freedom,
        found_total=found.sum(),
        labelled_total=labelled.sum(),
    )
    return ErrorModel(*(float(f"{value:.6g}") for value in fitted))


def _design_effect(residuals: np.ndarray, groups: np.ndarray) -> float:
    """Give how many recordings are worth one independent one (Kish), from the intraclass correlation of residuals."""
    sizes = np.bincount(groups)
    if sizes.max() == 1 or not residuals.any():
        return 1
    group_means = np.bincount(groups, residuals) / sizes
    within = np.sum((residuals - group_means[groups]) ** 2) / (len(groups) - len(sizes))
    between = sizes @ (group_means - residuals.mean()) ** 2 / (len(sizes) - 1)
    weighted_size = sizes @ sizes / len(groups)
    adjusted_size = (len(groups) - weighted_size) / (len(sizes) - 1)
    correlation = max(between - within, 0) / ((between + (adjusted_size - 1) * within) or 1)
    return float(1 + (weighted_size - 1) * correlation)
