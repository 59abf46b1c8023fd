"""How well one timeline matches another (Lea et al. 2017).

Timelines are (n, 3) arrays of start, end and class, in order of time, without overlaps, and without background.
"""

import numpy as np

BACKGROUND = -1


def frame_labels(timeline: np.ndarray, frames: int) -> np.ndarray:
    """(frames,) the class of each frame, or `BACKGROUND`. Where segments do overlap, the later row wins."""
    labels = np.full(frames, BACKGROUND)
    for start, end, label in timeline:
        labels[start:end] = label
    return labels


def edit_score(truth: np.ndarray, found: np.ndarray) -> float:
    """1 less the Levenshtein distance between the two orders of actions, as a share of the longer."""
    steps = np.arange(len(found) + 1)
    distances = steps
    for label in truth[:, 2]:
        reached = np.append(distances[0] + 1, np.minimum(distances[1:] + 1, distances[:-1] + (found[:, 2] != label)))
        distances = np.minimum.accumulate(reached - steps) + steps
    return 1 - float(distances[-1]) / max(len(truth), len(found), 1)


def matches(truth: np.ndarray, found: np.ndarray, *, overlap: float) -> np.ndarray:
    """(m, 2) rows of `truth` and of `found` that agree in class, and in at least `overlap` of their union.

    Each found segment claims the true one that it overlaps most, and a true one counts once, for its best claim.
    """
    claims: dict[int, tuple[float, int]] = {}
    firsts, lasts = np.searchsorted(truth[:, 1], found[:, 0], "right"), np.searchsorted(truth[:, 0], found[:, 1])
    for row, (start, end, label) in enumerate(found):
        starts, ends, labels = truth[firsts[row] : lasts[row]].T
        shared = (np.minimum(ends, end) - np.maximum(starts, start)) * (labels == label)
        shares = shared / (np.maximum(ends, end) - np.minimum(starts, start))
        if shares.max(initial=0) >= overlap:
            claimed = int(firsts[row] + shares.argmax())
            claims[claimed] = max(claims.get(claimed, (0, 0)), (shares.max(), row))
    return np.array([(claimed, row) for claimed, (_, row) in claims.items()], dtype=int).reshape(-1, 2)
