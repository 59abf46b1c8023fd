"""What every job works within: its settings, a pool of workers, its progress, and a claimed OUT."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.core.pool import Pool
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.folders import kind_of
from hardist.datasets.names import some
from hardist.engine.cluster import ClusterSettings, connect
from hardist.engine.pool import InProcessPool
from hardist.errors import RESUME, HardistError, InputError
from hardist.io import storage
from hardist.pipeline.job import Job, RunSettings
from hardist.pipeline.progress import Progress
from hardist.results import csv_text
from hardist.store.checkpoints import StoredCheckpoints
from hardist.store.claims import MARKER, Claim, claim, mark
from hardist.store.results import Results

T = TypeVar("T")
R = TypeVar("R")

QUICKLY_HASHED = 200 << 20
"""Bytes that the calling process hashes sooner than workers start."""
_MOST_AT_ONCE = 16
_FEW_CLIPS, _FEW_BYTES = 8, 32 << 20
"""A saved model reads this few clips in the calling process, without the child process that guards against crashes."""
_SMALL_JOBS = {"video": (32, 2 << 20), "skeleton": (256, 8 << 20)}
"""By kind of file, the most clips and bytes that take less time than workers take to start."""


@dataclass(frozen=True)
class Cluster:
    """Where the work runs; with nothing set, on one new process for each core."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    in_process: bool = False
    """Whether all work is done by the calling process, however much there is."""

    @property
    def chosen(self) -> bool:
        return self != Cluster()

    def connect(self, job: Job, progress: Progress) -> AbstractContextManager[Pool]:
        return connect(self.workers, self.scheduler, self.client, job.settings[ClusterSettings], progress.tell)


IN_PROCESS = Cluster(in_process=True)


@dataclass(frozen=True)
class Session:
    job: Job
    out: str
    keeps: bool
    """False if the user gave no OUT. Then `out` is a scratch folder that only this process sees."""
    pool: Pool
    timeout: float | None
    """For `read_guarded`. None where clips are read without a child process."""
    progress: Progress
    claim: Claim
    results: Results
    may_work_here: bool = False
    """Whether small work may be done in this process, because the user chose no cluster."""

    @property
    def settings(self) -> RunSettings:
        return self.job.settings[RunSettings]

    @property
    def store_url(self) -> str:
        """Where features and tracks are stored: in OUT, or in the store that the job shares."""
        return storage.absolute(self.settings.features or storage.join(self.out, "features"))

    def sized_for(self, files: Sequence[ClipFile]) -> "Session":
        """Give the session in which to work on these files: this process if that is quicker than starting workers."""
        return self.in_process(guarded=not are_few(files)) if are_few(files) or is_small_job(files) else self

    def able_to_read(self, files: Sequence[ClipFile]) -> "Session":
        """Give a session for a few files that are not the job's data, and that only this machine may have."""
        if self.pool.is_local or not any(storage.is_local(file.url) for file in files):
            return self.sized_for(files)
        return replace(self, pool=InProcessPool())

    def in_process(self, *, guarded: bool = False) -> "Session":
        """Give a session that starts no workers, unless the user chose a cluster. See `timeout` for `guarded`."""
        if not self.may_work_here:
            return self
        return replace(self, pool=InProcessPool(), timeout=self.timeout if guarded else None)

    def checkpoints(self, *clips: Any) -> Checkpoints:
        """Return the checkpoints of work on these clips, which are anything that `digest` takes."""
        return StoredCheckpoints(storage.join(self.out, "work"), digest(*clips)) if self.keeps else Checkpoints()

    def record_failures(self, failures: Sequence[Failure]) -> None:
        """List all failures so far in OUT."""
        self.progress.failures = list(failures)
        self.results.write("failures.csv", csv_text(["path", "reason"], (failure.row for failure in failures)))

    def refuse_failures(self) -> None:
        """Raise for the first clip that has failed, where a caller must have an answer for every clip."""
        for clip, reason in self.progress.failures[:1]:
            raise InputError(f"{clip.path}: {reason.rstrip('.')}.")

    def leave_out(self, failures: Sequence[Failure], total: int) -> None:
        """Record all failures so far, and stop if they are too many."""
        self.record_failures(failures)
        if reason := failure_limit(failures, total, self.settings):
            raise InputError(f"{reason}\nAll are listed in {self.out}/failures.csv. {RESUME}" if self.keeps else reason)

    def concurrently(
        self, name: str, unit: str, function: Callable[[T], R], items: Sequence[T], *, large: bool = False
    ) -> list[R]:
        """Run a stage whose items each drive the pool from a thread of their own, so that no worker waits for one.

        A `large` item has tasks enough for several workers, and holds much of their memory, so fewer run at once.
        """
        workers = self.pool.workers
        threads = ThreadPoolExecutor(min((workers + 1) // 2 if large else workers + 1, _MOST_AT_ONCE))
        # The little arithmetic that is done here must not take cores from local workers, nor depend on their number.
        with self.progress.stage(name, len(items), unit) as stage, threadpool_limits(1):
            futures = [threads.submit(copy_context().run, function, item) for item in items]
            waiting = set(futures)
            before = self.pool.finished_tasks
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
def open_session(
    job: Job,
    out: str | None,
    cluster: Cluster,
    progress: Progress,
    files: Sequence[ClipFile],
    *,
    small: bool = False,
    brief: bool = False,
) -> Iterator[Session]:
    """Claim OUT, and connect to the workers when they are first needed.

    `files` are the job's clips, or the first of them. Unless the user chose a cluster, a `small` job starts no workers,
    and a `brief` one starts no process at all.
    """
    if out is not None and not out.strip():
        raise InputError("--out is empty, as when a shell variable is not set. Give it a folder or a URL.")
    unguarded = cluster.in_process or (brief and not cluster.chosen)
    in_process = unguarded or (small and not cluster.chosen)
    with ExitStack() as stack:
        url = storage.absolute(out or stack.enter_context(tempfile.TemporaryDirectory(prefix="hardist-")))
        if out:
            out_claim = stack.enter_context(claim(url, progress.snapshot))
        else:  # Nobody else can come to a scratch folder, or ask for its status.
            mark(url)
            out_claim = Claim(url, 0, progress.snapshot)
        pool = stack.enter_context(nullcontext(InProcessPool()) if in_process else cluster.connect(job, progress))
        pool.require(**_data_places(files), **({"OUT": storage.join(url, MARKER)} if out else {}))
        timeout = None if unguarded else job.settings[RunSettings].clip_timeout
        results = Results(url, out_claim.number, progress.tell)
        try:
            yield Session(job, url, out is not None, pool, timeout, progress, out_claim, results, not cluster.chosen)
            results.finish()
        except KeyboardInterrupt as stop:
            stop.add_note(RESUME if out else "")
            raise
        except HardistError as error:
            if out is None or isinstance(error, InputError):
                raise
            raise type(error)(f"{error} {RESUME}") from None


def _data_places(files: Sequence[ClipFile]) -> dict[str, str]:
    """Choose the files by which workers prove that they see the data: the first, and the first that is on a disk."""
    places = {"DATA": files[0].url} if files else {}
    on_disk = next((file.url for file in files if storage.is_local(file.url)), None)
    if on_disk and on_disk != places["DATA"]:
        places["a file of DATA"] = on_disk
    return places


def is_small_job(files: Sequence[ClipFile]) -> bool:
    """Say whether reading these clips, and a default method's work on them, is quicker than starting workers."""
    if not files:
        return True
    most_clips, most_bytes = _SMALL_JOBS[kind_of(files[0].url, files[0].folder)]
    return len(files) <= most_clips and sum({file.url: file.size for file in files}.values()) <= most_bytes


def are_few(files: Sequence[ClipFile]) -> bool:
    """Tell whether a model gets through these files sooner than a cluster starts."""
    return len(files) <= _FEW_CLIPS and sum(file.size for file in files) < _FEW_BYTES


def failure_limit(failures: Sequence[Failure], total: int, settings: RunSettings) -> str | None:
    """Explain why the job cannot go on if too many clips have failed. Otherwise return None."""
    if len(failures) <= settings.max_failures * total and len(failures) < total:
        return None
    examples = some((f"\n  {failure.clip.name}: {failure.reason}" for failure in failures), most=3)
    return (
        f"{len(failures)} of {total} clips cannot be read, over the limit of {100 * settings.max_failures:g}%. "
        f"Mend or remove them, or raise run.max_failures.{examples}"
    )
