"""Waiting for several slow things at once, such as requests to storage."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(function: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """Map lazily, with up to `ahead` calls under way in threads that share the caller's context."""
    threads = ThreadPoolExecutor(ahead)
    started = deque[Future[R]]()
    try:
        for item in items:
            started.append(threads.submit(copy_context().run, function, item))
            if len(started) == ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
