"""`totals`: the totals of any timelines and the comparison of their conditions, with no model."""

from collections.abc import Sequence

from hardist.datasets.manifest import OTHER_COLUMNS
from hardist.datasets.names import some
from hardist.errors import InputError
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_job_metrics
from hardist.results import TotalsResult
from hardist.timelines.jobs.conditions import check_conditions, compared
from hardist.timelines.jobs.layers import Layer, Segmented, datasets_of
from hardist.timelines.jobs.merging import merged_timelines
from hardist.timelines.jobs.summary import write_study
from hardist.timelines.totals.intervals import with_intervals
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import totals_of

_BEGAN_AS_MODEL = (
    "Some of these labels were first written by a model. Where nobody has corrected them, an error that differs "
    "between the conditions is not covered."
)


def totals(
    session: Session, layers: Sequence[Layer], data_name: str, by: str | None, bin_seconds: float | None
) -> TotalsResult:
    """Write the tables and the page. `data_name` is DATA as the user gave it."""
    sources, datasets = merged_timelines(session, layers), datasets_of(layers)
    timelines = [source.timeline for source in sources]
    if not timelines:
        raise InputError(f"{data_name} holds no timeline: segment read no recording, or found nobody. See its report.")
    if not timelines[0].classes:
        raise InputError(
            f"{data_name} has no event, and does not list the actions that were watched for. Annotate some first, "
            "or give it after DATA that has the actions, such as the OUT of segment."
        )
    sums = [
        totals_of(timeline) if errors is None else with_intervals(totals_of(timeline), errors)
        for timeline, errors in sources
    ]
    models = [errors for _, errors in sources if errors]
    of_one_model = models[0] if models and all(errors == models[0] for errors in models) else {}

    notes = list(dict.fromkeys(note for layer in layers if isinstance(layer, Segmented) for note in layer.saved.notes))
    if by and any(dataset.model_labelled for dataset in datasets) and not any(part.intervals for part in sums):
        notes.append(_BEGAN_AS_MODEL)
    if failures := session.progress.failures:
        unread = some(failure.clip.path for failure in failures)
        notes.append(f"Left out, since they cannot be read: {unread}. failures.csv says why.")
    study = Study(timelines[0].classes, sums, of_one_model, notes=notes)
    if by:
        check_conditions(sums, by)
        study = compared(study, by)
    for note in dict.fromkeys(note for dataset in datasets for note in dataset.notes):
        if not note.startswith(OTHER_COLUMNS):
            session.progress.tell(f"Note: {note}")

    answer = write_study(session, study, timelines, bin_seconds, data_name)
    counts = {"total": len(timelines) + len(failures), "extracted": 0, "reused": 0, "failed": len(failures)}
    write_job_metrics(session, "totals", counts, recordings=study.recordings, findings=answer["findings"])
    session.results.write("report.html", answer["page"].html)
    summary = answer["summary"]
    return TotalsResult(summary.columns, summary.rows, summary.failures, **answer)
