"""Confidence intervals for scores on clips that come in groups."""

from collections.abc import Callable

import numpy as np

_Z = 1.959964
_MOST_WEIGHTS = 2_000_000


def bootstrap(statistic: Callable[[np.ndarray], np.ndarray], groups: np.ndarray, seed: int) -> np.ndarray:
    """`statistic(weights)` over redraws of whole groups; weights (draws, rows) say how often each row was drawn.

    Clips of one person are alike, so redrawing them one by one would give too narrow an interval. The same seed and
    groups give the same draws, which pairs the results of different methods.
    """
    _, members = np.unique(groups, return_inverse=True)
    count, random = members.max() + 1, np.random.default_rng(seed)
    draws, step = (1000 if len(groups) <= 5000 else 200), max(_MOST_WEIGHTS // len(groups), 1)
    chunks = (random.multinomial(count, np.full(count, 1 / count), min(step, draws - i)) for i in range(0, draws, step))
    return np.concatenate([statistic(chunk[:, members].astype(float)) for chunk in chunks])


def percentile_interval(samples: np.ndarray) -> tuple[float, float]:
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return float(low), float(high)


def score_interval(score: float, samples: np.ndarray, clips: int) -> tuple[float, float]:
    """The bootstrap's 95% interval for a share, widened to Wilson's for so many clips.

    With few groups, or no mistakes at all, the bootstrap alone would claim too much.
    """
    centre = (score + _Z**2 / (2 * clips)) / (1 + _Z**2 / clips)
    half = _Z * np.sqrt(max(score * (1 - score), 0) / clips + _Z**2 / (4 * clips**2)) / (1 + _Z**2 / clips)
    low, high = percentile_interval(samples)
    return float(max(min(low, centre - half), 0)), float(min(max(high, centre + half), 1))
