"""Work that needs only some clips' features, and runs while the others are being extracted.

An encoder is fitted on a sample, in a few long tasks that leave most of a large cluster idle. So the sample's clips are
extracted first, and the fit then runs beside the rest of the extraction. It leaves only a checkpoint, named after all
its training clips. If a clip turns out to be unreadable, that checkpoint is never asked for. No result can change.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import NamedTuple, Self

from hardist.core.pool import Pool, urgently
from hardist.datasets.files import ClipFile
from hardist.errors import HardistError
from hardist.pipeline.feature_store import FeatureStore

_FEWEST_WORKERS = 8
"""Fewer are kept busy by the folds' encoders together."""
_LARGEST_SHARE = 0.75
"""Of the clips to extract, the most that may come first. Beyond it too little is left to run beside."""


class HeadStart(NamedTuple):
    needs: Callable[[], Iterable[int]]
    """Gives the positions of the clips that it reads."""
    run: Callable[[FeatureStore], None]


class HeadStarts:
    """Runs each head start in a thread once its clips are extracted, and waits for them at the end of the block."""

    def __init__(
        self,
        wanted: Sequence[HeadStart],
        pool: Pool,
        store: FeatureStore,
        files: Sequence[ClipFile],
        due: Sequence[int],
    ) -> None:
        """Accept as many of those `wanted` as pay. `due` are the positions of the clips that will be extracted."""
        self._store, self._files, self._context = store, files, copy_context()
        self._threads, self._started = ThreadPoolExecutor(max(len(wanted), 1)), list[Future[None]]()
        self._waiting: list[tuple[HeadStart, set[int]]] = []
        self._turns: dict[str, int] = {}
        """By URL, since the stretches of a file are extracted together."""
        for start in wanted if due and pool.workers >= _FEWEST_WORKERS else ():
            needs = set(start.needs()).intersection(due)
            turns = {files[position].url: len(self._waiting) for position in needs} | self._turns
            if needs and sum(files[position].url in turns for position in due) <= _LARGEST_SHARE * len(due):
                self._turns = turns
                self._waiting.append((start, needs))

    def turn(self, position: int) -> float:
        """Give a key that sorts the clips of the first head start first, then those of the second, and so on."""
        return self._turns.get(self._files[position].url, float("inf"))

    def extracted(self, positions: Sequence[int]) -> None:
        """Note that these clips are in the store, and begin what was waiting only for them."""
        for start, needs in self._waiting:
            needs.difference_update(positions)
            if not needs:
                self._started.append(self._threads.submit(self._context.copy().run, self._attempt, start))
        self._waiting = [(start, needs) for start, needs in self._waiting if needs]

    def give_up(self) -> None:
        """Begin no more, since a clip has failed and the fits will have other training clips."""
        self._waiting = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._threads.shutdown(wait=False)  # After an error they end when the pool stops.
        for started in () if error else self._started:
            started.result()

    def _attempt(self, start: HeadStart) -> None:
        # The fit itself will do the work again, and report any error that is still there.
        with urgently(), suppress(HardistError):
            start.run(self._store)
