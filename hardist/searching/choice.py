"""Active learning for clips: choose those that stand for many of which the model is unsure."""

import heapq

import numpy as np

from hardist.learning.cosine import unit_rows

_POOL_FACTOR = 16
_LARGEST_POOL = 10_000
"""The choice is made among the least certain: `_POOL_FACTOR` times the number wanted, up to `_LARGEST_POOL`."""


def margins(scores: np.ndarray, *, multilabel: bool) -> np.ndarray:
    """Say how far each row of log odds is from another answer."""
    if multilabel:
        return np.asarray(np.abs(scores).min(axis=1))
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.asarray(best - second)


def uncertain_and_varied(margin: np.ndarray, vectors: np.ndarray, *, count: int) -> np.ndarray:
    """Pick by greedy facility location, in which a candidate counts for more the less certain it is.

    Each pick is the candidate that most raises the weighted sum, over all, of the cosine to the nearest pick. So a
    near repeat of a pick adds nothing, and a lone outlier little.

    Parameters
    ----------
    margin : (n,) float
        Lower for less certain.
    vectors : (n, d) float
    count : int

    Returns
    -------
    (min(count, n),) int
        Positions, the most useful first.

    Examples
    --------
    >>> vectors = np.array([[1.0, 0], [1, 0], [0, 1], [-1, -1]])
    >>> uncertain_and_varied(np.array([0.1, 0.2, 0.3, 9]), vectors, count=2).tolist()
    [0, 2]
    """
    pool = np.argsort(margin, kind="stable")[: max(min(_POOL_FACTOR * count, _LARGEST_POOL), 2 * count)]
    points = unit_rows(vectors[pool] - vectors.mean(axis=0, dtype=np.float32))
    weights = np.linspace(1, 0, len(pool), endpoint=False, dtype=np.float32) ** 3
    covered = np.zeros(len(pool), np.float32)

    def gains(rows: np.ndarray) -> np.ndarray:
        return np.asarray((rows @ points.T - covered).clip(min=0) @ weights)

    first = np.concatenate([gains(rows) for rows in np.array_split(points, len(points) // 512 + 1)])
    # A gain can only fall, so one that is still the largest after it is brought up to date is the true largest.
    queue = sorted((-float(gain), candidate, 0) for candidate, gain in enumerate(first))
    picks: list[int] = []
    while queue and len(picks) < count:
        _, candidate, picks_then = heapq.heappop(queue)
        if picks_then == len(picks):
            picks.append(candidate)
            np.maximum(covered, points @ points[candidate], out=covered)
        else:
            heapq.heappush(queue, (-float(gains(points[candidate])), candidate, len(picks)))
    return np.asarray(pool[picks])
