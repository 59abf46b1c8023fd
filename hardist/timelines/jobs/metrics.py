"""The figures of timelines, from labels and predictions alone. Frames and segments are pooled over recordings."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hardist.core.segments import Findings, Segments, Timeline
from hardist.evaluation.agreement import cohens_kappa, timeline_contingency
from hardist.evaluation.detection import HIT_IOU, DetectionCurve, pooled_hits
from hardist.evaluation.intervals import Estimate
from hardist.evaluation.segment_scores import agreeing_frames, edit_score, matches, overlapping
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.totals.sums import seconds_by_class

_OVERLAPS = {"f1_50": 0.5, "f1_25": 0.25, "f1_10": 0.1}
_CURVE_POINTS = 50
_MOSTLY_BACKGROUND = 0.8
"""If finding nothing would get this frame accuracy, that figure cannot be low and is not shown."""

MEASURES = {
    "f1_50": "F1@0.5",
    "f1_25": "F1@0.25",
    "f1_10": "F1@0.1",
    "recall": "Recall",
    "precision": "Precision",
    "false_alarms_per_hour": "False alarms an hour",
    "count_error": "Error in counts",
    "time_error": "Error in time per action",
    "boundary_seconds": "Boundary error",
    "frame_accuracy": "Frame accuracy",
    "edit": "Edit score",
    "kappa": "Cohen's kappa",
    "cut_accuracy": "Accuracy when cut",
}
"""The title of each figure, the headline first."""

Tally = dict[str, tuple[float, float]]
"""By measure, a numerator and a denominator."""


@dataclass(frozen=True, eq=False)
class ScoredRecording:
    """One recording in one fold, as labelled and as found."""

    truth: Timeline
    found: Timeline
    annotated: Segments
    group: object
    fold: str

    @classmethod
    def of(cls, labels: Labels, found: Findings | Segments, group: object, fold: str) -> Self:
        """Pair a recording's labels with what a model found in it, or with another rater's segments.

        Only segments that lie mostly in an annotated part count, and only that far.
        """
        findings = found if isinstance(found, Findings) else Findings(found)
        parts = labels.annotated
        findings = findings._replace(
            segments=_mostly_within(findings.segments, parts), rejected=_mostly_within(findings.rejected, parts)
        )
        return cls(labels.truth, labels.truth.with_findings(findings), parts, group, fold)

    @property
    def annotated_seconds(self) -> float:
        clock = self.truth.clock
        return float(np.diff(clock.times)[self.annotated.covered(clock.frames)].sum())

    @property
    def unannotated_seconds(self) -> float:
        clock = self.truth.clock
        return float(np.diff(clock.times)[~self.annotated.covered(clock.frames)].sum())


def assess(
    scored: Sequence[ScoredRecording], cut: Mapping[str, tuple[float, float]]
) -> tuple[dict[str, Any], Estimate]:
    """Give an entry's figures and the estimate of its headline. `cut` has the `cut_tally` of each fold."""
    tallies = [(recording.fold, _tally(recording)) for recording in scored]
    estimate = f1_estimate(scored)
    tallies += [(fold, {"cut_accuracy": tally}) for fold, tally in cut.items()]
    figures = _pooled([tally for _, tally in tallies]) | {"f1_50": estimate.score, "kappa": _kappa(scored)}
    folds = {fold: _pooled([tally for name, tally in tallies if name == fold]) for fold in cut}
    for fold, fold_figures in folds.items():
        fold_figures["kappa"] = _kappa([recording for recording in scored if recording.fold == fold])
    hours = sum(recording.annotated_seconds for recording in scored) / 3600
    details = {
        "recordings": len({recording.truth.path for recording in scored}),
        "hours": hours,
        "folds": folds,
        "classes": _by_class(scored, hours),
    }
    return estimate.figures() | figures | details, estimate


def f1_estimate(scored: Sequence[ScoredRecording]) -> Estimate:
    """Compute the headline figure, F1@0.5."""
    pairs = [(recording.truth.segments, recording.found.segments) for recording in scored]
    hits = np.array([2 * len(matches(truth, found, overlap=_OVERLAPS["f1_50"])) for truth, found in pairs])
    segments = np.array([len(truth) + len(found) for truth, found in pairs])
    if not segments.any():  # Nothing happened and nothing was found, which is right.
        hits = segments = np.ones(len(scored))
    bouts = {(recording.truth.path, recording.truth.person): len(recording.truth.segments) for recording in scored}
    groups = np.unique([str(recording.group) for recording in scored], return_inverse=True)[1]
    return Estimate.of_ratio(hits, segments, groups, trials=max(sum(bouts.values()), 1))


def shown_measures(scored: Sequence[ScoredRecording], figures: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Choose the `MEASURES` that say something of these recordings, given each entry's figures."""
    measured = {name for entry in figures for name, value in entry.items() if value is not None}
    acting = sum(recording.truth.segments.covered(recording.truth.clock.frames).sum() for recording in scored)
    annotated = sum(recording.annotated.lengths.sum() for recording in scored)
    if 1 - acting / annotated > _MOSTLY_BACKGROUND:
        measured.discard("frame_accuracy")
    if len(scored[0].truth.classes) == 1:  # One action has no order.
        measured.discard("edit")
    return {name: title for name, title in MEASURES.items() if name in measured}


def cut_tally(action_scores: np.ndarray, actions: np.ndarray) -> tuple[float, float]:
    """Count the cut clips whose best score is in an action that goes on, and those that have such an action.

    A model of one action cannot name a clip wrongly, so none of its clips count.
    """
    if action_scores.shape[1] == 1:
        return 0, 0
    named = actions[np.arange(len(actions)), action_scores.argmax(axis=1)]
    return int(named.sum()), int(actions.any(axis=1).sum())


def _mostly_within(found: Segments, parts: Segments) -> Segments:
    part_rows, found_rows, shared = overlapping(parts, found)
    mostly = 2 * shared > found.lengths[found_rows]
    kept, parts = found[found_rows[mostly]], parts[part_rows[mostly]]
    return replace(kept, start=kept.start.clip(min=parts.start), end=kept.end.clip(max=parts.end))


def _tally(recording: ScoredRecording) -> Tally:
    truth, found, frames = recording.truth, recording.found, recording.truth.clock.frames
    bouts, segments = len(truth.segments), len(found.segments)
    pairs = {name: matches(truth.segments, found.segments, overlap=overlap) for name, overlap in _OVERLAPS.items()}
    true_rows, found_rows = matches(truth.segments, found.segments, overlap=HIT_IOU).T
    hits = len(found_rows)
    true_edges, found_edges = np.array([truth.starts, truth.ends]), np.array([found.starts, found.ends])
    offsets = np.abs(true_edges[:, true_rows] - found_edges[:, found_rows])
    agreeing = agreeing_frames(truth.segments, found.segments, frames)[recording.annotated.covered(frames)]
    labelled_seconds = seconds_by_class(truth)
    return {name: (2 * len(pairs[name]), bouts + segments) for name in _OVERLAPS} | {
        "recall": (hits, bouts),
        "precision": (hits, segments),
        "false_alarms_per_hour": (segments - hits, recording.annotated_seconds / 3600),
        "count_error": (_miscounts(recording).sum(), bouts),
        "time_error": (np.abs(seconds_by_class(found) - labelled_seconds).sum(), labelled_seconds.sum()),
        "boundary_seconds": (offsets.sum(), offsets.size),
        "frame_accuracy": (agreeing.sum(), agreeing.size),
        "edit": (edit_score(truth.segments, found.segments), 1),
    }


def _kappa(scored: Sequence[ScoredRecording]) -> float | None:
    tables = (timeline_contingency(recording.truth, recording.found, recording.annotated) for recording in scored)
    return cohens_kappa(sum(tables, Counter()))


def _miscounts(recording: ScoredRecording) -> np.ndarray:
    """Give for each action the absolute difference between the found and the labelled number of bouts."""
    classes = len(recording.truth.classes)
    labelled = np.bincount(recording.truth.segments.label, minlength=classes)
    return np.asarray(np.abs(np.bincount(recording.found.segments.label, minlength=classes) - labelled))


def _pooled(tallies: Sequence[Tally]) -> dict[str, float | None]:
    return {name: _ratio(*np.sum([tally.get(name, (0, 0)) for tally in tallies], axis=0)) for name in MEASURES}


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def _by_class(scored: Sequence[ScoredRecording], hours: float) -> dict[str, dict[str, Any]]:
    """Give each action's counts, seconds, operating point and curve."""
    classes = scored[0].truth.classes
    truths = [recording.truth.segments for recording in scored]
    found = [recording.found.segments for recording in scored]
    candidates = [Segments.concatenate([recording.found.segments, recording.found.rejected]) for recording in scored]
    all_found, all_candidates = Segments.concatenate(found), Segments.concatenate(candidates)
    candidate_hits = pooled_hits(truths, candidates)

    def counts(labels: np.ndarray) -> list[int]:
        return list(np.bincount(labels, minlength=len(classes)).tolist())

    bouts, segments = counts(Segments.concatenate(truths).label), counts(all_found.label)
    hits = counts(all_found.label[pooled_hits(truths, found)])
    matched = counts(all_found.label[pooled_hits(truths, found, overlap=_OVERLAPS["f1_50"])])
    miscounts = np.sum([_miscounts(recording) for recording in scored], axis=0)
    labelled_seconds = np.sum([seconds_by_class(recording.truth) for recording in scored], axis=0)
    found_seconds = np.sum([seconds_by_class(recording.found) for recording in scored], axis=0)

    figures = {}
    for label, name in enumerate(classes):
        of_action, false_alarms = all_candidates.label == label, segments[label] - hits[label]
        figures[name] = {
            "labelled": bouts[label],
            "found": segments[label],
            "matched": matched[label],
            "labelled_seconds": round(float(labelled_seconds[label]), 3),
            "found_seconds": round(float(found_seconds[label]), 3),
            "precision": _ratio(hits[label], segments[label]),
            "recall": _ratio(hits[label], bouts[label]),
            "false_alarms": false_alarms,
            "false_alarms_per_hour": _ratio(false_alarms, hours),
            "count_error": _ratio(miscounts[label], bouts[label]),
            "curve": _curve(all_candidates.probability[of_action], candidate_hits[of_action], bouts[label], hours),
        }
    return figures


def _curve(probabilities: np.ndarray, hits: np.ndarray, bouts: int, hours: float) -> dict[str, list[float]] | None:
    """Give one action's misses against its false alarms, as the threshold on the probability falls."""
    if not bouts or np.isnan(probabilities).any():
        return None
    if not len(hits):
        return {"min_probability": [0.0], "miss_rate": [1.0], "false_alarms_per_hour": [0.0]}
    curve = DetectionCurve.of(probabilities, hits).thinned(_CURVE_POINTS)
    return {
        "min_probability": curve.thresholds.tolist(),
        "miss_rate": (1 - curve.hits / bouts).round(4).tolist(),
        "false_alarms_per_hour": (curve.false_alarms / hours).round(3).tolist(),
    }
