"""A whole job of the default method on 64 real Dask workers that sleep in place of computing.

`python -m benchmarks.many_workers CLIPS [MULTIPLE [WORKERS]]` runs one size.

The command, the scheduler, the tasks and the report are real, and share this machine's few cores. So that their load
hides nothing, each sleep is a multiple of the time that was measured for its computation.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from distributed import Client

from benchmarks.hollywood2 import spliced_clips
from benchmarks.measure import Row
from benchmarks.stand_ins.timing import CLASSES, time_motion
from hardist.engine.worker import tune_process
from tests.servers import background, dask_scheduler
from tests.support import write_video

WORKERS = 64
MULTIPLES = {1707: 12, 13_320: 6}
"""By the number of clips, which are those of Hollywood2 and of UCF101, how many times too long each sleep is."""
_CLIPS_TIMED = 12
_LONGEST_JOB = 7200
_QUIET_DASK = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "5s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "30s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
"""The idle ticking of 64 workers would otherwise fill a core."""


def measure(multiples: Mapping[int, float] = MULTIPLES, workers: int = WORKERS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_clips(folder / "data", max(multiples), _time_the_work(folder))
        with _cluster(folder, workers) as address:
            for count, multiple in multiples.items():
                yield from _run(folder, address, count, multiple, workers)


def _run(folder: Path, address: str, count: int, multiple: float, workers: int) -> Iterator[Row]:
    rows = [f"{n}.avi,action {n % CLASSES},{n % 25},{'test' if n % 25 < 7 else 'train'}" for n in range(count)]
    (folder / "data/clips.csv").write_text("\n".join(["path,label,group,split", *rows]))
    (folder / "multiple").write_text(str(multiple))
    (folder / "slept").write_text("")
    out = folder / f"out-{count}"
    places = f"slow://{folder}/data/clips.csv", "--out", f"slow://{out}", "--scheduler", address
    command = sys.executable, "-m", "benchmarks.stand_ins.sleeper", "run", *places, "-m", "sleeper"

    started, cpu = time.time(), _processor_seconds()
    subprocess.run(command, env=os.environ | {"STAND_IN": str(folder)}, check=True, timeout=_LONGEST_JOB)
    seconds, cpu = time.time() - started, _processor_seconds() - cpu

    slept = np.loadtxt(folder / "slept", usecols=1).sum()
    yield Row(
        f"{count:,} clips on {workers} workers, with sleeps {multiple:g} times too long",
        f"{seconds:.0f} s from the command's start to its end, {slept / workers / seconds:.0%} busy with {slept:.0f} s",
    )
    stages = json.loads((out / "metrics.json").read_bytes())["seconds"]
    yield Row("its stages", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in stages.items()))
    yield Row("its own processor time", f"{cpu:.0f} s at a load of {os.getloadavg()[0]:.1f}")


def _time_the_work(folder: Path) -> int:
    """Leave the timing where the workers find it, and give the mean size of a clip."""
    paths = [folder / f"{number}.avi" for number in range(_CLIPS_TIMED)]
    size = np.mean([path.write_bytes(clip) for path, clip in zip(paths, spliced_clips(0.1), strict=False)])
    tune_process()
    (folder / "timing").write_text(json.dumps(time_motion(list(map(str, paths)))._asdict()))
    return round(size)


@contextmanager
def _cluster(folder: Path, workers: int) -> Iterator[str]:
    environment = _QUIET_DASK | {"STAND_IN": str(folder)}
    with (
        dask_scheduler() as (address, _),
        background(sys.executable, "-m", "benchmarks.stand_ins.workers", address, workers, env=environment),
    ):
        with Client(address) as client:
            client.wait_for_workers(workers, timeout=600)
        yield address


def _write_clips(folder: Path, count: int, size: int) -> None:
    """Write one tiny video under many names. Each is padded to a real clip's size, by which work is cut into tasks."""
    folder.mkdir()
    frames = np.random.default_rng(0).integers(0, 255, (2, 32, 32), np.uint8)
    content = write_video(folder / "0.avi", frames).read_bytes()
    for number in range(count):
        with (folder / f"{number}.avi").open("wb") as file:
            file.write(content)
            file.truncate(size + number)


def _processor_seconds() -> float:
    """Add up the processor time of all that this process has started."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return ended.ru_utime + ended.ru_stime + running


if __name__ == "__main__":
    clips, *others = map(int, sys.argv[1:])
    for row in measure({clips: others[0] if others else MULTIPLES[clips]}, *others[1:]):
        print(f"{row.what}: {row.ours}")
