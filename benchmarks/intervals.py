"""How often the 95% intervals hold the truth, and how often two equal methods are called different, by simulation.

Groups differ in size and in how hard they are, and each method has its own luck with each group. The truth is the
score on very many new groups.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.measure import Row
from hardist.evaluation.intervals import Estimate, corrected_best
from hardist.evaluation.precision import class_precisions, known_mean

GROUPS = (2, 3, 5, 10, 30)
REPEATS = 1000


class World(NamedTuple):
    skill: float
    """The log odds of a right answer in a typical group."""
    spread: float
    """The standard deviation of those log odds between groups."""
    uneven: float
    """The standard deviation of the logarithm of a group's size."""


WORLDS = [World(*values) for values in product((0.5, 2.5), (0, 0.5, 1), (0, 0.8))]

Simulation = Callable[[np.random.Generator, World, int, int], list[Estimate]]


def _groups(random: np.random.Generator, world: World, count: int, methods: int) -> tuple[np.ndarray, np.ndarray]:
    """(count,) sizes, and (methods, count) log odds, of whose variance the methods share half."""
    sizes = np.ceil(30 * random.lognormal(0, world.uneven, count)).astype(int)
    luck = (random.normal(size=count) + random.normal(size=(methods, count))) / np.sqrt(2)
    return sizes, world.skill + world.spread * luck


def accuracy(random: np.random.Generator, world: World, count: int, methods: int) -> list[Estimate]:
    sizes, odds = _groups(random, world, count, methods)
    right = random.binomial(sizes, expit(odds))
    return [Estimate.of_ratio(own, sizes, range(count), trials=sizes.sum()) for own in right]


def timeline_f1(random: np.random.Generator, world: World, count: int, methods: int) -> list[Estimate]:
    """A bout is found or missed, and false alarms come at a rate that grows with the misses."""
    bouts, odds = _groups(random, world, count, methods)
    hits, alarms = random.binomial(bouts, expit(odds)), random.poisson(bouts * expit(-odds))
    return [
        Estimate.of_ratio(2 * own, bouts + own + false, range(count), trials=bouts.sum())
        for own, false in zip(hits, alarms, strict=True)
    ]


def mean_average_precision(random: np.random.Generator, world: World, count: int, methods: int) -> list[Estimate]:
    """Three labels that a clip may have in any combination. Each group is a fold."""
    sizes, separations = _groups(random, world, count, methods)
    groups = np.repeat(np.arange(count), sizes)
    targets = random.random((len(groups), 3)) < [0.2, 0.3, 0.5]

    def estimate(separation: np.ndarray) -> Estimate:
        scores = random.normal(size=targets.shape) + (targets - 0.5) * separation[groups, None]
        return Estimate(
            lambda weights: known_mean(class_precisions(scores, targets, groups, weights)),
            groups,
            np.ones(len(groups)),
            len(groups),
        )

    return list(map(estimate, separations))


def simulate(simulation: Simulation, world: World, groups: int, repeats: int) -> tuple[float, float]:
    """The share of intervals that hold the truth, and of comparisons of equal methods that name a winner."""
    random = np.random.default_rng(groups)
    truth = simulation(random, world, 3000, 1)[0].score
    covered, wins = [], []
    for _ in range(repeats):
        first, second = simulation(random, world, groups, 2)
        if (interval := first.interval) and (difference := first.difference(second)):
            covered.append(interval[0] <= truth <= interval[1])
            wins.append(not difference[0] <= 0 <= difference[1])
    return float(np.mean(covered)), float(np.mean(wins))


def flattery(groups: int, methods: int, repeats: int) -> tuple[float, float]:
    """By how much the best of several equal methods beats the truth on average, as scored and as corrected."""
    random, world = np.random.default_rng(groups), World(1.5, 0.5, 0)
    truth = accuracy(random, world, 100_000, 1)[0].score
    runs = [accuracy(random, world, groups, methods) for _ in range(repeats)]
    best = [max(estimate.score for estimate in run) for run in runs]
    return float(np.mean(best) - truth), float(np.mean([corrected_best(run) for run in runs]) - truth)


def measure() -> Iterator[Row]:
    for simulation, groups in product([accuracy, timeline_f1, mean_average_precision], GROUPS):
        cover, wins = np.transpose([simulate(simulation, world, groups, REPEATS) for world in WORLDS])
        yield Row(
            f"{simulation.__name__}, {groups} groups: the worst of {len(WORLDS)} worlds",
            f"cover {cover.min():.1%}; false wins {wins.max():.1%}",
        )
    for groups in (2, 5, 30):
        scored, corrected = flattery(groups, 8, REPEATS)
        yield Row(
            f"The best of 8 equal methods, {groups} groups: points above the truth",
            f"corrected: {100 * corrected:+.1f}",
            f"as scored: {100 * scored:+.1f}",
        )
