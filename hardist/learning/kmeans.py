"""K-means as a map-reduce over blocks of rows that stay on the workers.

One task starts the centres from a sample. In each of Lloyd's steps every block then sends the sums of its rows by
nearest centre, and their total gives the new centres.

Many words of long descriptors take a shorter way. The blocks are projected on their first principal axes, where they
are small enough for one task to cluster them by Hartigan's method, and then send the sums of their whole rows once.
"""

from collections.abc import Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Held, Pool
from hardist.learning.codebook import SKETCH_SIZE, nearest_words, project, sketch_suffices, sketched, worth_sketching
from hardist.learning.hartigan import hartigan, sums_by_word
from hardist.learning.pca import principal_components

_FEW_ROWS = 30_000
"""This few rows are clustered in one task, since a step on them takes less time than its tasks take to schedule."""

_START_ROWS = 8
"""Rows for each word in the sample that starts the centres."""

_START_ROUNDS = 32
"""The start draws its centres in this many rounds, so that each round is one matrix product."""

_FIRST_AXES = 24
"""The principal axes on which a row finds the word that Hartigan's method starts it in."""

_TOLERANCE = 2e-3
"""Steps end once one lowers the inertia by less than this share."""

Totals = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each centre: the sum of its rows, their number, and the sum of their squared distances from it."""


def count_rows(pool: Pool, blocks: Sequence[Held]) -> int:
    """Count the rows in the blocks."""
    return sum(pool.map(len, blocks))


def kmeans(pool: Pool, blocks: Sequence[Held], words: int, *, seed: int, steps: int = 20) -> Arrays:
    """Fit a codebook for `nearest_words` to (rows, d) blocks of any numeric type, in at most about `steps` steps.

    It has fewer than `words` centres if there are fewer distinct rows, and one, at the origin, if there are none.
    """
    rows = count_rows(pool, blocks)
    if len(blocks) > 1 and rows <= _FEW_ROWS:
        return pool.call(_in_one_task, list(blocks), words, seed, steps)
    share = _START_ROWS * max(words, 1000) / max(rows, 1)
    samples = pool.hold(_thin, [(block, seed, number) for number, block in enumerate(blocks)], share)
    codebook = pool.call(_start, samples, words, seed)
    if "sketch" not in codebook:
        return _lloyd(pool, blocks, codebook, steps)
    sketch = pool.share({name: codebook[name] for name in ("mean", "axes", "sketch")})
    size = len(codebook["centres"])
    block_words = pool.call(_cluster_projections, pool.hold(_project_block, blocks, sketch), size, steps)
    sums, counts = pool.sum(_sum_block, list(zip(blocks, block_words, strict=True)), size)
    centres = np.where(counts[:, None], sums / counts.clip(min=1).astype(np.float32)[:, None], codebook["centres"])
    return sketched(centres, codebook["mean"], codebook["axes"])


def _in_one_task(blocks: Sequence[np.ndarray], words: int, seed: int, steps: int) -> Arrays:
    return kmeans(Pool(), [np.concatenate(blocks)], words, seed=seed, steps=steps)


def _lloyd(pool: Pool, blocks: Sequence[Held], codebook: Arrays, steps: int) -> Arrays:
    before = np.inf
    for _ in range(steps):
        totals = pool.sum(_assign, blocks, pool.share(codebook))
        codebook = _moved(codebook, totals)
        inertia = totals[2].sum()
        if inertia >= (1 - _TOLERANCE) * before:
            break
        before = inertia
    return codebook


def _moved(codebook: Arrays, totals: Sequence[np.ndarray]) -> Arrays:
    """Move each centre to the mean of its rows. A centre with none goes to split one of the clusters that fit worst."""
    sums, counts, errors = totals
    centres = sums / counts.clip(min=1).astype(np.float32)[:, None]
    empty = np.flatnonzero(counts == 0)
    centres[empty] = codebook["centres"][empty]
    worst = np.argsort(-errors, kind="stable")[: min(len(empty), np.count_nonzero(errors))]
    empty = empty[: len(worst)]
    centres[empty] = centres[worst] + (centres[empty] - centres[worst]) / 1024
    return {"centres": centres}


def _thin(item: tuple[np.ndarray, int, int], share: float) -> np.ndarray:
    block, *seed = item
    return block[np.random.default_rng(seed).random(len(block)) < share]


def _start(samples: Sequence[np.ndarray], words: int, seed: int) -> Arrays:
    rows = np.concatenate(samples)
    random = np.random.default_rng(seed)
    if not len(rows):
        return {"centres": np.zeros((1, rows.shape[1]), np.float32)}
    if worth_sketching(min(words, len(rows)), rows.shape[1]):
        mean, axes, _ = principal_components(Pool(), [rows[:: -(-len(rows) // 10_000)]], SKETCH_SIZE)
        codebook = sketched(
            rows[_kmeans_plus_plus(project(rows, mean, axes), words, random)].astype(np.float32), mean, axes
        )
        if sketch_suffices(rows[:: -(-len(rows) // 1000)], codebook):
            return codebook
    return {"centres": rows[_kmeans_plus_plus(rows.astype(np.float32), words, random)].astype(np.float32)}


def _kmeans_plus_plus(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Choose up to `count` distinct rows by K-means++, in rounds. Rows far from those already chosen are likelier."""
    chosen = random.integers(len(rows), size=1)
    gaps = nearest_words(rows, {"centres": rows[chosen]})[1].astype(np.float64)
    while len(chosen) < count and gaps.any():
        size = min(len(chosen), -(-count // _START_ROUNDS), count - len(chosen), int(np.count_nonzero(gaps)))
        drawn = random.choice(len(rows), size, replace=False, p=gaps / gaps.sum())
        drawn = drawn[np.unique(gaps[drawn], return_index=True)[1]]  # Equal rows have equal gaps.
        gaps = np.minimum(gaps, nearest_words(rows, {"centres": rows[drawn]})[1])
        gaps[drawn] = 0
        chosen = np.concatenate([chosen, drawn])
    return chosen


def _assign(block: np.ndarray, codebook: Arrays) -> Totals:
    (words, distances) = nearest_words(block, codebook)
    size = len(codebook["centres"])
    return *_sum_block((block, words), size), np.bincount(words, distances, size)


def _sum_block(item: tuple[np.ndarray, np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    block, words = item
    return sums_by_word(block, words, size), np.bincount(words, minlength=size)


def _project_block(block: np.ndarray, codebook: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Project rows on the principal axes, and find a nearby word for each."""
    rows = project(block, codebook["mean"], codebook["axes"])
    return rows, nearest_words(rows[:, :_FIRST_AXES], {"centres": codebook["sketch"][:, :_FIRST_AXES]})[0]


def _cluster_projections(blocks: Sequence[tuple[np.ndarray, np.ndarray]], size: int, sweeps: int) -> list[np.ndarray]:
    """Cluster the projected rows of all blocks together, and return each block's words."""
    rows, words = (np.concatenate(arrays) for arrays in zip(*blocks, strict=True))
    ends = np.cumsum([len(block_rows) for block_rows, _ in blocks])
    return np.split(hartigan(rows, words, size, sweeps=sweeps), ends[:-1])
