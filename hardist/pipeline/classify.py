"""The main job: extract, cross-validate, train the final models and report."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.datasets.files import local_path
from hardist.datasets.plan import Plan
from hardist.io import storage
from hardist.pipeline.columns import joined, stretch_columns
from hardist.pipeline.fitting import Examples, Fit, cross_validate
from hardist.pipeline.metrics import Assessment, measures
from hardist.pipeline.outputs import costs, publish, ranked, save_final
from hardist.pipeline.planning import prepare
from hardist.pipeline.session import Session, Survey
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
        assessed, figures = {}, {}
        for label, result in results.items():
            scores = np.concatenate([outcome["scores"] for outcome in result.outcomes])
            states = [partial(_state, fit) for fit in result.fits]
            scored = Scored(label, result.entry.method, clips, folds, scores, states, result.entry.optimistic)
            assessed[label] = assessment = Assessment(scored, plan, session.job.settings.seed)
            save_final(result, scores, assessment.targets, plan)
            figures[label] = assessment.figures() | {"cpu_seconds": costs(extraction, result)}
        methods = ranked(found.entries, figures, {label: a.samples for label, a in assessed.items()})
        session.write("predictions.csv", _predictions(plan, list(assessed.values())))
        storage.remove(storage.join(session.out, "segments.csv"))

    def pictures() -> dict[str, Any]:
        from hardist.report.pictures import draw_run

        everything = [assessment.scored for assessment in assessed.values()]
        return draw_run(methods, lambda label: _view(assessed[label].scored, everything, results[label].final, plan))

    fits = [(fit.entry.label, fit.name, fit.test) for result in results.values() for fit in result.fits]
    return publish(session, data, plan, extraction, measures(plan.multilabel), methods, pictures, [fits, plan.classes])


def _assess(fit: Fit, fold: int) -> Arrays:
    return fit.outcome(lambda state, present: {"scores": fit.scores(state, present)})


def _state(fit: Fit) -> Arrays:
    return fit.state()[0]


def _view(scored: Scored, everything: Sequence[Scored], final: Fit | None, plan: Plan) -> View:
    assert final, "Only honest entries are illustrated."

    def read(position: int) -> Iterator[Any]:
        file = plan.files[position]
        yield from scored.method.read(local_path(file), file.clip.stretch)

    features = final.examples.features(scored.method)
    return View(scored, everything, _state(final), plan.classes, plan.clips, plan.targets, features, read)


def _predictions(plan: Plan, assessments: Sequence[Assessment]) -> str:
    clips, classes = plan.clips, plan.classes
    stretch, cells = stretch_columns(clips)
    rows = (
        [a.scored.label, clips[clip].path, plan.folds[fold].name, "|".join(clips[clip].labels), joined(classes, chosen)]
        + cells[clip]
        + scores.tolist()
        for a in assessments
        for clip, fold, chosen, scores in zip(a.scored.clips, a.scored.folds, a.predicted, a.scored.scores, strict=True)
    )
    return csv_text(["method", "path", "fold", "label", "predicted", *stretch, *(f"score:{c}" for c in classes)], rows)
