"""Model selection by inner cross-validation: which kernels to use, in what mix, and with what C."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.pool import Held, Pool
from hardist.learning.scoring import clear_winner, selection_score
from hardist.learning.splits import inner_folds
from hardist.learning.svm import fit_one_against_rest
from hardist.learning.vectors import Kernel, Kernels

_SHARES = (0.5, 0.3, 0.7, 0.15, 0.05)
"""The shares of a fusion at which a further kernel is tried. The first stands unless it is clearly beaten."""
_FEW_CLIPS = 256
"""With this few clips the whole choice is one task, since its steps take less time than they take to hand out."""

Split = tuple[np.ndarray, np.ndarray]


class Choice(NamedTuple):
    options: list[Any]
    """For each family, one of its `kernel_options`."""
    weights: np.ndarray
    """(families,) that sum to 1."""
    c: float


class _Trial(NamedTuple):
    """A weighted sum of kernels on one inner fold."""

    grams: Sequence[Held]
    """(clips, clips) each, with the parameters that the fold's training clips gave."""
    weights: Sequence[float]
    split: Split


class _Winner(NamedTuple):
    number: int
    c: float
    score: float


def choose_kernels(
    pool: Pool,
    families: Sequence[Kernels],
    vectors: Sequence[Held],
    targets: np.ndarray,
    groups: np.ndarray,
    *,
    cs: Sequence[float],
    folds: int,
    seed: int,
) -> Choice:
    """Choose each family's option and C by itself. Then start from the best family, and add those that clearly help.

    Parameters
    ----------
    families, vectors
        For each method its kernels, and its (clips, d) vectors.
    targets, groups
        (clips, classes) bool, and (clips,) numbers of groups that an inner fold keeps together.
    cs
        The values of C. Of these, and of a family's options, the first stands unless it is clearly beaten.
    """
    if len(families) == len(families[0].kernel_options()) == len(cs) == 1:
        return Choice([families[0].kernel_options()[0]], np.ones(1), cs[0])
    splits = inner_folds(targets, groups, folds, seed)
    if len(targets) <= _FEW_CLIPS:
        return pool.call(_choose_here, list(vectors), families, targets, splits, cs)
    return _InnerFolds(pool, targets, splits, cs).choose(families, vectors)


@dataclass(frozen=True)
class _InnerFolds:
    pool: Pool
    targets: np.ndarray
    splits: Sequence[Split]
    cs: Sequence[float]

    def choose(self, families: Sequence[Kernels], vectors: Sequence[Held]) -> Choice:
        kernels = [
            self._kernels(family, family_vectors) for family, family_vectors in zip(families, vectors, strict=True)
        ]
        alone = [
            self._best_option(by_option, family_vectors)
            for by_option, family_vectors in zip(kernels, vectors, strict=True)
        ]
        options = [family.kernel_options()[winner.number] for family, winner in zip(families, alone, strict=True)]
        if len(families) == 1:
            return Choice(options, np.ones(1), alone[0].c)
        chosen = zip(kernels, alone, vectors, strict=True)
        grams = [
            list(self._grams(by_option[winner.number], family_vectors)) for by_option, winner, family_vectors in chosen
        ]
        return Choice(options, *self._best_mix(grams, alone))

    def _kernels(self, family: Kernels, vectors: Held) -> list[list[Kernel]]:
        """Fit the family's kernels, listed by option and then by fold."""
        by_fold = self.pool.map(_fit_options, [train for train, _ in self.splits], family, vectors, self.targets)
        return [[Kernel(family, parameters) for parameters in by_option] for by_option in zip(*by_fold, strict=True)]

    def _grams(self, kernels: Iterable[Kernel], vectors: Held) -> Iterator[Held]:
        """Yield the kernels' Gram matrices lazily. Consecutive kernels with equal parameters share one."""
        previous_key = gram = None
        for kernel in kernels:
            key = digest(kernel.parameters)
            if key != previous_key:
                (gram,) = self.pool.hold(_gram, [kernel], vectors)
            previous_key = key
            yield gram

    def _best_option(self, kernels: Sequence[Sequence[Kernel]], vectors: Held) -> _Winner:
        trials = (
            _Trial([gram], [1.0], split)
            for by_fold in kernels
            for gram, split in zip(self._grams(by_fold, vectors), self.splits, strict=True)
        )
        return self._best_of(trials, kernels[0][0].family.caution)

    def _best_mix(self, grams: Sequence[Sequence[Held]], alone: Sequence[_Winner]) -> tuple[np.ndarray, float]:
        """Choose the families' weights and C. `grams` are listed by family and then by fold."""
        first, *others = np.argsort([-winner.score for winner in alone], kind="stable")
        pure = np.eye(len(alone))
        by_fold = list(zip(zip(*grams, strict=True), self.splits, strict=True))
        weights, best = pure[first], alone[first]
        for other in others:
            mixes = [(1 - share) * weights + share * pure[other] for share in _SHARES]
            winner = self._best_of(
                _Trial(fold_grams, mix.tolist(), split) for mix, (fold_grams, split) in product(mixes, by_fold)
            )
            if clear_winner([best.score, winner.score], len(self.targets)):
                weights, best = mixes[winner.number], winner
        return weights, best.c

    def _best_of(self, trials: Iterable[_Trial], caution: float = 1) -> _Winner:
        """Pick the best candidate and C. The trials are listed by candidate and then by fold."""
        results = self.pool.map(_held_out_scores, trials, self.targets, self.cs)
        folds = len(self.splits)
        candidates = [np.concatenate(results[start : start + folds], axis=1) for start in range(0, len(results), folds)]
        truth = self.targets[np.concatenate([test for _, test in self.splits])]
        scores = [selection_score(held_out, truth) for by_c in candidates for held_out in by_c]
        winner = clear_winner(scores, len(self.targets), caution)
        number, c = divmod(winner, len(self.cs))
        return _Winner(number, self.cs[c], scores[winner])


def _choose_here(
    vectors: Sequence[np.ndarray],
    families: Sequence[Kernels],
    targets: np.ndarray,
    splits: Sequence[Split],
    cs: Sequence[float],
) -> Choice:
    return _InnerFolds(Pool(), targets, splits, cs).choose(families, vectors)


def _fit_options(train: np.ndarray, family: Kernels, vectors: np.ndarray, targets: np.ndarray) -> list[Arrays]:
    train_vectors = vectors[train]
    return [family.fit_kernel(train_vectors, targets[train], option) for option in family.kernel_options()]


def _gram(kernel: Kernel, vectors: np.ndarray) -> np.ndarray:
    return kernel(vectors, vectors)


def _held_out_scores(trial: _Trial, targets: np.ndarray, cs: Sequence[float]) -> np.ndarray:
    """Fit on a trial's training clips and score its held-out ones, as (cs, held-out clips, classes)."""
    train, test = trial.split
    terms = zip(trial.grams, trial.weights, strict=True)
    gram = np.sum([weight * term[:, train] for term, weight in terms if weight], axis=0)
    coefficients, intercepts = fit_one_against_rest(gram[train], targets[train], cs)
    return np.asarray(gram[test] @ coefficients + intercepts[:, None])
