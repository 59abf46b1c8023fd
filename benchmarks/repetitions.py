"""How well the timelines of held-out RepCount videos count their repetitions, whichever exercise they name."""

import csv
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, data_folder, timed_command


def measure() -> Iterator[Row]:
    manifest = data_folder() / "repcount/clips.csv"
    with tempfile.TemporaryDirectory() as out:
        _, seconds = timed_command("run", manifest, "--task=segment", "--set=skeleton.fps=30", "--workers=1", "-o", out)
        labelled, found = _counts(manifest, "label"), _counts(Path(out, "segments.csv"), "predicted")
    true_counts = np.array(list(labelled.values()))
    errors = np.abs([found[path] for path in labelled] - true_counts)
    yield Row(
        f"Repetitions in {len(labelled)} RepCount videos",
        f"{np.mean(errors <= 1):.0%} within one, {np.mean(errors / true_counts):.0%} mean error, in {seconds:.0f} s",
    )


def _counts(table: Path, action_column: str) -> Counter[str]:
    with table.open(newline="") as file:
        return Counter(row["path"] for row in csv.DictReader(file) if row[action_column])
