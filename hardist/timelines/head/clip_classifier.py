"""A method's own clip classifier, as timelines use it: fitted on the bouts of excerpts, and asked about windows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.methods.base import Head, Training
from hardist.methods.scores import fit_present
from hardist.timelines.head.examples import ClipExamples

_WINDOWS_AT_ONCE = 64


class ClipClassifier(NamedTuple):
    head: Head
    state: Arrays
    known: np.ndarray
    """(classes + 1,) bool: the columns that it was trained on. The last is background."""

    def describe(self, features: Features) -> Features:
        return Features(self.head.describe(self.state, features))

    def scores(self, described: Features, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """(windows, classes + 1). A class that it does not know gets the window's lowest score."""
        spans = np.column_stack([starts, ends]).clip(0, described.frames).tolist()
        scores = np.empty((len(spans), len(self.known)), np.float32)
        for first in range(0, len(spans), _WINDOWS_AT_ONCE):
            rows = slice(first, first + _WINDOWS_AT_ONCE)
            own = self.head.score(self.state, [described.window(*span) for span in spans[rows]])
            scores[rows] = own.min(axis=1, keepdims=True)
            scores[rows, self.known] = own
        return scores


def fit_classifier(
    pool: Pool, head: Head, examples: ClipExamples, checkpoints: Checkpoints, cache_keys: Mapping[str, Any]
) -> ClipClassifier:
    """The examples must show two classes, of which one may be background."""
    targets = examples.alongside if head.multilabel else examples.targets
    train = Training(examples.clips, targets, examples.groups, checkpoints, background=True, cache_keys=cache_keys)
    return ClipClassifier(head, *fit_present(pool, head, train))


@dataclass(frozen=True)
class SharedEncoder(Checkpoints):
    """For a fit on part of the clips: it takes the whole's encoder, which saw no labels, and keeps nothing else."""

    whole: Checkpoints

    def get(self, name: str) -> Arrays | None:
        return self.whole.get(name) if name == "encoder" else None

    def within(self, *key: Any) -> "SharedEncoder":
        return SharedEncoder(self.whole.within(*key))
