"""The pools of a job: on Dask workers or, for a small job, in the calling process."""

import io
import queue
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from hardist.core.pool import Held, Pool, activity, priority
from hardist.core.versions import versions
from hardist.engine.stalls import StallWatch
from hardist.engine.worker import Ledger, PickledCall, Requirements, check_worker, run_task, stopwatch
from hardist.errors import HardistError, InputError
from hardist.io import storage

if TYPE_CHECKING:
    from distributed import Client, Future

T = TypeVar("T")

_LIVES = 3
"""How often a task is submitted anew after Dask blames it for dead workers, which may only have been preempted."""


class _BookedPool(Pool):
    """A pool that books its tasks' processor time to the activity that started them. Threads may share it."""

    def __init__(self) -> None:
        self._ledger: Ledger = Counter()
        self._lock = threading.RLock()

    def seconds(self, *names: str) -> dict[str, float]:
        spent: Counter[str] = Counter()
        with self._lock:
            for key, seconds in self._ledger.items():
                if key[: len(names)] == names:
                    spent[key[len(names)] if len(key) > len(names) else "other"] += seconds
        return dict(spent)

    def _book(self, ledger: Ledger) -> None:
        """Count a finished task."""
        with self._lock:
            self._ledger.update(ledger)
            self.finished_tasks += 1


class InProcessPool(_BookedPool):
    """Runs each task in the thread that asks for it. A small job is done before workers could have started."""

    def completed(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[tuple[int, T]]:
        for position, item in enumerate(items):
            seconds_used = stopwatch()
            result = function(item, *shared)
            self._book(Counter({activity.get(): seconds_used()}))
            yield position, result


class ClusterPool(_BookedPool):
    """Connects at the first task, so that a job with nothing left to do starts no cluster."""

    def __init__(
        self, open_client: Callable[[], "Client"], watch: StallWatch, local_workers: Callable[[], int] | None = None
    ) -> None:
        """Set up the pool. `local_workers` counts the workers, if hardist starts them itself."""
        super().__init__()
        self._open_client = open_client
        self._watch = watch
        self._local_workers = local_workers
        self.is_local = local_workers is not None
        self._client: Client | None = None
        self._requirements = Requirements(uuid.uuid4().hex, versions(), storage.current_access())
        self._busy: Counter[str] = Counter()
        self._addresses: list[str] = []
        self._counted = 0.0
        self._stopped = threading.Event()

    @property
    def client(self) -> "Client":
        with self._lock:
            if self._stopped.is_set():
                raise CancelledError
            self._client = self._client or self._open_client()
            return self._client

    @property
    def workers(self) -> int:
        return self._local_workers() if self._local_workers else max(len(self._threads()), 1)

    def require(self, **places: str) -> None:
        """Require every worker to see these files from now on. On a cluster that is already there, check at once."""
        before = self._requirements
        self._requirements = replace(before, job=f"{before.job}+", places=(*before.places, *places.items()))
        if self.is_local:
            return
        call = cloudpickle.dumps(
            (check_worker, replace(self._requirements, access=self._requirements.access.impatient()))
        )

        def check() -> Exception | None:  # Nested, so that it is sent by value and runs where hardist is missing.
            import pickle

            try:
                function, requirements = pickle.loads(call)
                function(requirements)
            except Exception as error:
                return error
            return None

        for address, error in self.client.run(check, on_error="ignore").items():
            if isinstance(error, HardistError):
                raise type(error)(f"{address}: {error}")
            if error:
                raise InputError(f"The worker {address} cannot load hardist ({error}). Install the client's version.")

    def stop(self) -> None:
        """Make every thread that waits for a task give up."""
        self._stopped.set()

    def completed(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[tuple[int, T]]:
        from distributed import KilledWorker

        waiting = ((position, item, _LIVES) for position, item in enumerate(items))
        pending: dict[Future, tuple[int, Any, int]] = {}
        ended: queue.SimpleQueue[Future] = queue.SimpleQueue()

        def start(position: int, item: Any, lives: int) -> None:
            future = self._submit(function, item, shared, report=True)
            pending[future] = position, item, lives
            future.add_done_callback(ended.put)

        while True:
            for task in islice(waiting, max(3 * self.workers + 2 - len(pending), 0)):
                start(*task)
            if not pending:
                return
            for future, outcome in self._collect(ended):
                position, item, lives = pending.pop(future)
                if isinstance(outcome, KilledWorker) and lives:
                    start(position, item, lives - 1)
                elif isinstance(outcome, BaseException):
                    raise _explained(outcome)
                else:
                    self._book(outcome[1])
                    yield position, outcome[0]

    def hold(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Held]:
        return [self._submit(function, item, shared, report=False) for item in items]

    def share(self, value: Any) -> Held:
        # As a task and not by `scatter`, so that the scheduler can make it again when its worker dies.
        return self.hold(_shared, [value])[0]

    def _submit(self, function: Callable[..., Any], item: Any, shared: tuple[Any, ...], report: bool) -> "Future":
        client = self.client
        content = io.BytesIO()
        pickler = _Pickler(content)
        pickler.dump(item)
        has_own_data = bool(pickler.held)
        pickler.dump((activity.get(), function, shared))
        held = list(pickler.held)
        # Dask runs a task where its inputs are. That is right for an item's own data, but would pile every task that
        # needs only a shared input on one worker.
        worker = self._least_busy() if held and not has_own_data else None
        future = client.submit(
            run_task,
            self._requirements,
            PickledCall(content.getvalue()),
            report,
            *held,
            key=f"{getattr(function, '__name__', 'task').strip('_')}-{uuid.uuid4().hex}",
            priority=priority.get(),
            **({"workers": [worker], "allow_other_workers": True} if worker else {}),
        )
        if worker:
            future.add_done_callback(lambda _: self._busy.subtract([worker]))
        return future

    def _collect(self, ended: "queue.SimpleQueue[Future]") -> list[tuple["Future", Any]]:
        """Collect the tasks that have ended, each with its result or its error, or none after a short wait."""
        client = self.client
        if client.status == "closed":
            raise _explained(CancelledError())
        try:
            futures = [ended.get(timeout=0.2)]
        except queue.Empty:
            self._watch.check(self._worker_states)
            return []
        self._watch.moved()
        futures += [ended.get() for _ in range(ended.qsize())]
        try:
            return list(zip(futures, client.gather(futures), strict=True))
        except (Exception, CancelledError):
            return [(f, CancelledError() if f.cancelled() else f.exception() or f.result()) for f in futures]

    def _worker_states(self) -> dict[str, Any]:
        try:
            states = dict(self.client.scheduler_info(n_workers=-1)["workers"])
            if states and set(self._busy) - states.keys():
                self._reschedule_stranded()
            return states
        except (KeyError, OSError, TypeError):
            raise _explained(CancelledError()) from None

    def _reschedule_stranded(self) -> None:
        """Start the tasks that were meant for a worker that has gone.

        If such a task became ready while there was no worker at all, Dask never offers it to a new one, even with
        `allow_other_workers`.
        """

        def reschedule(dask_scheduler: Any) -> None:  # Nested, so that it is sent by value.
            stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
            dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "hardist-stranded")

        self.client.run_on_scheduler(reschedule)

    def _threads(self) -> list[str]:
        """List each worker's address, once for each of its threads, as of a moment ago."""
        with self._lock:
            if time.monotonic() - self._counted > 2:
                self._addresses = [address for address, n in self.client.nthreads().items() for _ in range(n)]
                self._counted = time.monotonic()
            return self._addresses

    def _least_busy(self) -> str | None:
        with self._lock:
            worker = min(self._threads(), key=self._busy.__getitem__, default=None)
            self._busy.update([worker] if worker else [])
            return worker


class _Pickler(cloudpickle.Pickler):
    """Leaves futures out, wherever they lie in a call, for Dask to pass as arguments."""

    def __init__(self, file: io.BytesIO) -> None:
        from distributed import Future

        super().__init__(file)
        self._future = Future
        self.held: dict[Future, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        return self.held.setdefault(value, len(self.held)) if type(value) is self._future else None


def _shared(value: T) -> T:
    return value


def _explained(error: BaseException) -> BaseException:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return HardistError(f"Workers keep dying during {error.task}. Give each more memory (fewer --workers).")
    if isinstance(error, CancelledError):
        return HardistError("The scheduler has gone, or cancelled the job. Check that it is up.")
    return error
