"""A second search over 100,000 stored windows, as a whole command.

The features are random and are put into the store directly, since extracting them would take three hours.
"""

import os
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, timed_command
from hardist.core.clips import Clip
from hardist.core.clock import Clock
from hardist.core.pool import batches
from hardist.core.settings import Settings
from hardist.datasets.files import locate
from hardist.methods.registry import create_method, pin_settings
from hardist.pipeline.recordings import cut_recording, extraction_grid
from hardist.readers.video import frame_times
from hardist.store import packs
from hardist.store.features import folder_name
from tests.scenes import texture
from tests.support import write_video

WINDOWS, FRAMES = 100_000, 48
WIDTHS = {"embeddings": 768, "drift": 768, "spread": 768, "joint": 512}


def measure() -> Iterator[Row]:
    if not find_spec("transformers"):
        yield Row("`search`", "not measured: the extra is not installed")
        return
    for files, shape in (100, "100 recordings of 32 minutes"), (WINDOWS, "as many short clips"):
        with tempfile.TemporaryDirectory() as name:
            example = prepare(Path(name), files)
            search = "search", Path(name, "footage"), "--out", Path(name, "out"), "--top", 10
            search += "--set", f"run.features={Path(name, 'features')}"
            queries = {"--text": ("running", "climbing stairs"), "--like": (f"{example}[0s:2s]",) * 2}
            for option, (first, second) in queries.items():
                timed_command(*search, option, first)
                wall, processor = min(timed_command(*search, option, second) for _ in range(2))
                what = f"A second `search {option}` over {WINDOWS:,} windows in {shape}"
                yield Row(what, f"{wall:.1f} s, processor time {processor:.1f} s")


def prepare(root: Path, count: int) -> Path:
    """Footage of `count` files, and a store with their features. Returns one of the files."""
    random, windows = np.random.default_rng(0), WINDOWS // count
    (root / "footage").mkdir()
    pictures = [texture(second, 48, 64) for second in range(round(windows * FRAMES / 25))]
    paths = [root / f"footage/{number:06}.mp4" for number in range(count)]
    for number, path in enumerate(paths):
        if number % 1000:  # A file may have only so many links.
            os.link(paths[number - 1], path)
        else:
            write_video(path, pictures, rate=1, codec="libx264", pixels="yuv420p")

    method = pin_settings(create_method("embed", Settings()), lambda *_: ())
    files, times = locate([Clip(str(path), str(path)) for path in paths])[0].values(), frame_times(str(paths[0]))
    pieces = [
        (part.piece.last - part.piece.first, clip)
        for file in files
        for clip, part in cut_recording(file, Clock.of_times(times), method, extraction_grid([method])).items()
    ]
    for batch in batches(pieces, max(1000 // windows, 1)):
        members = []
        for frames, file in batch:
            starts = np.arange(0, frames, FRAMES)
            rows = {name: random.random((len(starts), d), np.float32).astype(np.float16) for name, d in WIDTHS.items()}
            members.append(packs.Member(file.identity, rows | {"time": starts, "frames": np.array(frames)}, 0.1))
        for together in packs.split_into_packs(members):
            packs.write_pack(str(root / "features" / folder_name(method.inputs["embed"])), together)
    return paths[0]
