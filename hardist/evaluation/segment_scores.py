"""How well found segments match labelled ones (Lea et al. 2017). Segments of different actions may overlap."""

from collections.abc import Iterable

import numpy as np

from hardist.core.segments import Segments

_CHANCE_SHIFTS = (0.19, 0.37, 0.53, 0.71, 0.83)
"""Shares of a recording. They are uneven, so that they do not fall in step with a repeated action."""


def edit_score(truth: Segments, found: Segments) -> float:
    """Compute the edit score: 1 minus the Levenshtein distance of the two orders of actions, over the longer's length.

    Examples
    --------
    >>> edit_score(Segments.of([0, 5], [5, 9], [0, 1]), Segments.of([0], [9], [1]))
    0.5
    """
    steps = np.arange(len(found) + 1)
    order = found.sorted().label
    distances = steps
    for label in truth.sorted().label:
        reached = np.append(distances[0] + 1, np.minimum(distances[1:] + 1, distances[:-1] + (order != label)))
        distances = np.minimum.accumulate(reached - steps) + steps
    return 1 - float(distances[-1]) / max(len(truth), len(found), 1)


def overlapping(truth: Segments, found: Segments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List every pair of a true and a found segment that share frames, whatever their actions.

    Returns
    -------
    true_rows, found_rows, shared : (pairs,) int
        Their positions, and how many frames they share.
    """
    order = np.argsort(truth.start, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(truth.end[order]), found.start, "right")
    counts = (np.searchsorted(truth.start[order], found.end) - firsts).clip(min=0)
    found_rows = np.repeat(np.arange(len(found)), counts)
    true_rows = order[np.arange(len(found_rows)) + (firsts - counts.cumsum() + counts)[found_rows]]
    ends = np.minimum(truth.end[true_rows], found.end[found_rows])
    shared = ends - np.maximum(truth.start[true_rows], found.start[found_rows])
    return true_rows[shared > 0], found_rows[shared > 0], shared[shared > 0]


def matches(
    truth: Segments, found: Segments, *, overlap: float, any_action: bool = False, by_probability: bool = False
) -> np.ndarray:
    """Pair found segments with labelled ones.

    Each found segment claims the true one with which it has the highest IoU (intersection over union). A true one
    counts once, for the claim with the highest IoU.

    Parameters
    ----------
    overlap
        The least IoU of a pair.
    any_action
        Whether they may differ in their action.
    by_probability
        Whether a true segment goes to its most probable claim instead. The pairs that are left after a threshold on
        the probability are then those that the remaining segments would give.

    Returns
    -------
    pairs : (matches, 2) int
        Rows of `truth` and of `found`.

    Examples
    --------
    >>> matches(Segments.of([0], [10]), Segments.of([0, 3], [3, 9]), overlap=0.5).tolist()
    [[0, 1]]
    """
    true_rows, found_rows, shared = overlapping(truth, found)
    iou = shared / (truth.lengths[true_rows] + found.lengths[found_rows] - shared)
    fitting = np.flatnonzero((iou >= overlap) & (any_action | (truth.label[true_rows] == found.label[found_rows])))
    pairs = fitting[np.argsort(-iou[fitting], kind="stable")]
    pairs = pairs[np.sort(np.unique(found_rows[pairs], return_index=True)[1])]
    if by_probability:
        pairs = pairs[np.argsort(-found.probability[found_rows[pairs]], kind="stable")]
    pairs = pairs[np.unique(true_rows[pairs], return_index=True)[1]]
    return np.column_stack([true_rows[pairs], found_rows[pairs]])


def chance_f1(recordings: Iterable[tuple[Segments, Segments, np.ndarray]], *, overlap: float = 0.5) -> float | None:
    """Give the F1 that the found segments get at the wrong times: shifted circularly within the annotated frames.

    Each recording is its true segments, its found ones, and (frames,) whether each frame is annotated.

    Examples
    --------
    >>> bout = Segments.of([10], [20])
    >>> chance_f1([(bout, bout, np.ones(100, bool))])
    0.0
    """
    hits = segments = 0
    for truth, found, annotated in recordings:
        place = np.append(0, annotated.cumsum())
        truth = Segments.of(place[truth.start], place[truth.end], truth.label)
        lengths = place[found.end] - place[found.start]
        for shift in _CHANCE_SHIFTS:
            start = (place[found.start] + round(shift * place[-1])) % max(place[-1], 1)
            hits += 2 * len(matches(truth, Segments.of(start, start + lengths, found.label), overlap=overlap))
            segments += len(truth) + len(found)
    return hits / segments if segments else None


def agreeing_frames(truth: Segments, found: Segments, frames: int) -> np.ndarray:
    """Say for each frame whether the two have just the same actions in it, or none."""
    agree = np.ones(frames, bool)
    for label in np.union1d(truth.label, found.label):
        agree &= truth[truth.label == label].covered(frames) == found[found.label == label].covered(frames)
    return agree
