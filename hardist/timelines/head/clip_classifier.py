"""A method's own clip classifier, as timelines use it: fitted on the bouts of excerpts, and asked about windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.evaluation.familiarity import Familiarity
from hardist.methods.base import Head, Training
from hardist.methods.kernel import ENCODER_CHECKPOINT
from hardist.methods.scores import fit_present
from hardist.timelines.head.examples import ClipExamples

FACTS = "classifier_facts"
"""Where a state keeps its `ClassifierFacts`."""
_WINDOWS_AT_ONCE = 64


class ClassifierFacts(NamedTuple):
    """What a clip classifier's training showed. A saved model keeps these on its card."""

    known: np.ndarray
    """(actions + 1,) bool: the classes that it was trained on. The last is background."""
    clip_frames: Sequence[int]
    """The median length of each known action."""
    answers_empty: bool
    """Whether a clip in which nothing moves is evidence of a class."""
    multilabel: bool = False
    calibration: tuple[float, float] = (1, 0)
    familiarity: Familiarity | None = None
    cut_clips: bool = False
    """Whether it learnt from cut clips, and so knows nothing of the time between actions."""
    clip_movement: Sequence[float] = ()
    """For a model of cut clips, how much each action's calmer clips move."""

    @classmethod
    def of(cls, state: Arrays) -> Self:
        """Read the facts from the state that `TimelineHead.fit` gave."""
        facts = part(state, FACTS)
        slope, offset = facts.get("calibration", (1, 0))
        return cls(
            facts["known"], facts["clip_frames"].tolist(), bool(facts["answers_empty"]), calibration=(slope, offset)
        )


class ClipClassifier(NamedTuple):
    head: Head
    state: Arrays
    known: np.ndarray
    """(classes + 1,) bool: the columns that it was trained on. The last is background."""

    def describe(self, features: Features) -> Features:
        return Features(self.head.describe(self.state, features))

    def scores(self, described: Features, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Score windows, as (windows, classes + 1). A class that it does not know gets the window's lowest score."""
        spans = np.column_stack([starts, ends]).clip(0, described.frames).tolist()
        scores = np.empty((len(spans), len(self.known)), np.float32)
        for first in range(0, len(spans), _WINDOWS_AT_ONCE):
            rows = slice(first, first + _WINDOWS_AT_ONCE)
            known_scores = self.head.score(self.state, [described.window(*span) for span in spans[rows]])
            scores[rows] = known_scores.min(axis=1, keepdims=True)
            scores[rows, self.known] = known_scores
        return scores


def fit_classifier(
    pool: Pool, head: Head, examples: ClipExamples, checkpoints: Checkpoints, cache_keys: Mapping[str, Any]
) -> ClipClassifier:
    """Fit the clip classifier. The examples must show two classes, of which one may be background."""
    targets = examples.alongside if head.multilabel else examples.targets
    train = Training(examples.clips, targets, examples.groups, checkpoints, background=True, cache_keys=cache_keys)
    return ClipClassifier(head, *fit_present(pool, head, train))


@dataclass(frozen=True)
class SharedEncoder(Checkpoints):
    """For a fit on part of the clips: it takes the whole's encoder, which saw no labels, and keeps nothing else."""

    whole: Checkpoints

    def get(self, name: str) -> Arrays | None:
        return self.whole.get(name) if name == ENCODER_CHECKPOINT else None

    def within(self, *key: Any) -> "SharedEncoder":
        return SharedEncoder(self.whole.within(*key))
