"""Every kind of job on separate hosts that are 20 ms apart, with its results set beside those of a laptop.

The scheduler, MinIO, the client and four workers share no disk, cache or temporary folder; see `benchmarks.hosts`.
In the last job one worker is cut off without a word. The laptop is one more host, which works from its own disk.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

import hardist
from benchmarks.hosts import Host, lacking, network
from benchmarks.measure import Row, data_folder
from hardist.datasets.drawn import SKELETON_FPS, draw_skeletons, draw_videos
from tests.servers import SECRET, USER
from tests.support import wait_until

ROUND_TRIP_MS = 20
WORKERS = ("worker1", "worker2", "worker3", "worker4")
_BUCKET, _FOLDER = "s3://bucket", "/tmp/bucket"
_LONGEST_JOB = 1800
_CODING_NOISE = 8
"""Levels out of 255."""
_WAIT_AND_TIME = """
import socket, statistics, sys, time
seconds, deadline = [], time.monotonic() + 600
while len(seconds) < 9 and time.monotonic() < deadline:
    try:
        started = time.perf_counter()
        socket.create_connection(sys.argv[1:], timeout=5).close()
        seconds.append(time.perf_counter() - started)
    except OSError:
        time.sleep(0.2)
print(statistics.median(seconds))
"""
"""Waits until an address and port listen, and prints the round trip to them."""
_UPLOAD = f"import s3fs; s3 = s3fs.S3FileSystem(); s3.mkdir('bucket'); s3.put('{_FOLDER}/', 'bucket', recursive=True)"
_DOWNLOAD = f"import s3fs, sys; s3fs.S3FileSystem().get(f'bucket/{{sys.argv[1]}}', '{_FOLDER}/', recursive=True)"


class Job(NamedTuple):
    what: str
    out: str
    command: str
    """With `{data}` for the bucket, or for the laptop's folder."""
    compared: tuple[str, ...]
    """Patterns of the files in OUT that must be equal."""


_FPS = f"--set skeleton.fps={SKELETON_FPS}"
_NETWORKS = "--set tracking.weights={data}/networks --set tracking.detector=none"
_TIMELINES = "segments.csv", "summary.csv", "videos/*.mp4"
_RUN = Job("`run` on 72 drawn videos", "clips", "run {data}/videos/clips.csv", ("predictions.csv",))
_DRAWN_JOBS = (
    _RUN,
    Job(
        "`run --task segment` on 4 pose recordings",
        "timelines",
        f"run {{data}}/recordings/clips.csv --task segment {_FPS}",
        ("segments.csv",),
    ),
    Job(
        "`segment --each-person --video` on 4 recordings of two people",
        "pairs",
        f"segment {{data}}/out/timelines {{data}}/pairs/diets.csv --each-person --video {_FPS}",
        _TIMELINES,
    ),
    Job(
        "`search` for an example that only the client has",
        "search",
        f"search {{data}}/recordings/clips.csv --like /tmp/example.npy[1s:3s] {_FPS}",
        ("search.csv",),
    ),
    Job("`totals --by`", "totals", "totals {data}/out/pairs --by diet", ("summary.csv", "comparison.csv")),
)
_PEOPLE_JOBS = (
    Job(
        "`run -m pose` on 8 Weizmann videos, with the pose networks in the bucket",
        "people",
        f"run {{data}}/people/clips.csv -m pose {_NETWORKS}",
        ("predictions.csv",),
    ),
    Job(
        "`segment --each-person --video` on them",
        "drawn-people",
        f"segment {{data}}/out/people {{data}}/people/clips.csv --each-person --video {_NETWORKS}",
        _TIMELINES,
    ),
)


def measure() -> Iterator[Row]:
    minio = shutil.which("minio")
    if missing := lacking() + ([] if minio else ["minio"]):
        yield Row("Separate hosts", f"not measured without {', '.join(missing)}")
        return
    with network(["scheduler", "store", "client", "laptop", *WORKERS], ROUND_TRIP_MS) as hosts:
        client, laptop = hosts["client"], hosts["laptop"]
        jobs = _make_data(client.disk / "bucket")
        shutil.copytree(client.disk / "bucket", laptop.disk / "bucket")
        for host in client, laptop:
            shutil.copy(host.disk / "bucket/recordings/person1_take1.npy", host.disk / "example.npy")
        shutil.copy(str(minio), hosts["store"].disk / "minio")

        with _services(hosts) as (cluster, round_trip):
            yield Row("The round trip from the client to the scheduler", f"{1000 * round_trip:.0f} ms")
            for job in jobs:
                laptop.run(*_words(job, _FOLDER), "--workers", 1, environment={})
                started = time.perf_counter()
                client.run(*_words(job, _BUCKET), "--scheduler", cluster.address, environment=cluster.environment)
                seconds = time.perf_counter() - started
                yield Row(job.what, f"{seconds:.0f} s; {_compare(job, job.out, hosts, cluster)}")
            yield _cut_off_a_worker(hosts, cluster)


class _Cluster(NamedTuple):
    address: str
    environment: Mapping[str, str]
    """What the client and the workers need in order to reach the store."""


@contextmanager
def _services(hosts: Mapping[str, Host]) -> Iterator[tuple[_Cluster, float]]:
    """Start MinIO, the scheduler and the workers, and move the client's data to the bucket. Also gives a round trip."""
    scheduler, store, client = hosts["scheduler"], hosts["store"], hosts["client"]
    keys = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    cluster = _Cluster(f"tcp://{scheduler.address}:8786", keys | {"AWS_ENDPOINT_URL": f"http://{store.address}:9000"})
    with ExitStack() as stack:

        def serve(host: Host, *command: object, environment: Mapping[str, str]) -> None:
            log = stack.enter_context((host.disk / "log").open("w"))
            stack.enter_context(host.start(*command, environment=environment, stdout=log, stderr=log))

        def round_trip(host: Host, port: int) -> float:
            return float(client.run(sys.executable, "-c", _WAIT_AND_TIME, host.address, port, environment={}))

        quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        owner = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": SECRET}
        serve(store, "./minio", "server", "objects", "--address", f"{store.address}:9000", environment=quiet | owner)
        serve(scheduler, "dask", "scheduler", "--host", scheduler.address, "--no-dashboard", environment={})
        seconds = round_trip(scheduler, 8786)
        for worker in (hosts[name] for name in WORKERS):
            options = "--host", worker.address, "--nthreads", 1, "--no-dashboard", "--no-nanny"
            serve(worker, "dask", "worker", cluster.address, *options, environment=cluster.environment)
        round_trip(store, 9000)
        client.run(sys.executable, "-c", _UPLOAD, environment=cluster.environment)
        shutil.rmtree(client.disk / "bucket")
        wait_until(lambda: _logged(scheduler, "Register worker") == len(WORKERS), "the workers", 600)
        yield cluster, seconds


def _cut_off_a_worker(hosts: Mapping[str, Host], cluster: _Cluster) -> Row:
    """Repeat the first job in a new OUT, and cut a worker off once a third of the clips are extracted."""
    job = _RUN._replace(out="cut")
    features = hosts["store"].disk / "objects/bucket/out" / job.out / "features"
    command = *_words(job, _BUCKET), "--scheduler", cluster.address
    started = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with hosts["client"].start(*command, environment=cluster.environment, **pipes) as program:
        wait_until(
            lambda: len(list(features.glob("*/*"))) >= 24 or program.poll() is not None, "features", _LONGEST_JOB
        )
        hosts[WORKERS[0]].cut_off()
        output, _ = program.communicate(timeout=_LONGEST_JOB)
    seconds = time.perf_counter() - started
    if program.returncode or not _logged(hosts["scheduler"], "Remove worker"):
        raise RuntimeError(f"The job failed, or ended before the worker was missed:\n{output}")
    what = f"{job.what} again, with a worker cut off during extraction"
    return Row(what, f"{seconds:.0f} s; {_compare(job, _RUN.out, hosts, cluster)}")


def _words(job: Job, data: str) -> list[str]:
    return [sys.executable, "-m", "hardist", *job.command.format(data=data).split(), "--out", f"{data}/out/{job.out}"]


def _logged(host: Host, words: str) -> int:
    return (host.disk / "log").read_text().count(words)


def _compare(job: Job, laptop_out: str, hosts: Mapping[str, Host], cluster: _Cluster) -> str:
    """Say whether the files that a job left in the bucket are those of the laptop, but for where the data lie."""
    hosts["client"].run(sys.executable, "-c", _DOWNLOAD, f"out/{job.out}", environment=cluster.environment)
    expected, found = hosts["laptop"].disk / "bucket/out" / laptop_out, hosts["client"].disk / "bucket" / job.out
    names = [path.relative_to(expected) for pattern in job.compared for path in expected.glob(pattern)]
    if absent := [pattern for pattern in job.compared if not any(expected.glob(pattern))]:
        raise RuntimeError(f"The laptop wrote no {absent[0]}.")
    different = [str(name) for name in names if not _are_equal(found / name, expected / name)]
    return f"DIFFERENT from the laptop's: {', '.join(different)}" if different else "equal to the laptop's"


def _are_equal(found: Path, expected: Path) -> bool:
    """Compare tables by their bytes. The same pictures are not always coded alike, so videos may differ a little."""
    if found.suffix != ".mp4":
        return found.read_bytes().replace(_BUCKET.encode(), _FOLDER.encode()) == expected.read_bytes()
    left, right = _pictures(found), _pictures(expected)
    return left.shape == right.shape and np.abs(left - right).max() <= _CODING_NOISE


def _pictures(path: Path) -> np.ndarray:
    with av.open(path) as container:
        return np.array([frame.to_ndarray() for frame in container.decode(video=0)], np.int16)


def _make_data(folder: Path) -> tuple[Job, ...]:
    """Fill the folder that becomes the bucket, and return the jobs that it has the data for."""
    draw_videos(folder / "videos")
    draw_skeletons(folder / "recordings", people=4, takes=1, actions=3, untrimmed=True)
    _pair_recordings(folder / "recordings", folder / "pairs")
    if "HARDIST_DATA" not in os.environ or not find_spec("openvino"):
        return _DRAWN_JOBS
    shutil.copytree(hardist.fetch_weights(), folder / "networks")
    (folder / "people").mkdir()
    rows = ["path,label,group"]
    for label in "walk", "jack":
        for path in sorted((data_folder() / "weizmann_colour" / label).iterdir())[:4]:
            shutil.copy(path, folder / "people")
            rows.append(f"{path.name},{label},{path.name.partition('_')[0]}")
    (folder / "people/clips.csv").write_text("\n".join(rows))
    return _DRAWN_JOBS + _PEOPLE_JOBS


def _pair_recordings(source: Path, target: Path) -> None:
    """Put each person beside the next, and list these recordings with a diet each."""
    people = [np.load(path) for path in sorted(source.glob("*.npy"))]
    frames, rows = min(map(len, people)), ["path,diet"]
    target.mkdir()
    for number, left in enumerate(people):
        right = people[number - 1] + np.array([3, 0, 0], np.float32)
        np.save(target / f"{number}.npy", np.stack([left[:frames], right[:frames]], axis=1))
        rows.append(f"{number}.npy,{('lean', 'rich')[number % 2]}")
    (target / "diets.csv").write_text("\n".join(rows))
