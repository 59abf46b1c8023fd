"""The vectors of training clips as the workers hold them, and their Gram matrices.

They lie in tiles, so that no worker need hold them all and no step needs a second copy of them all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Protocol

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Held, Pool, batch_size, doing

_TILE_ROWS = 1024


class Kernels(Protocol):
    """A family of kernels; see `KernelHead`."""

    caution: float

    def kernel_options(self) -> Sequence[Any]: ...
    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: Any) -> Arrays: ...
    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...
    def condensed(self, parameters: Arrays, support: "Support") -> "Support": ...


class Support(NamedTuple):
    """A classifier's scores for vectors `a`, without the intercepts, are `kernel(a, vectors) @ coefficients`."""

    vectors: np.ndarray
    """(n, d)"""
    coefficients: np.ndarray
    """(n, classes)"""


class Kernel(NamedTuple):
    """One member of a family."""

    family: Kernels
    parameters: Arrays

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.family.kernel(self.parameters, a, b)


class Tile(NamedTuple):
    rows: np.ndarray
    """(n,) the positions of its clips among the training clips, in order."""
    vectors: Held
    """(n, d)"""


@dataclass(frozen=True)
class Channel:
    """One method's view of the training clips."""

    kernels: Kernels
    clips: Sequence[Any]
    encode: Callable[[Sequence[Any]], np.ndarray]
    """Gives the (n, d) vectors of some of the clips, on a worker."""

    def take(self, rows: np.ndarray) -> list[Any]:
        return [self.clips[row] for row in rows]

    def tiles(self, pool: Pool, rows: np.ndarray) -> list[Tile]:
        """Encode these clips into tiles.

        The small blocks in which that is done are freed as soon as they are joined.
        """
        tiles = []
        for tile_rows in runs_of(rows, _TILE_ROWS):
            parts = runs_of(tile_rows, batch_size(len(rows)))
            with doing("encoding"):
                blocks = pool.hold(_encode, map(self.take, parts), self.encode)
            tiles.append(Tile(tile_rows, blocks[0] if len(blocks) == 1 else pool.hold(np.concatenate, [blocks])[0]))
        return tiles


def runs_of(rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Split rows into the fewest consecutive runs of at most `most`, of even lengths."""
    return np.array_split(rows, -(-len(rows) // most))


def gather(pool: Pool, tiles: Sequence[Tile], rows: np.ndarray) -> Held:
    """Gather the vectors of the sorted `rows` from the tiles into one held matrix."""
    if len(tiles) == 1 and len(rows) == len(tiles[0].rows):
        return tiles[0].vectors
    pieces = pool.hold(_take, [(tile.vectors, np.isin(tile.rows, rows)) for tile in tiles])
    return pool.hold(np.concatenate, [pieces])[0]


def gram_matrix(pool: Pool, kernels: Sequence[Kernel], weights: np.ndarray, tiles: Sequence[Sequence[Tile]]) -> Held:
    """Compute the weighted sum of the kernels' Gram matrices, each on its own tiles, with a task a pair of tiles."""
    pairs = list(combinations_with_replacement(range(len(tiles[0])), 2))
    items = [([channel[i].vectors for channel in tiles], [channel[j].vectors for channel in tiles]) for i, j in pairs]
    blocks = pool.hold(_mixed_block, items, kernels, weights)
    return blocks[0] if len(blocks) == 1 else pool.hold(_symmetric, [blocks], pairs)[0]


def mixed(
    kernels: Sequence[Kernel], weights: np.ndarray, a: Sequence[np.ndarray], b: Sequence[np.ndarray]
) -> np.ndarray:
    """Compute the weighted sum of kernels between two sets of clips, each given as a matrix for each kernel."""
    terms = zip(kernels, weights.tolist(), a, b, strict=True)
    return np.sum([weight * kernel(left, right) for kernel, weight, left, right in terms if weight], axis=0)


def _encode(clips: Sequence[Any], encode: Callable[[Sequence[Any]], np.ndarray]) -> np.ndarray:
    return encode(clips)


def _take(item: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    vectors, wanted = item
    return vectors[wanted]


def _mixed_block(
    item: tuple[Sequence[np.ndarray], Sequence[np.ndarray]], kernels: Sequence[Kernel], weights: np.ndarray
) -> np.ndarray:
    return mixed(kernels, weights, *item)


def _symmetric(blocks: Sequence[np.ndarray], pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    upper = dict(zip(pairs, blocks, strict=True))
    size = pairs[-1][0] + 1
    return np.block([[upper[i, j] if i <= j else upper[j, i].T for j in range(size)] for i in range(size)])
