"""From evidence for each frame to a timeline, by dynamic programming over HMM states (Yang et al. 2019)."""

import numpy as np

from hardist.core.compiled import compiled
from hardist.core.segments import Segments
from hardist.learning.hmm import Chains


def near_cuts(timeline: Segments, radius: int) -> np.ndarray:
    """Mark the frames within `radius` of a cut between two segments of a timeline without gaps, as (frames,) bool."""
    near = np.zeros(timeline.end[-1], bool)
    for cut in timeline.start[1:]:
        near[max(cut - radius, 0) : cut + radius + 1] = True
    return near


def best_timeline(
    emissions: np.ndarray, chains: Chains, *, penalty: float, allowed: np.ndarray | None = None
) -> Segments:
    """Find the timeline with the greatest total log-likelihood, minus `penalty` for each segment.

    `emissions` is (frames, states). Each segment passes through all the states of its class, and a class may follow
    itself. With `allowed`, (frames,) bool, segments start only on those frames: this moves and labels the cuts that
    a window proposed. Without it the search is exact. Time is linear, and the search keeps two numbers a frame.
    """
    # Too short for any class, so the best class overall gets every frame.
    if len(emissions) < np.diff(chains.first).min():
        totals = np.maximum.reduceat(emissions, chains.first[:-1], axis=1).sum(axis=0)
        return Segments.runs(np.full(len(emissions), totals.argmax()))
    allowed = np.ones(len(emissions), bool) if allowed is None else allowed
    starts, labels = _best_endings(np.ascontiguousarray(emissions, dtype=np.float32), *chains, float(penalty), allowed)
    segments = []
    end = len(emissions)
    while end:
        segments.append((starts[end - 1], end, labels[end - 1]))
        end = starts[end - 1]
    return Segments.of(*zip(*segments[::-1], strict=True))


@compiled
def _best_endings(
    emissions: np.ndarray, first: np.ndarray, stay: np.ndarray, leave: np.ndarray, penalty: float, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find, for each frame, the start and class of the last segment of the best timeline that ends there."""
    starts, labels = np.zeros(len(emissions), np.int64), np.zeros(len(emissions), np.int64)
    best = np.full(len(stay), -np.inf)
    since = np.zeros(len(stay), np.int64)
    ended = 0.0
    for t in range(len(emissions)):
        entry = ended - penalty if t == 0 or allowed[t] else -np.inf
        ended = -np.inf
        for c in range(len(first) - 1):
            head, tail = first[c], first[c + 1] - 1
            for s in range(tail, head - 1, -1):
                kept = best[s] + stay[s]
                moved = entry if s == head else best[s - 1] + leave[s - 1]
                if moved > kept:
                    since[s] = t if s == head else since[s - 1]
                best[s] = max(kept, moved) + emissions[t, s]
            if best[tail] + leave[tail] > ended:
                ended = best[tail] + leave[tail]
                starts[t] = since[tail]
                labels[t] = c
    return starts, labels
