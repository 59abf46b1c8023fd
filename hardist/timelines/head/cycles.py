"""The period and phase of a repeated movement, from the self-similarity of a recording's poses.

Each pose is compared only with others of the same recording, and the distances are divided by their local mean. So the
cues are much the same for a new person, view or pace. Time is in steps.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hardist.core.compiled import compiled

LONGEST_PERIOD = 96
_PERIODS = np.unique(np.rint(np.geomspace(3, LONGEST_PERIOD, 32)).astype(int))
_EXTRA_REACH = 15
"""A period is judged over a window of its own length, and so many more steps on each side."""
_BLUR_REACH = 4
CYCLE_REACH = LONGEST_PERIOD + LONGEST_PERIOD // 2 + _EXTRA_REACH + _BLUR_REACH
"""The cues depend on no pose further from their step than this."""
_JITTER = np.float32(0.005)
"""A joint's movement that counts as none, for a body of `BODY_SIZE`."""
_LONG_PERIOD_COST, _SOFTNESS = 0.1, 0.02
_PHASES = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.5, 2])
"""Each pose is compared with those that lie so many periods before and after it."""


class CycleTrack(NamedTuple):
    """What the search needs to know of the cycles at each step."""

    periods: np.ndarray
    """(steps,) the length of the cycle that the movement goes through, in steps."""
    returns: np.ndarray
    """(steps, LONGEST_PERIOD) how far the pose is from that 1, 2, ... steps later, relative to those in between."""

    def take(self, steps: slice) -> Self:
        return type(self)(self.periods[steps], self.returns[steps])


def cycle_cues(posture: np.ndarray) -> tuple[list[np.ndarray], CycleTrack]:
    """Describe the cycle that (steps, J, D) poses go through. Returns blocks of cues, and a track for the search.

    Examples
    --------
    >>> swing = np.sin(np.arange(200) * 2 * np.pi / 20)
    >>> _, track = cycle_cues(swing.reshape(-1, 1, 1))
    >>> round(float(track.periods[100]))
    20
    """
    steps = np.arange(len(posture))
    poses = (posture.reshape(len(steps), -1) / np.sqrt(posture.shape[1])).astype(np.float32)
    poses = gaussian_filter1d(poses, 1, axis=0, mode="nearest", radius=_BLUR_REACH)

    # These are (steps, lags), and column 0 is a lag of 1.
    ahead, behind = _lagged_distances(poses, LONGEST_PERIOD)
    distances = (ahead + behind) / 2
    lags = np.arange(1, LONGEST_PERIOD + 1, dtype=np.float32)
    within_lag = distances.cumsum(axis=1) / lags
    returns = np.minimum(ahead / (ahead.cumsum(axis=1) / lags + _JITTER), 2)

    # After a period the pose is back, and after half of one it is far away. A multiple of the period fails the second.
    reaches = _PERIODS // 2 + _EXTRA_REACH
    after_period = _moving_means(distances[:, _PERIODS - 1], reaches)
    after_half = _moving_means(distances[:, _PERIODS // 2 - 1] + distances[:, (_PERIODS - 1) // 2], reaches) / 2
    mismatch = (after_period + _JITTER) / (after_half + _JITTER)
    log_periods = np.log(_PERIODS)
    costs = mismatch + _LONG_PERIOD_COST * log_periods
    weights = np.exp((costs.min(axis=1, keepdims=True) - costs) / _SOFTNESS)
    weights /= weights.sum(axis=1, keepdims=True)
    log_period = weights @ log_periods
    doubt = np.sqrt(np.vecdot(weights, np.square(log_periods - log_period[:, None])))
    periods = np.exp(log_period)

    # How far the poses swing, at each time scale and at that of the period.
    swings = _moving_means(within_lag[:, _PERIODS - 1], _PERIODS // 2) + _JITTER
    swing = np.vecdot(weights, swings)[:, None]
    log_swings = np.log(swings[:, ::5])

    def at_phases(by_lag: np.ndarray, phases: np.ndarray) -> np.ndarray:
        columns = np.rint(periods[:, None] * phases).astype(int).clip(1, LONGEST_PERIOD) - 1
        return np.asarray(np.minimum(by_lag[steps[:, None], columns] / swing, 3))

    mean_pose = _moving_means(poses, np.rint(periods[:, None] / 2).astype(int))
    blocks = [
        log_period[:, None].repeat(3, axis=1),
        np.column_stack([np.vecdot(weights, mismatch), doubt]),
        np.column_stack([log_swings, np.log(swing)]),
        np.diff(log_swings, axis=1),
        np.column_stack([at_phases(ahead, _PHASES), at_phases(behind, _PHASES)]),
        at_phases(within_lag, np.array([0.5, 1])),  # It is low at the end of the swing where the body rests.
        (poses - mean_pose) / swing,
    ]
    return blocks, CycleTrack(periods.astype(np.float32), returns.astype(np.float32))


def _moving_means(values: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Average (steps, columns) values over time. `reaches` gives the steps on each side, by column or by step."""
    most = int(reaches.max())
    sums = np.pad(values, [(most + 1, most), (0, 0)], mode="edge").cumsum(axis=0, dtype=np.float64)
    rows, columns = np.arange(len(values))[:, None] + most, np.arange(values.shape[1])
    return np.asarray((sums[rows + reaches + 1, columns] - sums[rows - reaches, columns]) / (2 * reaches + 1))


@compiled
def _lagged_distances(poses: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Measure how far each pose is from those 1 to `lags` steps later, and earlier. The first and last poses hold."""
    steps = len(poses)
    ahead, behind = np.empty((steps, lags), np.float32), np.empty((steps, lags), np.float32)
    for step in range(steps):
        for lag in range(1, lags + 1):
            later, squares = min(step + lag, steps - 1), np.float32(0)
            for axis in range(poses.shape[1]):
                squares += (poses[later, axis] - poses[step, axis]) ** 2
            ahead[step, lag - 1] = np.sqrt(squares)
        for lag in range(1, lags + 1):
            earlier = max(step - lag, 0)
            behind[step, lag - 1] = ahead[earlier, step - earlier - 1] if step else 0
    return ahead, behind
