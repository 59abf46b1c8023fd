"""The DBN-HMM: a network predicts the HMM state of each frame, and the HMMs realign the frames that it learns from.

An emission is the network's posterior divided by the state's prior (Bourlard and Morgan 1994).
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.segments import Segments
from hardist.learning.hmm import Chains, align, even_path
from hardist.methods.dbn_hmm import dbn

_BALANCE = 0.3
"""A frame is drawn in proportion to its state's count to the power of minus this, so that brief actions are learnt."""

_PRIOR_POWER = 0.6
"""A network that fits its training frames closely leans on the priors less than Bayes' rule assumes."""


class Hybrid(NamedTuple):
    """A trained model. The network reads `(rows - mean) / spread`."""

    mean: np.ndarray
    spread: np.ndarray
    network: list[dbn.Layer]
    lag: int
    log_priors: np.ndarray
    chains: Chains

    def emissions(self, rows: np.ndarray) -> np.ndarray:
        """Compute (frames, states) scaled log-likelihoods from the (frames, inputs) rows of one sequence."""
        padded = _padded((rows - self.mean) / self.spread, dbn.margin(self.network, self.lag))
        return dbn.log_posteriors(self.network, padded, lag=self.lag) - self.log_priors

    def to_arrays(self) -> Arrays:
        layers = {f"layer{depth}": layer._asdict() for depth, layer in enumerate(self.network)}
        arrays = {"mean": self.mean, "spread": self.spread, "lag": np.array(self.lag), "log_priors": self.log_priors}
        return arrays | nest(chains=self.chains._asdict(), **layers)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        depth = sum(name.endswith("/weights") for name in arrays)
        network = [dbn.Layer(**part(arrays, f"layer{d}")) for d in range(depth)]
        chains = Chains(**part(arrays, "chains"))
        return cls(arrays["mean"], arrays["spread"], network, int(arrays["lag"]), arrays["log_priors"], chains)


def fit_hybrid(
    sequences: Sequence[np.ndarray],
    timelines: Sequence[Segments],
    states: Sequence[int],
    *,
    hidden: Sequence[int],
    order: int,
    lag: int,
    pretraining_steps: int,
    steps: int,
    dropout: float,
    realignments: int,
    sharp_ends: bool,
    random: np.random.Generator,
) -> Hybrid:
    """Learn from (frames, inputs) `sequences`, each with a timeline in which background is a class.

    Class c gets `states[c]` states. Fine-tuning takes `steps` batches in all, between which the frames of each
    segment are realigned with its states `realignments` times. With `sharp_ends` the first and the last state start
    with one frame each, so that the network learns to point at the very frame where one action gives way to another.
    """
    first = np.cumsum([0, *states])
    network = dbn.random_network([sequences[0].shape[1], *hidden, first[-1]], order=order, random=random)
    margin = dbn.margin(network, lag)
    rows = np.concatenate([_padded(sequence, margin) for sequence in sequences])
    offsets = margin + np.cumsum([0, *(len(sequence) + 2 * margin for sequence in sequences[:-1])])
    segments = Segments.concatenate(map(Segments.shifted, timelines, offsets))
    mean, spread = rows.mean(axis=0), rows.std(axis=0)
    # An input that hardly varies, such as the direction of the hips, is not blown up to the size of the others.
    spread = np.hypot(spread, spread.mean() / 2) + np.float32(1e-6)
    rows -= mean
    rows /= spread

    dbn.pretrain(network, rows, lag=lag, steps=pretraining_steps, random=random)
    paths = [_first_path(end - start, first[label], first[label + 1], sharp_ends) for start, end, label, *_ in segments]
    steps_per_round = -(-steps // (realignments + 1))
    for remaining in range(realignments, -1, -1):
        targets = np.full(len(rows), dbn.UNLABELLED)
        targets[np.concatenate([np.arange(start, end) for start, end, *_ in segments])] = np.concatenate(paths)
        counts = 1 + np.bincount(np.concatenate(paths), minlength=first[-1])
        probabilities = (targets != dbn.UNLABELLED) * counts[targets] ** -_BALANCE
        probabilities /= probabilities.sum()
        dbn.fine_tune(
            network, rows, targets, probabilities, lag=lag, steps=steps_per_round, dropout=dropout, random=random
        )
        log_priors = (_PRIOR_POWER * (1 - _BALANCE) * np.log(counts / counts.sum())).astype(np.float32)
        chains = Chains.counted(first, paths)
        if remaining:
            paths = [
                align(dbn.log_posteriors(network, rows[a - margin : b + margin], lag=lag) - log_priors, chains, label)
                for a, b, label, *_ in segments
            ]
    return Hybrid(mean, spread, network, lag, log_priors, chains)


def _first_path(frames: int, first: int, end: int, sharp_ends: bool) -> np.ndarray:
    if sharp_ends and frames >= end - first > 2:
        return np.concatenate([[first], even_path(frames - 2, first + 1, end - 1), [end - 1]])
    return even_path(frames, first, end)


def _padded(rows: np.ndarray, margin: int) -> np.ndarray:
    return rows[np.arange(-margin, len(rows) + margin).clip(0, len(rows) - 1)]
