"""What every run leaves in OUT, whatever its task: metrics.json and the report."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hardist.core.versions import versions
from hardist.datasets.plan import Plan
from hardist.evaluation.intervals import percentile_interval
from hardist.io import storage
from hardist.pipeline.extraction import Extraction
from hardist.pipeline.final_models import saved_settings
from hardist.pipeline.fitting import Validated
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session
from hardist.results import RunResult


def ranked(
    entries: Sequence[Entry], figures: Mapping[str, dict[str, Any]], samples: Mapping[str, np.ndarray]
) -> dict[str, dict[str, Any]]:
    """Each entry's figures, the best honest one first. `samples` are their scores under the same bootstrap draws."""
    order = sorted(entries, key=lambda entry: (entry.optimistic, -figures[entry.label]["score"]))
    best = order[0].label
    return {
        entry.label: {
            "method": entry.method.name,
            "optimistic": entry.optimistic,
            "varied": dict(entry.varied),
            **figures[entry.label],
            "against_best": {
                "difference": figures[entry.label]["score"] - figures[best]["score"],
                "interval": percentile_interval(samples[entry.label] - samples[best]),
            },
            "settings": saved_settings(entry.method),
        }
        for entry in order
    }


def costs(extraction: Extraction, validated: Validated) -> dict[str, Any]:
    """Processor seconds on the workers, for all clips and all of an entry's fits."""
    seconds = sum(float(outcome.get("seconds", 0)) for outcome in [*validated.outcomes, validated.final_outcome])
    return {"extract": extraction.cost(validated.entry.method), "train": seconds}


def publish(
    session: Session,
    data: str,
    plan: Plan,
    extraction: Extraction,
    measures: dict[str, str],
    methods: dict[str, dict[str, Any]],
    pictures: Callable[[], dict[str, Any]],
    depends_on: Any,
) -> RunResult:
    """Write metrics.json and report.html.

    `methods` comes from `ranked`. `pictures()` gives JSON for the page: by label, its `panels` and `thumbnails`. It
    is called only if `depends_on` has changed.
    """
    from hardist.report.page import render

    best = next(iter(methods))
    metrics = {
        "task": session.job.task,
        "data": storage.public(data),
        "protocol": plan.protocol,
        "best": best,
        "measures": measures,
        "clips": extraction.counts,
        "classes": {name: int(count) for name, count in zip(plan.classes, plan.targets.sum(axis=0), strict=True)},
        "folds": {fold.name: {"train": len(fold.train), "test": len(fold.test)} for fold in plan.folds},
        "methods": methods,
        "notes": plan.notes,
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
        drawn = session.checkpoints("pictures", depends_on).cached_json("pictures", pictures)
    written = write_metrics()
    session.results.write("report.html", render(written, drawn, [failure.row for failure in session.progress.failures]))
    return RunResult(session.out, written)


def _worker_seconds(session: Session, labels: Sequence[str]) -> dict[str, float]:
    """This run's processor time by activity: extraction, and the steps of all fits together."""
    pool = session.pool
    spent = Counter({"extract": sum(pool.seconds("extract").values())})
    for label in labels:
        for fit in pool.seconds("fit", label):
            spent.update(pool.seconds("fit", label, fit))
    return {name: round(seconds, 2) for name, seconds in spent.items() if seconds}
