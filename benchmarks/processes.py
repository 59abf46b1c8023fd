"""A job on a separate scheduler and workers, with the memory and processor time of each watched."""

import os
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measure import Row
from tests.servers import background, dask_scheduler, dask_worker
from tests.support import HARDIST

_LOOK_EVERY = 0.25


@dataclass
class Usage:
    seconds: float = 0
    load: float = 0
    """The machine's mean load while the job ran, the job's own included."""
    megabytes: Counter[str] = field(default_factory=Counter)
    """The peak resident memory of each program with all its child processes."""
    largest: Counter[str] = field(default_factory=Counter)
    """That of its largest process alone. Dask pauses a worker when this reaches 80% of its limit."""
    cpu: Counter[str] = field(default_factory=Counter)
    """The processor seconds of each program with all its child processes."""

    @property
    def worker_megabytes(self) -> float:
        return max(size for name, size in self.megabytes.items() if name.startswith("worker"))

    @property
    def time(self) -> str:
        return f"{self.seconds:.0f} s, with {self.cpu.total():.0f} s of processor time at a load of {self.load:.1f}"

    def rows(self, metrics: Mapping[str, Any]) -> Iterator[Row]:
        """Where a job's time and memory went."""
        for what, key in (("its stages", "seconds"), ("its workers' processor time", "worker_seconds")):
            yield Row(what, ", ".join(f"{name} {seconds:.0f} s" for name, seconds in metrics[key].items()))
        yield Row(
            "other processor time", "the client {client:.0f} s, the scheduler {scheduler:.0f} s".format(**self.cpu)
        )
        sizes = self.worker_megabytes, self.megabytes["client"], self.megabytes["scheduler"]
        yield Row("its peak memory", "a worker {} MB, the client {} MB, the scheduler {} MB".format(*sizes))
        alone = max(size for name, size in self.largest.items() if name.startswith("worker"))
        yield Row("a worker's own process, without its nanny and its sandbox", f"{alone} MB")


def on_cluster(*arguments: object, environment: Mapping[str, str] | None = None, workers: int = 2) -> Usage:
    """Run `hardist ARGUMENTS --scheduler ...` to its end."""
    environment = dict(environment or {})
    with ExitStack() as stack:
        address, scheduler = stack.enter_context(dask_scheduler())
        programs = {"scheduler": scheduler}
        for number in range(workers):
            programs[f"worker {number}"] = stack.enter_context(dask_worker(address, env=environment))
        started, usage, loads = time.perf_counter(), Usage(), []
        command = background(HARDIST, *arguments, "--scheduler", address, env=environment, stderr=None)
        job = programs["client"] = stack.enter_context(command)
        while job.poll() is None:
            loads.append(os.getloadavg()[0])
            for name, program in programs.items():
                with suppress(psutil.Error):
                    family = [process := psutil.Process(program.pid), *process.children(recursive=True)]
                    sizes = [member.memory_info().rss // 10**6 for member in family]
                    usage.megabytes[name] = max(usage.megabytes[name], sum(sizes))
                    usage.largest[name] = max(usage.largest[name], *sizes)
                    usage.cpu[name] = max(usage.cpu[name], sum(sum(member.cpu_times()[:4]) for member in family))
            with suppress(subprocess.TimeoutExpired):
                job.wait(_LOOK_EVERY)
        if job.returncode:
            raise RuntimeError(f"hardist exited with {job.returncode}")
        usage.seconds, usage.load = time.perf_counter() - started, sum(loads) / len(loads)
        return usage


def megabytes_in(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
