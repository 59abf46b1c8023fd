"""What a model says of some clips."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BACKGROUND_NAME = "background"


@dataclass(frozen=True)
class Predictions:
    """A row for each clip."""

    classes: Sequence[str]
    """The names of the columns. Those of a model of timelines end with "background"."""
    scores: np.ndarray
    """(clips, classes) higher for likelier, on the method's own scale."""
    probabilities: np.ndarray
    """(clips, classes) the probability of each class, given that the clip shows something that the model knows."""
    chosen: np.ndarray
    """(clips, classes) bool: the answer. Nothing is chosen for a clip that is not `answered`."""
    answered: np.ndarray
    """(clips,) bool: false where the clip gives the model nothing to go on."""
    probability: np.ndarray
    """(clips,) the probability that the whole answer is right, allowing that the clip may show none of the classes."""
    familiar: np.ndarray | None
    """(clips,) bool: whether the clip scores as the model's own held-out clips did. None if the model had none."""

    @classmethod
    def concatenated(cls, batches: Sequence["Predictions"]) -> "Predictions":
        """Join one model's predictions for several batches of clips."""
        rows = zip(*((b.scores, b.probabilities, b.chosen, b.answered, b.probability) for b in batches), strict=True)
        scores, probabilities, chosen, answered, probability = map(np.concatenate, rows)
        judged = [batch.familiar for batch in batches if batch.familiar is not None]
        familiar = np.concatenate(judged) if judged else None
        return cls(batches[0].classes, scores, probabilities, chosen, answered, probability, familiar)

    @property
    def labels(self) -> list[str]:
        """Each clip's answer as a manifest would give it."""
        return [joined(self.classes, chosen) for chosen in self.chosen]


def joined(classes: Sequence[str], chosen: np.ndarray) -> str:
    """Join the names of the classes that a bool row marks, as a manifest would give them."""
    return "|".join(classes[column] for column in np.flatnonzero(chosen).tolist())
