"""How well found segments match labelled ones (Lea et al. 2017). Segments of different actions may overlap."""

import numpy as np

from hardist.core.segments import Segments


def edit_score(truth: Segments, found: Segments) -> float:
    """1 less the Levenshtein distance between the two orders of actions, as a share of the longer.

    Examples
    --------
    >>> edit_score(Segments.of([0, 5], [5, 9], [0, 1]), Segments.of([0], [9], [1]))
    0.5
    """
    steps, order = np.arange(len(found) + 1), found.sorted().label
    distances = steps
    for label in truth.sorted().label:
        reached = np.append(distances[0] + 1, np.minimum(distances[1:] + 1, distances[:-1] + (order != label)))
        distances = np.minimum.accumulate(reached - steps) + steps
    return 1 - float(distances[-1]) / max(len(truth), len(found), 1)


def overlapping(truth: Segments, found: Segments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every pair of a true and a found segment that share frames, whatever their actions.

    Returns
    -------
    true_rows, found_rows, shared : (pairs,) int
        Their positions, and how many frames they share.
    """
    order = np.argsort(truth.start, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(truth.end[order]), found.start, "right")
    counts = (np.searchsorted(truth.start[order], found.end) - firsts).clip(min=0)
    own = np.repeat(np.arange(len(found)), counts)
    true = order[np.arange(len(own)) + (firsts - counts.cumsum() + counts)[own]]
    shared = np.minimum(truth.end[true], found.end[own]) - np.maximum(truth.start[true], found.start[own])
    return true[shared > 0], own[shared > 0], shared[shared > 0]


def matches(truth: Segments, found: Segments, *, overlap: float, any_action: bool = False) -> np.ndarray:
    """Pair found segments with labelled ones.

    Each found segment claims the true one that it overlaps most, and a true one counts once, for its best claim.

    Parameters
    ----------
    overlap
        The least share of their union that the two must have in common.
    any_action
        Whether they may differ in their action.

    Returns
    -------
    pairs : (matches, 2) int
        Rows of `truth` and of `found`.

    Examples
    --------
    >>> matches(Segments.of([0], [10]), Segments.of([0, 3], [3, 9]), overlap=0.5).tolist()
    [[0, 1]]
    """
    true, own, shared = overlapping(truth, found)
    shares = shared / (truth.lengths[true] + found.lengths[own] - shared)
    fitting = np.flatnonzero((shares >= overlap) & (any_action | (truth.label[true] == found.label[own])))
    pairs = fitting[np.argsort(-shares[fitting], kind="stable")]
    pairs = pairs[np.sort(np.unique(own[pairs], return_index=True)[1])]
    pairs = pairs[np.unique(true[pairs], return_index=True)[1]]
    return np.column_stack([true[pairs], own[pairs]])


def agreeing_frames(truth: Segments, found: Segments, frames: int) -> np.ndarray:
    """(frames,) bool: whether the two have just the same actions, or none, in each frame."""
    agree = np.ones(frames, bool)
    for label in np.union1d(truth.label, found.label):
        agree &= truth[truth.label == label].covered(frames) == found[found.label == label].covered(frames)
    return agree
