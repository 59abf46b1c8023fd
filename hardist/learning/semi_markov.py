"""The best timeline under a semi-Markov model, which scores whole segments and so knows how long actions last."""

import numpy as np

from hardist.core.compiled import compiled
from hardist.core.segments import Segments

_NEVER = -1e30


def best_segments(
    gains: np.ndarray, *, starts: np.ndarray, ends: np.ndarray, durations: np.ndarray, transitions: np.ndarray
) -> Segments:
    """The segments, none overlapping another, whose scores have the greatest sum. Background scores 0.

    Time is linear in the steps, and the search keeps six bytes for each step and class.

    Parameters
    ----------
    gains : (steps, classes)
        What a step is worth in a segment of each class.
    starts, ends : (steps + 1,)
        What it is worth to start a segment at each step, and to end one just before it.
    durations : (classes, longest)
        What each length from 1 is worth. Longer segments score as the longest.
    transitions : (classes + 1, classes)
        What a class is worth after another, with or without a pause between them. The last row is for the first.

    Examples
    --------
    >>> gains, flat = np.array([[-1.0], [2], [-1], [2], [-3]]), np.zeros(6)
    >>> found = best_segments(gains, starts=flat - 1.5, ends=flat, durations=[[0]], transitions=[[0], [0]])
    >>> found.start.tolist(), found.end.tolist()
    ([1], [4])
    """
    small = (np.ascontiguousarray(array, np.float64) for array in (starts, ends, np.fliplr(durations), transitions))
    start, end, label = _search(np.ascontiguousarray(gains, np.float32), *small)[::-1].T
    return Segments.of(start, end, label)


@compiled
def _search(
    gains: np.ndarray, starts: np.ndarray, ends: np.ndarray, longest_first: np.ndarray, transitions: np.ndarray
) -> np.ndarray:
    """Rows of start, end and class, the last segment first."""
    steps, (classes, longest) = len(gains), longest_first.shape
    best = np.full(classes + 1, _NEVER)  # By the class of the last segment so far, or none.
    best[classes] = 0
    summed = np.zeros(classes)
    # The worth of having opened a segment at each recent step. It is written twice, so that they lie in one run.
    opened = np.full((classes, 2 * longest), _NEVER)
    oldest, oldest_start = np.full(classes, _NEVER), np.zeros(classes, np.int64)
    preceded = np.empty((steps, classes), np.int16)
    began = np.full((steps + 1, classes), -1, np.int32)  # Only where a segment that ends here beats all before it.

    for step in range(steps):
        slot = step % longest
        for c in range(classes):
            last = classes
            for other in range(classes):
                if best[other] + transitions[other, c] > best[last] + transitions[last, c]:
                    last = other
            preceded[step, c] = last
            opened[c, slot] = opened[c, slot + longest] = best[last] + transitions[last, c] + starts[step] - summed[c]
        for c in range(classes):
            summed[c] += gains[step, c]
            recent = opened[c, slot + 1 : slot + 1 + longest]
            if recent[0] > oldest[c]:
                oldest[c], oldest_start[c] = recent[0], step + 1 - longest
            worth, start = oldest[c] + longest_first[c, 0], oldest_start[c]
            for age in range(1, longest):
                if recent[age] + longest_first[c, age] > worth:
                    worth, start = recent[age] + longest_first[c, age], step + 1 - longest + age
            worth += summed[c] + ends[step + 1]
            if worth > best[c]:
                best[c], began[step + 1, c] = worth, start

    found, count = np.empty((steps, 3), np.int32), 0
    end, label = steps, int(best.argmax())
    while label < classes:
        while began[end, label] < 0:
            end -= 1
        start = began[end, label]
        found[count, 0], found[count, 1], found[count, 2] = start, end, label
        end, label, count = start, preceded[start, label], count + 1
    return found[:count]
