"""Extraction on two workers against one, once both are started."""

import tempfile
from collections.abc import Iterator
from functools import partial

import hardist
from benchmarks.measure import Row, data_folder, seconds
from hardist.engine.cluster import connect


def measure() -> Iterator[Row]:
    one, two = map(_seconds, (1, 2))
    yield Row("`stip` extraction of 240 UCF11 clips, two workers", f"{two:.1f} s", f"baseline, one worker: {one:.1f} s")


def _seconds(workers: int) -> float:
    with tempfile.TemporaryDirectory() as folder, connect(workers=workers) as pool:
        extract = partial(hardist.extract, method="stip", client=pool.client, quiet=True)
        extract(data_folder() / "kth_sample", out=f"{folder}/warm")
        return seconds(partial(extract, data_folder() / "ucf11/clips.csv", out=f"{folder}/timed"))
