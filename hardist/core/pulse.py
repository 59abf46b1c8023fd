"""A heartbeat from the code that reads a clip, by which `hardist.engine.sandbox` tells slow from hung."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_last = 0.0
_excuses: set[object] = set()
"""One for each block that is `excused` now, in any thread."""


def beat() -> None:
    """Say that the work has moved on, as by one frame."""
    global _last
    _last = time.monotonic()


def beaten_since(moment: float) -> bool:
    return bool(_excuses) or _last >= moment


@contextmanager
def excused() -> Iterator[None]:
    """Suspend the hang detection, for a block such as a download whose time is not the clip's fault."""
    excuse = object()
    _excuses.add(excuse)
    try:
        yield
    finally:
        beat()
        _excuses.remove(excuse)
