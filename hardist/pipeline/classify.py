"""The main job: extract, cross-validate, train the final models and report."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.datasets.files import local_path
from hardist.datasets.plan import Plan
from hardist.evaluation.assessment import Assessment
from hardist.methods.base import Method, Training
from hardist.methods.scores import clip_statistics, score_clips
from hardist.pipeline.clip_scorer import ClipScorer
from hardist.pipeline.earlier_model import against_earlier
from hardist.pipeline.feature_store import FeatureStore
from hardist.pipeline.final_models import HeldOut, model_cards, save_models
from hardist.pipeline.fitting import Examples, Fit, Validated, cross_validate
from hardist.pipeline.held_out import write_predictions
from hardist.pipeline.learning_curve import learning_curve
from hardist.pipeline.outputs import costs, publish, ranked
from hardist.pipeline.planning import prepare
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.readers.video import Frame, VideoSettings, read_video
from hardist.report.view import Scored, View
from hardist.results import RunResult


class LabelledClips(Examples):
    def __init__(self, plan: Plan, store: FeatureStore) -> None:
        self.identities = [file.identity for file in plan.files]
        self.targets = plan.targets
        self.groups = plan.groups
        self.features = cache(partial(store.handles, plan.files))

    def training(self, method: Method, rows: Sequence[int]) -> Training:
        features = self.features(method)
        clips = [features[row] for row in rows]
        return Training(clips, self.targets[list(rows)], self.group_numbers(rows), cache_keys=method.cache_keys())

    def digest(self, rows: Sequence[int]) -> str:
        return digest([self.identities[row] for row in rows], self.targets[list(rows)])

    def predict(self, fit: Fit) -> Arrays:
        pool = fit.session.pool
        head = fit.entry.method.head
        scores, empty = score_clips(pool, head, *fit.state(), fit.training(fit.test).clips)
        answers_empty = empty.any() and clip_statistics(pool, fit.training(fit.train)).answers_empty
        return {"scores": scores, "answered": ~empty | answers_empty}

    def card_facts(self, fit: Fit) -> Arrays:
        fit.state()  # The final fit runs beside the folds, and is kept for the model.
        statistics = clip_statistics(fit.session.pool, fit.training(fit.train))
        return {name: np.array(value) for name, value in statistics._asdict().items()} | {"background": np.array(False)}


def classify(session: Session, found: Survey, data: str, *, with_curve: bool = False) -> RunResult:
    """Cross-validate each entry on the clips, and write the predictions, the models, the metrics and the report."""
    plan, extraction = prepare(session, found, LabelledClips)
    examples = LabelledClips(plan, extraction.store)
    scorer = ClipScorer(plan, plan.folds, examples)
    results = cross_validate(session, found.entries, examples, plan.folds, range(len(plan.files)))

    with session.progress.stage("score"):
        scored = {label: _scored(result, plan) for label, result in results.items()}
        truth, names = scorer.truth, [fold.name for fold in plan.folds]
        assessed = {
            label: Assessment(truth, s.scores, clips=s.clips, folds=s.folds, fold_names=names, answered=s.answered)
            for label, s in scored.items()
        }
        figures = {
            label: assessed[label].figures() | {"cpu_seconds": costs(extraction, results[label])} for label in results
        }
        methods = ranked(found.entries, figures, {label: assessed[label].estimate for label in assessed})
        held_out = {label: HeldOut(scored[label].scores, assessed[label].targets) for label in results}
        cards = model_cards(session, plan, results, held_out)

    best = next(iter(methods))
    rounds = {"against_earlier": against_earlier(session, scorer, results[best], cards[best], len(cards))}
    if with_curve:
        rounds["learning_curve"] = learning_curve(session, scorer, results[best])

    with session.progress.stage("save"):
        session.claim.confirm()
        write_predictions(
            session, plan.clips, plan.classes, {label: (assessed[label], scored[label].scores) for label in results}
        )
        save_models(session, plan, results, cards, best)

    def pictures() -> dict[str, Any]:
        from hardist.report.pages.clips import mistake_loops
        from hardist.report.pictures import embedded, illustrated, method_panels, sweep

        drawn: dict[str, Any] = {"overview": embedded(sweep(methods))}
        for label in illustrated(methods):
            view = _view(scored[label], list(scored.values()), results[label].final, plan)
            loops = mistake_loops(session, methods[label], plan.files, view.method.settings)
            drawn[f"entry:{label}"] = {**loops, "panels": embedded(method_panels(view))}
        return drawn

    fits = [(fit.entry.label, fit.name, fit.test) for result in results.values() for fit in result.fits]
    listed = [(entry["mistakes"], entry["doubtful_labels"]) for entry in methods.values()]
    depends_on = [fits, plan.classes, listed]
    return publish(session, data, plan, extraction, assessed[best].measures, methods, pictures, depends_on, rounds)


def _scored(result: Validated, plan: Plan) -> Scored:
    clips = np.concatenate([fold.test for fold in plan.folds])
    folds = np.repeat(np.arange(len(plan.folds)), [len(fold.test) for fold in plan.folds])
    scores, answered = (
        np.concatenate([outcome[name] for outcome in result.outcomes]) for name in ("scores", "answered")
    )
    entry = result.entry
    states = [partial(_state, fit) for fit in result.fits]
    return Scored(entry.label, entry.method, clips, folds, scores, answered, states, entry.optimistic)


def _state(fit: Fit) -> Arrays:
    return fit.state()[0]


def _view(scored: Scored, everything: Sequence[Scored], final: Fit | None, plan: Plan) -> View:
    assert final, "Only honest entries are illustrated."

    def read(position: int) -> Iterator[Frame]:
        file = plan.files[position]
        yield from read_video(local_path(file), scored.method.settings[VideoSettings], file.clip.stretch)

    features = final.training(final.train).clips
    return View(scored, everything, _state(final), plan.classes, plan.clips, plan.targets, features, read)
