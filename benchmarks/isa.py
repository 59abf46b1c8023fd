"""Stacked ISA: training at the paper's sizes, and extraction against the machine's matrix product."""

import csv
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder, seconds
from hardist.core.arrays import Arrays, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE
from hardist.core.pool import Held, Pool
from hardist.core.settings import Settings
from hardist.engine.cluster import connect
from hardist.methods.isa.layers import whiten
from hardist.methods.isa.method import IsaHead, IsaInput
from hardist.methods.isa.subspaces import independent_subspaces, objective, orthonormal
from hardist.pipeline.reading import extract_features

PAPER = {"isa.short_side": 90, "isa.block": 16, "isa.stride": (10, 7), "isa.least_change": 0}


class Saved(NamedTuple):
    path: Path

    def load(self) -> Arrays:
        return dict(np.load(self.path))


def measure(clips: int = 100, blocks: int = 200_000, descent_steps: int = 60) -> Iterator[Row]:
    with (data_folder() / "jhmdb/clips.csv").open() as file:
        paths = [data_folder() / "jhmdb" / row["path"] for row in csv.DictReader(file)]
    paths = paths[:: len(paths) // clips]
    method = IsaHead(Settings().updated(PAPER | {"isa.blocks": blocks}))
    with tempfile.TemporaryDirectory() as folder, connect(workers=2) as pool:
        saved = pool.map(_save, paths, method, Path(folder))
        start = time.perf_counter()
        filters = method.learn_filters(pool, saved, Checkpoints())
        spent = time.perf_counter() - start
        yield Row(f"isa: training both layers on {blocks:,} blocks, two workers", f"{spent:.0f} s")
        for below in [], [part(filters, "layer1")]:
            yield _convergence(pool, method, saved, below, descent_steps)
        yield pool.call(_extraction, "the paper's blocks", method, filters, saved[:20])

        method = IsaHead(Settings().updated({"isa.blocks": 5000, "isa.steps": 1}))
        saved = pool.map(_save, paths[:20], method, Path(folder))
        filters = method.learn_filters(pool, saved, Checkpoints())
        yield pool.call(_extraction, "default blocks", method, filters, saved)


def _save(path: Path, method: IsaHead, folder: Path) -> Saved:
    np.savez(
        target := folder / f"{path.stem}.npz", **extract_features(str(path), WHOLE, [IsaInput(method.settings)])[0][0]
    )
    return Saved(target)


def _convergence(pool: Pool, method: IsaHead, clips: list[Saved], below: list[Arrays], steps: int) -> Row:
    """The objective on a layer's own training blocks, beside full-batch descent from a random start."""
    count, size = method.isa.components[len(below)], method.isa.subspace[len(below)]
    _, _, white = whiten(pool, method.training_blocks(pool, clips, below), count)
    ours = independent_subspaces(pool, white, dimensions=count, size=size, steps=method.isa.steps, seed=0)
    rows = sum(pool.map(len, white))
    reached = pool.sum(objective, white, ours)[0] / rows
    start = orthonormal(np.random.default_rng(0).standard_normal((count, count))).astype(np.float32)
    cold, warm = (
        _descend(pool, white, w.reshape(ours.shape), n) / rows for w, n in ((start, steps), (ours, steps // 3))
    )
    baseline = (
        f"baseline, full-batch descent: {cold:.2f} in {steps} steps, or {warm:.2f} in {steps // 3} more from ours"
    )
    return Row(f"isa: objective of layer {len(below) + 1}", f"{reached:.2f}", baseline)


def _descend(pool: Pool, blocks: list[Held], filters: np.ndarray, steps: int) -> float:
    """Le's projected gradient descent: the rate grows while the objective falls, and halves when it does not."""
    value, gradient = pool.sum(objective, blocks, filters)
    rate, count = 100 / value, filters.shape[-1]
    for _ in range(steps):
        w, g = filters.reshape(count, count), gradient.reshape(count, count)
        tried = orthonormal(w - rate * (g - w @ g.T @ w)).reshape(filters.shape)
        if (found := pool.sum(objective, blocks, tried))[0] < value:
            filters, (value, gradient), rate = tried, found, rate * 1.2
        else:
            rate /= 2
    return value


def _extraction(what: str, method: IsaHead, filters: Arrays, saved: list[Saved]) -> Row:
    """From frames to words on one worker. Only the operations of the matrix products count."""
    clips = [clip.load() for clip in saved]
    centres = np.concatenate([method.draw(filters, clip, 1000, np.random.default_rng(0)) for clip in clips])
    state = filters | {"codebook/centres": centres[: method.isa.words]}
    weights = 8 * state["layer1/filters"].size + sum(
        state[name].size for name in ("layer2/filters", "layer2/axes", "codebook/centres")
    )
    square = np.ones((2048, 2048), np.float32)
    with threadpool_limits(1):
        blocks = sum(len(method.describe(state, clip)["words"]) for clip in clips)
        ours = 2 * weights * blocks / seconds(lambda: [method.describe(state, clip) for clip in clips], 2) / 1e9
        peak = 2 * 2048**3 / seconds(partial(np.matmul, square, square), 5) / 1e9
    return Row(f"isa: extraction, {what}", f"{ours:.0f} GFLOPS", f"baseline, a matrix product: {peak:.0f} GFLOPS")
