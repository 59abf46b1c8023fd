"""A saved model, or another rater's labels, against labelled data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from hardist.api.options import Options, Place, Places, Request, paths_of, requested
from hardist.api.totals import load_labels, open_labels_session
from hardist.api.training import Task, load_labelled
from hardist.core.clips import Dataset
from hardist.datasets.folders import kind_of, suffix
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.registry import format_of
from hardist.io.groups import ROOT
from hardist.methods.registry import kinds_taken
from hardist.pipeline.apply import load_job_model, open_model_session
from hardist.readers.suffixes import TABLE_SUFFIXES
from hardist.results import RunResult
from hardist.store.claims import MARKER
from hardist.store.models import best_label
from hardist.timelines.jobs.layers import Layer, datasets_of, read_layers
from hardist.timelines.jobs.saved_timelines import has_timelines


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
        if _holds_labels(os.fspath(model)):
            return _evaluate_labels(request, os.fspath(model), places, out, media)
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


def _holds_labels(place: str) -> bool:
    """Tell whether what was given as a MODEL is a set of labels."""
    url = storage.absolute(place)
    if storage.file_info(url):
        return suffix(url) in TABLE_SUFFIXES or format_of(url) is not None
    if storage.file_info(storage.join(url, MARKER)):
        return has_timelines(url) and not best_label(url)
    return bool(storage.list_folder(url)) and not storage.file_info(storage.join(url, ROOT)) and not best_label(url)


def _evaluate_labels(request: Request, labels: str, data: Sequence[str], out: Place, media: Place | None) -> RunResult:
    """Score one set of labels against another: as timelines, unless both label only whole files."""
    from hardist.pipeline.raters import evaluate_clip_labels
    from hardist.timelines.jobs.raters import evaluate_timeline_labels

    task = request.job.task
    names = (storage.public(labels), storage.public(", ".join(data)))
    load = partial(load_labels, request, media, task or "segment")
    try:
        truth = load(data)
        layers = read_layers([labels], lambda places, _: load(places, kind_of(truth.clips[0].url)))
    except InputError as error:
        raise InputError(f"{names[0]} holds no model, so it is taken for labels. {error}") from None

    if task == "segment" or (task is None and not all(map(_labels_whole_files, [truth, *layers]))):
        with open_labels_session(request, out, [truth, *datasets_of(layers)]) as session:
            return evaluate_timeline_labels(session, layers, truth, names)
    scored, truth = (load_labels(request, media, "classify", places) for places in ([labels], data))
    with open_labels_session(request, out, []) as session:
        return evaluate_clip_labels(session, scored, truth, names)


def _labels_whole_files(layer: Layer) -> bool:
    return isinstance(layer, Dataset) and not layer.annotated_parts and all(c.stretch.is_whole for c in layer.clips)
