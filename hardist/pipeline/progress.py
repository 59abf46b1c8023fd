"""How far a job has come: bars on a terminal, plain lines in a log, and a snapshot for `hardist status`."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hardist.datasets.files import Failure

_FIRST_LINE, _LONGEST_SILENCE = 2.0, 30.0
"""Seconds. In a log, each pause between a stage's lines is twice the last, up to the longest."""
_FAILURES_SHOWN = 20


@dataclass
class Stage:
    name: str
    total: int
    unit: str
    done: int = 0
    """Counts what an earlier run did too; `resumed` is that part."""
    resumed: int = 0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    show: Callable[[str], None] = lambda detail: None

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.started

    def advance(self, count: int = 1, detail: str = "") -> None:
        self.done += count
        self.show(detail)

    def resume(self, count: int) -> None:
        """Count what an earlier run did."""
        self.resumed += count
        self.advance(count)


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.stages: list[Stage] = []
        self.failures: list[Failure] = []

    def tell(self, message: str) -> None:
        if not self.quiet:
            print(message, file=sys.stderr, flush=True)

    @contextmanager
    def stage(self, name: str, total: int = 1, unit: str = "steps") -> Iterator[Stage]:
        stage = Stage(name, total, unit)
        self.stages.append(stage)
        try:
            with self._bar(stage) if sys.stderr.isatty() and not self.quiet else self._lines(stage):
                yield stage
                stage.advance(total - stage.done)
        finally:
            stage.ended = time.monotonic()

    def seconds(self) -> dict[str, float]:
        return {stage.name: round(stage.seconds, 3) for stage in self.stages}

    def snapshot(self) -> dict[str, Any]:
        stages = [
            {"name": s.name, "done": s.done, "total": s.total, "unit": s.unit, "seconds": s.seconds}
            | {"rate": (s.done - s.resumed) / max(s.seconds, 1e-3)}
            for s in self.stages
        ]
        first = [(failure.clip.name, failure.reason) for failure in self.failures[:_FAILURES_SHOWN]]
        return {"stages": stages, "failed": len(self.failures), "failures": first}

    @contextmanager
    def _bar(self, stage: Stage) -> Iterator[None]:
        from rich import progress
        from rich.console import Console

        columns = progress.BarColumn(), progress.MofNCompleteColumn(), stage.unit, progress.TimeElapsedColumn()
        with progress.Progress(
            f"{stage.name:<16}", *columns, "[dim]{task.description}", console=Console(stderr=True)
        ) as bar:
            task = bar.add_task("", total=stage.total, completed=stage.done)
            stage.show = lambda detail: bar.update(task, completed=stage.done, description=detail)
            yield

    @contextmanager
    def _lines(self, stage: Stage) -> Iterator[None]:
        """Log the stage's progress from a thread of its own, so that a stage of long tasks is not silent."""
        ended = threading.Event()
        details = [""]

        def line(detail: str) -> None:
            count = f"{stage.done} of {stage.total} {stage.unit}, " if stage.unit != "steps" else ""
            self.tell(f"{stage.name}: {count}{stage.seconds:.1f} s {detail}".strip())

        def keep_telling() -> None:
            pause = _FIRST_LINE
            while not ended.wait(pause):
                line(details[0])
                pause = min(2 * pause, _LONGEST_SILENCE)

        stage.show = partial(details.__setitem__, 0)
        if not self.quiet:
            threading.Thread(target=keep_telling, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
        line("")
