"""The main job with --task segment: train on labelled recordings, and score the timelines of held-out ones."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.pool import doing
from hardist.core.segments import Segments
from hardist.methods.base import Training
from hardist.methods.scores import glance, score_clips
from hardist.pipeline.final_models import Final, HeldOut, save_finals
from hardist.pipeline.job import Entry
from hardist.pipeline.outputs import publish, ranked
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.pipeline.tables import write_table
from hardist.results import RunResult
from hardist.timelines.head.examples import clip_examples
from hardist.timelines.jobs.apply import segment_stored
from hardist.timelines.jobs.data import LabelledRecording, RunData, run_data
from hardist.timelines.jobs.fitting import TimelineFit, labels_digest
from hardist.timelines.jobs.metrics import MEASURES, ScoredRecording, assess, cut_tally
from hardist.timelines.jobs.recordings import clock_of
from hardist.timelines.jobs.tables import SEGMENT_COLUMNS, segment_cells

BOUTS_CUT = 50
"""Of each action in each fold: the most held-out bouts that the clip classifier is tried on."""


class _Trained(NamedTuple):
    """One entry's outcome in each fold, and its fit on everything with that fit's outcome."""

    folds: Sequence[Arrays]
    final: TimelineFit
    final_outcome: Arrays


def run_timelines(session: Session, found: Survey, data_name: str) -> RunResult:
    entries = [entry for entry in found.entries if not entry.optimistic]
    data = run_data(session, found)
    trained = _cross_validate(session, entries, data)

    with session.progress.stage("save"):
        session.claim.confirm()
        scored, figures, estimates = {}, {}, {}
        for entry in entries:
            label, own = entry.label, trained[entry.label]
            scored[label] = _scored(data, own.folds)
            cut = {fold.name: tuple(one["cut"].tolist()) for fold, one in zip(data.plan.folds, own.folds, strict=True)}
            figures[label], estimates[label] = assess(scored[label], cut)
            seconds = sum(float(outcome["seconds"]) for outcome in [*own.folds, own.final_outcome])
            figures[label]["cpu_seconds"] = {"extract": data.extraction.cost(entry.method), "train": seconds}
        methods = ranked(entries, figures, estimates)
        write_scored_segments(session, scored)
        save_finals(session, data.plan, [_final(own) for own in trained.values()], best=next(iter(methods)))

    shown = [
        [[own.final.name, *(fold["digest"] for fold in own.folds)] for own in trained.values()],
        [one.truth.path for one in scored[entries[0].label]],
    ]
    draw = partial(report_pictures, session, methods, scored, entries[0])
    return publish(session, data_name, data.plan, data.extraction, MEASURES, methods, draw, shown)


def write_scored_segments(session: Session, scored: Mapping[str, Sequence[ScoredRecording]]) -> None:
    """Write what each entry found in each recording that was scored."""
    named = any(one.found.person is not None for own in scored.values() for one in own)
    rows = (
        [[label, one.found.path, one.fold, *cells, *[one.found.person] * named] for cells in segment_cells(one.found)]
        for label, own in scored.items()
        for one in own
    )
    write_table(session, "segments", ["method", "path", "fold", *SEGMENT_COLUMNS, *["person"] * named], rows)
    session.results.retire("predictions.csv", "predictions.parquet")


def report_pictures(
    session: Session,
    methods: Mapping[str, dict[str, Any]],
    scored: Mapping[str, Sequence[ScoredRecording]],
    entry: Entry,
) -> dict[str, Any]:
    from hardist.report.pages.content import Pair, timeline_pictures

    pairs = {
        label: [Pair(one.truth, one.found, one.unannotated_seconds) for one in own] for label, own in scored.items()
    }
    return timeline_pictures(session, methods, pairs, entry.method.settings)


def _cross_validate(session: Session, entries: Sequence[Entry], data: RunData) -> dict[str, _Trained]:
    """Folds run side by side. Within one, entries take turns, so that they can share an encoder or a whole fit."""
    finals = [TimelineFit(session, entry, data, data.everything) for entry in entries]

    def assess_fold(train: Sequence[LabelledRecording], test: Sequence[LabelledRecording]) -> list[Arrays]:
        fits = (TimelineFit(session, entry, data, train) for entry in entries)
        return [_outcome(fit, partial(_held_out, fit, test), labels_digest(test)) for fit in fits]

    def finish() -> list[Arrays]:
        return [_outcome(fit, partial(_facts, fit), "final") for fit in finals]

    # The final fits are the largest, so they start first.
    rounds: list[Callable[[], list[Arrays]]] = [finish, *(partial(assess_fold, *sides) for sides in data.folds)]
    finished, *folds = session.concurrently("train and score", "fits", operator.call, rounds)
    return {
        fit.entry.label: _Trained([fold[position] for fold in folds], fit, finished[position])
        for position, fit in enumerate(finals)
    }


def _outcome(fit: TimelineFit, compute: Callable[[], Arrays], key: str) -> Arrays:
    """`compute()`, kept, with the workers' `seconds` for the fit and for it, and a `digest` of all it depends on."""
    activity, name = ("fit", fit.entry.label, fit.name), digest(fit.name, key, fit.settings.model_dump())

    def measured() -> Arrays:
        with doing(*activity):
            arrays = compute()
        return arrays | {"seconds": np.array(sum(fit.session.pool.seconds(*activity).values()))}

    return fit.checkpoints.cached(f"outcome-{name}", measured) | {"digest": np.frombuffer(name.encode(), np.uint8)}


def _held_out(fit: TimelineFit, recordings: Sequence[LabelledRecording]) -> Arrays:
    """The recordings' segments, with the number of the one that owns each, and the scores of some of their clips."""
    pool, entry, segmenter = fit.session.pool, fit.entry, fit.segmenter()
    with doing("timelines"):
        features = [recording.features[entry.label] for recording in recordings]
        found = segment_stored(pool, segmenter, segmenter.grid(entry.method), features)
    clocks = (clock_of(recording.labels.truth.clock.times, entry.method) for recording in recordings)
    found = [clock.to_file(own) for clock, own in zip(clocks, found, strict=True)]

    excerpts = [excerpt for recording in recordings for excerpt in recording.excerpts(entry)]
    examples = clip_examples(excerpts, len(fit.data.plan.classes), most=BOUTS_CUT, seed=entry.method.settings.seed)
    scores = np.zeros(examples.targets.shape)
    if examples.clips:
        scores = score_clips(pool, *segmenter.classifier, examples.clips).scores
    return Segments.concatenate(found).to_arrays() | {
        "owners": np.repeat(range(len(found)), [len(own) for own in found]),
        "clip_scores": scores,
        "clip_targets": examples.targets,
        "cut": np.array(cut_tally(scores[:, :-1], examples.alongside[:, :-1])),
    }


def _facts(fit: TimelineFit) -> Arrays:
    """Of the final fit. A model that knows background takes a clip in which nothing moves for that."""
    background = answers_empty = bool(fit.segmenter().classifier.known[-1])
    if not background:
        examples = fit.examples(fit.excerpts)
        answers_empty = glance(
            fit.session.pool, Training(examples.clips, examples.targets, examples.groups)
        ).answers_empty
    return {"background": np.array(background), "answers_empty": np.array(answers_empty)}


def _scored(data: RunData, outcomes: Sequence[Arrays]) -> list[ScoredRecording]:
    return [
        ScoredRecording.of(one.labels, Segments.from_arrays(outcome)[outcome["owners"] == number], one.group, fold.name)
        for fold, sides, outcome in zip(data.plan.folds, data.folds, outcomes, strict=True)
        for number, one in enumerate(sides.test)
    ]


def _final(trained: _Trained) -> Final:
    fit, background = trained.final, bool(trained.final_outcome["background"])
    columns = slice(None if background else -1)
    scores, targets = (
        np.concatenate([f[name][:, columns] for f in trained.folds]) for name in ("clip_scores", "clip_targets")
    )

    def arrays() -> tuple[Arrays, Arrays]:
        classifier = fit.classifier()
        return classifier.state, fit.frame_head(classifier)

    return Final(
        entry=fit.entry,
        name=fit.name,
        data=fit.labels_digest,
        held_out=HeldOut(scores, targets),
        clip_frames=fit.clip_frames(),
        answers_empty=bool(trained.final_outcome["answers_empty"]),
        background=background,
        arrays=arrays,
    )
