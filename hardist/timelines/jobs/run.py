"""The main job with --task segment: train on labelled recordings, and score the timelines of held-out ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.pipeline.earlier_model import against_earlier
from hardist.pipeline.final_models import HeldOut, model_cards, save_models
from hardist.pipeline.fitting import Validated, cross_validate
from hardist.pipeline.learning_curve import learning_curve
from hardist.pipeline.outputs import costs, publish, ranked
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey
from hardist.results import RunResult
from hardist.timelines.head.head import for_timelines
from hardist.timelines.jobs.data import RunData, run_data
from hardist.timelines.jobs.metrics import ScoredRecording, assess, shown_measures
from hardist.timelines.jobs.outputs import report_pictures, write_scored_segments
from hardist.timelines.jobs.scorer import TimelineScorer
from hardist.timelines.jobs.total_errors import held_out_errors


def run_timelines(session: Session, found: Survey, data_name: str, *, with_curve: bool = False) -> RunResult:
    """Cross-validate each entry on the recordings, and write the segments, the models, the metrics and the report."""
    entries = [replace(entry, method=for_timelines(entry.method)) for entry in found.entries if not entry.optimistic]
    data = run_data(session, replace(found, entries=entries))
    results = cross_validate(session, entries, data.examples, data.folds, data.everything)

    with session.progress.stage("score"):
        scored, figures, estimates = {}, {}, {}
        for label, result in results.items():
            scored[label] = _scored(data, result)
            cuts = (tuple(outcome["cut"].tolist()) for outcome in result.outcomes)
            cut_by_fold = dict(zip((fold.name for fold in data.folds), cuts, strict=True))
            figures[label], estimates[label] = assess(scored[label], cut_by_fold)
            figures[label]["cpu_seconds"] = costs(data.extraction, result)
        methods = ranked(entries, figures, estimates)
        held_out = {label: _held_out(result, scored[label]) for label, result in results.items()}
        cards = model_cards(session, data.plan, results, held_out)

    best, scorer, rounds = next(iter(methods)), TimelineScorer(data.plan, data.folds, data.examples), {}
    if not data.examples.recordings[0].joined:  # Joined clips are no files that another model could be given.
        rounds["against_earlier"] = against_earlier(session, scorer, results[best], cards[best], len(cards))
    if with_curve:
        rounds["learning_curve"] = learning_curve(session, scorer, results[best])

    with session.progress.stage("save"):
        session.claim.confirm()
        write_scored_segments(session, scored)
        labelled = [recording.labels.truth for recording in data.examples.recordings]
        save_models(session, data.plan, results, cards, best, labelled)

    depends_on = [
        [fit.outcome_name for result in results.values() for fit in result.fits],
        [recording.truth.path for recording in scored[entries[0].label]],
    ]
    draw = partial(report_pictures, session, methods, scored, entries[0].method.settings)
    measures = shown_measures(scored[entries[0].label], figures.values())
    return publish(session, data_name, data.plan, data.extraction, measures, methods, draw, depends_on, rounds)


def _scored(data: RunData, result: Validated) -> list[ScoredRecording]:
    """Pair each held-out recording's labels with what its fold found."""
    scored = []
    for fold, fit, outcome in zip(data.folds, result.fits, result.outcomes, strict=True):
        for row, findings in zip(fold.test, data.examples.findings(fit, outcome), strict=True):
            recording = data.examples.recordings[row]
            scored.append(ScoredRecording.of(recording.labels, findings, recording.group, fold.name))
    return scored


def _held_out(result: Validated, scored: Sequence[ScoredRecording]) -> HeldOut:
    """Gather the held-out bouts and pauses that were scored as cut clips, by which `predict` is calibrated."""
    columns = slice(None if result.final_outcome["background"] else -1)
    scores, targets = (
        np.concatenate([outcome[name][:, columns] for outcome in result.outcomes])
        for name in ("clip_scores", "clip_targets")
    )
    return HeldOut(scores, targets, card_fields={"total_errors": held_out_errors(scored)})
