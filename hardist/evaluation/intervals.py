"""Intervals and paired comparisons for scores on clips that come in groups, however few the groups are.

Clips of one person are alike, so the group is the unit. The spread of a score is the delete-one-group jackknife's,
read against Student's t. A percentile bootstrap would take that spread as known, and claim too much for few groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

Interval = tuple[float, float]

_TAIL = 0.025
_MOST_BLOCKS = 100
_DRAWS = 300
_MOST_WEIGHTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score from 0 to 1, and how it depends on the rows behind it: clips or recordings, once for each fold.

    Examples
    --------
    >>> right, person = [1, 1, 1, 0, 1, 1, 0, 0, 1], [0, 0, 0, 1, 1, 1, 2, 2, 2]
    >>> accuracy = Estimate.of_ratio(right, np.ones(9), person, trials=9)
    >>> round(accuracy.score, 2), np.round(accuracy.interval, 2).tolist()
    (0.67, [0.11, 0.97])
    """

    statistic: Callable[[np.ndarray], np.ndarray]
    """From (draws, rows) weights, the times that each row counts, to (draws,) scores; NaN where there is none."""
    groups: np.ndarray
    """(rows,) Rows of different groups are taken to be independent."""
    sizes: np.ndarray
    """(rows,) how much of the score rests on each row."""
    trials: int
    """The distinct clips or bouts. No interval is narrower than for this many independent ones."""

    @classmethod
    def of_ratio(cls, numerators: ArrayLike, denominators: ArrayLike, groups: ArrayLike, *, trials: int) -> Self:
        """Make an estimate that is a sum of (rows,) numerators over a sum of denominators, as accuracy and F1 are."""
        above, below = np.asarray(numerators, float), np.asarray(denominators, float)

        def ratio(weights: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                return np.asarray(weights @ above / (weights @ below))

        return cls(ratio, np.asarray(groups), below, trials)

    @cached_property
    def score(self) -> float:
        """The score on all rows, or 0 where there is nothing to score."""
        return float(np.nan_to_num(self.statistic(np.ones((1, len(self.groups))))[0]))

    @cached_property
    def interval(self) -> Interval | None:
        """The 95% interval for the score on new groups, or None if fewer than two groups bear on it.

        It is Wilson's, for the number of independent trials that would vary as much as these groups do, and with
        Student's t in place of the normal quantile.
        """
        variance = _jackknife_variance(self._left_out - self.score)
        if variance is None:
            return None
        score = self.score
        trials = float(max(self.trials, 1))
        if variance > 0 and 0 < score < 1:
            trials = min(trials, score * (1 - score) / variance)
        shrinkage = self._quantile(_TAIL) ** 2 / trials
        centre = (score + shrinkage / 2) / (1 + shrinkage)
        half_width = np.sqrt(max(shrinkage * score * (1 - score), 0) + shrinkage**2 / 4) / (1 + shrinkage)
        return float(np.clip(centre - half_width, 0, score)), float(np.clip(centre + half_width, score, 1))

    def figures(self) -> dict[str, Any]:
        """Return the `score` and its `interval`, as metrics.json has them."""
        return {"score": self.score, "interval": self.interval}

    def difference(self, other: "Estimate", *, among: int = 2) -> Interval | None:
        """Compute the 95% interval for this score minus another on the same rows, or None with too few groups.

        Parameters
        ----------
        other
            Its rows and groups are the same as these.
        among
            How many entries the two were picked from. The intervals of all their pairs then hold together.
        """
        difference = self.score - other.score
        variance = _jackknife_variance(self._left_out - other._left_out - difference)
        if variance is None:
            return None
        # Groups may agree by chance. Even independent trials would vary by this much.
        trials = max(self.trials, 1)
        least_variance = (abs(difference) * (1 - abs(difference)) + 1 / trials) / trials
        pairs = max(among * (among - 1) // 2, 1)
        half_width = self._quantile(_TAIL / pairs) * np.sqrt(max(variance, least_variance))
        return float(max(difference - half_width, -1)), float(min(difference + half_width, 1))

    def weighted(self, counts: np.ndarray, members: np.ndarray) -> np.ndarray:
        """Compute (draws,) scores. (rows,) `members` gives each row's set, and (draws, sets) `counts` its weight."""
        step = max(_MOST_WEIGHTS // len(members), 1)
        chunks = (counts[start : start + step, members].astype(float) for start in range(0, len(counts), step))
        return np.concatenate([self.statistic(weights) for weights in chunks])

    @cached_property
    def _blocks(self) -> np.ndarray:
        return _assign_blocks(self.groups)

    @cached_property
    def _left_out(self) -> np.ndarray:
        """(blocks,) the score without each block."""
        return self.weighted(1 - np.eye(self._blocks.max() + 1), self._blocks)

    def _quantile(self, tail: float) -> float:
        """Compute Student's t quantile.

        Groups of unequal size count as fewer, since the large ones decide the spread.
        """
        shares = np.bincount(self._blocks, self.sizes) / self.sizes.sum()
        return float(stdtrit(max(1 / (shares**2).sum() - 1, 1), 1 - tail))


def corrected_best(estimates: Sequence[Estimate], seed: int = 0) -> float | None:
    """Correct the highest of several scores on the same rows for selection bias (the winner's curse).

    This is a bootstrap: groups are redrawn with replacement. In each draw the winner is picked on the groups drawn, and
    is compared with the overall winner on the out-of-bag groups. The mean shortfall is the bias. With one group, its
    rows are redrawn.

    Returns
    -------
    float or None
        None if there is only one row.

    Examples
    --------
    >>> first, second = (Estimate.of_ratio(r, np.ones(4), range(4), trials=4) for r in ([1, 1, 0, 0], [0, 0, 1, 1]))
    >>> corrected_best([first, first]) == first.score
    True
    """
    scores = [estimate.score for estimate in estimates]
    members = _assign_blocks(estimates[0].groups)
    members = members if members.any() else _assign_blocks(np.arange(len(members)))
    count = members.max() + 1
    counts = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _DRAWS)
    drawn = np.nan_to_num([estimate.weighted(counts, members) for estimate in estimates])
    left_over = np.array([estimate.weighted(counts == 0, members) for estimate in estimates])
    winners = drawn == drawn.max(axis=0)
    shortfalls = left_over[np.argmax(scores)] - (left_over * winners).sum(axis=0) / winners.sum(axis=0)
    if np.isnan(shortfalls).all():
        return None
    return float(np.clip(max(scores) - np.nanmean(shortfalls), 0, max(scores)))


def _assign_blocks(groups: np.ndarray) -> np.ndarray:
    """Assign each row's group to a block, from 0. Very many groups share blocks, which are just as independent."""
    members = np.unique(groups, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(0).permutation(members.max() + 1)[members] % _MOST_BLOCKS)


def _jackknife_variance(shifts: np.ndarray) -> float | None:
    """Compute the jackknife variance from (blocks,) shifts: how far a figure moves when each block is left out.

    A shift of NaN means that one block holds all of the figure.
    """
    if len(shifts) < 2 or np.isnan(shifts).any():
        return None
    return float((shifts**2).sum() * (len(shifts) - 1) / len(shifts))
