"""`evaluate` on recordings: a saved model's timelines against new labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.core.clips import Clip, Dataset, Stretch
from hardist.core.segments import Segments
from hardist.datasets.files import ClipFile, locate
from hardist.datasets.names import natural, some
from hardist.errors import InputError
from hardist.pipeline.apply import apply_model
from hardist.pipeline.evaluate import spellings
from hardist.pipeline.job import Entry
from hardist.pipeline.outputs import EVALUATED_FOLD, publish_evaluation
from hardist.pipeline.provenance import overlap_caveats
from hardist.pipeline.session import Session
from hardist.results import RunResult
from hardist.store.models import Model
from hardist.timelines.head.examples import actions_alongside, sample_of
from hardist.timelines.jobs.apply import find_timelines
from hardist.timelines.jobs.examples import BOUTS_CUT
from hardist.timelines.jobs.labels import bouts_by_subject, labels_of
from hardist.timelines.jobs.metrics import MEASURES, ScoredRecording, assess, cut_tally
from hardist.timelines.jobs.recordings import measure, subject_of, whole_failures, whole_files
from hardist.timelines.jobs.run import report_pictures, write_scored_segments


def evaluate_timelines(session: Session, model: Model, dataset: Dataset, data: str) -> RunResult:
    """Score a model on every recording of a data set, whatever its split, and write what a run does but models."""
    known = model.card.classes
    spelling = spellings(dataset.clips, known) if any(clip.labels for clip in dataset.clips) else {}
    unknown = sorted(set(spelling.values()) - set(known), key=natural)
    classes = [*known, *unknown]
    columns = {label: classes.index(name) for label, name in spelling.items()}

    located, missing = locate(dataset.clips)
    files, failures, bouts = whole_files(located.values()), whole_failures(missing), bouts_by_subject(located.values())
    total = len(files) + len(failures)
    recordings, unreadable = measure(session, files, model.method)
    session.leave_out([*failures, *unreadable], total)
    labels = {
        subject_of(r.file): labels_of(r, bouts[subject_of(r.file)], dataset, classes, columns) for r in recordings
    }

    counts, files, scored = Counter[str](), [], []
    for (file, _), found in find_timelines(session, model, recordings, [*failures, *unreadable], counts):
        files.append(file)
        scored.append(
            ScoredRecording.of(labels[subject_of(file)], found.segments, file.clip.group or file.url, EVALUATED_FOLD)
        )
    failures = list(session.progress.failures)
    session.leave_out(failures, total)
    labelled = Counter(action for one in scored for action in one.truth.actions)
    if lost := set(spelling.values()) - labelled.keys():
        raise InputError(
            f"No recording with the action {some(map(repr, sorted(lost)))} can be read, so the score would leave it "
            "out. Mend those recordings, or remove them from the data."
        )

    figures, _ = assess(scored, {EVALUATED_FOLD: _cut_tally(session, model, files, scored)})
    session.record_failures(failures)
    entry = Entry(model.method.name, model.method)
    write_scored_segments(session, {entry.label: scored})
    caveats = overlap_caveats(session, model.provenance, files, "recordings")
    if unknown:
        names, affected = some(map(repr, unknown)), sum(labelled[name] for name in unknown)
        caveats.append(
            f"The model has no class {names}, so {affected} of the {labelled.total()} bouts count as missed."
        )
    return publish_evaluation(
        session,
        data,
        model,
        measures=MEASURES,
        figures=figures,
        clips=counts,
        classes={name: labelled[name] for name in classes},
        pictures=partial(
            report_pictures, session, {entry.label: figures | {"varied": {}}}, {entry.label: scored}, entry
        ),
        notes=dataset.notes,
        caveats=caveats,
    )


def _cut_tally(
    session: Session, model: Model, files: Sequence[ClipFile], scored: Sequence[ScoredRecording]
) -> tuple[float, float]:
    """Some of the labelled bouts, each classified as a clip by itself."""
    truths = [one.truth.segments for one in scored]
    bouts, owners = Segments.concatenate(truths), np.repeat(range(len(truths)), [len(own) for own in truths])
    actions = np.concatenate([actions_alongside(own, len(scored[0].truth.classes)) for own in truths])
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
