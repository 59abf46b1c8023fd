"""A saved model on long recordings."""

import os
from typing import Unpack

from hardist.api.applying import Format, applying
from hardist.api.options import Options, Place, Places
from hardist.errors import InputError
from hardist.io import storage
from hardist.results import TimelinesResult
from hardist.timelines.jobs.segment import Wanted
from hardist.timelines.jobs.segment import segment as segment_recordings


def segment(
    model: Place,
    inputs: Places,
    *,
    out: Place | None = None,
    min_probability: float | None = None,
    false_alarms: float | None = None,
    export: str | None = None,
    video: bool = False,
    bin: float | None = None,
    by: str | None = None,
    media: Place | None = None,
    each_person: bool = False,
    subtitles: Place | None = None,
    format: Format | None = None,
    **options: Unpack[Options],
) -> TimelinesResult:
    """Find what happened when in untrimmed recordings.

    Parameters
    ----------
    model : a saved model, or a run's `out` for its best one.
    inputs : files, folders, manifests, and annotation files, which stand for their recordings.
    out : where to keep the features and write `segments.csv`, `summary.csv` and `report.html`. With it, a repeated
        call resumes.
    min_probability : from 0 to 1. Less probable segments are left out. By default the model chooses.
    false_alarms : in place of that, how many false alarms to allow in an hour, as counted on held-out recordings.
    export : "boris", "elan" or "label-studio": files in `out` that the tool opens for correction.
    video : whether to write a copy of each recording with its timeline drawn on it.
    bin : seconds. The totals are also given for each bin of that length, in `summary-bins.csv`.
    by : a manifest's column or a BORIS variable whose values are conditions to compare, in `comparison.csv`.
    media : the folder of an annotation file's recordings, if they are not beside it.
    each_person : whether each tracked person gets a timeline of their own.
    subtitles : a folder for a WebVTT file of each recording.
    format : "parquet" writes the tables in `out` as Parquet.

    Returns
    -------
    A row for each segment, with the totals as `summary`, the `comparison`, and a `page` of both for a notebook.
    Recordings that cannot be read are in its `failures`.

    Examples
    --------
    >>> [(row["start"], row["predicted"]) for row in hardist.segment("runs/timelines", "monday.mp4")]
    """
    tool = export.strip().lower() if export else None
    wanted = Wanted(None if subtitles is None else storage.absolute(subtitles), tool, video, bin, each_person, by)
    wanted.check(has_out=out is not None)
    if min_probability is not None and false_alarms is not None:
        raise InputError("--min-probability and --false-alarms both set the threshold. Give one of them.")
    if min_probability is not None or false_alarms is not None:
        # The one that is None clears what the model or the job file may have set.
        threshold = {"timeline.min_probability": min_probability, "timeline.false_alarms": false_alarms}
        options["settings"] = {**(options.get("settings") or {}), **threshold}
    with applying(model, inputs, out, options, format, media) as (session, loaded, clips):
        return segment_recordings(session, loaded, clips, wanted, os.fspath(model))
