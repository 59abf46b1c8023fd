"""Every method with its default settings on the public data sets: the score, and the time of the whole run."""

import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import hardist
from benchmarks.measure import Row, data_folder

REALISTIC = ("stip", "isa", "motion", *(["embed", "motion+embed"] if find_spec("transformers") else []))
SKELETAL = ("jp", "lie", "jp-cso", "dbn-hmm", "pose")
RUNS = {
    ("Weizmann silhouettes", ("weizmann_silhouettes/clips.csv",), None): ("stip", "mhi", "motion"),
    ("Weizmann in colour", ("weizmann_colour/clips.csv",), None): ("stip", "mhi", "motion"),
    ("JHMDB", ("jhmdb/split1.csv", "jhmdb/split2.csv", "jhmdb/split3.csv"), None): REALISTIC,
    ("Northwestern-UCLA", ("nucla/clips.csv",), None): ("pose",),
    ("Penn Action", ("penn_action_poses/clips.csv",), None): ("pose",),
    ("UCF11", ("ucf11/clips.csv",), None): REALISTIC,
    ("UTKinect", ("utkinect",), "utkinect"): SKELETAL,
    ("Florence3D", ("florence3d",), "florence3d"): SKELETAL,
    ("MSR Action3D", ("msr_action3d",), "msr-action3d"): SKELETAL,
}


def measure() -> Iterator[Row]:
    for (name, places, dataset), methods in RUNS.items():
        for method in methods:
            with tempfile.TemporaryDirectory() as out:  # The splits of a set share their features.
                started, options = time.perf_counter(), {"method": method, "dataset": dataset, "out": out}
                scores = [_score(data_folder() / place, options) for place in places]
                spent = time.perf_counter() - started
            yield Row(f"`{method}` on {name}", f"{100 * np.mean(scores):.1f} in {spent:.0f} s")


def _score(data: Path, options: dict[str, Any]) -> float:
    """A layout that lies beside a manifest is that of its poses."""
    layout = data.with_name("layout.toml")
    settings = {"skeleton.layout": str(layout)} if layout.exists() else {}
    return hardist.run(data, **options, settings=settings, quiet=True).score
