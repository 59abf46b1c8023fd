"""A saved model on new clips."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, Unpack

from hardist.api.options import Options, Place, Places, path_of, paths_of, requested
from hardist.core.clips import Clip
from hardist.errors import InputError
from hardist.people.jobs.predict import predict_each_person
from hardist.pipeline.apply import find_model_inputs, load_job_model, open_model_session
from hardist.pipeline.predict import predict as predict_clips
from hardist.pipeline.session import Session
from hardist.results import Table
from hardist.store.models import Model

Format = Literal["csv", "parquet"]


def predict(
    model: Place,
    inputs: Places,
    *,
    out: Place | None = None,
    each_person: bool = False,
    video: bool = False,
    format: Format | None = None,
    **options: Unpack[Options],
) -> Table:
    """Label new clips.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    inputs : files, folders and manifests.
    out : where to keep the features and write `predictions.csv` and `report.html`. With it, a repeated call resumes.
    each_person : whether to give a row for each tracked person, with their name, frames and typical box.
    video : with `each_person` and `out`, whether to write `videos/`, with everyone drawn under their label.
    format : "parquet" writes `predictions.parquet` in its place.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    A row for each clip. Those that cannot be read are in the table's `failures`.

    Examples
    --------
    >>> [row["predicted"] for row in hardist.predict("runs/first", "new-clips")]
    """
    if video and (out is None or not each_person):
        raise InputError("--video draws each person under their label, in OUT/videos. Add --each-person and --out.")
    with applying(model, inputs, out, options, format) as (session, loaded, clips):
        if each_person:
            return predict_each_person(session, loaded, clips, video=video)
        return predict_clips(session, loaded, clips)


@contextmanager
def applying(
    model: Place,
    inputs: Places,
    out: Place | None,
    options: Options,
    format: Format | None = None,
    media: Place | None = None,
) -> Iterator[tuple[Session, Model, Sequence[Clip]]]:
    """Open a session, and load the model and the clips, for any verb that takes MODEL and INPUT."""
    if format == "parquet" and out is None:
        raise InputError("--format is that of the tables in OUT, and what is printed is always CSV. Add --out.")
    with requested(options, format=format) as (job, cluster, progress):
        saved = load_job_model(job, os.fspath(model))
        clips = find_model_inputs(saved, paths_of(inputs), path_of(media))
        with open_model_session(job, saved, clips, path_of(out), cluster, progress) as (session, loaded):
            yield session, loaded, clips
