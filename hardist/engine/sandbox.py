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
from collections.abc import Callable, Iterator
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
_FEEDING = 0.25
_local = threading.local()


def isolated(patience: float | None, function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)` in the child, which is ended after `patience` seconds without a `pulse.beat()`.

    A crash or a stall may come from outside, as when memory is short or the job is suspended, so only a second counts.
    With no `patience` the call is made here, unguarded.
    """
    if patience is None:
        return function(*arguments)
    for _ in range(2):
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump(cloudpickle.dumps((patience, function, arguments)), child.stdin)
            child.stdin.flush()
            result, error, seconds = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(OSError):
                child.communicate()
            child.wait()
            continue
        book(seconds)
        if error:
            raise error
        return result
    if child.returncode == _TIMED_OUT:
        raise ClipError(f"reading it hung for {patience:g} s, twice (run.clip_timeout). Export it again")
    if child.returncode in (0, _BROKEN):
        raise HardistError("A worker cannot start the process that reads clips. See its log, and reinstall hardist.")
    cause = signal.strsignal(-child.returncode) if child.returncode < 0 else f"status {child.returncode}"
    raise ClipError(f"it crashed its reader twice ({cause}). Export it again, or give the workers more memory")


def _child() -> "subprocess.Popen[bytes]":
    if getattr(_local, "child", None) is None or _local.child.poll() is not None:
        start = f"try:\n from {__name__} import serve; serve()\nfinally:\n import os; os._exit({_BROKEN})"
        _local.child = subprocess.Popen(
            [sys.executable, "-P", "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
    child: subprocess.Popen[bytes] = _local.child
    return child


class _Watchdog:
    """Ends this process when a call stalls, when calls stop coming, and when the worker has gone."""

    def __init__(self) -> None:
        self._silence = open(os.devnull, "w")  # noqa: SIM115
        self._patience, self._fed = 3600.0, 0.0  # Imports from a network disk can be slow, through no fault of a clip.
        self._watching, self._last_call, self._lock = False, math.inf, threading.Lock()
        threading.Thread(target=self._watch, args=[os.getppid()], daemon=True).start()

    @contextmanager
    def call(self, patience: float) -> Iterator[None]:
        """Within the block only the call's own pulse keeps the process alive."""
        if patience != self._patience:
            self._patience = patience
            self._feed()
        self._watching = True
        pulse.beat()
        try:
            yield
        finally:
            self._watching, self._last_call = False, time.monotonic()

    def _feed(self) -> None:
        # This timer runs in C, so it fires even if the stalled code holds the GIL.
        with self._lock:
            self._fed = time.monotonic()
            faulthandler.dump_traceback_later(self._patience + _FEEDING, exit=True, file=self._silence)

    def _watch(self, worker: int) -> None:
        while os.getppid() == worker and (self._watching or time.monotonic() - self._last_call < _IDLE_SECONDS):
            if not self._watching or pulse.beaten_since(self._fed):
                self._feed()
            time.sleep(_FEEDING)
        os._exit(0)


def serve() -> None:
    """The child's life: answer calls until there are no more."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What an extractor prints must not get among the answers.
    tune_process()
    watchdog = _Watchdog()
    while True:
        request = pickle.load(sys.stdin.buffer)
        started, result, failure = time.process_time(), None, None
        try:
            patience, function, arguments = pickle.loads(request)
            with watchdog.call(patience):
                result = function(*arguments)
        except Exception as error:
            if not isinstance(error, HardistError):
                error.add_note(traceback.format_exc())
            failure = error
        cloudpickle.dump((result, failure, time.process_time() - started), answers)
        answers.flush()
        del result
