"""What happens around each task on a worker. This module does not import Dask."""

import ctypes
import io
import os
import pickle
import platform
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from hardist.core.versions import versions
from hardist.errors import HardistError, InputError
from hardist.io import storage

Ledger = Counter[tuple[str, ...]]


@dataclass(frozen=True)
class Requirements:
    """What a job needs of every worker. It travels with each task, so late joiners are held to it too."""

    job: str
    versions: dict[str, str]
    access: storage.Access
    places: tuple[tuple[str, str], ...] = ()
    """(what it is, the URL of a file in it) for DATA and OUT."""


class PickledCall:
    """A pickled call. The scheduler need not import what is in it, and Dask's logs cannot print its credentials."""

    def __init__(self, content: bytes) -> None:
        self.content = content


_IS_GLIBC = platform.libc_ver()[0] == "glibc"
_TRIM_EVERY = 1.0

_trimmed = 0.0
_checked: set[str] = set()
_ledgers: dict[str, Ledger] = {}
_lock = threading.Lock()
_elsewhere = threading.local()


def run_task(requirements: Requirements, call: PickledCall, report: bool, *held: Any) -> Any:
    """Run one task. With `report`, return its result and the processor time not yet reported, by activity."""
    check_worker(requirements)
    unpickler = _Unpickler(io.BytesIO(call.content))
    unpickler.held = held
    seconds_used = stopwatch()
    item = unpickler.load()
    (activity, function, shared) = unpickler.load()
    with storage.using(requirements.access):
        result = function(item, *shared)
    _return_memory()
    with _lock:
        _ledgers.setdefault(requirements.job, Counter())[activity] += seconds_used()  # type: ignore[assignment]
        return (result, _ledgers.pop(requirements.job)) if report else result


def stopwatch() -> Callable[[], float]:
    """Start to count a task's processor time: this thread's, and what it `book`s. Call the result to read it."""
    started = time.thread_time()
    _elsewhere.seconds = 0.0
    return lambda: time.thread_time() - started + _elsewhere.seconds


def book(seconds: float) -> None:
    """Count processor time that the running task spent in another process."""
    _elsewhere.seconds = getattr(_elsewhere, "seconds", 0.0) + seconds


def check_worker(requirements: Requirements) -> None:
    """Make sure, once a job, that this worker gives the same results as any other and sees the same files."""
    if requirements.job in _checked:
        return
    tune_process()
    if wrong := [
        f"{name} {v}, not {requirements.versions[name]}"
        for name, v in versions().items()
        if v != requirements.versions[name]
    ]:
        raise InputError(f"{_name()} has {'; '.join(wrong)}. Install the client's versions there, or use one image.")
    for what, url in requirements.places:
        try:
            with storage.using(requirements.access):
                found = storage.file_info(url) or storage.list_folder(url)
        except HardistError as error:
            raise type(error)(f"{_name()} cannot reach {what}. {error}") from None
        if not found:
            raise InputError(
                f"{_name()} cannot see {what} ({storage.public(url)}). "
                "Put it in object storage, or on a disk that every worker mounts at the same path."
            )
    _checked.add(requirements.job)


@cache
def tune_process() -> None:
    """Limit libraries to one thread, and make the allocator keep frame-sized blocks, whoever started this process."""
    from threadpoolctl import threadpool_limits

    # The variables reach libraries that are not loaded yet, and the calls reach those that are.
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        if library != "NUMBA" or "numba" not in sys.modules:
            os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    threadpool_limits(1)
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(1)
    if _IS_GLIBC:
        trim_threshold, mmap_threshold = -1, -3  # From <malloc.h>. Dask's nanny sets the first to 64 KiB.
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)


def _return_memory() -> None:
    """Release now and then what the allocator has kept: Dask pauses a worker by the memory that it seems to use."""
    global _trimmed
    if _IS_GLIBC and time.monotonic() - _trimmed > _TRIM_EVERY:
        _trimmed = time.monotonic()
        ctypes.CDLL(None).malloc_trim(0)


def dask_setup(worker: Any) -> None:
    """Ignore Ctrl-C, which is the client's to handle. Dask calls this in the workers that hardist starts."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class _Unpickler(pickle.Unpickler):
    held: tuple[Any, ...]

    def persistent_load(self, position: Any) -> Any:
        return self.held[position]


def _name() -> str:
    return f"The worker with process {os.getpid()} on {platform.node()}"
