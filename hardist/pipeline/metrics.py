"""The figures of a classification run, from held-out scores. Shares run from 0 to 1."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from hardist.core.predictions import joined
from hardist.datasets.plan import Plan
from hardist.evaluation.calibration import cross_probabilities, decide
from hardist.evaluation.intervals import bootstrap, score_interval
from hardist.learning.scoring import average_precision
from hardist.report.view import Scored

_BINS = 10
_LISTED = 12


def measures(multilabel: bool) -> dict[str, str]:
    """The figures that a summary shows, the headline first."""
    if multilabel:
        return {"mean_average_precision": "Mean average precision", "accuracy": "All labels right"}
    return {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "mean_average_precision": "mAP"}


class Assessment:
    """One entry's held-out scores against the labels. A row is one clip in one fold."""

    def __init__(self, scored: Scored, plan: Plan, seed: int) -> None:
        self.scored, self.plan, self.seed = scored, plan, seed
        self.classes, self.targets = plan.classes, plan.targets[scored.clips]
        self.predicted = decide(scored.scores, plan.multilabel) & scored.answered[:, None]
        self.right = (self.predicted == self.targets).all(axis=1)

    @cached_property
    def samples(self) -> np.ndarray:
        """The headline figure under the bootstrap."""
        return bootstrap(self._headline, self.plan.groups[self.scored.clips], self.seed)

    @cached_property
    def chances(self) -> np.ndarray:
        """(rows, classes) probabilities, none of them calibrated on its own clip."""
        groups = self.plan.groups[self.scored.clips]
        parts = np.unique(groups if groups.min() < groups.max() else self.scored.clips, return_inverse=True)[1] % 5
        return cross_probabilities(self.scored.scores, self.targets, parts, self.plan.multilabel)

    def figures(self) -> dict[str, Any]:
        everything = np.ones(len(self.right))
        score, precisions = float(self._headline(everything)), self._precisions(everything)
        hits, held, called = ((a.sum(axis=0)) for a in (self.predicted & self.targets, self.targets, self.predicted))
        class_precisions = _mean(precisions, axis=0)
        classes = {
            name: {
                "clips": int(held[c]),
                "precision": hits[c] / called[c] if called[c] else None,
                "recall": hits[c] / held[c] if held[c] else None,
                "average_precision": _number(class_precisions[c]),
            }
            for c, name in enumerate(self.classes)
        }
        folds = {
            fold.name: {
                "accuracy": self.right[self.scored.folds == number].mean(),
                "mean_average_precision": _number(_mean(precisions[number], axis=0)),
            }
            for number, fold in enumerate(self.plan.folds)
        }
        return {
            "score": score,
            "interval": score_interval(score, self.samples, len(np.unique(self.scored.clips))),
            "accuracy": self.right.mean(),
            "balanced_accuracy": np.mean(hits[held > 0] / held[held > 0]),
            "mean_average_precision": _number(_mean(class_precisions, axis=0)),
            "folds": folds,
            "classes": classes,
            "confusion": (self.targets.T.astype(float) @ self.predicted).astype(int).tolist(),
            "calibration": self._calibration(),
            "mistakes": self._listed(self._confident_mistakes()),
            "doubtful_labels": self._listed(self._doubtful_labels(), most=100),
        }

    def _headline(self, weights: np.ndarray) -> np.ndarray:
        if self.plan.multilabel:
            return _mean(_mean(self._precisions(weights), axis=0), axis=0)
        return np.asarray(weights @ self.right / weights.sum(axis=-1))

    def _precisions(self, weights: np.ndarray) -> np.ndarray:
        """(folds, classes, ...) average precision. Scores of different folds do not compare, so they are not pooled."""
        by_fold = []
        for number in range(len(self.plan.folds)):
            rows = self.scored.folds == number
            columns = zip(self.scored.scores[rows].T, self.targets[rows].T, strict=True)
            own = weights[..., rows]
            by_fold.append([average_precision(*column, own) for column in columns])
        return np.array(by_fold)

    def _calibration(self) -> dict[str, Any]:
        """In bins of stated probability, how often the statement came true; and the mean gap between the two."""
        stated, true = self.chances.ravel(), self.targets.ravel()
        if not self.plan.multilabel:
            stated, true = self.chances[self.predicted], self.right[self.scored.answered]
        bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
        rows = [
            {"stated": stated[bins == b].mean(), "observed": true[bins == b].mean(), "count": int((bins == b).sum())}
            for b in np.unique(bins)
        ]
        return {"error": sum(abs(r["stated"] - r["observed"]) * r["count"] for r in rows) / len(bins), "bins": rows}

    def _confident_mistakes(self) -> np.ndarray:
        order = np.argsort(-self._error(), kind="stable")
        return order[~self.right[order]]

    def _doubtful_labels(self) -> np.ndarray:
        """Rows of clips that every fold gets wrong, with a chance of 80% or more for another answer."""
        sure = ~self.right & (self._error() >= 0.8)
        rows = self._confident_mistakes()
        return rows[~np.isin(self.scored.clips[rows], self.scored.clips[~sure])]

    def _error(self) -> np.ndarray:
        """The highest probability that each row gives to something that its labels deny."""
        if self.plan.multilabel:
            return np.asarray(np.abs(self.chances - self.targets).max(axis=1))
        return np.asarray((self.chances * ~self.targets).max(axis=1))

    def _listed(self, rows: np.ndarray, most: int = _LISTED) -> list[dict[str, Any]]:
        first = rows[np.sort(np.unique(self.scored.clips[rows], return_index=True)[1])][:most]
        error = self._error()
        return [
            {
                "clip": int(self.scored.clips[row]),
                "path": self.plan.files[self.scored.clips[row]].clip.name,
                "label": joined(self.classes, self.targets[row]),
                "predicted": joined(self.classes, self.predicted[row]),
                "probability": error[row],
            }
            for row in first
        ]


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Mean of empty slice")
        return np.asarray(np.nanmean(values, axis=axis))


def _number(value: np.ndarray) -> float | None:
    return None if np.isnan(value) else float(value)
