"""What an algorithm needs of a cluster, with no Dask in sight."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

Held: TypeAlias = Any
"""A value that stays on the workers. A task that is given one, alone or in a list or tuple, receives the value."""

activity: ContextVar[tuple[str, ...]] = ContextVar("activity", default=())
"""What the calling thread is doing, outermost first. The workers' time is booked to it."""
priority: ContextVar[int] = ContextVar("priority", default=0)


@contextmanager
def doing(*names: str) -> Iterator[None]:
    """Book the tasks started within the block to an activity, such as "encoding"."""
    token = activity.set((*activity.get(), *names))
    try:
        yield
    finally:
        activity.reset(token)


@contextmanager
def urgently() -> Iterator[None]:
    """Let the tasks started within the block pass others that wait for a worker."""
    token = priority.set(1)
    try:
        yield
    finally:
        priority.reset(token)


class Pool:
    """Runs `function(item, *shared)` for each item. This class does so in the calling process.

    `hardist.engine.pool.ClusterPool` does so on Dask workers. There a task may run twice, and a held value may be
    computed again, so functions must be pure and must not change their arguments. Cut work into items by the
    data and never by `workers`: then results do not depend on the size of the cluster.
    """

    finished_tasks = 0
    is_local = True
    """Whether the workers are known to run on this machine, and so to see all its files."""

    @property
    def workers(self) -> int:
        """How many tasks can run at once."""
        return 1

    def require(self, **places: str) -> None:
        """Require every worker to see these files from now on. They are named by what they belong to."""

    def completed(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[tuple[int, T]]:
        """Yield (position, result) as each task ends, with only a few tasks pending at a time."""
        return enumerate(function(item, *shared) for item in items)

    def seconds(self, *names: str) -> dict[str, float]:
        """Return the workers' processor time within an activity, by the name of each activity directly inside it."""
        return {}

    def stream(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> Iterator[T]:
        """Yield the results in the order of the items."""
        early: dict[int, T] = {}
        due = 0
        for position, result in self.completed(function, items, *shared):
            early[position] = result
            while due in early:
                yield early.pop(due)
                due += 1

    def hold(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Held]:
        """Do as `map` does, but leave the results on the workers for as long as the caller keeps them."""
        return self.map(function, items, *shared)

    def share(self, value: Any) -> Held:
        """Send a large argument to the cluster once, in place of once for every task."""
        return value

    def map(self, function: Callable[..., T], items: Iterable[Any], *shared: Any) -> list[T]:
        """Return the results in the order of the items."""
        return list(self.stream(function, items, *shared))

    def call(self, function: Callable[..., T], first: Any, *rest: Any) -> T:
        """Run one task."""
        return self.map(function, [first], *rest)[0]

    def sum(self, function: Callable[..., tuple[Any, ...]], items: Iterable[Any], *shared: Any) -> tuple[Any, ...]:
        """Map and reduce: add the tuples that the tasks return, term by term and in the order of the items."""
        results = self.stream(function, items, *shared)
        total = next(results)
        for terms in results:
            total = tuple(a + b for a, b in zip(total, terms, strict=True))
        return total


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    """Split items into consecutive batches of at most `size`."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def batch_size(clips: int) -> int:
    """Choose the clips per task: enough to outweigh its cost, and few enough that a large cluster is kept busy."""
    return min(max(clips // 128, 16), 256)
