"""Made-up totals, and seeded simulations of whole studies. The benchmarks use them too."""

import numpy as np

from hardist.timelines.totals.comparison import compare
from hardist.timelines.totals.sums import Totals

_BOUTS = {"sit": 40, "talk": 8, "fall": 0.7}
"""The mean count of a common, an occasional and a rare action in ten minutes. A bout lasts 2 s on average."""
_A_BOUT_ADDS = {"bouts": 1, "seconds": 2, "bouts_per_minute": 0.1, "share": 2 / 600, "mean_seconds": 0}


def recording(name, bouts, seconds=None, seen=600.0, actions=tuple(_BOUTS), **columns):
    bouts = np.atleast_1d(bouts)
    seconds = 2.0 * bouts if seconds is None else np.atleast_1d(seconds)
    actions, unknown = actions[: len(bouts)], np.full(len(bouts), np.nan)
    return Totals(str(name), f"/{name}", None, columns, actions, 0, seen, seen, None, bouts, seconds, unknown, unknown)


def joint_coverage(first, second, *, paired, studies, effect=1.5):
    """Give the share of studies, with so many units a side, in which every interval holds its true difference.

    Units differ in liveliness, which skews their totals. The second condition has `effect` times as many bouts.
    """
    rng, rates = np.random.default_rng(0), np.array(list(_BOUTS.values()))

    def units(prefix, liveliness, factor):
        bouts = rng.poisson(rates * liveliness * factor)
        return {f"{prefix}{n}": [recording(n, row, rng.gamma(row, 2))] for n, row in enumerate(bouts)}

    def all_hold():
        liveliness = rng.gamma(4, 1 / 4, (first + second, len(rates)))
        treated = units("a", liveliness[:first], effect) if paired else units("b", liveliness[first:], effect)
        rows = compare({"control": units("a", liveliness[:first], 1), "treated": treated}).rows
        return all(
            row.low is None or row.low <= (effect - 1) * _BOUTS[row.action] * _A_BOUT_ADDS[row.measure] <= row.high
            for row in rows
        )

    return np.mean([all_hold() for _ in range(studies)])
