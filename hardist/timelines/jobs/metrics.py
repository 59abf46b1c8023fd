"""The figures of timelines, from labels and predictions alone. Frames and segments are pooled over recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hardist.core.segments import Segments, Timeline
from hardist.evaluation.intervals import Estimate
from hardist.evaluation.segment_scores import agreeing_frames, edit_score, matches, overlapping
from hardist.timelines.jobs.labels import Labels
from hardist.timelines.totals.sums import seconds_by_class

_OVERLAPS = {"f1_50": 0.5, "f1_25": 0.25, "f1_10": 0.1}

MEASURES = {name: f"F1@{overlap}" for name, overlap in _OVERLAPS.items()} | {
    "frame_accuracy": "Frame accuracy",
    "edit": "Edit score",
    "time_error": "Error in time per action",
    "boundary_seconds": "Boundary error",
    "cut_accuracy": "Accuracy when cut",
}
"""The figures that a summary shows, the headline first."""

Tally = dict[str, tuple[float, float]]
"""By measure, a sum and what it is to be divided by."""


@dataclass(frozen=True, eq=False)
class ScoredRecording:
    """One recording in one fold, as labelled and as found."""

    truth: Timeline
    found: Timeline
    annotated: Segments
    group: object
    fold: str

    @classmethod
    def of(cls, labels: Labels, found: Segments, group: object, fold: str) -> Self:
        """Of what was found, only segments that lie mostly in an annotated part count, and only that far."""
        parts = labels.annotated
        part, own, shared = overlapping(parts, found)
        part, own = (rows[2 * shared > found.lengths[own]] for rows in (part, own))
        found = found[own]
        found = replace(found, start=found.start.clip(min=parts.start[part]), end=found.end.clip(max=parts.end[part]))
        return cls(labels.truth, replace(labels.truth, segments=found), parts, group, fold)

    @property
    def unannotated_seconds(self) -> float:
        return float(np.diff(self.truth.clock.times)[~self.annotated.covered(self.truth.clock.frames)].sum())


def assess(
    scored: Sequence[ScoredRecording], cut: Mapping[str, tuple[float, float]]
) -> tuple[dict[str, Any], Estimate]:
    """An entry's figures and the estimate of its headline. `cut` is, by fold, the bouts named rightly and all tried."""
    tallies = [(one.fold, _tally(one)) for one in scored]
    hits, segments = np.transpose([tally["f1_50"] for _, tally in tallies])
    if not segments.any():  # Nothing happened and nothing was found, which is right.
        hits = segments = np.ones(len(scored))
    bouts = {(one.truth.path, one.truth.person): len(one.truth.segments) for one in scored}
    groups = np.unique([str(one.group) for one in scored], return_inverse=True)[1]
    estimate = Estimate.of_ratio(hits, segments, groups, trials=max(sum(bouts.values()), 1))

    tallies += [(fold, {"cut_accuracy": tally}) for fold, tally in cut.items()]
    figures = _pooled([tally for _, tally in tallies]) | {"f1_50": estimate.score}
    folds = {fold: _pooled([tally for own, tally in tallies if own == fold]) for fold in cut}
    details = {"recordings": len({path for path, _ in bouts}), "folds": folds, "classes": _by_class(scored)}
    return estimate.figures() | figures | details, estimate


def cut_tally(action_scores: np.ndarray, actions: np.ndarray) -> tuple[float, float]:
    """How many cut clips have their best score in an action that goes on, and how many have such an action."""
    named = actions[np.arange(len(actions)), action_scores.argmax(axis=1)]
    return int(named.sum()), int(actions.any(axis=1).sum())


def _tally(one: ScoredRecording) -> Tally:
    truth, found, frames = one.truth.segments, one.found.segments, one.truth.clock.frames
    pairs = {name: matches(truth, found, overlap=overlap) for name, overlap in _OVERLAPS.items()}
    true, own = pairs["f1_10"].T
    offsets = np.abs([one.truth.starts[true] - one.found.starts[own], one.truth.ends[true] - one.found.ends[own]])
    right = agreeing_frames(truth, found, frames)[one.annotated.covered(frames)]
    labelled = seconds_by_class(one.truth)
    return {name: (2 * len(pairs[name]), len(truth) + len(found)) for name in _OVERLAPS} | {
        "frame_accuracy": (right.sum(), right.size),
        "edit": (edit_score(truth, found), 1),
        "time_error": (np.abs(seconds_by_class(one.found) - labelled).sum(), labelled.sum()),
        "boundary_seconds": (offsets.sum(), offsets.size),
    }


def _pooled(tallies: Sequence[Tally]) -> dict[str, float | None]:
    sums = {name: np.sum([tally.get(name, (0, 0)) for tally in tallies], axis=0) for name in MEASURES}
    return {name: float(total / count) if count else None for name, (total, count) in sums.items()}


def _by_class(scored: Sequence[ScoredRecording]) -> dict[str, dict[str, Any]]:
    """How many segments of each action there are and how long they last in all, as labelled and as found."""
    classes = scored[0].truth.classes
    counts, seconds = np.zeros((3, len(classes)), int), np.zeros((2, len(classes)))
    for one in scored:
        truth, found = one.truth.segments, one.found.segments
        matched = truth[matches(truth, found, overlap=_OVERLAPS["f1_50"])[:, 0]]
        counts += [np.bincount(own.label, minlength=len(classes)) for own in (truth, found, matched)]
        seconds += seconds_by_class(one.truth), seconds_by_class(one.found)
    keys = "labelled", "found", "matched", "labelled_seconds", "found_seconds"
    columns = zip(*counts.tolist(), *seconds.round(3).tolist(), strict=True)
    return {name: dict(zip(keys, values, strict=True)) for name, values in zip(classes, columns, strict=True)}
