"""Left-to-right hidden Markov models, one for each class, in log space.

The states of all classes lie side by side, so `emissions` is one (frames, states) table of log-likelihoods. A path
through a class starts in its first state, stays or moves on by one at each frame, and ends by leaving its last.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hardist.core.compiled import compiled


class Chains(NamedTuple):
    """Class c owns states `first[c]` to `first[c + 1]`. `stay` and `leave` are each state's log-probabilities."""

    first: np.ndarray
    stay: np.ndarray
    leave: np.ndarray

    @classmethod
    def free(cls, classes: int) -> Self:
        """Make chains with one state for each class, which costs nothing to keep or to leave."""
        return cls(np.arange(classes + 1), np.zeros(classes), np.zeros(classes))

    @classmethod
    def counted(cls, first: np.ndarray, paths: Sequence[np.ndarray]) -> Self:
        """Estimate transitions from state paths, with add-one smoothing so that none is impossible."""
        frames = np.bincount(np.concatenate(paths), minlength=first[-1])
        visits = np.bincount(np.concatenate([np.unique(path) for path in paths]), minlength=first[-1])
        leaving = (visits + 1) / (frames + 2)
        return cls(first, np.log1p(-leaving), np.log(leaving))


def log_likelihoods(emissions: np.ndarray, chains: Chains) -> np.ndarray:
    """Compute (classes,) log p(frames | class) by the forward algorithm: -inf with more states than frames."""
    return _forward(np.ascontiguousarray(emissions, dtype=np.float32), *chains)


def align(emissions: np.ndarray, chains: Chains, label: int) -> np.ndarray:
    """Find one class's likeliest (frames,) states by Viterbi. Too few frames are spread evenly over its states."""
    first, end = chains.first[label : label + 2]
    if len(emissions) < end - first:
        return even_path(len(emissions), first, end)
    class_emissions = np.ascontiguousarray(emissions[:, first:end], dtype=np.float32)
    return first + _viterbi(class_emissions, chains.stay[first:end], chains.leave[first:end])


def even_path(frames: int, first: int, end: int) -> np.ndarray:
    """Share the frames equally among the states from `first` to `end`: the alignment that training starts from."""
    return first + (2 * np.arange(frames) + 1) * (end - first) // (2 * frames)


@compiled
def _forward(emissions: np.ndarray, first: np.ndarray, stay: np.ndarray, leave: np.ndarray) -> np.ndarray:
    totals = np.empty(len(first) - 1)
    alpha = np.full(len(stay), -np.inf)
    for c in range(len(totals)):
        head, tail = first[c], first[c + 1] - 1
        for t in range(len(emissions)):
            for s in range(tail, head, -1):
                alpha[s] = np.logaddexp(alpha[s] + stay[s], alpha[s - 1] + leave[s - 1]) + emissions[t, s]
            alpha[head] = (alpha[head] + stay[head] if t else 0.0) + emissions[t, head]
        totals[c] = alpha[tail] + leave[tail]
    return totals


@compiled
def _viterbi(emissions: np.ndarray, stay: np.ndarray, leave: np.ndarray) -> np.ndarray:
    frames, states = emissions.shape
    entered = np.zeros((frames, states), np.bool_)
    best = np.full(states, -np.inf)
    best[0] = emissions[0, 0]
    for t in range(1, frames):
        for s in range(states - 1, 0, -1):
            kept, moved = best[s] + stay[s], best[s - 1] + leave[s - 1]
            entered[t, s] = moved > kept
            best[s] = max(kept, moved) + emissions[t, s]
        best[0] += stay[0] + emissions[t, 0]
    path = np.empty(frames, np.int64)
    state = states - 1
    for t in range(frames - 1, -1, -1):
        path[t] = state
        state -= int(entered[t, state])
    return path
