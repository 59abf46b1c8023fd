"""What a small skeleton clip costs in `extract`, through the command and a real worker, less start-up."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from benchmarks.ntu import LAYOUT, write_clips
from benchmarks.processes import on_cluster

_FEW = 200


def measure(count: int = 10_000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        manifest = write_clips(folder, count, frames=40)
        (folder / "few.csv").write_text("\n".join(manifest.read_text().splitlines()[: _FEW + 1]))
        few, many = (
            on_cluster("extract", data, *LAYOUT, "--out", folder / data.stem, workers=1).cpu.total()
            for data in (folder / "few.csv", manifest)
        )
        started = time.process_time()
        for number in range(count):
            np.savez_compressed(folder / f"{number}.npz", joints=np.load(folder / f"{number}.npy"))
        plain = (time.process_time() - started) / count
    ours = (many - few) / (count - _FEW)
    yield Row(
        "`extract`, processor time of all its processes for a further clip of 40 frames",
        f"{1000 * ours:.2f} ms",
        f"baseline, `np.load` and `np.savez_compressed`: {1000 * plain:.2f} ms",
    )
