"""`segment --out --by` on 100 and 1,000 hours of poses in S3, and again after a few files are added.

The time must grow no faster than the hours, and the client's memory hardly at all. The larger job needs about 12 GB in
the temporary folder.
"""

import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hardist
from benchmarks.measure import Row
from benchmarks.processes import Usage, on_cluster
from hardist.datasets.drawn import SKELETON_FPS, draw_skeletons
from tests.servers import S3
from tests.support import read_csv, write_csv

_FPS = 10
_ADDED = 5


def measure(counts: tuple[int, int] = (200, 2000), minutes: float = 30) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, S3(Path(name)) as s3:
        folder = Path(name)
        s3.make_bucket("study")
        takes = _train(folder)
        for number in range(counts[1] + _ADDED):
            s3.files.pipe(f"study/poses/{number}.npy", _recording(takes, number, round(minutes * 60 * _FPS)))

        def segment(count: int, out: str) -> Usage:
            rows = (f"poses/{number}.npy,{('control', 'treated')[number % 2]}" for number in range(count))
            s3.files.pipe("study/recordings.csv", "\n".join(["path,diet", *rows]).encode())
            options = "--out", f"s3://study/{out}", "--by", "diet", "--set", f"skeleton.fps={_FPS}"
            return on_cluster(
                "segment", folder / "model", "s3://study/recordings.csv", *options, environment=s3.environment
            )

        few, many = segment(counts[0], "few"), segment(counts[1], "many")
        metrics = json.loads(s3.files.cat("study/many/metrics.json"))
        page_megabytes = s3.files.size("study/many/report.html") / 1e6
        again = segment(counts[1] + _ADDED, "many")
        extracted = json.loads(s3.files.cat("study/many/metrics.json"))["clips"]["extracted"]

    fewer = f"{counts[0] * minutes / 60:,.4g} hours"
    job = f"`segment --out --by` on {counts[1] * minutes / 60:,.4g} hours, which hold {metrics['segments']:,} bouts"
    yield Row(job, many.time, f"{fewer}: {few.time}")
    yield Row("its time over that of the smaller job", f"{many.seconds / few.seconds:.1f}")
    yield Row("its stages", ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in metrics["seconds"].items()))
    yield Row("the client's peak memory", f"{many.megabytes['client']} MB", f"{fewer}: {few.megabytes['client']} MB")
    yield Row("its page", f"{page_megabytes:.1f} MB")
    yield Row(f"again with {_ADDED} more files", f"{again.time}; {extracted} extracted")


def _train(folder: Path) -> list[np.ndarray]:
    """Train a model on drawn recordings at `_FPS`, and return their poses."""
    manifest = draw_skeletons(folder / "labelled", people=6, takes=1, actions=3, dimensions=2, untrimmed=True)
    step, paths = SKELETON_FPS // _FPS, sorted(manifest.parent.glob("*.npy"))
    for path in paths:
        np.save(path, np.load(path)[::step])
    rows = [
        row | {"fps": _FPS} | {edge: int(row[edge]) // step for edge in ("start_frame", "end_frame")}
        for row in read_csv(manifest)
    ]
    hardist.run(write_csv(manifest, rows), task="segment", out=folder / "model", quiet=True)
    return [np.load(path) for path in paths]


def _recording(takes: list[np.ndarray], number: int, frames: int) -> bytes:
    """Make a .npy file of the takes in a random order."""
    order = np.random.default_rng(number).integers(len(takes), size=frames // min(map(len, takes)) + 1)
    file = io.BytesIO()
    np.save(file, np.concatenate([takes[take] for take in order])[:frames])
    return file.getvalue()
