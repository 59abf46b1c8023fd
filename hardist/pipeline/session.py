"""What every job that writes to an OUT starts with: its clips found, its methods settled, OUT claimed, a pool ready."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from hardist.core.clips import Dataset, Kind
from hardist.core.digest import digest
from hardist.datasets.files import ClipFile, Failure, local_path, locate
from hardist.datasets.folders import kind_of
from hardist.datasets.names import some
from hardist.engine.cluster import ClusterSettings, connect
from hardist.engine.pool import ClusterPool
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.job import Entry, Job, RunSettings
from hardist.pipeline.progress import Progress
from hardist.results import Table
from hardist.store.checkpoints import StoredCheckpoints
from hardist.store.claims import MARKER, Claim, claim

T = TypeVar("T")
R = TypeVar("R")

_SAMPLE = 12
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class Cluster:
    """Where the work runs; with nothing set, on one new process for each core."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None

    @property
    def chosen(self) -> bool:
        return self != Cluster()

    def connect(self, job: Job, progress: Progress) -> AbstractContextManager[ClusterPool]:
        return connect(self.workers, self.scheduler, self.client, job.settings[ClusterSettings], progress.tell)


@dataclass(frozen=True)
class Survey:
    """The clips that exist, by their position in the data set, those that do not, and the methods to run on them."""

    dataset: Dataset
    found: dict[int, ClipFile]
    missing: list[Failure]
    kind: Kind
    entries: list[Entry]


def survey(job: Job, dataset: Dataset) -> Survey:
    found, missing = locate(dataset.clips)
    if not found:
        raise InputError(f"None of the {len(missing)} clips is there. {missing[0].clip.name}: {missing[0].reason}.")
    ((kind, _),) = Counter(kind_of(file.url, file.folder) for file in found.values()).most_common(1)
    distinct = list({file.url: file for file in found.values()}.values())

    def sample() -> Iterator[str]:
        return map(local_path, islice(distinct, 0, None, -(-len(distinct) // _SAMPLE)))

    entries = job.entries(kind, dataset.settings, sample)
    dataset.notes += [
        f"The settings under [{name}] are not used by this job's methods." for name in job.unused(entries)
    ]
    return Survey(dataset, found, missing, kind, entries)


def failure_limit(failures: Sequence[Failure], total: int, settings: RunSettings) -> str | None:
    """Why the job cannot go on, if too many clips have failed."""
    if len(failures) <= settings.max_failures * total and len(failures) < total:
        return None
    examples = some((f"\n  {failure.clip.name}: {failure.reason}" for failure in failures), most=3)
    return (
        f"{len(failures)} of {total} clips cannot be read, over the limit of {100 * settings.max_failures:g}%. "
        f"Mend or remove them, or raise run.max_failures.{examples}"
    )


@dataclass(frozen=True)
class Session:
    job: Job
    out: str
    pool: ClusterPool
    progress: Progress
    claim: Claim

    @property
    def settings(self) -> RunSettings:
        return self.job.settings[RunSettings]

    def checkpoints(self, *clips: Any) -> StoredCheckpoints:
        """The checkpoints of work on these clips, which are anything that `digest` takes."""
        return StoredCheckpoints(storage.join(self.out, "work"), digest(*clips))

    def write(self, name: str, text: str) -> None:
        storage.write_bytes(storage.join(self.out, name), text.encode(errors="backslashreplace"))

    def leave_out(self, failures: Sequence[Failure], total: int) -> None:
        """Record all failures so far, and stop if they are too many."""
        self.progress.failures = list(failures)
        self.write("failures.csv", Table(["path", "reason"], [f.row for f in failures]).to_csv())
        if reason := failure_limit(failures, total, self.settings):
            raise InputError(f"{reason}\nAll are listed in {self.out}/failures.csv. Finished work is kept.")

    def concurrently(self, name: str, unit: str, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """A stage whose items each drive the pool from a thread of their own, so that no worker waits for one."""
        threads = ThreadPoolExecutor(min(self.pool.workers + 1, _MOST_AT_ONCE))
        # The little arithmetic that is done here must not take cores from local workers, nor depend on their number.
        with self.progress.stage(name, len(items), unit) as stage, threadpool_limits(1):
            futures = [threads.submit(copy_context().run, function, item) for item in items]
            waiting, before = set(futures), self.pool.finished_tasks
            try:
                while waiting:
                    ended, waiting = wait(waiting, timeout=0.25, return_when=FIRST_COMPLETED)
                    for future in ended:
                        future.result()
                    stage.advance(len(ended), f"({self.pool.finished_tasks - before} tasks)")
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
        return [future.result() for future in futures]


@contextmanager
def open_session(job: Job, found: Survey, out: str, cluster: Cluster, progress: Progress) -> Iterator[Session]:
    with claim(out, progress.snapshot) as mine, cluster.connect(job, progress) as pool:
        session = Session(job, out, pool, progress, mine)
        session.leave_out(found.missing, len(found.dataset.clips))
        pool.require(DATA=next(iter(found.found.values())).url, OUT=storage.join(out, MARKER))
        yield session
