"""The figures of a classifier: its scores against the labels. Shares run from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hardist.core.predictions import joined
from hardist.evaluation.calibration import cross_probabilities, decide
from hardist.evaluation.doubtful_labels import doubtful_labels
from hardist.evaluation.intervals import Estimate
from hardist.evaluation.precision import class_precisions, known_mean

_BINS = 10
_CALIBRATION_PARTS = 5
_MOST_MISTAKES = 12
_MOST_DOUBTFUL = 100


@dataclass(frozen=True, eq=False)
class Truth:
    """The labels of a data set."""

    classes: Sequence[str]
    targets: np.ndarray
    """(clips, classes) bool"""
    groups: np.ndarray
    """(clips,) int. Clips of different groups are taken to be independent."""
    names: Sequence[str]
    """Each clip as the user knows it."""
    multilabel: bool = False


class Assessment:
    """Scores from models that did not train on the clips, against the labels. A row is one clip in one fold.

    Parameters
    ----------
    truth
        The labels.
    scores
        (rows, classes). Higher is likelier.
    clips
        (rows,) each row's position in `truth`. By default there is a row for each clip, in order.
    folds, fold_names
        (rows,) the fold that held each row out, as a position among the names. By default there is one.
    answered
        (rows,) bool. A row without an answer counts as wrong, and is ranked last for every class.
    predicted, probabilities
        (rows, classes), as a saved model states them. By default they follow from the scores, and each probability is
        calibrated on other groups' rows.

    Examples
    --------
    >>> truth = Truth(["sit", "run"], np.eye(2, dtype=bool)[[0, 1, 1]], np.arange(3), ["a.mp4", "b.mp4", "c.mp4"])
    >>> figures = Assessment(truth, np.array([[1.0, -1], [-1, 1], [1, -1]])).figures()
    >>> figures["confusion"], figures["mistakes"][0]["path"]
    ([[1, 0], [1, 1]], 'c.mp4')
    """

    def __init__(
        self,
        truth: Truth,
        scores: np.ndarray,
        *,
        clips: np.ndarray | None = None,
        folds: np.ndarray | None = None,
        fold_names: Sequence[str] = ("all",),
        answered: np.ndarray | None = None,
        predicted: np.ndarray | None = None,
        probabilities: np.ndarray | None = None,
    ) -> None:
        self.truth = truth
        self.fold_names = fold_names
        self._stated = probabilities
        self.clips = np.arange(len(scores)) if clips is None else clips
        self.folds = np.zeros(len(scores), int) if folds is None else folds
        self.answered = np.ones(len(scores), bool) if answered is None else answered
        self.targets, self.groups = truth.targets[self.clips], truth.groups[self.clips]
        ranked = self.answered[:, None] & np.isfinite(scores)
        self.scores = np.where(ranked, scores, scores[ranked].min(initial=0) - 1)
        predicted = decide(self.scores, truth.multilabel) if predicted is None else predicted
        self.predicted = predicted & self.answered[:, None]
        self.right = (self.predicted == self.targets).all(axis=1) & self.answered

    @property
    def measures(self) -> dict[str, str]:
        """The figures that a summary shows, with their titles, the headline first."""
        if self._by_precision:
            return {"mean_average_precision": "Mean average precision", "accuracy": "All labels right"}
        if self.truth.multilabel:
            return {"accuracy": "All labels right"}
        return {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "mean_average_precision": "mAP"}

    @cached_property
    def estimate(self) -> Estimate:
        """The headline figure."""
        ones = np.ones(len(self.right))
        trials = len(np.unique(self.clips))
        if self._by_precision:
            return Estimate(lambda weights: known_mean(self._precisions(weights)), self.groups, ones, trials)
        return Estimate.of_ratio(self.right, ones, self.groups, trials=trials)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(rows, classes), none of them calibrated on its own clip. They are 0 where there is no answer."""
        if self._stated is not None:
            return np.where(self.answered[:, None], np.nan_to_num(self._stated), 0)
        probabilities = np.zeros(self.scores.shape)
        rows = self.answered
        if rows.any():
            units = self.groups if self.groups.min() < self.groups.max() else self.clips
            parts = np.unique(units[rows], return_inverse=True)[1] % _CALIBRATION_PARTS
            multilabel = self.truth.multilabel
            probabilities[rows] = cross_probabilities(self.scores[rows], self.targets[rows], parts, multilabel)
        return probabilities

    def figures(self) -> dict[str, Any]:
        """Compute everything that metrics.json holds for one method."""
        precisions = self._precisions(np.ones((1, len(self.right))))[:, 0]
        hits, labelled, predicted = (
            rows.sum(axis=0) for rows in (self.predicted & self.targets, self.targets, self.predicted)
        )
        classes = {
            name: {
                "clips": int(labelled[column]),
                "precision": _share(hits[column], predicted[column]),
                "recall": _share(hits[column], labelled[column]),
                "average_precision": _number(precisions[column]),
            }
            for column, name in enumerate(self.truth.classes)
        }
        return {
            **self.estimate.figures(),
            "accuracy": float(self.right.mean()),
            "balanced_accuracy": _share((hits[labelled > 0] / labelled[labelled > 0]).sum(), (labelled > 0).sum()),
            "mean_average_precision": _number(known_mean(precisions)),
            "unanswered": len(np.unique(self.clips[~self.answered])),
            "folds": {name: self._fold(self.folds == number) for number, name in enumerate(self.fold_names)},
            "classes": classes,
            "confusion": (self.targets.T.astype(float) @ self.predicted).astype(int).tolist(),
            "calibration": self._calibration(),
            "mistakes": self._listed(~self.right, _MOST_MISTAKES),
            "doubtful_labels": self._listed(self._doubtful(), _MOST_DOUBTFUL),
        }

    @cached_property
    def _by_precision(self) -> bool:
        """Whether the headline is mean average precision, which needs a label that only some clips have."""
        return self.truth.multilabel and bool((self.targets.any(axis=0) & ~self.targets.all(axis=0)).any())

    def _precisions(self, weights: np.ndarray) -> np.ndarray:
        return class_precisions(self.scores, self.targets, self.folds, weights)

    def _fold(self, rows: np.ndarray) -> dict[str, float | None]:
        precisions = class_precisions(self.scores[rows], self.targets[rows], self.folds[rows], np.ones((1, rows.sum())))
        return {
            "accuracy": float(self.right[rows].mean()),
            "mean_average_precision": _number(known_mean(precisions)[0]),
        }

    def _calibration(self) -> dict[str, Any]:
        """Make a reliability table of how often each bin of stated probability came true, and its mean error (ECE)."""
        statements = self.predicted | (self.answered[:, None] & self.truth.multilabel)
        stated, true = self.probabilities[statements], self.targets[statements]
        bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
        rows = [
            {"stated": stated[bins == b].mean(), "observed": true[bins == b].mean(), "count": int((bins == b).sum())}
            for b in np.unique(bins)
        ]
        gaps = sum(abs(row["stated"] - row["observed"]) * row["count"] for row in rows)
        return {"error": _share(gaps, len(bins)), "bins": rows}

    def _doubtful(self) -> np.ndarray:
        """Mark the rows of clips whose label looks wrong in every fold that held them out, as (rows,) bool."""
        rows = self.answered
        doubtful = np.zeros(len(self.right), bool)
        answers = (array[rows] for array in (self.scores, self.probabilities, self.targets, self.groups))
        doubtful[rows] = doubtful_labels(*answers, multilabel=self.truth.multilabel)
        return ~np.isin(self.clips, self.clips[~doubtful | self.right])

    def _listed(self, chosen: np.ndarray, most: int) -> list[dict[str, Any]]:
        """List the clips of the chosen rows, ordered by the highest probability given to a wrong answer."""
        wrong_probabilities = (
            np.abs(self.probabilities - self.targets) if self.truth.multilabel else self.probabilities * ~self.targets
        )
        error = wrong_probabilities.max(axis=1) * self.answered
        rows = np.flatnonzero(chosen)[np.argsort(-error[chosen], kind="stable")]
        first = rows[np.sort(np.unique(self.clips[rows], return_index=True)[1])][:most]
        return [
            {
                "clip": int(self.clips[row]),
                "path": self.truth.names[self.clips[row]],
                "label": joined(self.truth.classes, self.targets[row]),
                "predicted": joined(self.truth.classes, self.predicted[row]),
                "probability": float(error[row]),
            }
            for row in first
        ]


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _number(value: np.ndarray) -> float | None:
    return None if np.isnan(value) else float(value)
