"""Calls made in a child process, so that a clip that crashes or hangs its decoder takes nothing else with it.

Each worker thread keeps one child from call to call. Dask never sees it die, so no other task is lost or blamed.
"""

import faulthandler
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import cloudpickle

from hardist.core import pulse
from hardist.engine.worker import book, tune_process
from hardist.errors import ClipError, HardistError

T = TypeVar("T")

_TIMED_OUT = 1
"""The status with which `faulthandler` ends a process."""
_BROKEN = 70
_IDLE_SECONDS = 60
_FEED_SECONDS = 0.25
_local = threading.local()


class _DiedError(Exception):
    """The child ended with the status `args[0]`."""


def isolated(patience: float | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function(*arguments)` in the child, which is ended after `patience` seconds without a `pulse.beat()`.

    A crash or a stall may come from outside, as when memory is short or the job is suspended, so the call is retried
    once. With no `patience` the call is made here, unguarded.
    """
    (result,) = isolated_each(patience, _call_each, [arguments], function)
    if isinstance(result, ClipError):
        raise result
    return result


def isolated_each(
    patience: float | None, generate: Callable[..., Iterator[T]], items: Sequence[Any], *arguments: Any
) -> Iterator[T | ClipError]:
    """Do `isolated` for `generate(items, *arguments)`, which yields a result for each item, at the cost of one call.

    When the child dies, the item that was due is tried alone. If that kills the child too, its result is the error.
    """
    if patience is None:
        yield from generate(items, *arguments)
        return
    done = 0
    alone = False
    while done < len(items):
        try:
            for result in _ask_child(patience, generate, items[done : done + 1 if alone else None], arguments):
                done += 1
                yield result
            alone = False
        except _DiedError as death:
            if alone:
                done += 1
                yield _blame(death.args[0], patience)
            alone = not alone


def _call_each(calls: Sequence[tuple[Any, ...]], function: Callable[..., T]) -> Iterator[T]:
    return (function(*arguments) for arguments in calls)


def _blame(status: int, patience: float) -> ClipError:
    if status == _TIMED_OUT:
        return ClipError(f"reading it hung for {patience:g} s, twice (run.clip_timeout). Export it again")
    if status in (0, _BROKEN):
        raise HardistError("A worker cannot start the process that reads clips. See its log, and reinstall hardist.")
    cause = signal.strsignal(-status) if status < 0 else f"status {status}"
    return ClipError(f"it crashed its reader twice ({cause}). Export it again, or give the workers more memory")


def _ask_child(
    patience: float, generate: Callable[..., Iterator[T]], items: Sequence[Any], arguments: tuple[Any, ...]
) -> Iterator[T]:
    request = cloudpickle.dumps((patience, generate, items, arguments))
    child = _take_child()
    owed = len(items)
    assert child.stdin and child.stdout
    try:
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        while owed:
            result, error, seconds = pickle.load(child.stdout)
            book(seconds)
            owed = 0 if error else owed - 1
            if not owed:
                _local.child = child
            if error:
                break
            yield result
    except (EOFError, OSError, pickle.UnpicklingError):
        with suppress(OSError):
            child.communicate()
        raise _DiedError(child.wait()) from None
    finally:
        if owed:  # Nobody will read the rest of its answers.
            child.kill()
            child.wait()
    if error:
        raise error


def _take_child() -> "subprocess.Popen[bytes]":
    """Take this thread's idle child, or start a new one."""
    child: subprocess.Popen[bytes] | None = vars(_local).pop("child", None)
    if child and child.poll() is None:
        return child
    start = f"try:\n from {__name__} import serve; serve()\nfinally:\n import os; os._exit({_BROKEN})"
    return subprocess.Popen(
        [sys.executable, "-P", "-c", start],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )


class _Watchdog:
    """Ends this process when a call stalls, when calls stop coming, and when the worker has gone."""

    def __init__(self) -> None:
        self._silence = open(os.devnull, "w")  # noqa: SIM115
        self._patience = 3600.0  # Imports from a network disk can be slow, through no fault of a clip.
        self._fed = 0.0
        self._watching = False
        self._lock = threading.Lock()
        self.idle_since = math.inf
        threading.Thread(target=self._watch, args=[os.getppid()], daemon=True).start()

    @contextmanager
    def call(self, patience: float) -> Iterator[None]:
        """Watch a call: within the block, only the call's own heartbeat keeps the process alive."""
        if patience != self._patience:
            self._patience = patience
            self._feed()
        self._watching = True
        pulse.beat()
        try:
            yield
        finally:
            self._watching = False

    def _feed(self) -> None:
        # This timer runs in C, so it fires even if the stalled code holds the GIL.
        with self._lock:
            self._fed = time.monotonic()
            faulthandler.dump_traceback_later(self._patience + _FEED_SECONDS, exit=True, file=self._silence)

    def _watch(self, worker: int) -> None:
        while os.getppid() == worker and time.monotonic() - self.idle_since < _IDLE_SECONDS:
            if not self._watching or pulse.beaten_since(self._fed):
                self._feed()
            time.sleep(_FEED_SECONDS)
        os._exit(0)


def serve() -> None:
    """Run the child's main loop: answer calls until there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an extractor prints must not get among the answers.
    tune_process()
    watchdog = _Watchdog()
    while True:
        for answer in _answers(pickle.load(sys.stdin.buffer), watchdog):
            cloudpickle.dump(answer, answers)
            answers.flush()
            del answer
        watchdog.idle_since = time.monotonic()


def _answers(request: bytes, watchdog: _Watchdog) -> Iterator[tuple[Any, Exception | None, float]]:
    """Yield (result, error, processor time) for each item. An error is the last answer."""
    watchdog.idle_since = math.inf
    started = time.process_time()
    try:
        patience, generate, items, arguments = pickle.loads(request)
        results = generate(items, *arguments)
        for _ in items:
            with watchdog.call(patience):
                result = next(results)
            yield result, None, time.process_time() - started
            started = time.process_time()
    except Exception as error:
        if not isinstance(error, HardistError):
            error.add_note(traceback.format_exc())
        yield None, error, time.process_time() - started
