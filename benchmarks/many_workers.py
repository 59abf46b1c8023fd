"""A whole `stip` job on 64 real Dask workers that sleep in place of computing, with 20 ms on every S3 request.

All else is real: the command, the scheduler, the tasks, the sandboxes, the requests and the report. Since all of that
shares this machine's few cores, a true cluster would lose less.
"""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import s3fs
from distributed import Client

from benchmarks.hollywood2 import spliced_clips
from benchmarks.measure import Row
from benchmarks.stand_ins.timing import CLASSES, time_stip
from hardist.core.threads import map_ahead
from tests.servers import SECRET, USER, background, dask_scheduler, free_port, listening
from tests.support import wait_until, write_video

WORKERS, LATENCY = 64, 0.02
_CLIPS_TIMED = 12
_QUIET_DASK = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}
"""The idle ticking of 64 workers would otherwise fill a core."""


def measure(counts: Sequence[int] = (1707, 13_320), workers: int = WORKERS) -> Iterator[Row]:
    """The counts are the clips of Hollywood2 and of UCF101."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        size = _time_the_work(folder)
        with _cluster(folder, workers) as (address, files, environment):
            _put_clips(files, folder, [4 * workers, *counts], size)

            def job(command: str, count: int) -> None:
                places = f"s3://bucket/data/{count}.csv", "--out", f"s3://bucket/out-{count}", "--scheduler", address
                words = sys.executable, "-m", "benchmarks.stand_ins.sleeper", command, *places, "-m", "sleeper"
                subprocess.run(words, env=os.environ | environment, check=True)

            job("extract", 4 * workers)  # Each worker starts its sandbox, which here would take minutes of the job.
            for count in counts:
                (folder / "slept").write_text("")
                started, cpu = time.time(), _processor_seconds()
                job("run", count)
                seconds, cpu = time.time() - started, _processor_seconds() - cpu
                slept = np.loadtxt(folder / "slept")[:, 1].sum()
                yield Row(
                    f"{count:,} clips on {workers} workers, from the command's start to its end",
                    f"{seconds:.0f} s, {slept / workers / seconds:.0%} busy with {slept:.0f} s of work",
                )
                stages = json.loads(files.cat_file(f"bucket/out-{count}/metrics.json"))["seconds"]
                yield Row("its stages", ", ".join(f"{name} {seconds:.1f} s" for name, seconds in stages.items()))
                yield Row("its own processor time", f"{cpu:.0f} s at a load of {os.getloadavg()[0]:.1f}")


def _time_the_work(folder: Path) -> int:
    """Leave the timing where the workers find it, and give the mean size of a clip."""
    paths = [folder / f"{number}.avi" for number in range(_CLIPS_TIMED)]
    size = np.mean([path.write_bytes(clip) for path, clip in zip(paths, spliced_clips(0.1), strict=False)])
    timing = time_stip(list(map(str, paths)))
    plain = SimpleNamespace(**timing._asdict() | {"kmeans": list(map(tuple, timing.kmeans))})
    (folder / "timing").write_bytes(pickle.dumps(plain))
    return round(size)


@contextmanager
def _cluster(folder: Path, workers: int) -> Iterator[tuple[str, s3fs.S3FileSystem, dict[str, str]]]:
    endpoint = f"http://127.0.0.1:{(port := free_port())}"
    keys = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    environment = keys | _QUIET_DASK | {"AWS_ENDPOINT_URL": endpoint, "STAND_IN": str(folder)}
    with ExitStack() as stack:
        stack.enter_context(background(sys.executable, "-m", "benchmarks.stand_ins.store", port, LATENCY))
        address, _ = stack.enter_context(dask_scheduler())
        stack.enter_context(
            background(sys.executable, "-m", "benchmarks.stand_ins.workers", address, workers, env=environment)
        )
        wait_until(lambda: listening(port), "the store")
        with Client(address) as client:
            client.wait_for_workers(workers, timeout=600)
        files = s3fs.S3FileSystem(key=USER, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False)
        yield address, files, environment


def _put_clips(files: s3fs.S3FileSystem, folder: Path, counts: Sequence[int], size: int) -> None:
    """One tiny video under many names, each listed with a real clip's size, and a manifest for each count."""
    content = write_video(folder / "tiny.avi", np.random.default_rng(0).integers(0, 255, (2, 32, 32), np.uint8))
    content = content.read_bytes()

    def put(number: int) -> None:
        files.pipe_file(f"bucket/data/{number}.avi", content, Metadata={"size": str(size + number)})

    list(map_ahead(put, range(max(counts)), 64))
    rows = [f"{n}.avi,action {n % CLASSES},{n % 25},{'test' if n % 25 < 7 else 'train'}" for n in range(max(counts))]
    for count in counts:
        files.pipe_file(f"bucket/data/{count}.csv", "\n".join(["path,label,group,split", *rows[:count]]).encode())


def _processor_seconds() -> float:
    """Of all that this process has started."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))
    return ended.ru_utime + ended.ru_stime + running
