"""The classifier on encoded clips: an SVM on their Gram matrix or, for many clips, a linear model on a feature map.

Vectors and Gram matrices stay on the workers. Only those of the basis are ever held: every training clip for the SVM,
and a fixed number of landmarks for the feature map, through which the other clips stream.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Held, Pool, batch_size, doing
from hardist.learning import nystroem
from hardist.learning.kernel_choice import choose_kernels
from hardist.learning.splits import inner_folds
from hardist.learning.svm import fit_one_against_rest
from hardist.learning.vectors import Channel, Kernel, Kernels, Support, Tile, gather, gram_matrix, mixed, runs_of

_MOST_CHOOSING = 1500
"""Kernels are chosen and fitted on at most this many clips, which is plenty to tell a handful of candidates apart."""
_CELLS_A_TASK = 2000
"""Clips times classes that are worth a task of SVMs."""
_FEWEST_MAPPED = 48
"""Clips in a task of the feature map, which reads through all the landmarks however few its clips are."""
_ROWS_A_SUM = 4096
"""Clips whose products are summed on a worker, since each sum that is sent has landmarks squared entries."""


class Share(NamedTuple):
    """One channel's part of the classifier. The scores of all channels add up to the classifier's."""

    kernel: Arrays
    """The kernel's parameters."""
    svm: Arrays
    """`vectors`, `coefficients` and `intercepts`, with the channel's `weight` in them, and `c`."""


class _Basis(NamedTuple):
    """The clips that others are compared with, and how. All but `weights` have an entry for each channel."""

    kernels: Sequence[Kernel]
    weights: np.ndarray
    tiles: Sequence[Sequence[Tile]]


def fit_kernel_svm(
    pool: Pool,
    channels: Sequence[Channel],
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    c: Sequence[float],
    inner_folds: int,
    exact_clips: int,
    landmarks: int,
    seed: int,
) -> list[Share]:
    """Choose the kernels, their mix and C within the training clips, and fit one classifier on them.

    Parameters
    ----------
    channels
        One for each method whose kernel may join the sum.
    targets, groups
        (clips, classes) bool, and (clips,) numbers of groups that an inner fold keeps together.
    c, inner_folds, exact_clips, landmarks
        See `SvmSettings`.

    Returns
    -------
    list of Share
        One for each channel.
    """
    exact = len(targets) <= exact_clips
    rows = np.arange(len(targets)) if exact else _stratified_sample(targets, landmarks, seed)
    tiles = [channel.tiles(pool, rows) for channel in channels]

    with doing("classifier"):
        sampled = rows[_stratified_sample(targets[rows], _MOST_CHOOSING, seed)]
        families = [channel.kernels for channel in channels]
        sample = [gather(pool, channel_tiles, sampled) for channel_tiles in tiles]
        labels = targets[sampled], groups[sampled]
        choice = choose_kernels(pool, families, sample, *labels, cs=c, folds=inner_folds, seed=seed)
        parameters = pool.map(_fit_kernel, zip(families, sample, choice.options, strict=True), targets[sampled])
        del sample
        basis = _Basis(list(map(Kernel, families, parameters)), choice.weights, tiles)
        gram = gram_matrix(pool, *basis)

    if exact:
        coefficients, intercepts = _fit_exactly(pool, gram, targets, choice.c)
    else:
        coefficients, intercepts = _fit_feature_map(pool, channels, basis, gram, targets, groups, seed)

    shares = []
    for kernel, weight, channel_tiles in zip(*basis, strict=True):
        support = _support(pool, kernel, channel_tiles, weight * coefficients)
        facts = {"intercepts": weight * intercepts, "weight": np.array(weight), "c": np.array(choice.c)}
        shares.append(Share(kernel.parameters, support._asdict() | facts))
    return shares


def _stratified_sample(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Draw a stratified sample: at most `count` rows, sorted, taken from the classes in turn to keep rare ones."""
    order = np.random.default_rng(seed).permutation(len(targets))
    marked = np.column_stack([targets, ~targets.any(axis=1)])[order]
    turn = np.where(marked, marked.cumsum(axis=0, dtype=np.int32), len(targets)).min(axis=1)
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def _fit_exactly(pool: Pool, gram: Held, targets: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    """Fit an SVM for each class. Return the (clips, classes) coefficients and the intercepts."""
    columns = np.array_split(targets, min(targets.shape[1], -(-targets.size // _CELLS_A_TASK)), axis=1)
    with doing("classifier"):
        coefficients, intercepts = zip(*pool.map(_fit_classes, columns, gram, c), strict=True)
    return np.hstack(coefficients), np.hstack(intercepts)


def _fit_feature_map(
    pool: Pool,
    channels: Sequence[Channel],
    basis: _Basis,
    gram: Held,
    targets: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a linear model on the Nystroem feature map. Return its (landmarks, classes) coefficients and intercepts.

    No clip's vector outlives the task that made it.
    """
    checking = np.zeros(len(targets), bool)
    checking[inner_folds(targets, groups, 5, seed)[0][1]] = True
    encoders = [channel.encode for channel in channels]
    block_rows = max(batch_size(len(targets) // 2), _FEWEST_MAPPED)

    def mapped(rows: np.ndarray) -> tuple[list[Held], np.ndarray, np.ndarray]:
        blocks = runs_of(rows, block_rows)
        clips = [[channel.take(block) for channel in channels] for block in blocks]
        return pool.hold(_map_block, clips, encoders, basis), targets[rows], checking[rows]

    with doing("encoding"):
        (sums,) = pool.sum(_feature_sums, map(mapped, runs_of(np.arange(len(targets)), _ROWS_A_SUM)))
    with doing("classifier"):
        return pool.call(nystroem.solve, sums, gram)


def _support(pool: Pool, kernel: Kernel, tiles: Sequence[Tile], coefficients: np.ndarray) -> Support:
    """Collect the basis vectors and coefficients that scoring needs."""
    by_tile = np.split(coefficients, np.cumsum([len(tile.rows) for tile in tiles[:-1]], dtype=int))
    with doing("classifier"):
        parts = pool.map(_condense, zip((tile.vectors for tile in tiles), by_tile, strict=True), kernel)
    return Support(*map(np.concatenate, zip(*parts, strict=True)))


# Tasks


def _fit_kernel(item: tuple[Kernels, np.ndarray, Any], targets: np.ndarray) -> Arrays:
    family, vectors, option = item
    return family.fit_kernel(vectors, targets, option)


def _fit_classes(targets: np.ndarray, gram: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    coefficients, intercepts = fit_one_against_rest(gram, targets, [c])
    return coefficients[0], intercepts[0]


def _map_block(
    clips: Sequence[Sequence[Any]], encoders: Sequence[Callable[[Sequence[Any]], np.ndarray]], basis: _Basis
) -> np.ndarray:
    """Compute the (clips, landmarks) mixed kernel between some clips, given for each channel, and the basis."""
    wanted = zip(encoders, clips, basis.weights, strict=True)
    vectors = [encode(channel_clips) if weight else np.empty(0) for encode, channel_clips, weight in wanted]
    columns = ([tile.vectors for tile in alike] for alike in zip(*basis.tiles, strict=True))
    return np.hstack([mixed(basis.kernels, basis.weights, vectors, landmarks) for landmarks in columns])


def _feature_sums(item: tuple[Sequence[np.ndarray], np.ndarray, np.ndarray]) -> tuple[np.ndarray]:
    blocks, targets, checking = item
    return (nystroem.block_sums(np.concatenate(blocks), targets, checking),)


def _condense(item: tuple[np.ndarray, np.ndarray], kernel: Kernel) -> Support:
    vectors, coefficients = item
    # One clip at least is kept, so that a kernel never meets an empty matrix.
    used = np.flatnonzero(coefficients.any(axis=1)) if coefficients.any() else np.arange(1)
    return kernel.family.condensed(kernel.parameters, Support(vectors[used], coefficients[used]))
