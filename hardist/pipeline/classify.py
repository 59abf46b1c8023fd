"""The main job: extract, cross-validate, train the final models and report."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.predictions import joined
from hardist.datasets.files import local_path
from hardist.datasets.plan import Plan
from hardist.pipeline.final_models import HeldOut, save_models
from hardist.pipeline.fitting import Examples, Fit, cross_validate
from hardist.pipeline.metrics import Assessment, measures
from hardist.pipeline.outputs import costs, publish, ranked
from hardist.pipeline.planning import prepare
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.pipeline.tables import ClipColumns
from hardist.report.view import Scored, View
from hardist.results import RunResult, csv_text


def classify(session: Session, found: Survey, data: str) -> RunResult:
    plan, extraction = prepare(session, found)
    examples = Examples.of_clips(plan, extraction.store)
    results = {v.entry.label: v for v in cross_validate(session, found.entries, examples, plan.folds, _assess)}

    with session.progress.stage("save"):
        session.claim.confirm()
        clips = np.concatenate([fold.test for fold in plan.folds])
        folds = np.repeat(np.arange(len(plan.folds)), [len(fold.test) for fold in plan.folds])
        assessed, figures, held_out = {}, {}, {}
        for label, result in results.items():
            scores = np.concatenate([outcome["scores"] for outcome in result.outcomes])
            answered = np.concatenate([outcome["answered"] for outcome in result.outcomes])
            states = [partial(_state, fit) for fit in result.fits]
            scored = Scored(label, result.entry.method, clips, folds, scores, answered, states, result.entry.optimistic)
            assessed[label] = assessment = Assessment(scored, plan, session.job.settings.seed)
            held_out[label] = HeldOut(scores, assessment.targets)
            figures[label] = assessment.figures() | {"cpu_seconds": costs(extraction, result)}
        methods = ranked(found.entries, figures, {label: a.samples for label, a in assessed.items()})
        session.results.write("predictions.csv", _predictions(plan, list(assessed.values())))
        session.results.retire("segments.csv")
        save_models(session, plan, list(results.values()), held_out, best=next(iter(methods)))

    def pictures() -> dict[str, Any]:
        from hardist.report.pictures import draw_run

        everything = [assessment.scored for assessment in assessed.values()]
        return draw_run(methods, lambda label: _view(assessed[label].scored, everything, results[label].final, plan))

    fits = [(fit.entry.label, fit.name, fit.test) for result in results.values() for fit in result.fits]
    return publish(session, data, plan, extraction, measures(plan.multilabel), methods, pictures, [fits, plan.classes])


def _assess(fit: Fit, fold: int) -> Arrays:
    def held_out(state: Arrays, present: np.ndarray) -> Arrays:
        scores, empty = fit.scores(state, present)
        return {"scores": scores, "answered": ~empty | (empty.any() and fit.answers_empty())}

    return fit.outcome(held_out)


def _state(fit: Fit) -> Arrays:
    return fit.state()[0]


def _view(scored: Scored, everything: Sequence[Scored], final: Fit | None, plan: Plan) -> View:
    assert final, "Only honest entries are illustrated."

    def read(position: int) -> Iterator[Any]:
        file = plan.files[position]
        yield from scored.method.source.read(local_path(file), file.clip.stretch)

    features = final.examples.features(scored.method)
    return View(scored, everything, _state(final), plan.classes, plan.clips, plan.targets, features, read)


def _predictions(plan: Plan, assessments: Sequence[Assessment]) -> str:
    clips, classes = plan.clips, plan.classes
    columns = ClipColumns(clips)
    rows = (
        [
            a.scored.label,
            clips[clip].path,
            plan.folds[fold].name,
            "|".join(clips[clip].labels),
            joined(classes, chosen),
            *columns.cells(clips[clip]),
            *scores.tolist(),
        ]
        for a in assessments
        for clip, fold, chosen, scores in zip(a.scored.clips, a.scored.folds, a.predicted, a.scored.scores, strict=True)
    )
    return csv_text(
        ["method", "path", "fold", "label", "predicted", *columns.names, *(f"score:{c}" for c in classes)], rows
    )
