"""Ctrl-C ends a command with status 130, at whatever moment it comes."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hardist.errors import RESUME

INTERRUPTED = 130
_SIGNALS = signal.SIGINT, signal.SIGTERM
"""Batch systems stop a job as Ctrl-C does."""


class _Interrupt(KeyboardInterrupt):
    """Python ends by the signal if a plain `KeyboardInterrupt` has passed through `exec`, even one that was caught."""


@contextmanager
def exiting_on_interrupt() -> Iterator[None]:
    """Run the whole of a program. After a signal it exits with 130, whatever libraries have made of the exception."""
    interrupts: list[_Interrupt] = []

    def interrupt(*_: Any) -> None:
        interrupts.append(_Interrupt())
        raise interrupts[-1]

    def repeat_if_swallowed(unraisable: Any) -> None:
        # An exception in a destructor or a callback goes no further.
        if isinstance(unraisable.exc_value, _Interrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = repeat_if_swallowed
    # As Python shuts down it restores the default action of every signal that is not ignored.
    atexit.register(_handle_with, signal.SIG_IGN)
    try:
        try:
            _handle_with(interrupt)
            yield
        finally:
            _handle_with(lambda *_: os._exit(INTERRUPTED))
    except BaseException:
        if not interrupts:
            raise
    if interrupts:
        # A session with an OUT leaves a note on the exception.
        can_resume = any(RESUME in getattr(stop, "__notes__", ()) for stop in interrupts)
        print(f"Stopped. {RESUME}" if can_resume else "Stopped.", file=sys.stderr)
        sys.exit(INTERRUPTED)


def _handle_with(handler: Callable[..., Any] | signal.Handlers) -> None:
    for number in _SIGNALS:
        signal.signal(number, handler)
