"""`predict --out` on 10,000 and 100,000 small skeleton clips: the client's memory must not grow with them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import hardist
from benchmarks.measure import Row
from benchmarks.ntu import write_clips
from benchmarks.processes import on_cluster

_TRAINING = 300


def measure(counts: tuple[int, int] = (10_000, 100_000)) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lines = write_clips(folder, counts[1], frames=24).read_text().splitlines()
        for count in (_TRAINING, *counts):
            (folder / f"{count}.csv").write_text("\n".join(lines[: count + 1]))
        settings = {"skeleton.layout": "kinect20"}
        hardist.run(folder / f"{_TRAINING}.csv", out=folder / "model", settings=settings, quiet=True)
        few, many = (
            on_cluster("predict", folder / "model", folder / f"{count}.csv", "--out", folder / f"out-{count}")
            for count in counts
        )
    fewer = f"{counts[0]:,} clips"
    yield Row(f"`predict --out` with `pose` on {counts[1]:,} clips of 24 frames", many.time, f"{fewer}: {few.time}")
    yield Row("the client's peak memory", f"{many.megabytes['client']} MB", f"{fewer}: {few.megabytes['client']} MB")
    yield Row("a worker's peak memory", f"{many.worker_megabytes} MB", f"{fewer}: {few.worker_megabytes} MB")
