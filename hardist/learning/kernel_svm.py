"""The classifier on encoded clips: which kernels, in what mix and with what C, and then the fit.

Vectors and Gram matrices stay on the workers. All choices are made by folds within the training clips.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Held, Pool, batches
from hardist.learning import nystroem
from hardist.learning.scoring import clear_winner, selection_score
from hardist.learning.splits import inner_folds
from hardist.learning.svm import fit_one_against_rest

_MOST_CHOOSING = 1500
"""Choices are made on at most so many clips, which is plenty to tell a handful of candidates apart."""
_SHARES = (0.05, 0.15, 0.3, 0.5, 0.7)
"""The shares of a fusion at which a further kernel is tried."""

Split = tuple[np.ndarray, np.ndarray]
Candidate = Sequence[tuple[int, int, float]]
"""A sum of kernels: for each, the number of its channel, the number of its option, and its weight."""


class Kernels(Protocol):
    """A family of kernels; see `KernelHead`."""

    def kernel_options(self) -> Sequence[Any]: ...
    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: Any) -> Arrays: ...
    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Channel:
    """One method's vectors for the training clips, held in blocks of `size` rows."""

    kernels: Kernels
    blocks: Sequence[Held]
    size: int

    def gather(self, pool: Pool, rows: np.ndarray) -> Held:
        """The given rows, which are in order, as one held matrix."""
        numbers = np.unique(rows // self.size)
        items = [(self.blocks[number], rows[rows // self.size == number] % self.size) for number in numbers]
        pieces = [self.blocks[n] for n in numbers] if rows[-1] == len(rows) - 1 else pool.hold(_take, items)
        return pool.hold(_stack, [pieces], len(rows))[0]


class Choice(NamedTuple):
    options: list[Any]
    weights: np.ndarray
    c: float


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
) -> list[tuple[Arrays, Arrays]]:
    """For each channel, its kernel's parameters and its share of the machine: vectors, coefficients and intercepts."""
    exact = len(targets) <= exact_clips
    basis = np.arange(len(targets)) if exact else _spread(targets, landmarks, seed)
    vectors = [channel.gather(pool, basis) for channel in channels]
    rows = _spread(targets[basis], _MOST_CHOOSING, seed)
    sample = vectors if len(rows) == len(basis) else pool.hold(_take, [(matrix, rows) for matrix in vectors])
    families = [channel.kernels for channel in channels]
    choice = _choose(pool, families, sample, targets[basis[rows]], groups[basis[rows]], c, inner_folds, seed)

    parameters = pool.map(_fit_kernel, zip(families, vectors, choice.options, strict=True), targets[basis])
    mix = list(zip(families, parameters, choice.weights, vectors, strict=True))
    (gram,) = pool.hold(_mixed_gram, [vectors], mix)
    if exact:
        columns = np.array_split(targets, min(targets.shape[1], -(-targets.size // 2000)), axis=1)
        fitted = pool.map(_fit_classes, columns, gram, choice.c)
        coefficients, intercepts = (np.hstack(arrays) for arrays in zip(*fitted, strict=True))
    else:
        coefficients, intercepts = _fit_feature_map(pool, channels, mix, gram, targets, groups, seed)

    # One clip at least is kept, so that a kernel never meets an empty matrix.
    support = np.flatnonzero(coefficients.any(axis=1) | (np.arange(len(basis)) == 0))
    kept = pool.map(_take, [(matrix, support) for matrix in vectors])
    return [
        (
            kernel,
            {
                "vectors": matrix,
                "coefficients": weight * coefficients[support],
                "intercepts": weight * intercepts,
                "weight": np.array(weight),
                "c": np.array(choice.c),
            },
        )
        for kernel, matrix, weight in zip(parameters, kept, choice.weights, strict=True)
    ]


def _choose(
    pool: Pool,
    families: Sequence[Kernels],
    vectors: Sequence[Held],
    targets: np.ndarray,
    groups: np.ndarray,
    cs: Sequence[float],
    folds: int,
    seed: int,
) -> Choice:
    """Each kernel's option and C as if it stood alone; then, from the best kernel, add those that clearly help."""
    if len(families) == len(families[0].kernel_options()) == len(cs) == 1:
        return Choice([families[0].kernel_options()[0]], np.ones(1), cs[0])
    splits = inner_folds(targets, groups, folds, seed)
    order = np.concatenate([test for _, test in splits])

    def best_of(candidates: Sequence[Candidate]) -> tuple[int, float, float]:
        """The winner, with its C and its merit."""
        by_fold = pool.map(_held_out_scores, splits, candidates, families, vectors, targets, cs)
        selection_scores = [selection_score(scores, targets[order]) for scores in np.concatenate(by_fold, axis=1)]
        winner = clear_winner(selection_scores, len(targets))
        return winner // len(cs), cs[winner % len(cs)], selection_scores[winner]

    options, alone = [], []
    for channel, family in enumerate(families):
        winner, c, value = best_of([[(channel, option, 1.0)] for option in range(len(family.kernel_options()))])
        options.append(winner)
        alone.append((value, c))

    first, *others = np.argsort([-value for value, _ in alone], kind="stable")
    pure = np.eye(len(families))
    weights, (value, c) = pure[first], alone[first]
    for other in others:
        mixes = [(1 - share) * weights + share * pure[other] for share in _SHARES]
        winner, mixed_c, mixed_value = best_of([[(i, options[i], w) for i, w in enumerate(mix) if w] for mix in mixes])
        if clear_winner([value, mixed_value], len(targets)):
            weights, c, value = mixes[winner], mixed_c, mixed_value
    return Choice([f.kernel_options()[option] for f, option in zip(families, options, strict=True)], weights, c)


def _spread(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """At most `count` random rows in order, taken from the classes in turn so that rare ones are kept."""
    order = np.random.default_rng(seed).permutation(len(targets))
    marked = np.column_stack([targets, ~targets.any(axis=1)])[order]
    turn = np.where(marked, marked.cumsum(axis=0), len(targets)).min(axis=1)
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def _fit_feature_map(
    pool: Pool, channels: Sequence[Channel], mix: Held, gram: Held, targets: np.ndarray, groups: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    checking = np.zeros(len(targets), bool)
    checking[inner_folds(targets, groups, 5, seed)[0][1]] = True
    size = channels[0].size
    blocks = [
        (
            [channel.blocks[number] for channel in channels],
            targets[start : start + size],
            checking[start : start + size],
        )
        for number, start in enumerate(range(0, len(targets), size))
    ]
    (sums,) = pool.sum(_feature_sums, batches(blocks, max(4096 // size, 1)), mix)
    return pool.call(nystroem.solve, sums, gram)


# Tasks

Mix = Sequence[tuple[Kernels, Arrays, float, np.ndarray]]


def _take(item: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return item[0][item[1]]


def _stack(blocks: Sequence[np.ndarray], rows: int) -> np.ndarray:
    return np.concatenate(blocks)[:rows]


def _fit_kernel(item: tuple[Kernels, np.ndarray, Any], targets: np.ndarray) -> Arrays:
    family, vectors, option = item
    return family.fit_kernel(vectors, targets, option)


def _held_out_scores(
    split: Split,
    candidates: Sequence[Candidate],
    families: Sequence[Kernels],
    vectors: Sequence[np.ndarray],
    targets: np.ndarray,
    cs: Sequence[float],
) -> np.ndarray:
    """(candidates x cs, test rows, classes) scores on one inner fold."""
    train, test = split

    @lru_cache(len(families))
    def gram_of(channel: int, option: int) -> np.ndarray:
        family, matrix = families[channel], vectors[channel]
        parameters = family.fit_kernel(matrix[train], targets[train], family.kernel_options()[option])
        return family.kernel(parameters, matrix, matrix)[:, train]

    scores = []
    for candidate in candidates:
        gram = np.sum([weight * gram_of(channel, option) for channel, option, weight in candidate], axis=0)
        coefficients, intercepts = fit_one_against_rest(gram[train], targets[train], cs)
        scores.append(gram[test] @ coefficients + intercepts[:, None])
    return np.concatenate(scores)


def _mixed_gram(vectors: Sequence[np.ndarray], mix: Mix) -> np.ndarray:
    pairs = zip(vectors, mix, strict=True)
    return np.sum([w * family.kernel(p, rows, basis) for rows, (family, p, w, basis) in pairs if w], axis=0)


def _fit_classes(targets: np.ndarray, gram: np.ndarray, c: float) -> tuple[np.ndarray, np.ndarray]:
    coefficients, intercepts = fit_one_against_rest(gram, targets, [c])
    return coefficients[0], intercepts[0]


def _feature_sums(blocks: Sequence[tuple[Sequence[np.ndarray], np.ndarray, np.ndarray]], mix: Mix) -> tuple[np.ndarray]:
    vectors, targets, checking = zip(*blocks, strict=True)
    kernel = np.concatenate([_mixed_gram(rows, mix) for rows in vectors])
    return (nystroem.block_sums(kernel, np.concatenate(targets), np.concatenate(checking)),)
