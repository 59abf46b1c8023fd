"""What a user waits for: each command from start to end, on drawn data, with numba's cache warm."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import hardist
from benchmarks.measure import Row, seconds
from hardist.datasets.drawn import draw_skeletons, draw_videos
from tests.support import HARDIST

METHODS = {draw_videos: ("motion", "stip", "isa", "mhi"), draw_skeletons: ("pose", "jp", "lie", "jp-cso", "dbn-hmm")}


def measure() -> Iterator[Row]:
    bare = seconds(lambda: subprocess.run([sys.executable, "-c", ""], check=True), repeats=3)
    yield Row("`hardist --help`", f"{_timed('--help', repeats=3):.2f} s", f"Python's own start: {bare:.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Row("`hardist demo`", f"{_timed('demo', '--out', folder / 'demo'):.1f} s")
        yield Row("`hardist status`", f"{_timed('status', folder / 'demo'):.2f} s")
        yield Row("`hardist check` on the demo's data", f"{_timed('check', folder / 'demo/drawn-video'):.1f} s")
        for draw, methods in METHODS.items():
            manifest = draw(folder / draw.__name__, people=3)
            clip = next(manifest.parent.glob("*/*"))
            for method in methods:
                run = partial(_timed, "run", manifest, "--method", method, "--out", folder / method)
                first, again, predicted = run(), run(), _timed("predict", folder / method, clip, repeats=2)
                called = seconds(partial(hardist.predict, folder / method, clip, quiet=True), repeats=2)
                what = f"`{method}` on 36 clips: `run`; again; `predict` one clip; the same from Python"
                yield Row(what, f"{first:.1f} s; {again:.1f} s; {predicted:.2f} s; {called:.2f} s")


def _timed(*arguments: object, repeats: int = 1) -> float:
    return seconds(lambda: subprocess.run([HARDIST, *map(str, arguments)], check=True, capture_output=True), repeats)
