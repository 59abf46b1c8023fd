"""`evaluate` on recordings: a saved model's timelines against new labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.core.clips import Clip, Dataset, Stretch
from hardist.core.segments import Findings, Segments
from hardist.datasets.files import ClipFile, locate
from hardist.datasets.slips import check_slips
from hardist.pipeline.apply import apply_model
from hardist.pipeline.class_match import ClassMatch
from hardist.pipeline.clocks import check_stretches
from hardist.pipeline.evaluate import evaluated_groups
from hardist.pipeline.outputs import EVALUATED_FOLD, publish_evaluation
from hardist.pipeline.provenance import overlap_caveats, unchanged_bout_caveats
from hardist.pipeline.recordings import recording_key, video_clocks, whole_failures
from hardist.pipeline.session import Session
from hardist.results import RunResult
from hardist.store.models import Model
from hardist.timelines.head.examples import actions_alongside, sample_of
from hardist.timelines.jobs.apply import find_timelines
from hardist.timelines.jobs.examples import BOUTS_CUT
from hardist.timelines.jobs.labels import bouts_by_recording, labels_of, recording_files
from hardist.timelines.jobs.metrics import ScoredRecording, assess, cut_tally, shown_measures
from hardist.timelines.jobs.outputs import report_pictures, write_scored_segments


def evaluate_timelines(session: Session, model: Model, dataset: Dataset, data: str) -> RunResult:
    """Score a model on every recording of a data set, whatever its split, and write what a run does but models."""
    match = ClassMatch.of(dataset.clips, model.card.classes, may_be_idle=True)
    located, missing = locate(dataset.clips)
    bouts = bouts_by_recording(located.values())
    recordings = recording_files(located.values())
    failures = whole_failures(missing)
    total = len(recordings) + len(failures)

    # Mistakes in the labels of videos are found before the long work.
    clocks, unreadable = video_clocks(session, model.method, recordings)
    session.leave_out([*failures, *unreadable], total)
    check_stretches(list(located.values()), clocks)

    counts = Counter[str]()
    timelines = dict(find_timelines(session, model, recordings, failures, counts))
    files, failures = list(timelines), list(session.progress.failures)
    session.leave_out(failures, total)
    groups, notes = evaluated_groups(session, dataset, files, model)
    scored = []
    for (file, found), group in zip(timelines.items(), groups.tolist(), strict=True):
        labels = labels_of(file, found.clock, bouts[recording_key(file)], dataset, match.classes, match.columns)
        findings = Findings(found.segments, found.rejected, found.unfamiliar or Segments.of())
        scored.append(ScoredRecording.of(labels, findings, group, EVALUATED_FOLD))
    check_slips(dataset, {recording.truth.url: recording.truth.clock for recording in scored})
    match.check_none_lost(bout for file in files for bout in bouts[recording_key(file)])
    labelled = Counter(action for recording in scored for action in recording.truth.actions)

    figures, _ = assess(scored, {EVALUATED_FOLD: _cut_tally(session, model, files, scored)})
    session.record_failures(failures)
    label = model.method.name
    write_scored_segments(session, {label: scored})
    caveats = overlap_caveats(session, model.provenance, files, "recordings")
    caveats += unchanged_bout_caveats(dataset, ((recording.truth, recording.found) for recording in scored))
    affected = sum(labelled[name] for name in match.unknown)
    caveats += match.caveats(f"{affected} of the {labelled.total()} bouts count as missed")
    return publish_evaluation(
        session,
        data,
        model,
        measures=shown_measures(scored, [figures]),
        figures=figures,
        clips=counts,
        classes={name: labelled[name] for name in match.classes},
        pictures=partial(report_pictures, session, {label: figures}, {label: scored}, model.method.settings),
        notes=[*dataset.notes, *notes],
        caveats=caveats,
    )


def _cut_tally(
    session: Session, model: Model, files: Sequence[ClipFile], scored: Sequence[ScoredRecording]
) -> tuple[float, float]:
    """Classify some of the labelled bouts as cut clips, and count those named rightly and all that were tried."""
    truths = [one.truth.segments for one in scored]
    bouts, owners = Segments.concatenate(truths), np.repeat(range(len(truths)), [len(truth) for truth in truths])
    actions = np.concatenate([actions_alongside(truth, len(scored[0].truth.classes)) for truth in truths])
    rows: dict[Clip, int] = {}
    for row in np.flatnonzero(sample_of(bouts.label, BOUTS_CUT, model.method.settings.seed)).tolist():
        rows[replace(files[owners[row]].clip, stretch=Stretch(int(bouts.start[row]), int(bouts.end[row])))] = row
    tallies = [
        cut_tally(
            said.predictions.scores[:, : len(model.card.classes)], actions[[rows[file.clip] for file in said.files]]
        )
        for said in (apply_model(session, model, list(rows), Counter()) if rows else ())
    ]
    return sum(right for right, _ in tallies), sum(tried for _, tried in tallies)
