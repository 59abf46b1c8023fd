"""The verbs that need labels and no model."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Unpack

from hardist.api.applying import Format
from hardist.api.options import Options, Place, Places, Request, paths_of, requested
from hardist.api.training import load_labelled
from hardist.core.clips import Dataset, Kind
from hardist.datasets.files import locate
from hardist.datasets.folders import kind_of, suffix
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.registry import format_of
from hardist.io.groups import ROOT
from hardist.pipeline.job import check_settings
from hardist.pipeline.session import Session, open_session
from hardist.readers.poses.settings import SkeletonSettings
from hardist.readers.suffixes import TABLE_SUFFIXES
from hardist.results import RunResult, TotalsResult
from hardist.store.claims import MARKER
from hardist.store.models import best_label
from hardist.timelines.jobs.layers import Layer, datasets_of, read_layers
from hardist.timelines.jobs.saved_timelines import has_timelines
from hardist.timelines.jobs.summary import check_bin
from hardist.timelines.jobs.totals import totals as total_layers

_FEW_BYTES = 1 << 30
"""The clocks of files that are smaller than this together are read sooner than a cluster starts."""


def totals(
    data: Places,
    *,
    out: Place,
    by: str | None = None,
    bin: float | None = None,
    media: Place | None = None,
    format: Format | None = None,
    **options: Unpack[Options],
) -> TotalsResult:
    """Say how often and how long each action happens in any timelines, and whether that differs between conditions.

    Parameters
    ----------
    data : the `out` of `segment`, manifests and annotation files. Where two cover the same time, the later wins.
        A table of paths without labels adds its columns to those recordings.
    out : where to write `summary.csv` and `report.html`.
    by : a column whose values are conditions to compare, in `comparison.csv`.
    bin : seconds. The totals are also given for each bin of that length, in `summary-bins.csv`.
    media : the folder of an annotation file's recordings, if they are not beside it.
    format : "parquet" writes the tables as Parquet.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    A row for each recording and action, with the `comparison`, the `findings` in words, and a `page` for a notebook.

    Examples
    --------
    >>> hardist.totals("study.boris", by="diet", out="runs/diet").comparison  # doctest: +SKIP
    """
    check_bin(bin)
    places = paths_of(data)
    with requested(options, format=format) as request:
        layers = read_layers(places, partial(_load, request, media, "segment"))
        with _session(request, out, datasets_of(layers)) as session:
            return total_layers(session, layers, ", ".join(places), by, bin)


def holds_labels(place: str) -> bool:
    """Tell whether what was given as a MODEL is a set of labels."""
    url = storage.absolute(place)
    if storage.file_info(url):
        return suffix(url) in TABLE_SUFFIXES or format_of(url) is not None
    if storage.file_info(storage.join(url, MARKER)):
        return has_timelines(url) and not best_label(url)
    return bool(storage.list_folder(url)) and not storage.file_info(storage.join(url, ROOT)) and not best_label(url)


def evaluate_labels(request: Request, labels: str, data: Sequence[str], out: Place, media: Place | None) -> RunResult:
    """Score one set of labels against another: as timelines, unless both label only whole files."""
    from hardist.pipeline.raters import evaluate_clip_labels
    from hardist.timelines.jobs.raters import evaluate_timeline_labels

    task = request.job.task
    names = (storage.public(labels), storage.public(", ".join(data)))
    load = partial(_load, request, media, task or "segment")
    try:
        truth = load(data)
        layers = read_layers([labels], lambda places, _: load(places, kind_of(truth.clips[0].url)))
    except InputError as error:
        raise InputError(f"{names[0]} holds no model, so it is taken for labels. {error}") from None

    if task == "segment" or (task is None and not all(map(_labels_whole_files, [truth, *layers]))):
        with _session(request, out, [truth, *datasets_of(layers)]) as session:
            return evaluate_timeline_labels(session, layers, truth, names)
    scored, truth = (_load(request, media, "classify", places) for places in ([labels], data))
    with _session(request, out, []) as session:
        return evaluate_clip_labels(session, scored, truth, names)


def _labels_whole_files(layer: Layer) -> bool:
    return isinstance(layer, Dataset) and not layer.annotated_parts and all(c.stretch.is_whole for c in layer.clips)


def _load(request: Request, media: Place | None, task: str, data: Sequence[str], usual: Kind | None = None) -> Dataset:
    return load_labelled(replace(request.job, task=task), data, media, None, usual)[1]


@contextmanager
def _session(request: Request, out: Place, datasets: Sequence[Dataset]) -> Iterator[Session]:
    """Open a session in which the clocks of these data sets' recordings can be read."""
    job, cluster, progress = request
    check_settings(job.settings, [SkeletonSettings])
    recordings = {clip.url: clip for dataset in datasets for clip in dataset.clips}
    files = list(locate(list(recordings.values()))[0].values())
    brief = sum(file.size for file in files) < _FEW_BYTES
    with open_session(job, os.fspath(out), cluster, progress, files, brief=brief) as session:
        yield session
