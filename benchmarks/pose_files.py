"""From a long pose file to its features, against the fastest parser of the same file, which does nothing else.

The recording is drawn: two animals with 12 body parts for 25 minutes at 30 frames a second, with a tenth of the joints
unsure. Both sides use one thread, and are timed in processor seconds.
"""

import pickle
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np
from pyarrow import csv

from benchmarks.measure import Row, processor_seconds
from hardist.readers.poses.reading import SkeletonSettings, read_skeleton
from hardist.readers.poses.settling import infer_settings, summarise

FRAMES, ANIMALS, PARTS = 45_000, ("left", "right"), [f"part_{letter}" for letter in "abcdefghijkl"]
COLUMNS = [("network", *column) for column in product(ANIMALS, PARTS, ("x", "y", "likelihood"))]


def measure() -> Iterator[Row]:
    poses = recording()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for digits in (17, 5):
            path = write_csv(folder / f"{digits}.csv", poses, digits)
            options = csv.ReadOptions(use_threads=False, skip_rows=3)
            yield compare(f"DeepLabCut CSV, {digits} digits", path, "pyarrow", partial(csv.read_csv, path, options))
        path = write_hdf5(folder / "poses.h5", poses)
        yield compare("DeepLabCut HDF5", path, "baseline: h5py", partial(read_hdf5, path))
        np.save(path := folder / "poses.npy", poses.astype(np.float32))
        yield compare("An array", path, "baseline: numpy.load", partial(np.load, path))


def compare(what: str, path: Path, parser: str, parse: partial[object]) -> Row:
    settings = SkeletonSettings(**infer_settings([summarise(str(path), SkeletonSettings())], SkeletonSettings()))

    def extract() -> None:
        path.touch()  # The latest file is otherwise kept in memory.
        read_skeleton(str(path), settings)

    ours, theirs = processor_seconds(extract, 5), processor_seconds(parse, 5)
    what += f", {path.stat().st_size / 1e6:.0f} MB, to features"
    return Row(what, f"{ours:.3f} s", f"{parser} {theirs:.3f} s", None if "baseline" in parser else theirs / ours)


def recording() -> np.ndarray:
    """Draw (frames, animals, parts, x y likelihood)."""
    random = np.random.default_rng(0)
    shape = FRAMES, len(ANIMALS), len(PARTS)
    places = 1000 + random.normal(0, 1, (FRAMES, len(ANIMALS), 1, 2)).cumsum(axis=0)
    points = places + random.normal(0, 30, (len(PARTS), 2)) + random.normal(0, 0.5, (*shape, 2))
    scores = np.where(random.random(shape) < 0.1, 0.1, 1) * random.uniform(0.9, 1, shape)
    return np.concatenate([points, scores[..., None]], axis=-1)


def write_csv(path: Path, poses: np.ndarray, digits: int) -> Path:
    levels = zip(("scorer", "individuals", "bodyparts", "coords"), *COLUMNS, strict=True)
    rows = np.column_stack([np.arange(FRAMES), poses.reshape(FRAMES, -1)])
    np.savetxt(path, rows, f"%.{digits}g", ",", header="\n".join(map(",".join, levels)), comments="")
    return path


def write_hdf5(path: Path, poses: np.ndarray) -> Path:
    table = np.zeros(FRAMES, [("index", "i8"), ("values_block_0", "f8", len(COLUMNS))])
    table["index"], table["values_block_0"] = np.arange(FRAMES), poses.reshape(FRAMES, -1)
    with h5py.File(path, "w") as file:
        file.create_group("poses").attrs["pandas_type"] = np.bytes_("frame_table")
        dataset = file.create_dataset("poses/table", data=table)
        dataset.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(COLUMNS, protocol=0))
    return path


def read_hdf5(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return np.asarray(file["poses/table"][()])
