"""The `Scorer` of timelines. An answer is the segments that were found in a whole recording, in frames of its file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip
from hardist.core.segments import Findings, Segments
from hardist.datasets.files import ClipFile
from hardist.evaluation.intervals import Estimate
from hardist.pipeline.fitting import Fit
from hardist.pipeline.learning_curve import stratified_share
from hardist.pipeline.scorer import MISSING, Scorer, Subset
from hardist.pipeline.session import Session
from hardist.store.models import Model
from hardist.timelines.head.excerpts import cut_in_pauses
from hardist.timelines.jobs.apply import find_timelines
from hardist.timelines.jobs.examples import LabelledRecordings
from hardist.timelines.jobs.metrics import ScoredRecording, f1_estimate

_STRETCHES, _BOUTS_A_STRETCH = 64, 6
"""A subset is drawn from about so many stretches, each at least as long as so many typical bouts."""


@dataclass(frozen=True)
class TimelineScorer(Scorer[Segments]):
    examples: LabelledRecordings

    noun, unit = "recording", "minutes"

    def read(self, fit: Fit, outcome: Arrays) -> list[Segments]:
        return [findings.segments for findings in self.examples.findings(fit, outcome)]

    def apply(self, session: Session, model: Model, files: Sequence[ClipFile]) -> dict[Clip, Segments]:
        return {file.clip: found.segments for file, found in find_timelines(session, model, files, [], Counter())}

    def pack(self, answers: Sequence[Segments]) -> Arrays:
        return Findings.pack([Findings(segments) for segments in answers])

    def unpack(self, arrays: Arrays) -> list[Segments]:
        return [findings.segments for findings in Findings.unpack(arrays)]

    def estimate(
        self, answers: Sequence[Segments], examples: np.ndarray, folds: np.ndarray, columns: np.ndarray | None = None
    ) -> Estimate:
        scored = []
        for found, example in zip(answers, examples, strict=True):
            recording = self.examples.recordings[example]
            relabelled = found if columns is None else _relabelled(found, columns)
            scored.append(ScoredRecording.of(recording.labels, relabelled, recording.group, ""))
        return f1_estimate(scored)

    def subset(self, train: Sequence[int], share: float, seed: int) -> Subset:
        """Draw stretches of the annotated parts, since a few long recordings would make too coarse a subset."""
        recordings, classes = list(self.examples.recordings), np.arange(len(self.examples.classes))
        labels = [recordings[row].labels for row in train]
        bout_frames = np.percentile(np.concatenate([truth.segments.lengths for truth, _ in labels]), 75)
        length = max(sum(parts.lengths.sum() for _, parts in labels) / _STRETCHES, _BOUTS_A_STRETCH * bout_frames)
        cuts = [
            parts if recordings[row].joined else cut_in_pauses(parts, truth.segments, length)
            for row, (truth, parts) in zip(train, labels, strict=True)
        ]
        targets = [
            np.isin(classes, truth.segments.within(stretch.start, stretch.end).label)
            for (truth, _), stretches in zip(labels, cuts, strict=True)
            for stretch in stretches
        ]
        taken = np.split(stratified_share(np.array(targets), share, seed), np.cumsum(list(map(len, cuts)))[:-1])

        rows, seconds = [], 0.0
        for row, stretches, is_taken in zip(train, cuts, taken, strict=True):
            if is_taken.any():
                clock, kept = recordings[row].labels.truth.clock, stretches[is_taken]
                recordings[row] = recordings[row].annotated_in(kept)
                rows.append(row)
                seconds += float((clock.seconds(kept.end) - clock.seconds(kept.start)).sum())
        return Subset(LabelledRecordings(recordings, self.examples.classes), rows, seconds / 60)


def _relabelled(found: Segments, columns: np.ndarray) -> Segments:
    """Number another model's segments by the run's classes. Those of actions that the run lacks are dropped."""
    labels = np.full(max(columns.max(), found.label.max(initial=0)) + 1, MISSING)
    labels[columns[columns != MISSING]] = np.flatnonzero(columns != MISSING)
    relabelled = replace(found, label=labels[found.label])
    return relabelled[relabelled.label != MISSING]
