"""The figures of a run on timelines. Shares run from 0 to 1, and frames and segments are pooled over recordings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.evaluation.intervals import bootstrap, score_interval
from hardist.evaluation.segment_scores import edit_score, frame_labels, matches
from hardist.pipeline.timelines.examples import Recording, SegmentationData

_OVERLAPS = {"f1_50": 0.5, "f1_25": 0.25, "f1_10": 0.1}

MEASURES = {name: f"F1@{overlap}" for name, overlap in _OVERLAPS.items()} | {
    "frame_accuracy": "Frame accuracy",
    "edit": "Edit score",
    "boundary_seconds": "Boundary error",
    "cut_accuracy": "Accuracy when cut",
}
"""The figures that a summary shows, the headline first."""


class Found(NamedTuple):
    """The prediction for one recording in one fold: (n, 4) start, end, class and score, in frames of the file."""

    fold: int
    recording: Recording
    segments: np.ndarray

    @property
    def timeline(self) -> np.ndarray:
        return self.segments[:, :3].astype(int)


def assess(
    found: Sequence[Found], cut_scores: Sequence[np.ndarray], material: SegmentationData, seed: int
) -> tuple[dict[str, Any], np.ndarray]:
    """An entry's figures, and its headline under the bootstrap. `cut_scores` are those of each fold's examples."""
    plan, tallies = material.plan, [_tally(one) for one in found]
    cut = [_cut_tally(scores, material, fold.test) for scores, fold in zip(cut_scores, material.folds, strict=True)]
    folds = {
        fold.name: _pooled([t for t, one in zip(tallies, found, strict=True) if one.fold == number] + [cut[number]])
        for number, fold in enumerate(plan.folds)
    }
    hits, segments = np.transpose([tally["f1_50"] for tally in tallies])
    groups = plan.groups[[one.recording.files[0] for one in found]]
    samples = bootstrap(lambda weights: weights @ hits / (weights @ segments), groups, seed)
    figures = _pooled(tallies + cut)
    actions = sum({one.recording.name: len(one.recording.truth) for one in found}.values())
    score = hits.sum() / segments.sum()
    headline = {"score": score, "interval": score_interval(score, samples, actions)}
    return headline | figures | {"folds": folds, "classes": _by_class(found, plan.classes)}, samples


Tally = dict[str, tuple[float, float]]
"""By measure, a sum and what it is to be divided by."""


def _tally(found: Found) -> Tally:
    truth, clock, timeline = found.recording.truth, found.recording.clock, found.timeline
    pairs = {name: matches(truth, timeline, overlap=overlap) for name, overlap in _OVERLAPS.items()}
    true, own = pairs["f1_10"].T
    offsets = np.abs(clock.times[truth[true, :2]] - clock.times[timeline[own, :2]])
    right = frame_labels(truth, clock.frames) == frame_labels(timeline, clock.frames)
    return {name: (2 * len(pairs[name]), len(truth) + len(timeline)) for name in _OVERLAPS} | {
        "frame_accuracy": (right.sum(), right.size),
        "edit": (edit_score(truth, timeline), 1),
        "boundary_seconds": (offsets.sum(), offsets.size),
    }


def _cut_tally(scores: np.ndarray, material: SegmentationData, rows: Sequence[int]) -> Tally:
    """How often the model names an action whose true start and end it is given."""
    classes = len(material.plan.classes)
    targets = material.examples.targets[list(rows), :classes]
    return {"cut_accuracy": (targets[np.arange(len(rows)), scores[:, :classes].argmax(axis=1)].sum(), targets.sum())}


def _pooled(tallies: Sequence[Tally]) -> dict[str, float | None]:
    sums = {name: np.sum([tally[name] for tally in tallies if name in tally], axis=0) for name in MEASURES}
    return {name: float(total / count) if count else None for name, (total, count) in sums.items()}


def _by_class(found: Sequence[Found], classes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """How many segments of each action there are and how long they last in all, as labelled and as found."""
    counts, seconds = np.zeros((3, len(classes)), int), np.zeros((2, len(classes)))
    for one in found:
        truth = one.recording.truth
        for side, timeline in enumerate([truth, one.timeline]):
            np.add.at(counts[side], timeline[:, 2], 1)
            np.add.at(seconds[side], timeline[:, 2], np.diff(one.recording.clock.times[timeline[:, :2]])[:, 0])
        np.add.at(counts[2], truth[matches(truth, one.timeline, overlap=_OVERLAPS["f1_50"])[:, 0], 2], 1)
    keys = "labelled", "found", "matched", "labelled_seconds", "found_seconds"
    columns = zip(*counts.tolist(), *seconds.round(3).tolist(), strict=True)
    return {name: dict(zip(keys, values, strict=True)) for name, values in zip(classes, columns, strict=True)}
