"""A saved model on new labelled data."""

import os
from dataclasses import replace
from typing import Unpack

from hardist.api.options import Options, Place, Places, paths_of, requested
from hardist.api.totals import evaluate_labels, holds_labels
from hardist.api.training import Task, load_labelled
from hardist.methods.registry import kinds_taken
from hardist.pipeline.apply import load_job_model, open_model_session
from hardist.results import RunResult


def evaluate(
    model: Place,
    data: Places,
    *,
    out: Place,
    dataset: str | None = None,
    task: Task | None = None,
    media: Place | None = None,
    **options: Unpack[Options],
) -> RunResult:
    """Score a saved model on labelled data, with the measures and the report of a run. A repeated call resumes.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one. Or another rater's labels, or the `out` of `segment`,
        which are scored where both have annotated.
    data, dataset, media : as for `run`. Every clip is scored, whatever its split or fold.
    out : a new folder, or that of an earlier job.
    task : whether clips or timelines are scored. By default timelines for a model of timelines and for annotation
        files, and otherwise clips.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    The figures. Their headline says if the model was trained on any of these files or groups.

    Examples
    --------
    >>> hardist.evaluate("runs/first", "other-clips/clips.csv", out="runs/other").score
    """
    places = paths_of(data)
    data_name = ", ".join(places)
    with requested(options, dataset=dataset, task=task) as request:
        if holds_labels(os.fspath(model)):
            return evaluate_labels(request, os.fspath(model), places, out, media)
        job, cluster, progress = request
        saved = load_job_model(job, os.fspath(model))
        kind = saved.method.kind if len(kinds_taken(saved.method.name)) == 1 else None
        job = replace(job, task=job.task or ("segment" if saved.card.task == "segment" else None))
        job, labelled = load_labelled(job, places, media, kind, usual=saved.method.kind)
        if fps := labelled.settings.get("skeleton.fps"):  # A public data set knows the rate of its files.
            job = replace(job, from_file={"skeleton.fps": fps, **job.from_file})
            saved = load_job_model(job, os.fspath(model))
        with open_model_session(job, saved, labelled.clips, os.fspath(out), cluster, progress) as (session, loaded):
            if job.task == "segment":
                from hardist.timelines.jobs.evaluate import evaluate_timelines

                return evaluate_timelines(session, loaded, labelled, data_name)
            from hardist.pipeline.evaluate import evaluate as evaluate_clips

            return evaluate_clips(session, loaded, labelled, data_name)
