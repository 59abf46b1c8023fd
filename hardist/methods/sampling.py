"""A seeded sample of the training clips' descriptors, drawn by the workers and kept there."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import Held, Pool

Draw = Callable[[Arrays, int, np.random.Generator], np.ndarray]
"""Draws at most the given number of random rows from one clip's features."""

MOST_CLIPS = 4096
"""Beyond this many, more clips add reading time but no variety to a sample."""
_FEWEST_ROWS = 128
"""A clip gives at least this many rows if it has them, since reading a whole clip for fewer is a waste."""
_CLIPS_A_TASK = 32
_BLOCK_ROWS = 12_500
_SPARE_CLIPS = 1.5
"""How many times more clips a sample may well read than it would if all were rich in rows."""


class _Part(NamedTuple):
    """One task of a sample. It reads its clips in order, until it has its rows."""

    positions: np.ndarray
    rows: int
    seed: tuple[int, ...]


def sample_rows(
    pool: Pool, clips: Sequence[FeatureHandle], draw: Draw, count: int, seed: int, block_rows: int = _BLOCK_ROWS
) -> list[Held]:
    """Draw about `count` rows, or all that there are, as blocks of about `block_rows` held on the workers.

    Each block mixes clips from the whole list, and clips give equal shares where they can. A block may be empty.
    """
    held = []
    for parts in _plan_blocks(len(clips), count, seed, block_rows):
        items = [([clips[position] for position in part.positions], part.rows, part.seed) for part in parts]
        pieces = pool.hold(_draw_rows, items, draw)
        held += pieces if len(pieces) == 1 else pool.hold(np.concatenate, [pieces])
    return held


def sampled_clips(clips: int, count: int, seed: int, block_rows: int = _BLOCK_ROWS) -> list[int]:
    """Give the positions of the clips that `sample_rows` reads, unless many of them are poor in rows."""
    parts = chain.from_iterable(_plan_blocks(clips, count, seed, block_rows))
    read = [part.positions[: math.ceil(_SPARE_CLIPS * _fewest_clips(part.rows))] for part in parts]
    return np.concatenate(read).tolist()


def random_rows(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Take at most `count` of the rows, without replacement."""
    return rows if len(rows) <= count else rows[np.sort(random.choice(len(rows), count, replace=False))]


def _plan_blocks(clips: int, count: int, seed: int, block_rows: int) -> Iterator[list[_Part]]:
    """Deal the clips out to blocks at random, and split each block into tasks."""
    order = np.random.default_rng(seed).permutation(clips)[:MOST_CLIPS]
    blocks = np.array_split(order, min(len(order), math.ceil(count / block_rows)))
    for number, block in enumerate(blocks):
        parts = np.array_split(block, math.ceil(len(block) / _CLIPS_A_TASK))
        rows = math.ceil(count / (len(blocks) * len(parts)))
        yield [_Part(positions, rows, (seed, number, place)) for place, positions in enumerate(parts)]


def _fewest_clips(rows: int) -> int:
    return math.ceil(rows / _FEWEST_ROWS)


def _draw_rows(item: tuple[Sequence[FeatureHandle], int, tuple[int, ...]], draw: Draw) -> np.ndarray:
    clips, count, seed = item
    random = np.random.default_rng(seed)
    enough = _fewest_clips(count)
    drawn: list[np.ndarray] = []
    for features in chain(load_each(clips[:enough]), (clip.load() for clip in clips[enough:])):
        # If a clip has too few rows, the clips after it make up the shortfall.
        share = max(-(-count // (len(clips) - len(drawn))), min(count, _FEWEST_ROWS))
        drawn.append(draw(features, share, random))
        count -= len(drawn[-1])
        if count <= 0:
            break
    return np.concatenate(drawn)
