"""How often the intervals of totals and of comparisons hold the truth."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import hardist
from benchmarks.measure import Row, data_folder
from hardist.timelines.totals.intervals import MEASURES, fit_error_models, with_intervals
from tests.studies import joint_coverage, recording
from tests.support import read_csv

_STUDIES = 1000
_DESIGNS = [(3, 3, False), (3, 3, True), (10, 3, False), (6, 6, False), (15, 15, False), (15, 15, True)]
_WIDTH_IN_DEVIATIONS = 3.29
"""Of a 90% interval around the mean of a normal distribution."""


def measure() -> Iterator[Row]:
    for first, second, paired in _DESIGNS:
        shares = (joint_coverage(first, second, paired=paired, studies=_STUDIES, effect=effect) for effect in (1, 1.5))
        design = f"{first} pairs" if paired else f"{first} against {second}"
        yield Row(f"all intervals of a comparison hold: {design}", "{:.1%} with no effect, {:.1%} with".format(*shares))

    mice = {"skeleton.layout": str(data_folder() / "subtle_mice/layout.toml"), "skeleton.fps": 20}
    for name, settings in (("rats", {"skeleton.fps": 30}), ("subtle_mice", mice)):
        with tempfile.TemporaryDirectory() as folder:
            manifest, out = data_folder() / name / "clips.csv", Path(folder, "run")
            hardist.run(manifest, task="segment", out=out, settings=settings | {"run.previews": False}, quiet=True)
            yield from _interval_rows(name, manifest, out, settings)


def _interval_rows(name: str, manifest: Path, run_out: Path, settings: dict[str, Any]) -> Iterator[Row]:
    """Give each held-out recording its intervals from the errors of the others."""
    summary = hardist.totals(manifest, out=run_out.with_name("labelled"), settings=settings, quiet=True)
    seen = {row["path"]: row["seconds_seen"] for row in summary}
    paths, actions = list(seen), list(dict.fromkeys(row["action"] for row in summary))
    true = np.reshape([[row[column] for column in MEASURES] for row in summary], (len(paths), len(actions), 2))
    said = np.zeros_like(true)
    for row in read_csv(run_out / "segments.csv"):
        said[paths.index(row["path"]), actions.index(row["predicted"])] += 1, float(row["end"]) - float(row["start"])
    labelled, found = (
        [recording(path, *sums.T, seen[path], actions) for path, sums in zip(paths, side, strict=True)]
        for side in (true, said)
    )

    intervals = []
    for left_out, totals in enumerate(found):
        others = [row for row in range(len(paths)) if row != left_out]
        models = fit_error_models([labelled[row] for row in others], [found[row] for row in others], others)
        intervals.append(with_intervals(totals, models).intervals)
    for column, what in enumerate(MEASURES):
        low, high = np.moveaxis([bounds[what] for bounds in intervals], -1, 0)
        held = np.mean((low <= true[..., column]) & (true[..., column] <= high))
        spread = _WIDTH_IN_DEVIATIONS * true[..., column].std(axis=0, ddof=1).mean()
        ours = f"{held:.0%} hold, {np.mean(high - low):.1f} wide"
        yield Row(f"90% intervals of {what}: {name}", ours, f"baseline, the labels' own spread: {spread:.1f} wide")
