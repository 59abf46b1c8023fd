"""Totals of any timelines, with no model."""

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
from hardist.pipeline.job import check_settings
from hardist.pipeline.session import Session, open_session
from hardist.readers.poses.settings import SkeletonSettings
from hardist.results import TotalsResult
from hardist.timelines.jobs.layers import datasets_of, read_layers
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
        layers = read_layers(places, partial(load_labels, request, media, "segment", may_be_empty=True))
        with open_labels_session(request, out, datasets_of(layers)) as session:
            return total_layers(session, layers, ", ".join(places), by, bin)


def load_labels(
    request: Request,
    media: Place | None,
    task: str,
    data: Sequence[str],
    usual: Kind | None = None,
    *,
    may_be_empty: bool = False,
) -> Dataset:
    """Load DATA for a task, whichever kind its files are."""
    return load_labelled(replace(request.job, task=task), data, media, None, usual, may_be_empty=may_be_empty)[1]


@contextmanager
def open_labels_session(request: Request, out: Place, datasets: Sequence[Dataset]) -> Iterator[Session]:
    """Open a session in which the clocks of these data sets' recordings can be read."""
    job, cluster, progress = request
    check_settings(job.settings, [SkeletonSettings])
    recordings = {clip.url: clip for dataset in datasets for clip in dataset.clips}
    files = list(locate(list(recordings.values()))[0].values())
    brief = sum(file.size for file in files) < _FEW_BYTES
    with open_session(job, os.fspath(out), cluster, progress, files, brief=brief) as session:
        yield session
