"""The swarm's searches for a mask, against Gram blocks that stay on the workers.

A swarm that tries thousands of masks on a hundred clips always finds one that seems better than all features. So the
search itself is checked: it is repeated without each fold of the people, and its masks are scored on those left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.pool import Held, Pool
from hardist.learning.splits import inner_folds
from hardist.methods.cso.chicken_swarm import PooledFitness, Swarm, search
from hardist.methods.cso.masks import Problem, held_out_scores, margins, soft_errors

_DROP_COST = 0.1
"""What dropping every feature adds to the loss, so that a feature goes only if that helps."""
_SAVE_EVERY = 10


class SearchFolds(NamedTuple):
    """What one search may see."""

    trains: np.ndarray
    """(folds, n) bool: the clips that each fold trains on."""
    judged: np.ndarray
    """(n,) bool: the clips whose held-out scores make the fitness."""


def nested_folds(targets: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> list[SearchFolds]:
    """Plan nested cross-validation: folds for all the clips, then for each fold, folds without its held-out clips."""

    def plan(rows: np.ndarray, count: int) -> SearchFolds:
        every = np.arange(len(targets))
        splits = inner_folds(targets[rows], groups[rows], count, seed)
        return SearchFolds(np.array([np.isin(every, rows[train]) for train, _ in splits]), np.isin(every, rows))

    whole = plan(np.arange(len(targets)), folds)
    return [whole, *(plan(np.flatnonzero(trains), folds - 1) for trains in whole.trains)]


def mask_of(positions: np.ndarray) -> np.ndarray:
    """Turn birds' positions into masks of the features to keep."""
    return positions >= 0.5


@dataclass(frozen=True)
class MaskSearch:
    pool: Pool
    shards: Sequence[Held]
    """Lists of `Problem`s, one for each class in order."""
    features: int
    targets: np.ndarray
    plans: Sequence[SearchFolds]
    optimistic: bool
    """Whether the judged clips are test clips, and the aim is the paper's: the fewest errors among them."""
    iterations: int
    population: int
    seed: int

    def fitness(self, plan: int = 0) -> PooledFitness:
        """Make the fitness function of a plan."""

        def loss(positions: np.ndarray, scores: list[np.ndarray]) -> np.ndarray:
            judged = self.plans[plan].judged
            clip_margins = margins(np.concatenate(scores, axis=-1)[:, judged], self.targets[judged])
            penalty = (
                (clip_margins <= 0).mean(axis=1) if self.optimistic else _DROP_COST * (~mask_of(positions)).mean(axis=1)
            )
            return soft_errors(clip_margins).mean(axis=1) + penalty

        return PooledFitness(self.pool, partial(_scores, plan=plan), self.shards, loss)

    def run(self, plan: int, improved: bool, checkpoints: Checkpoints) -> Swarm:
        """Run one search, resuming from its checkpoint."""
        name = f"swarm-{plan}-{_kind(improved)}"
        saved = checkpoints.get(name)
        start = Swarm(**saved) if saved else None
        options = {"population": self.population, "seed": self.seed}
        for swarm in search(self.fitness(plan), self.features, improved=improved, start=start, **options):
            done = len(swarm.history) - 1
            if done and swarm is not start and (done % _SAVE_EVERY == 0 or done == self.iterations):
                checkpoints.put(name, swarm._asdict())
            if done >= self.iterations:
                break
        return swarm

    def before_and_after(self, mask: np.ndarray) -> np.ndarray:
        """Compute (2, n, classes) held-out scores under the first plan, with all features and with the mask."""
        both = np.stack([np.ones_like(mask), mask])
        return np.concatenate(self.pool.map(partial(_shard_scores, masks=both), self.shards), axis=-1)

    def evidence(self, improved: bool, checkpoints: Checkpoints) -> float:
        """Measure the gain from a mask on clips that its search never saw, in standard errors.

        These searches are independent, so each is one task. If the first two show no gain, the rest are spared.
        """

        def gains_under(plans: range) -> np.ndarray:
            def compute() -> Arrays:
                return {"gains": np.hstack(self.pool.map(_gains, plans, replace(self, pool=Pool()), improved))}

            return checkpoints.cached(f"check-{plans.start}-{_kind(improved)}", compute)["gains"]

        gains = gains_under(range(1, 3))
        if gains.mean() > 0 and len(self.plans) > 3:
            gains = np.append(gains, gains_under(range(3, len(self.plans))))
        return float(gains.mean() * np.sqrt(len(gains) - 1) / (gains.std() + 1e-9))


def _kind(improved: bool) -> str:
    return "improved" if improved else "plain"


def _gains(plan: int, mask_search: MaskSearch, improved: bool) -> np.ndarray:
    """Measure how much a plan's best mask lowers the loss of each clip that the plan leaves out."""
    scores = mask_search.before_and_after(mask_of(mask_search.run(plan, improved, Checkpoints()).best))
    before, after = soft_errors(margins(scores, mask_search.targets))[:, ~mask_search.plans[plan].judged]
    return before - after


def _scores(positions: np.ndarray, problems: Sequence[Problem], plan: int) -> np.ndarray:
    return held_out_scores(mask_of(positions), problems, plan=plan)


def _shard_scores(problems: Sequence[Problem], masks: np.ndarray) -> np.ndarray:
    return held_out_scores(masks, problems, plan=0)
