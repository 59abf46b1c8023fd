"""A seeded sample of the training clips' descriptors, drawn by the workers and kept there."""

from collections.abc import Callable, Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle
from hardist.core.pool import Held, Pool

Draw = Callable[[Arrays, int, np.random.Generator], np.ndarray]
"""Gives at most so many random rows from one clip's features."""

MOST_CLIPS = 4096
"""Beyond this many, more clips add reading time but no variety to a sample."""


def sample_rows(
    pool: Pool, clips: Sequence[FeatureHandle], draw: Draw, count: int, seed: int, block_rows: int = 12_500
) -> list[Held]:
    """About `count` rows, or all that there are, as blocks of about `block_rows` held on the workers.

    Each block mixes clips from the whole list, and clips give equal shares where they can. A block may be empty.
    """
    order = np.random.default_rng(seed).permutation(len(clips))[:MOST_CLIPS]
    blocks = np.array_split(order, min(len(order), -(-count // block_rows)))
    items = [([clips[i] for i in block], -(-count // len(blocks)), (seed, b)) for b, block in enumerate(blocks)]
    return pool.hold(_draw_block, items, draw)


def random_rows(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """At most `count` of the rows, without replacement."""
    return rows if len(rows) <= count else rows[np.sort(random.choice(len(rows), count, replace=False))]


def _draw_block(item: tuple[Sequence[FeatureHandle], int, tuple[int, int]], draw: Draw) -> np.ndarray:
    clips, count, seed = item
    random = np.random.default_rng(seed)
    drawn: list[np.ndarray] = []
    for done, clip in enumerate(clips):
        # What a poor clip cannot give falls to those after it.
        drawn.append(draw(clip.load(), -(-count // (len(clips) - done)), random))
        count -= len(drawn[-1])
    return np.concatenate(drawn)
