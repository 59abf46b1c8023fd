"""Chicken swarm optimisation on the unit cube (Meng et al. 2014), plain or as Tang et al. 2017 improved it.

Birds are ranked now and then into roosters, who search about themselves, hens, who follow a rooster and steal from
another bird, and chicks, who follow a mother. A bird keeps a move only if it is better. The improved swarm starts
from a good point set, moves the three groups in turn, and lets each bird try a random jump after its move.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hardist.core.pool import Held, Pool

Fitness = Callable[[np.ndarray], np.ndarray]
"""(birds, D) positions -> (birds,) finite values. Lower is better."""

RANK_EVERY = 10
"""The paper's G, in iterations."""
ROOSTERS, CHICKS = 0.15, 0.15
"""Shares of the population. The rest are hens, and half of those are mothers."""
SIGHT = 0.25, 0.2, 0.1
"""The paper's b: the size of the random jump of roosters, hens and chicks."""
SMALLEST_POPULATION = 5

_LARGEST_EXPONENT = 30  # A step of e^30 leaves the cube as surely as one that overflows.


class Swarm(NamedTuple):
    """All that a search needs to go on. `swarm._asdict()` is a checkpoint, and `Swarm(**arrays)` restores it."""

    positions: np.ndarray
    """(birds, D): each bird's best position, in the order of the last ranking."""
    values: np.ndarray
    history: np.ndarray
    """The best value at the start and after each iteration."""

    @property
    def best(self) -> np.ndarray:
        return self.positions[np.argmin(self.values)]


@dataclass(frozen=True)
class PooledFitness:
    """A fitness that the workers evaluate, against data that stays on them.

    One task calls `function(positions, shard)` for a batch of positions and one held shard of the data. Then
    `combine(positions, results)` makes the batch's values from the shards' results.
    """

    pool: Pool
    function: Callable[[np.ndarray, Any], np.ndarray]
    shards: Sequence[Held]
    combine: Callable[[np.ndarray, list[np.ndarray]], np.ndarray]
    batch: int = 256

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        batches = np.array_split(positions, math.ceil(len(positions) / self.batch))
        results = iter(self.pool.map(_evaluate, itertools.product(batches, self.shards), self.function))
        return np.concatenate([self.combine(batch, [next(results) for _ in self.shards]) for batch in batches])


def search(
    fitness: Fitness, dimensions: int, *, population: int, improved: bool, seed: int, start: Swarm | None = None
) -> Iterator[Swarm]:
    """Yield the swarm at its start and after every iteration, without end.

    Random numbers depend only on the seed and the iteration, so a search from a `start` that an earlier one
    yielded goes on exactly as that one did.
    """
    if population < SMALLEST_POPULATION:
        raise ValueError(f"A swarm needs at least {SMALLEST_POPULATION} birds, not {population}.")
    if start is None:
        shape = population, dimensions
        positions = good_point_set(*shape) if improved else np.random.default_rng(seed).random(shape)
        values = np.asarray(fitness(positions), float)
        start = Swarm(positions, values, values.min(keepdims=True))
    swarm = start
    while True:
        yield swarm
        swarm = _iterate(swarm, fitness, improved, seed)


def good_point_set(count: int, dimensions: int) -> np.ndarray:
    """Make (count, D) points that fill the unit cube evenly.

    They are frac(i 2 cos(2 pi j / p)), where p is the first prime from 2 D + 3.
    """
    prime = next(p for p in itertools.count(2 * dimensions + 3) if all(p % k for k in range(2, math.isqrt(p) + 1)))
    return np.outer(np.arange(1, count + 1), 2 * np.cos(2 * np.pi * np.arange(1, dimensions + 1) / prime)) % 1


def _evaluate(item: tuple[np.ndarray, Any], function: Callable[[np.ndarray, Any], np.ndarray]) -> np.ndarray:
    return function(*item)


def _iterate(swarm: Swarm, fitness: Fitness, improved: bool, seed: int) -> Swarm:
    era, step = divmod(len(swarm.history) - 1, RANK_EVERY)
    order = np.arange(len(swarm.values)) if step else np.argsort(swarm.values, kind="stable")
    flock = _Flock(swarm.positions[order], swarm.values[order], np.random.default_rng([seed, 1, era]))
    random = np.random.default_rng([seed, 2, era, step])
    moves = flock.rooster_moves, flock.hen_moves, flock.chick_moves
    if improved:
        for birds, move, sight in zip((flock.roosters, flock.hens, flock.chicks), moves, SIGHT, strict=True):
            flock.attempt(birds, move(random), fitness)
            flock.attempt(birds, flock.x[birds] + random.uniform(-sight, sight, flock.x[birds].shape), fitness)
    else:
        flock.attempt(np.arange(len(order)), np.concatenate([move(random) for move in moves]), fitness)
    return Swarm(flock.x, flock.f, np.append(swarm.history, flock.f.min()))


class _Flock:
    """Positions x and values f in order of rank, and who follows whom until the next ranking."""

    def __init__(self, x: np.ndarray, f: np.ndarray, random: np.random.Generator) -> None:
        self.x, self.f = x, f
        roosters = max(2, round(ROOSTERS * len(x)))
        chicks = max(1, round(CHICKS * len(x)))
        self.roosters, self.hens, self.chicks = np.split(np.arange(len(x)), [roosters, len(x) - chicks])
        self.mates = random.choice(self.roosters, len(self.hens))
        self.mothers = random.choice(random.choice(self.hens, len(self.hens) // 2, replace=False), chicks)

    def rooster_moves(self, random: np.random.Generator) -> np.ndarray:
        x = self.x[self.roosters]
        f = self.f[self.roosters]
        count = len(self.roosters)
        rivals = (self.roosters + random.integers(1, count, count)) % count
        spread = np.minimum(_exp(self.f[rivals] - f, relative_to=f), 1)
        return x * (1 + spread * random.standard_normal(x.shape))

    def hen_moves(self, random: np.random.Generator) -> np.ndarray:
        x, f = self.x[self.hens], self.f[self.hens]
        # Any rooster or hen but the hen herself and her mate, who ranks before her.
        others = random.integers(0, self.hens[-1] - 1, len(x))
        others += others >= self.mates
        others += others >= self.hens
        follow = _exp(f - self.f[self.mates], relative_to=f) * random.random(x.shape) * (self.x[self.mates] - x)
        steal = _exp(self.f[others] - f) * random.random(x.shape) * (self.x[others] - x)
        return x + follow + steal

    def chick_moves(self, random: np.random.Generator) -> np.ndarray:
        x = self.x[self.chicks]
        return x + random.uniform(0.5, 0.9, (len(x), 1)) * (self.x[self.mothers] - x)

    def attempt(self, birds: np.ndarray, moves: np.ndarray, fitness: Fitness) -> None:
        moves = moves.clip(0, 1)
        values = fitness(moves)
        better = values < self.f[birds]
        self.x[birds[better]], self.f[birds[better]] = moves[better], values[better]


def _exp(difference: np.ndarray, relative_to: np.ndarray | float = 1.0) -> np.ndarray:
    """Compute exp(difference / (|relative_to| + eps)) as a column, without overflow."""
    return np.exp(np.minimum(difference / (np.abs(relative_to) + 1e-100), _LARGEST_EXPONENT))[:, None]
