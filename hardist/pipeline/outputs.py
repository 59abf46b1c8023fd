"""What every job with a score leaves in OUT, whatever its task: metrics.json and the report."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hardist.core.versions import versions
from hardist.datasets.plan import Plan
from hardist.evaluation.intervals import Estimate
from hardist.evaluation.ranking import rank, score_caveats
from hardist.io import storage
from hardist.pipeline.extraction import Extraction
from hardist.pipeline.final_models import saved_settings
from hardist.pipeline.fitting import Validated
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session
from hardist.report.rounds import curve_panels
from hardist.results import RunResult
from hardist.store.models import Model

Pictures = Callable[[], dict[str, Any]]
"""Gives JSON for the page: `overview` panels, each entry's part under `entry:LABEL`, and the `previews` it links to."""

EVALUATED_FOLD = "all"
AGREEMENT_ENTRY = "labels"
_ALONE = {"against_best": {"difference": 0.0, "interval": (0.0, 0.0)}}
_PICTURES_VERSION = 3
_MOTION_ADVICE = (
    "On real footage, --method motion+embed is often far better: 86% against 70% on JHMDB. "
    'To get it, run in your clone of hardist: pip install ".[embed]"'
)


def ranked(
    entries: Sequence[Entry], figures: Mapping[str, dict[str, Any]], estimates: Mapping[str, Estimate]
) -> dict[str, dict[str, Any]]:
    """Make `methods` for metrics.json: each entry's figures and its standing. The best honest one is first."""
    by_label = {entry.label: entry for entry in entries}
    ranks = rank(estimates, optimistic=[entry.label for entry in entries if entry.optimistic])
    return {label: _described(by_label[label], figures[label] | standing) for label, standing in ranks.items()}


def costs(extraction: Extraction, validated: Validated) -> dict[str, Any]:
    """Sum the processor seconds on the workers, for all clips and all of an entry's fits."""
    seconds = sum(float(outcome.get("seconds", 0)) for outcome in [*validated.outcomes, validated.final_outcome])
    return {"extract": extraction.cost(validated.entry.method), "train": seconds}


def publish(
    session: Session,
    data: str,
    plan: Plan,
    extraction: Extraction,
    measures: dict[str, str],
    methods: dict[str, dict[str, Any]],
    pictures: Pictures,
    depends_on: Any,
    rounds: Mapping[str, dict[str, Any]],
) -> RunResult:
    """Write a run's metrics.json and report.html.

    Parameters
    ----------
    measures
        The figures that a summary shows, with their titles, the headline first.
    methods
        From `ranked`.
    pictures, depends_on
        The pictures are drawn again only if `depends_on`, which is anything that `digest` takes, has changed.
    rounds
        `against_earlier` and `learning_curve`. One that is empty is left out.
    """
    if paper := session.job.paper:
        methods = {label: figures | paper.figures(label) for label, figures in methods.items()}
    metrics = {
        "command": "run",
        "task": session.job.task,
        "data": data,
        "protocol": plan.protocol,
        "measures": measures,
        "clips": extraction.counts,
        "classes": {name: int(count) for name, count in zip(plan.classes, plan.targets.sum(axis=0), strict=True)},
        "folds": {fold.name: {"train": len(fold.train), "test": len(fold.test)} for fold in plan.folds},
        "notes": [*plan.notes, *(paper.notes(methods) if paper else [])],
        **({"paper": paper.source} if paper else {}),
        **{name: figures for name, figures in rounds.items() if figures},
    }
    if {figures["method"] for figures in methods.values()} == {"motion"}:
        metrics["advice"] = _MOTION_ADVICE

    def kept_pictures() -> dict[str, Any]:
        # Only the players of timelines link to files, by their path from OUT.
        players = (session.out, session.settings.previews) if session.job.task == "segment" else None
        key = _PICTURES_VERSION, players, list(methods), depends_on
        drawn = session.checkpoints("pictures", *key).cached_json("pictures", pictures)
        linked = [storage.join(session.out, name) for name in drawn.get("previews", [])]
        lost = linked and set(map(storage.basename, linked)) - storage.list_folder(storage.parent(linked[0])).keys()
        drawn = pictures() if lost else dict(drawn)
        if curve := rounds.get("learning_curve"):
            from hardist.report.pictures import embedded

            drawn["overview"] = [*drawn.get("overview", []), *embedded(curve_panels(curve))]
        return dict(drawn)

    return _write(session, metrics, methods, plan.caveats, kept_pictures)


def publish_evaluation(
    session: Session,
    data: str,
    model: Model,
    *,
    measures: dict[str, str],
    figures: dict[str, Any],
    clips: Mapping[str, int],
    classes: Mapping[str, int],
    pictures: Pictures,
    notes: Sequence[str] = (),
    caveats: Sequence[str] = (),
) -> RunResult:
    """Write the metrics.json and report.html of `evaluate`. The one entry is named after the model's method.

    Parameters
    ----------
    figures
        With the `score`, its `interval`, and each of the `measures`.
    clips
        The counts `total`, `extracted`, `reused` and `failed`.
    classes
        How often each is labelled.
    """
    metrics = {
        "command": "evaluate",
        "task": session.job.task or model.card.task,
        "data": data,
        "protocol": "a saved model on all the data",
        "measures": measures,
        "clips": dict(clips),
        "classes": dict(classes),
        "folds": {EVALUATED_FOLD: {"train": 0, "test": clips["total"] - clips["failed"]}},
        "notes": list(notes),
    }
    entry = Entry(model.method.name, model.method)
    return _write(session, metrics, {entry.label: _described(entry, figures | _ALONE)}, caveats, pictures)


def publish_agreement(
    session: Session,
    names: tuple[str, str],
    *,
    task: str,
    measures: dict[str, str],
    figures: dict[str, Any],
    scored: int,
    classes: Mapping[str, int],
    pictures: Pictures,
    caveats: Sequence[str],
) -> RunResult:
    """Write the metrics.json and report.html of `evaluate LABELS DATA`, whose `names` those two are."""
    failed = len(session.progress.failures)
    metrics = {
        "command": "evaluate",
        "raters": True,
        "task": task,
        "labels": names[0],
        "data": names[1],
        "protocol": f"the labels of {names[0]} against those of {names[1]}",
        "measures": measures,
        "clips": {"total": scored + failed, "extracted": 0, "reused": 0, "failed": failed},
        "classes": dict(classes),
        "folds": {EVALUATED_FOLD: {"train": 0, "test": scored}},
        "notes": [],
    }
    entry = {"method": AGREEMENT_ENTRY, "optimistic": False, "varied": {}, **figures, **_ALONE, "settings": {}}
    template = "scores.html" if task == "segment" else "raters.html"
    return _write(session, metrics, {AGREEMENT_ENTRY: entry}, caveats, pictures, template)


def _described(entry: Entry, figures: dict[str, Any]) -> dict[str, Any]:
    return {
        "method": entry.method.name,
        "optimistic": entry.optimistic,
        "varied": dict(entry.varied),
        **figures,
        "settings": saved_settings(entry.method),
    }


def _write(
    session: Session,
    metrics: dict[str, Any],
    methods: dict[str, dict[str, Any]],
    caveats: Sequence[str],
    pictures: Pictures,
    template: str = "scores.html",
) -> RunResult:
    from hardist.report.page import render

    best = next(iter(methods))
    metrics = metrics | {
        "best": best,
        "caveats": [*caveats, *score_caveats(best, methods[best])],
        "methods": methods,
        "settings": methods[best]["settings"] | {"run": session.settings.model_dump()},
        "versions": versions(),
    }

    def write_metrics() -> dict[str, Any]:
        times = {"seconds": session.progress.seconds(), "worker_seconds": _worker_seconds(session, list(methods))}
        text = storage.public(json.dumps(metrics | times, indent=1, ensure_ascii=False, allow_nan=False))
        session.results.write("metrics.json", text)
        return dict(json.loads(text))

    write_metrics()  # The figures are safe whatever becomes of the pictures.
    with session.progress.stage("report"):
        drawn = pictures()
    written = write_metrics()
    failures = [failure.row for failure in session.progress.failures]
    session.results.write("report.html", render(template, written | {"pictures": drawn}, failures))
    return RunResult(session.out, written)


def _worker_seconds(session: Session, labels: Sequence[str]) -> dict[str, float]:
    """Sum this job's processor time by activity: extraction, and the steps of all fits together."""
    pool = session.pool
    spent = Counter({"extract": sum(pool.seconds("extract").values())})
    for label in labels:
        for fit in pool.seconds("fit", label):
            spent.update(pool.seconds("fit", label, fit))
    return {name: round(seconds, 2) for name, seconds in spent.items() if seconds}
