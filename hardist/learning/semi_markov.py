"""The best timeline under a semi-Markov model, which scores whole segments and so knows how long actions last."""

from typing import NamedTuple

import numpy as np

from hardist.core.compiled import compiled
from hardist.core.segments import Segments

_NEVER = -1e30


class Cycles(NamedTuple):
    """A second measure of a segment's length, which follows the pace of the movement.

    A segment of `r` times its class's usual number of cycles loses `weight * (r - 1)**2 / r`, and gains its closure.
    """

    elapsed: np.ndarray
    """(steps + 1,) the cycles that have gone by before each step. It rises strictly."""
    usual: np.ndarray
    """(classes,) the cycles in a segment, or 0 for a class that is not measured so."""
    weight: float
    closures: np.ndarray
    """(steps, longest) what a segment is worth by its first step and its length from 1."""


def best_segments(
    gains: np.ndarray,
    *,
    starts: np.ndarray,
    ends: np.ndarray,
    durations: np.ndarray,
    transitions: np.ndarray,
    cycles: Cycles | None = None,
) -> Segments:
    """Find the segments, none overlapping another, whose scores have the greatest sum. Background scores 0.

    Time is linear in the steps, and the search keeps six bytes for each step and class.

    Parameters
    ----------
    gains : (steps, classes)
        What a step is worth in a segment of each class.
    starts, ends : (steps + 1,)
        What it is worth to start a segment at each step, and to end one just before it.
    durations : (classes, longest)
        What each length from 1 is worth. Longer segments score as the longest, and a class with `cycles` has none.
    transitions : (classes + 1, classes)
        What a class is worth after another, with or without a pause between them. The last row is for the first.

    Examples
    --------
    >>> gains, flat = np.array([[-1.0], [2], [-1], [2], [-3]]), np.zeros(6)
    >>> found = best_segments(gains, starts=flat - 1.5, ends=flat, durations=[[0]], transitions=[[0], [0]])
    >>> found.start.tolist(), found.end.tolist()
    ([1], [4])
    """
    elapsed, usual, weight, closures = cycles or Cycles(np.zeros(1), np.zeros(len(durations)), 0, np.zeros((0, 0)))
    # Rows before the first let the search look back by the longest length from any step.
    elapsed = np.pad(elapsed, (np.shape(durations)[1], 0))
    arrays = (starts, ends, np.fliplr(durations), transitions, elapsed, usual)
    doubles = (np.ascontiguousarray(array, np.float64) for array in arrays)
    gains, closures = (np.ascontiguousarray(array, np.float32) for array in (gains, closures))
    start, end, label = _search(gains, closures, float(weight), *doubles)[::-1].T
    return Segments.of(start, end, label)


@compiled
def _search(
    gains: np.ndarray,
    closures: np.ndarray,
    cycle_weight: float,
    starts: np.ndarray,
    ends: np.ndarray,
    longest_first: np.ndarray,
    transitions: np.ndarray,
    elapsed: np.ndarray,
    usual_cycles: np.ndarray,
) -> np.ndarray:
    """Run the Viterbi search. Returns rows of start, end and class, the last segment first."""
    steps = len(gains)
    (classes, longest) = longest_first.shape
    best = np.full(classes + 1, _NEVER)  # By the class of the last segment so far, or none.
    best[classes] = 0
    summed, length_scores = np.zeros(classes), longest_first.copy()
    # The worth of having opened a segment at each recent step. It is written twice, so that they lie in one run.
    opened = np.full((classes, 2 * longest), _NEVER)
    oldest, oldest_start = np.full(classes, _NEVER), np.zeros(classes, np.int64)
    preceded = np.empty((steps, classes), np.int16)
    began = np.full((steps + 1, classes), -1, np.int32)  # Only where a segment that ends here beats all before it.

    for step in range(steps):
        slot = step % longest
        # Open a segment of each class here, after the best that can come before it.
        for c in range(classes):
            last = classes
            for other in range(classes):
                if best[other] + transitions[other, c] > best[last] + transitions[last, c]:
                    last = other
            preceded[step, c] = last
            opened[c, slot] = opened[c, slot + longest] = best[last] + transitions[last, c] + starts[step] - summed[c]
        # Close the best open segment of each class.
        for c in range(classes):
            summed[c] += gains[step, c]
            recent, scores = opened[c, slot + 1 : slot + 1 + longest], length_scores[c]
            if usual_cycles[c]:
                then, now = elapsed[step + 1 : step + 1 + longest], elapsed[step + 1 + longest]
                for age in range(longest):
                    ratio = (now - then[age]) / usual_cycles[c]
                    closure = closures[max(step + 1 - longest + age, 0), longest - 1 - age]
                    scores[age] = longest_first[c, age] + closure - cycle_weight * (ratio - 1) ** 2 / ratio
            if usual_cycles[c] or recent[0] > oldest[c]:
                oldest[c], oldest_start[c] = recent[0], step + 1 - longest
            worth, start = oldest[c] + scores[0], oldest_start[c]
            for age in range(1, longest):
                if recent[age] + scores[age] > worth:
                    worth, start = recent[age] + scores[age], step + 1 - longest + age
            worth += summed[c] + ends[step + 1]
            if worth > best[c]:
                best[c], began[step + 1, c] = worth, start

    found = np.empty((steps, 3), np.int32)
    count = 0
    end = steps
    label = int(best.argmax())
    while label < classes:
        while began[end, label] < 0:
            end -= 1
        start = began[end, label]
        found[count, 0], found[count, 1], found[count, 2] = start, end, label
        end = start
        label = preceded[start, label]
        count = count + 1
    return found[:count]
