"""Dynamic time warping (DTW) onto a nominal curve, which removes differences in pace (Vemulapalli et al. 2014).

The cost is the squared Euclidean distance between frames, and the steps are (1, 1), (1, 0) and (0, 1).
"""

import numpy as np

from hardist.core.compiled import compiled


def warp_paths(curves: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Align (n, S, d) curves with a (T, d) nominal curve.

    Returns (n, T): for each nominal frame, the closest of the curve's frames that are matched to it.
    """
    # One product for each curve, so that rounding, and with it a near tie, does not depend on the other curves.
    costs = curves @ np.ascontiguousarray(-2 * nominal.T)
    costs += np.vecdot(curves, curves)[:, :, None] + np.vecdot(nominal, nominal)
    return _match(costs.astype(np.float32, copy=False))


def warp(curves: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Warp curves to the pace of the nominal curve, giving (n, T, d)."""
    return curves[np.arange(len(curves))[:, None], warp_paths(curves, nominal)]


def nominal_curve(curves: np.ndarray, *, rounds: int = 25) -> np.ndarray:
    """Average (n, T, d) curves under warping into a (T, d) curve, starting from the one nearest their mean."""
    flat = curves.reshape(len(curves), -1)
    nominal = curves[np.argmin(np.vecdot(flat, flat) - 2 * flat @ flat.mean(axis=0))]
    for _ in range(rounds):
        previous = nominal
        nominal = warp(curves, nominal).mean(axis=0)
        if np.array_equal(previous, nominal):
            break
    return nominal


@compiled
def _match(costs: np.ndarray) -> np.ndarray:
    count, frames, nominal_frames = costs.shape
    matches = np.empty((count, nominal_frames), np.int64)
    total = np.full((frames + 1, nominal_frames + 1), np.inf)
    total[0, 0] = 0
    for curve in range(count):
        cost, match = costs[curve], matches[curve]
        for i in range(frames):
            for j in range(nominal_frames):
                total[i + 1, j + 1] = cost[i, j] + min(total[i, j], total[i, j + 1], total[i + 1, j])
        i, j = frames - 1, nominal_frames - 1
        match[j] = i
        while i or j:
            both, back_in_curve, back_in_nominal = total[i, j], total[i, j + 1], total[i + 1, j]
            if i and (j == 0 or back_in_curve < min(both, back_in_nominal)):
                i -= 1
                if cost[i, j] <= cost[match[j], j]:
                    match[j] = i
            else:
                if i and both <= back_in_nominal:
                    i -= 1
                j -= 1
                match[j] = i
    return matches
