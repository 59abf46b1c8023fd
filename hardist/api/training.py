"""From labelled clips to a score and a model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

from hardist.api.options import Options, Place, Places, path_of, paths_of, requested
from hardist.core.arrays import Arrays
from hardist.core.clips import Clip, Dataset, Kind
from hardist.core.clock import Clock
from hardist.datasets.files import local_path, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.loading import load_datasets
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.pipeline import extraction
from hardist.pipeline.apply import find_inputs
from hardist.pipeline.job import Job, RunSettings
from hardist.pipeline.progress import Progress
from hardist.pipeline.survey import open_survey
from hardist.pipeline.tables import write_job_metrics
from hardist.results import CheckResult, ExtractResult, RunResult, StatusResult
from hardist.store.claims import read_status
from hardist.store.features import read_index

Task = Literal["classify", "segment"]


def run(
    data: Places,
    *,
    out: Place,
    method: str | None = None,
    dataset: str | None = None,
    task: Task | None = None,
    media: Place | None = None,
    learning_curve: bool = False,
    **options: Unpack[Options],
) -> RunResult:
    """Extract features, cross-validate, train a final model and write a report. A repeated call resumes.

    Parameters
    ----------
    data : a manifest, a folder of class folders, or an annotation tool's file or a folder of them. A list of
        them is one data set, in which the later wins where two cover the same stretch.
    out : a new folder, or that of an earlier job. The result then says whether the new model is the better one.
    method : one name, "a,b" to compare methods, or "a+b" to fuse them. By default the one for the kind of clip.
    dataset : the name of the public data set that `data` is, as its authors ship it.
    task : whether clips or timelines are scored. By default timelines for annotation files, and otherwise clips.
    media : the folder in which an annotation file's recordings lie, if they are not beside it.
    learning_curve : whether to train on parts of the labels too, to see whether more would help.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    The figures. The result can be given wherever a model is wanted.

    Examples
    --------
    >>> hardist.run("my-clips/clips.csv", out="runs/first").score
    """
    with requested(options, method=method, dataset=dataset, task=task) as (job, cluster, progress):
        places = paths_of(data)
        job, labelled = _labelled(job, places, media)
        with open_survey(job, labelled, os.fspath(out), cluster, progress, trains=True) as (session, found):
            if job.task == "segment":
                from hardist.timelines.jobs.run import run_timelines

                return run_timelines(session, found, ", ".join(places), with_curve=learning_curve)
            from hardist.pipeline.classify import classify

            return classify(session, found, ", ".join(places), with_curve=learning_curve)


def extract(
    data: Places,
    *,
    out: Place,
    method: str | None = None,
    dataset: str | None = None,
    media: Place | None = None,
    **options: Unpack[Options],
) -> ExtractResult:
    """Only extract features. Later jobs on the same `out` reuse them, and `open_features` reads them.

    Parameters
    ----------
    data : anything that `run` takes, or unlabelled files, folders and manifests. Of labelled timelines, such as
        annotation files, the whole recordings are extracted.
    out, method, dataset, media : as for `run`.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    How many clips were extracted, reused and left out.

    Examples
    --------
    >>> hardist.extract("new-clips", method="stip", out="runs/points")
    """
    from hardist.timelines.jobs.data import extract_recordings
    from hardist.timelines.jobs.labels import joining

    with requested(options, method=method, dataset=dataset) as (job, cluster, progress):
        clips = _with_or_without_labels(job, paths_of(data), media)
        with open_survey(job, clips, os.fspath(out), cluster, progress) as (session, found):
            if clips.task == "segment" and not joining(found):
                counts = extract_recordings(session, found)
            else:
                methods = [entry.method for entry in found.entries]
                counts = extraction.extract(session, found.files, methods, found.missing).counts
            if not storage.file_info(storage.join(session.out, "report.html")):  # A run's figures still hold.
                write_job_metrics(session, "extract", counts)
            return ExtractResult(session.out, counts)


def learn_filters(inputs: Places, *, out: Place, **options: Unpack[Options]) -> str:
    """Learn the filters of `isa` once, from unlabelled footage.

    Parameters
    ----------
    inputs : videos, or folders or manifests of them.
    out : a new folder, or that of an earlier job.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    The value to give the setting `isa.filters`.

    Examples
    --------
    >>> filters = hardist.learn_filters("footage", out="runs/filters")
    """
    from hardist.pipeline.isa_filters import learn_filters as learn

    with requested(options, method="isa") as (job, cluster, progress):
        footage = _unlabelled(paths_of(inputs), ["video"])
        with open_survey(job, footage, os.fspath(out), cluster, progress, trains=True) as (session, found):
            return learn(session, found)


def check(
    data: Places,
    *,
    method: str | None = None,
    dataset: str | None = None,
    task: Task | None = None,
    media: Place | None = None,
    **options: Unpack[Options],
) -> CheckResult:
    """Show what a run would find, without the long work. It writes nothing.

    Parameters
    ----------
    data, method, dataset, task, media : as for `run`.
    **options : job, settings, workers, scheduler, client and quiet; see `hardist.api.options.Options`.

    Returns
    -------
    How the files were read, the classes, the folds and every problem.

    Examples
    --------
    >>> hardist.check("my-clips/clips.csv").ok
    """
    from hardist.pipeline.check import check as check_data

    with requested(options, method=method, dataset=dataset, task=task) as (job, cluster, progress):
        job, labelled = _labelled(job, data, media)
        with open_survey(job, labelled, None, cluster, progress) as (session, found):
            return check_data(session, found)


def status(out: Place, *, job: Place | None = None, settings: Mapping[str, Any] | None = None) -> StatusResult:
    """Report the progress of the job that is running in a folder, or of the last one that did.

    Parameters
    ----------
    out : the job's folder.
    job, settings : only their `storage` options matter here.

    Returns
    -------
    The job's state, its stages and its failures.

    Examples
    --------
    >>> hardist.status("runs/first").state
    """
    with requested({"job": job, "settings": settings}):
        last = read_status(storage.absolute(out))
    shown = "state", "message", "stages", "failed", "failures"
    return StatusResult(**{name: last[name] for name in shown if name in last})


def open_features(out: Place, method: str, *, settings: Mapping[str, Any] | None = None) -> Mapping[str, Arrays]:
    """Open the features that `extract` or `run` left. They are read on demand.

    Parameters
    ----------
    out : that job's folder.
    method : the name of one of its methods.
    settings : only their `storage` options matter here.

    Returns
    -------
    Each clip's named arrays by its path. Stretches of one file are called `path[start:end]`.

    Examples
    --------
    >>> hardist.open_features("runs/points", "stip")["wave/person1_take1.mp4"]["points"]
    """
    with requested({"settings": settings}):
        return read_index(storage.absolute(out), method.strip().lower())


def demo(
    out: Place = "runs/demo",
    *,
    kind: Kind = "video",
    task: Task = "classify",
    method: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> RunResult:
    """Draw a small data set of moving figures, and run the main job on it.

    Parameters
    ----------
    out : a local folder for the data and the results.
    kind : whether videos or skeletons are drawn.
    task : whether they are short clips or long recordings.
    method, workers, quiet : as for `run`.

    Returns
    -------
    What `run` returns.

    Examples
    --------
    >>> hardist.demo().report
    """
    from hardist.pipeline.demo import NEW_RECORDINGS, demo_data

    manifest = demo_data(storage.absolute(out), kind, task, Progress(quiet))
    result = run(manifest, out=out, method=method, task=task, workers=workers, quiet=quiet)
    if task == "segment":
        from hardist.api.timelines import segment

        new = manifest.with_name(NEW_RECORDINGS) / "clips.csv"
        shown = os.path.join(out, NEW_RECORDINGS)
        segment(result, new, out=shown, export="elan", video=True, workers=workers, quiet=quiet)
        Progress(quiet).tell(f"Two new recordings were segmented too. Open {shown}/report.html.")
    return result


def load_labelled(
    job: Job, data: Places, media: Place | None, kind: Kind | None, usual: Kind | None, *, may_be_empty: bool = False
) -> tuple[Job, Dataset]:
    """Load DATA and decide the job's task. The files must be of `kind`; where both lie, the `usual` are taken."""
    dataset = load_datasets(
        paths_of(data),
        job.dataset,
        kind,
        media=path_of(media),
        task=job.task,
        usual=usual,
        modifiers=job.settings[RunSettings].modifiers,
        may_be_empty=may_be_empty,
        clock_of=partial(_clock_of, job),
    )
    return replace(job, task=job.task or dataset.task or "classify"), dataset


def _clock_of(job: Job, clip: Clip) -> Clock:
    """Read a file's clock in this process. It is needed for a few files at most, before any session is open."""
    from hardist.pipeline.clocks import read_clock
    from hardist.readers.poses.reading import SkeletonSettings

    found, missing = locate([clip])
    try:
        if missing:
            raise ClipError(missing[0].reason)
        is_poses = kind_of(found[0].url, found[0].folder) == "skeleton"
        return read_clock(local_path(found[0]), job.settings[SkeletonSettings] if is_poses else None)
    except ClipError as error:
        raise InputError(f"{clip.path}: {str(error).rstrip('.')}.") from None


def _labelled(job: Job, data: Places, media: Place | None) -> tuple[Job, Dataset]:
    usual = job.kinds[0] if any(variant.method for variant in job.variants) else None
    return load_labelled(job, data, media, job.kind, usual)


def _with_or_without_labels(job: Job, places: list[str], media: Place | None) -> Dataset:
    if job.dataset or media:
        if len(places) != 1:
            raise InputError(f"--dataset and --media go with one INPUT, and there are {len(places)}. Give one.")
        return _labelled(job, places[0], media)[1]
    if len(places) == 1:
        with suppress(InputError):  # Whatever is wrong besides the labels is found again below.
            return _labelled(job, places[0], media)[1]
    return _unlabelled(places, job.kinds)


def _unlabelled(places: list[str], kinds: Sequence[Kind]) -> Dataset:
    if not places:
        raise InputError("The list of inputs is empty. Give at least one file, folder or manifest.")
    return Dataset(find_inputs(places, kinds))
