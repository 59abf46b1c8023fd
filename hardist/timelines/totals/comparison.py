"""Conditions compared: the difference in each action's totals, with intervals that hold for all rows together.

The unit is the group if there is one, and otherwise the recording. Conditions are compared by Welch's t, or by the
paired t if they were measured on the same units, at a level that Bonferroni's correction shares among the rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hardist.timelines.totals.sums import Totals

LEVEL = 0.95
FEWEST_UNITS = 3
"""On each side, for an interval."""
MEASURES = ("bouts", "seconds", "bouts_per_minute", "share", "mean_seconds")
RATES = {"bouts_per_minute": "bouts", "share": "seconds"}
"""Each rate, and the total that says the same in recordings of one length."""

Units = Mapping[str, np.ndarray]
"""By the name of each unit, its (actions, measures) values in one condition."""


class Difference(NamedTuple):
    """One action's measure in two conditions. `difference` is the second less the first."""

    action: str
    measure: str
    first: str
    second: str
    mean_first: float | None
    mean_second: float | None
    difference: float | None
    low: float | None
    high: float | None
    units_first: int
    units_second: int
    paired: bool

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


@dataclass(frozen=True, eq=False)
class Comparison:
    conditions: Mapping[str, Units]
    rows: Sequence[Difference]
    mean_seconds_seen: Mapping[str, float]
    """By condition, of a timeline."""
    equal_lengths: bool
    """Whether every timeline was seen for the same time."""


class _Estimate(NamedTuple):
    """A difference before the level of its interval is known. With too few units it has no standard error."""

    row: Difference
    standard_error: float = 0
    degrees_of_freedom: float = 0


def compare(conditions: Mapping[str, Mapping[str, Sequence[Totals]]]) -> Comparison:
    """Compare every two conditions. Each has, by the name of each unit, the totals of that unit's timelines."""
    members = {name: list(chain.from_iterable(units.values())) for name, units in conditions.items()}
    everything = list(chain.from_iterable(members.values()))
    values = {name: {unit: _unit_values(units[unit]) for unit in units} for name, units in conditions.items()}
    steps = _one_bout(everything)

    estimates = []
    for label, action in enumerate(everything[0].actions):
        for column, measure in enumerate(MEASURES):
            sides = {name: {unit: units[unit][label, column] for unit in units} for name, units in values.items()}
            estimates += [
                _estimate(action, measure, first, second, sides, steps[label, column])
                for first, second in combinations(conditions, 2)
            ]

    equal_lengths = bool(np.ptp([totals.seconds_seen for totals in everything]) < 1e-6)
    tested = [estimate.row.measure for estimate in estimates if estimate.standard_error]
    distinct = [measure for measure in tested if not (equal_lengths and measure in RATES)]
    tail = (1 - LEVEL) / 2 / max(len(distinct), 1)
    seen = {name: fmean(totals.seconds_seen for totals in timelines) for name, timelines in members.items()}
    return Comparison(values, [_with_interval(estimate, tail) for estimate in estimates], seen, equal_lengths)


def _unit_values(timelines: Sequence[Totals]) -> np.ndarray:
    """Give a unit's (actions, measures). Its bouts and seconds are the means of its timelines."""
    bouts = np.mean([totals.bouts for totals in timelines], axis=0)
    seconds = np.mean([totals.seconds for totals in timelines], axis=0)
    seen = np.mean([totals.seconds_seen for totals in timelines])
    mean_seconds = seconds / np.where(bouts, bouts, np.nan)
    return np.column_stack([bouts, seconds, 60 * bouts / seen, seconds / seen, mean_seconds])


def _one_bout(timelines: Sequence[Totals]) -> np.ndarray:
    """Give (actions, measures) by how much one more bout changes a typical timeline."""
    bouts, *_, mean_seconds = np.nan_to_num(_unit_values(timelines)).T
    seen, one = np.mean([totals.seconds_seen for totals in timelines]), np.sign(bouts)
    return np.column_stack([one, mean_seconds, 60 * one / seen, mean_seconds / seen, np.zeros_like(one)])


def _estimate(
    action: str, measure: str, first: str, second: str, sides: Mapping[str, Mapping[str, float]], step: float
) -> _Estimate:
    """Estimate one difference. `step` is the least by which two units can differ."""
    known = [{unit: value for unit, value in sides[name].items() if not np.isnan(value)} for name in (first, second)]
    in_both = sorted(known[0].keys() & known[1].keys())
    paired = 2 * len(sides[first].keys() & sides[second].keys()) > min(len(sides[first]), len(sides[second]))
    before, after = (np.array([side[unit] for unit in (in_both if paired else sorted(side))]) for side in known)

    mean_first, mean_second = (float(side.mean()) if len(side) else None for side in (before, after))
    difference = None if mean_first is None or mean_second is None else mean_second - mean_first
    row = Difference(
        action, measure, first, second, mean_first, mean_second, difference, None, None, len(before), len(after), paired
    )
    if min(len(before), len(after)) < FEWEST_UNITS:
        return _Estimate(row)

    # Small counts are often equal by chance, so a sample is taken to vary at least as if one unit were a step apart.
    samples = [after - before] if paired else [before, after]
    sizes = np.array([len(sample) for sample in samples])
    variances = np.maximum([sample.var(ddof=1) for sample in samples], step**2 / sizes) / sizes
    if variances.sum() < 1e-18:
        return _Estimate(row)

    # Welch's t claims too much when a small sample happens to vary little beside a large one. So the variances are
    # also taken to be equal, and the more cautious reading stands. With samples of one size that is Welch's.
    pooled = np.average(variances * sizes, weights=sizes - 1) / sizes
    degrees_of_freedom = min(parts.sum() ** 2 / np.sum(parts**2 / (sizes - 1)) for parts in (variances, pooled))
    return _Estimate(row, float(np.sqrt(max(variances.sum(), pooled.sum()))), float(degrees_of_freedom))


def _with_interval(estimate: _Estimate, tail: float) -> Difference:
    row = estimate.row
    if row.difference is None or not estimate.standard_error:
        return row
    margin = float(stdtrit(estimate.degrees_of_freedom, 1 - tail) * estimate.standard_error)
    return row._replace(low=row.difference - margin, high=row.difference + margin)
