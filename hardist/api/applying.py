"""A saved model on new clips."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, Unpack

from hardist.api.options import Options, Place, Places, path_of, paths_of, requested
from hardist.core.clips import Clip
from hardist.pipeline.apply import find_model_inputs, load_job_model, open_model_session
from hardist.pipeline.predict import predict as predict_clips
from hardist.pipeline.session import Session
from hardist.results import Table
from hardist.store.models import Model

Format = Literal["csv", "parquet"]


def predict(
    model: Place, inputs: Places, *, out: Place | None = None, format: Format | None = None, **options: Unpack[Options]
) -> Table:
    """Label new clips.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    inputs : files, folders and manifests.
    out : where to keep the features and write `predictions.csv`. With it, a repeated call resumes.
    format : "parquet" writes `predictions.parquet` in its place.

    Returns
    -------
    A row for each clip. Those that cannot be read are in the table's `failures`.

    Examples
    --------
    >>> [row["predicted"] for row in hardist.predict("runs/first", "new-clips")]
    """
    with applying(model, inputs, out, options, format) as (session, loaded, clips):
        return predict_clips(session, loaded, clips)


@contextmanager
def applying(
    model: Place, inputs: Places, out: Place | None, options: Options, format: Format | None = None
) -> Iterator[tuple[Session, Model, list[Clip]]]:
    """A session, the model and the clips, for any verb that takes MODEL and INPUT."""
    with requested(options, format=format) as (job, cluster, progress):
        saved = load_job_model(job, os.fspath(model))
        clips = find_model_inputs(saved, paths_of(inputs))
        with open_model_session(job, saved, clips, path_of(out), cluster, progress) as (session, loaded):
            yield session, loaded, clips
