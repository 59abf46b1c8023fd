"""How many of the "labels that look wrong" are wrong, with 5% of a public set's labels swapped and with none."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hardist
from benchmarks.measure import Row, data_folder

SWAPPED = 0.05

Clips = list[tuple[Path, str, str]]
"""The path, the label and the group of each."""


def _sets() -> Iterator[tuple[str, Clips, dict[str, str]]]:
    def rows(name: str) -> Iterator[tuple[Path, dict[str, str]]]:
        with open(data_folder() / name / "clips.csv") as file:
            yield from ((data_folder() / name / row["path"], row) for row in csv.DictReader(file))

    first_camera = [(path, row["label"], path.name[4:7]) for path, row in rows("nucla") if "v01" in path.name]
    yield "Northwestern-UCLA's first camera", first_camera, {"skeleton.layout": "kinect20"}
    files = sorted((data_folder() / "msr_action3d").rglob("*skeleton3D.txt"))
    yield "MSR Action3D", [(path, path.name[:3], path.name[4:7]) for path in files], {"skeleton.layout": "msr20"}
    yield "UCF11", [(path, row["label"], row["group"]) for path, row in rows("ucf11")], {}


def listed(clips: Clips, share: float, folder: Path, settings: dict[str, str]) -> str:
    """Train on the clips, in five folds by group, with a share of their labels swapped."""
    random, swapped = np.random.default_rng(1), set()
    classes, groups = (sorted({clip[column] for clip in clips}) for column in (1, 2))
    with open(folder / "clips.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "group", "fold"])
        for path, label, group in clips:
            if random.random() < share:
                label = random.choice([name for name in classes if name != label])
                swapped.add(str(path))
            writer.writerow([path, label, group, groups.index(group) % 5])
    metrics = hardist.run(folder / "clips.csv", out=folder / "out", settings=settings, quiet=True).metrics
    doubted = {clip["path"] for clip in metrics["methods"][metrics["best"]]["doubtful_labels"]}
    return f"{len(doubted)} listed, of which {len(doubted & swapped)} are among the {len(swapped)} swapped"


def measure() -> Iterator[Row]:
    for name, clips, settings in _sets():
        with tempfile.TemporaryDirectory() as folder:
            for share in 0, SWAPPED:
                yield Row(
                    f"Doubtful labels in {name}, {len(clips)} clips", listed(clips, share, Path(folder), settings)
                )
