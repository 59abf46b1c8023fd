"""The verbs. The command line is a thin layer over them.

Paths may be local, or fsspec URLs such as `s3://bucket/clips.csv`. `settings` maps names such as "video.fps" to
values, and wins over the `job` file. Work runs on `client` (a `distributed.Client`), on the scheduler at the address
`scheduler`, or on `workers` new processes, by default one for each core. Progress goes to standard error unless
`quiet` is set. Bad input raises `InputError`, and other explained failures `HardistError`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

from hardist.core.arrays import Arrays
from hardist.core.clips import Dataset, Kind
from hardist.datasets.loading import find_clips, load_dataset
from hardist.io import storage
from hardist.pipeline import extraction
from hardist.pipeline.job import Job, check_settings, read_job
from hardist.pipeline.predict import Inputs, open_inputs
from hardist.pipeline.predict import predict as predict_clips
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, Session, Survey, open_session, survey
from hardist.results import CheckResult, ExtractResult, RunResult, StatusResult, Table
from hardist.store.claims import read_status
from hardist.store.features import read_index
from hardist.store.models import Model, load_model, save_filters

if TYPE_CHECKING:
    from distributed import Client

Place = str | os.PathLike[str]
Task = Literal["classify", "segment"]


def run(
    data: Place,
    *,
    out: Place,
    method: str | None = None,
    dataset: str | None = None,
    task: Task | None = None,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> RunResult:
    """Extract features, cross-validate, train a final model and write a report. A repeated call resumes.

    `data` is a manifest or a folder of class folders, or with `dataset` a public data set as its authors ship it.
    `method` may be "a,b" to compare methods or "a+b" to fuse them.
    """
    asked = read_job(_name(job), settings, method, dataset, task)
    with _session(asked, _labelled(data, asked), out, Cluster(workers, scheduler, client), quiet) as (session, found):
        if asked.task == "segment":
            from hardist.pipeline.timelines.run import run_timelines

            return run_timelines(session, found, os.fspath(data))
        from hardist.pipeline.classify import classify

        return classify(session, found, os.fspath(data))


def extract(
    data: Place,
    *,
    out: Place,
    method: str | None = None,
    dataset: str | None = None,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> ExtractResult:
    """Only extract features. A later `run` on the same `out` reuses them, and `open_features` reads them."""
    asked = read_job(_name(job), settings, method, dataset)
    with _session(asked, _labelled(data, asked), out, Cluster(workers, scheduler, client), quiet) as (session, found):
        methods = [entry.method for entry in found.entries]
        return ExtractResult(
            session.out, extraction.extract(session, [*found.found.values()], methods, found.missing).counts
        )


def learn_filters(
    inputs: Place | Iterable[Place],
    *,
    out: Place,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> str:
    """Learn the filters of `isa` from unlabelled footage. Returns the value to give the setting `isa.filters`."""
    from hardist.methods.isa.method import Isa

    asked, cluster = read_job(_name(job), settings, "isa"), Cluster(workers, scheduler, client)
    with _session(asked, lambda: Dataset(find_clips(_names(inputs), "video")), out, cluster, quiet) as (session, found):
        method, files = found.entries[0].method, list(found.found.values())
        assert isinstance(method, Isa)
        extracted = extraction.extract(session, files, [method], found.missing)
        files = [file for file in files if file.clip not in {f.clip for f in extracted.failures}]
        checkpoints = session.checkpoints([file.identity for file in files]).within(method.all_settings())
        with session.progress.stage("learn filters"):
            filters = method.learn_filters(session.pool, extracted.store.handles(files, method), checkpoints)
        save_filters(url := storage.join(session.out, "filters.zarr"), method.all_settings(), filters)
        return url


def check(
    data: Place,
    *,
    method: str | None = None,
    dataset: str | None = None,
    task: Task | None = None,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> CheckResult:
    """What a run would find: the clips, the classes, the folds and every problem. It writes nothing."""
    from hardist.pipeline.check import check as check_data

    asked, progress = read_job(_name(job), settings, method, dataset, task), Progress(quiet)
    with storage.using(asked.access):
        found = survey(asked, _labelled(data, asked)())
        with Cluster(workers, scheduler, client).connect(asked, progress) as pool:
            pool.require(DATA=next(iter(found.found.values())).url)
            return check_data(asked, found, pool, progress)


def predict(
    model: Place,
    inputs: Place | Iterable[Place],
    *,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> Table:
    """A row for each clip in the files, folders and manifests. Those that cannot be read are in `failures`.

    `model` is a saved model, or a run's `out` for its best one.
    """
    with _applying(model, inputs, job, settings, Cluster(workers, scheduler, client), quiet) as arguments:
        return predict_clips(*arguments)


def segment(
    model: Place,
    inputs: Place | Iterable[Place],
    *,
    subtitles: Place | None = None,
    job: Place | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: "Client | None" = None,
    quiet: bool = False,
) -> Table:
    """A row for each action in untrimmed recordings. `subtitles` is a folder for a WebVTT file of each recording."""
    from hardist.pipeline.timelines.apply import segment as segment_recordings

    with _applying(model, inputs, job, settings, Cluster(workers, scheduler, client), quiet) as arguments:
        return segment_recordings(*arguments, subtitles=None if subtitles is None else storage.absolute(subtitles))


def status(out: Place, *, job: Place | None = None, settings: Mapping[str, Any] | None = None) -> StatusResult:
    """The progress and the failures of the job that is running in `out`, or of the last one that did."""
    with storage.using(read_job(_name(job), settings).access):
        last = read_status(storage.absolute(out))
    return StatusResult(
        **{name: last[name] for name in ("state", "message", "stages", "failed", "failures") if name in last}
    )


def open_features(out: Place, method: str, *, settings: Mapping[str, Any] | None = None) -> Mapping[str, Arrays]:
    """Each clip's named arrays by its path, read on demand. Stretches of one file are called `path[start:end]`."""
    with storage.using(read_job(None, settings).access):
        return read_index(storage.absolute(out), method.strip().lower())


def demo(
    out: Place = "runs/demo",
    *,
    kind: Kind = "video",
    method: str | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> RunResult:
    """Draw a small data set of moving figures, as video or as skeletons, and run the main job on it."""
    from hardist.pipeline.demo import demo_data

    manifest = demo_data(storage.absolute(out), kind, Progress(quiet))
    return run(manifest, out=out, method=method, workers=workers, quiet=quiet)


def _name(place: Place | None) -> str | None:
    return None if place is None else os.fspath(place)


def _names(places: Place | Iterable[Place]) -> list[str]:
    return [os.fspath(places)] if isinstance(places, str | os.PathLike) else [os.fspath(p) for p in places]


def _labelled(data: Place, job: Job) -> Callable[[], Dataset]:
    return lambda: load_dataset(os.fspath(data), job.dataset, job.kind)


@contextmanager
def _session(
    job: Job, load: Callable[[], Dataset], out: Place, cluster: Cluster, quiet: bool
) -> Iterator[tuple[Session, Survey]]:
    with storage.using(job.access):
        found = survey(job, load())
        with open_session(job, found, storage.absolute(out), cluster, Progress(quiet)) as session:
            yield session, found


@contextmanager
def _applying(
    model: Place,
    inputs: Place | Iterable[Place],
    job: Place | None,
    settings: Mapping[str, Any] | None,
    cluster: Cluster,
    quiet: bool,
) -> Iterator[tuple[Model, Inputs, Progress]]:
    asked, progress = read_job(_name(job), settings), Progress(quiet)
    with storage.using(asked.access):
        loaded = load_model(storage.absolute(model), asked.settings.sections)
        check_settings(asked.settings, loaded.method.sections)
        with open_inputs(loaded, _names(inputs), asked, cluster, progress) as opened:
            yield loaded, opened, progress
