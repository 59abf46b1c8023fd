"""Noticing that a cluster cannot go on, saying what the job waits for, and giving up in the end."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hardist.errors import HardistError

_CHECK_SECONDS = 1.0
_GRACE_SECONDS = 3.0
"""Seconds for which a worker may be away without a message, as while it restarts."""
_REPEAT_SECONDS = 60.0


@dataclass(frozen=True)
class Patience:
    """Seconds to wait: for the first worker, for one after all have gone, and for a paused one to go on."""

    first: float
    gone: float
    paused: float


class Stall(NamedTuple):
    cause: str
    awaited: str
    seconds: float
    remedy: str


class StallWatch:
    """Threads that wait for tasks call `check` whenever none has ended for a moment."""

    def __init__(self, patience: Patience, tell: Callable[[str], None]) -> None:
        self._patience, self._tell = patience, tell
        self._lock = threading.Lock()
        self._had_workers = False
        self._cause: str | None = None
        self._looked = self._began = self._next_message = -math.inf

    def moved(self) -> None:
        """Record that a task has ended."""
        self._had_workers = True
        self._cause = None
        self._looked = time.monotonic()

    def check(self, workers: Callable[[], Mapping[str, Any]]) -> None:
        """Raise if the job has stalled for too long. `workers` gives what the scheduler knows of each, by address."""
        with self._lock:
            now = time.monotonic()
            if now - self._looked < _CHECK_SECONDS:
                return
            self._looked = now
            stall = self._diagnose(workers())
            cause = stall.cause if stall else None
            if cause != self._cause:
                self._cause = cause
                self._began = now
                self._next_message = now + _GRACE_SECONDS if self._had_workers else now
            if not stall:
                return
            left = stall.seconds - (now - self._began)
            if left <= 0:
                raise HardistError(f"{stall.cause}, and {stall.seconds:g} s have passed. {stall.remedy}")
            if now >= self._next_message:
                self._next_message = now + _REPEAT_SECONDS
                self._tell(f"{stall.cause}. Waiting {stall.awaited}, for up to {left:.0f} s more.")

    def _diagnose(self, workers: Mapping[str, Any]) -> Stall | None:
        if not workers and not self._had_workers:
            remedy = "Start some, check that they can reach the scheduler, or raise cluster.start_timeout."
            return Stall("The cluster has no workers yet", "for the first", self._patience.first, remedy)
        if not workers:
            remedy = (
                "A batch system ends them at their wall time, and a cloud may take them back. "
                "Start new ones, or raise cluster.worker_timeout."
            )
            return Stall("All the workers have gone", "for new ones", self._patience.gone, remedy)
        self._had_workers = True
        # One paused worker is enough to stop a job: Dask leaves it the last task that it was given.
        paused = [address for address, worker in workers.items() if worker["status"] == "paused"]
        if not paused or any(map(_is_working, workers.values())):
            return None
        limit = workers[paused[0]]["memory_limit"] / 1e9
        cause = f"Dask has paused {len(paused)} of {len(workers)} workers, near their memory limit of {limit:.2g} GB"
        remedy = "Give each more memory: fewer --workers, or a higher --memory-limit for `dask worker`."
        return Stall(cause, "for memory to be freed", self._patience.paused, remedy)


def _is_working(worker: Mapping[str, Any]) -> bool:
    return bool(worker["metrics"].get("task_counts", {}).get("executing"))
