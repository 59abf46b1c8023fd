"""A job of NTU RGB+D's size: 57,000 skeleton clips of 80 frames in 60 classes, with one split by person.

The clips are Northwestern-UCLA's ten actions, each performed in six manners, resampled and with noise. So the score
shows only that the classifier works at this size.
"""

import json
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, data_folder
from benchmarks.processes import megabytes_in, on_cluster
from tests.support import read_csv

LAYOUT = "--set", "skeleton.layout=kinect20"
_MANNERS = list(product(("forwards", "backwards"), (1, 2, 3)))
"""The direction of time, and how often the action is done."""
_PEOPLE, _HELD_OUT = 40, 12


def measure(count: int = 57_000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        usage = on_cluster("run", write_clips(Path(folder), count), *LAYOUT, "--out", out)
        metrics = json.loads((out / "metrics.json").read_text())
        sizes = megabytes_in(out / "features"), megabytes_in(out / "work")
    yield Row(f"`pose` on {count:,} clips of 80 frames in 60 classes, to a report", usage.time)
    yield from usage.rows(metrics)
    yield Row("its storage", "features {:.0f} MB, work {:.0f} MB".format(*sizes))
    yield Row("its accuracy", f"{100 * metrics['methods']['pose']['accuracy']:.1f}%")


def write_clips(folder: Path, count: int, frames: int = 80) -> Path:
    """The manifest of `count` distinct clips."""
    sources = read_csv(data_folder() / "nucla/clips.csv")
    poses = [np.load(data_folder() / "nucla" / source["path"]).astype(np.float32) for source in sources]
    random, lines = np.random.default_rng(0), ["path,label,group,split"]
    for number in range(count):
        source, (direction, times) = random.integers(len(sources)), _MANNERS[number % len(_MANNERS)]
        phase = np.linspace(0, times, frames, endpoint=False) % 1
        rows = ((phase if direction == "forwards" else 1 - phase) * (len(poses[source]) - 1)).round().astype(int)
        clip = poses[source][rows]
        np.save(folder / f"{number}.npy", clip + 0.01 * clip.std() * random.standard_normal(clip.shape, np.float32))
        person = source % _PEOPLE
        side = "test" if person < _HELD_OUT else "train"
        lines.append(f"{number}.npy,{sources[source]['label']} {direction} x{times},person {person},{side}")
    (folder / "clips.csv").write_text("\n".join(lines))
    return folder / "clips.csv"
