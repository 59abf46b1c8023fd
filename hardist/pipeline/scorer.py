"""`Scorer`: what a comparison with an earlier model and a learning curve need of a run, for clips and recordings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip, Fold
from hardist.datasets.files import ClipFile
from hardist.datasets.plan import Plan
from hardist.evaluation.intervals import Estimate
from hardist.pipeline.fitting import Examples, Fit
from hardist.pipeline.session import Session
from hardist.store.models import Model

Answer = TypeVar("Answer")
"""What a model says of one example."""

MISSING = -1
"""The column of a class that a model lacks."""


class Subset(NamedTuple):
    """Some of a fold's training labels."""

    examples: Examples
    """The other examples keep their positions, and all their labels."""
    train: Sequence[int]
    amount: float
    """In the scorer's `unit`."""


@dataclass(frozen=True)
class Scorer(ABC, Generic[Answer]):
    """Scores any model's answers against a run's labels. A row is one held-out example in one fold."""

    plan: Plan
    folds: Sequence[Fold]

    noun: ClassVar[str]
    """What one example is called."""
    unit: ClassVar[str]
    """What labels are counted in."""

    @property
    def row_examples(self) -> np.ndarray:
        """(rows,) the position of each row's example."""
        return np.concatenate([fold.test for fold in self.folds])

    @property
    def row_folds(self) -> np.ndarray:
        """(rows,) the position of each row's fold."""
        return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])

    def held_out(self, fits: Sequence[Fit], outcomes: Sequence[Arrays]) -> list[Answer]:
        """Give the answer in each row, from the fit and the outcome of each fold."""
        return [answer for fit, outcome in zip(fits, outcomes, strict=True) for answer in self.read(fit, outcome)]

    @abstractmethod
    def read(self, fit: Fit, outcome: Arrays) -> list[Answer]:
        """Give a fit's answer for each of its held-out examples."""

    @abstractmethod
    def apply(self, session: Session, model: Model, files: Sequence[ClipFile]) -> dict[Clip, Answer]:
        """Give a saved model's answer for each of the files that it can read."""

    @abstractmethod
    def pack(self, answers: Sequence[Answer]) -> Arrays:
        """Turn answers into a few arrays, for a checkpoint."""

    @abstractmethod
    def unpack(self, arrays: Arrays) -> list[Answer]:
        """Undo `pack`."""

    @abstractmethod
    def estimate(
        self, answers: Sequence[Answer], examples: np.ndarray, folds: np.ndarray, columns: np.ndarray | None = None
    ) -> Estimate:
        """Compute the headline figure.

        Parameters
        ----------
        answers, examples, folds
            For each of some rows: the answer, the position of its example, and a number for the model that gave it.
        columns
            If the model has other classes than the run: for each of the run's, its position there, or `MISSING`.
        """

    @abstractmethod
    def subset(self, train: Sequence[int], share: float, seed: int) -> Subset:
        """Draw a share of the labels of these examples, with every class. A larger share holds a smaller one."""
