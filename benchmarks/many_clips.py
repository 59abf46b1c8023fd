"""The default method on many tiny clips, whose vectors are far larger than their features.

4,000 clips are the most that get an SVM on the whole Gram matrix, and so need the most memory.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from benchmarks.processes import on_cluster

SIDE, FRAMES = 32, 10
MOVES = {"right": (0, 1), "left": (0, -1), "down": (1, 0), "up": (-1, 0)}


def measure(counts: tuple[int, ...] = (4_000, 40_000)) -> Iterator[Row]:
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "out")
            usage = on_cluster("run", _draw(Path(folder), count), "--out", out)
            metrics = json.loads((out / "metrics.json").read_text())
        yield Row(f"`motion` on {count:,} tiny clips, to a report", usage.time)
        yield from usage.rows(metrics)
        yield Row("its accuracy", f"{100 * metrics['methods']['motion']['accuracy']:.1f}%")


def _draw(folder: Path, count: int) -> Path:
    """A square that moves out and back, on noise that makes every file distinct."""
    random, rows = np.random.default_rng(0), ["path,label,split"]
    for number in range(count):
        label = list(MOVES)[number % len(MOVES)]
        frames, corner = random.integers(0, 8, (FRAMES, SIDE, SIDE), np.uint8), random.integers(11, 15, 2)
        for time, frame in enumerate(frames):
            y, x = corner + np.multiply(MOVES[label], 2 * min(time, FRAMES - 1 - time))
            frame[y : y + 7, x : x + 7] = 220
        header = f"YUV4MPEG2 W{SIDE} H{SIDE} F25:1 Cmono\n".encode()
        (folder / f"{number}.y4m").write_bytes(header + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
        rows.append(f"{number}.y4m,{label},{'test' if number % 7 == 0 else 'train'}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder / "clips.csv"
