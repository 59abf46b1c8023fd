"""What the benchmarks share. Each is a module with a `measure()` that yields rows; `python -m benchmarks` runs them."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    """One figure, beside a peer's or a baseline's from the same run.

    A peer is the fastest other library, well configured, doing the same work as well. Only a peer gives a `ratio`,
    which is above 1 where hardist is ahead. A baseline is a plain yardstick, and its text begins "baseline".
    """

    what: str
    ours: str
    baseline: str = ""
    ratio: float | None = None


def data_folder() -> Path:
    """The public data sets, laid out as docs/benchmarks.md says."""
    return Path(os.environ["HARDIST_DATA"]).resolve()


def seconds(function: Callable[[], object], repeats: int = 1, clock: Callable[[], float] = time.perf_counter) -> float:
    """The shortest time of several calls."""
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def processor_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """The least processor time of several calls, over all of this process's threads."""
    return seconds(function, repeats, time.process_time)


def timed_command(*arguments: object) -> tuple[float, float]:
    """The wall time and the processor time of one hardist command."""
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-m", "hardist", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def jhmdb_clips() -> list[Path]:
    return sorted(data_folder().glob("jhmdb/videos/*/*"))
