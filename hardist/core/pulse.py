"""A heartbeat from the code that reads a clip, by which `hardist.engine.sandbox` tells slow from hung."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

_last = 0.0


def beat() -> None:
    """Say that the work has moved on, as by one frame."""
    global _last
    _last = max(_last, time.monotonic())


def beaten_since(moment: float) -> bool:
    return _last >= moment


@contextmanager
def excused() -> Iterator[None]:
    """Suspend the hang detection, for a block such as a download whose time is not the clip's fault."""
    global _last
    before = _last
    _last = math.inf
    try:
        yield
    finally:
        _last = max(before, time.monotonic())  # A block around this one stays excused.
