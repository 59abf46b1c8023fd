"""What the verbs have in common: where their settings come from, and where their work runs."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from hardist.io import storage
from hardist.pipeline.job import Job, read_job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster

if TYPE_CHECKING:
    from distributed import Client

Place = str | os.PathLike[str]
Places = Place | Iterable[Place]


class Options(TypedDict, total=False):
    """The keywords that every verb which does work takes."""

    job: Place | None
    """A TOML file of settings."""
    settings: Mapping[str, Any] | None
    """Such as `{"video.fps": 10}`. They win over the file."""
    workers: int | None
    """How many local processes to start. By default one for each core."""
    scheduler: str | None
    """The address of a Dask scheduler to use in their place."""
    client: "Client | None"
    """A `distributed.Client` to use in their place."""
    quiet: bool
    """Whether to keep progress off standard error."""


class Request(NamedTuple):
    job: Job
    cluster: Cluster
    progress: Progress


@contextmanager
def requested(
    options: Options,
    *,
    method: str | None = None,
    dataset: str | None = None,
    task: str | None = None,
    format: str | None = None,
) -> Iterator[Request]:
    """Read what the user asked for. Within the block, storage is opened as the job says."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    settings = {**(options.get("settings") or {}), **({"run.format": format} if format else {})}
    job = read_job(path_of(options.get("job")), settings, method, dataset, task)
    cluster = Cluster(options.get("workers"), options.get("scheduler"), options.get("client"))
    with storage.using(job.access):
        yield Request(job, cluster, Progress(options.get("quiet", False)))


def path_of(place: Place | None) -> str | None:
    return None if place is None else os.fspath(place)


def paths_of(places: Places) -> list[str]:
    return [os.fspath(places)] if isinstance(places, str | os.PathLike) else [os.fspath(place) for place in places]
