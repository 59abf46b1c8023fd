"""A seeded sample of the training clips' descriptors, drawn by the workers and kept there."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import Held, Pool

Draw = Callable[[Arrays, int, np.random.Generator], np.ndarray]
"""Gives at most so many random rows from one clip's features."""

MOST_CLIPS = 4096
"""Beyond this many, more clips add reading time but no variety to a sample."""
_FEWEST_ROWS = 128
"""A clip that has so many rows gives so many, since reading a whole clip for fewer is a waste."""
_CLIPS_A_TASK = 32


def sample_rows(
    pool: Pool, clips: Sequence[FeatureHandle], draw: Draw, count: int, seed: int, block_rows: int = 12_500
) -> list[Held]:
    """About `count` rows, or all that there are, as blocks of about `block_rows` held on the workers.

    Each block mixes clips from the whole list, and clips give equal shares where they can. A block may be empty.
    """
    order = np.random.default_rng(seed).permutation(len(clips))[:MOST_CLIPS]
    blocks, held = np.array_split(order, min(len(order), -(-count // block_rows))), []
    for number, block in enumerate(blocks):
        parts = np.array_split(block, -(-len(block) // _CLIPS_A_TASK))
        rows = -(-count // (len(blocks) * len(parts)))
        items = [([clips[i] for i in part], rows, (seed, number, place)) for place, part in enumerate(parts)]
        pieces = pool.hold(_draw_rows, items, draw)
        held += pieces if len(pieces) == 1 else pool.hold(np.concatenate, [pieces])
    return held


def random_rows(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """At most `count` of the rows, without replacement."""
    return rows if len(rows) <= count else rows[np.sort(random.choice(len(rows), count, replace=False))]


def _draw_rows(item: tuple[Sequence[FeatureHandle], int, tuple[int, ...]], draw: Draw) -> np.ndarray:
    clips, count, seed = item
    random, enough = np.random.default_rng(seed), -(-count // _FEWEST_ROWS)
    drawn: list[np.ndarray] = []
    for features in chain(load_each(clips[:enough]), (clip.load() for clip in clips[enough:])):
        # What a poor clip cannot give falls to those after it.
        share = max(-(-count // (len(clips) - len(drawn))), min(count, _FEWEST_ROWS))
        drawn.append(draw(features, share, random))
        if (count := count - len(drawn[-1])) <= 0:
            break
    return np.concatenate(drawn)
