"""A saved model on new labelled data."""

import os
from dataclasses import replace
from typing import Unpack

from hardist.api.options import Options, Place, requested
from hardist.api.training import Task, load_labelled
from hardist.methods.registry import kinds_taken
from hardist.pipeline.apply import load_job_model, open_model_session
from hardist.results import RunResult


def evaluate(
    model: Place,
    data: Place,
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
    model : a saved model, or a run's `out` for its best one.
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
    with requested(options, dataset=dataset, task=task) as (job, cluster, progress):
        saved = load_job_model(job, os.fspath(model))
        kind = saved.method.kind if len(kinds_taken(saved.method.name)) == 1 else None
        job = replace(job, task=job.task or ("segment" if saved.card.task == "segment" else None))
        job, labelled = load_labelled(job, data, media, kind, usual=saved.method.kind)
        if fps := labelled.settings.get("skeleton.fps"):  # A public data set knows the rate of its files.
            job = replace(job, from_file={"skeleton.fps": fps, **job.from_file})
            saved = load_job_model(job, os.fspath(model))
        with open_model_session(job, saved, labelled.clips, os.fspath(out), cluster, progress) as (session, loaded):
            if job.task == "segment":
                from hardist.timelines.jobs.evaluate import evaluate_timelines

                return evaluate_timelines(session, loaded, labelled, os.fspath(data))
            from hardist.pipeline.evaluate import evaluate as evaluate_clips

            return evaluate_clips(session, loaded, labelled, os.fspath(data))
