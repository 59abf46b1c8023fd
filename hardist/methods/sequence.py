"""What methods that model an action frame by frame share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from hardist.core.arrays import Arrays
from hardist.learning.hmm import Chains, log_likelihoods
from hardist.methods.base import Head


class SequenceHead(Head):
    """A head whose `describe` gives (frames, states) `emissions`. Timelines are decoded from those, not windows."""

    multilabel = False

    @abstractmethod
    def chains(self, state: Arrays) -> Chains:
        """Return the HMM of each class."""

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        """Score each class by its log-likelihood per frame."""
        chains = self.chains(state)
        longest = int(np.diff(chains.first).max())
        scores = np.zeros((len(clips), len(chains.first) - 1))
        for row, emissions in enumerate(clip["emissions"] for clip in clips):
            if 0 < len(emissions) < longest:  # Repeat frames until every class's HMM has enough.
                emissions = emissions.repeat(-(-longest // len(emissions)), axis=0)
            if len(emissions):
                scores[row] = log_likelihoods(emissions, chains) / len(emissions)
        return scores
