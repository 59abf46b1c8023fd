"""Cross-validation and the final fit, for clips and recordings alike. Each fit is kept as soon as it is finished."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Fold
from hardist.core.digest import digest
from hardist.core.pool import doing
from hardist.methods.base import Method, Training
from hardist.methods.scores import fit_present
from hardist.pipeline.feature_store import without_extraction
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session

_MANY_EXAMPLES = 2048


class Examples(ABC):
    """Labelled clips or labelled recordings, which folds refer to by position."""

    groups: np.ndarray
    """(examples,) int. Examples with one number stay on one side of any inner fold."""

    @abstractmethod
    def training(self, method: Method, rows: Sequence[int]) -> Training:
        """Give some of the examples as a head learns from them."""

    @abstractmethod
    def digest(self, rows: Sequence[int]) -> str:
        """Give a name that changes with these examples' files and labels."""

    @abstractmethod
    def predict(self, fit: "Fit") -> Arrays:
        """Apply a fit to its held-out examples."""

    @abstractmethod
    def card_facts(self, fit: "Fit") -> Arrays:
        """Give the `clip_frames`, `answers_empty` and `background` that the card of a final fit needs."""

    def group_numbers(self, rows: Sequence[int]) -> np.ndarray:
        """Number these examples' groups by first appearance, so that the rest of the data set does not change them."""
        _, first, members = np.unique(self.groups[list(rows)], return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[members]


@dataclass(frozen=True)
class Fit:
    """One entry trained on some of the examples. The same inputs find the same checkpoints in any later run."""

    session: Session
    entry: Entry
    examples: Examples
    train: Sequence[int]
    test: Sequence[int] = ()

    @cached_property
    def name(self) -> str:
        """A digest of everything that the fit depends on."""
        return digest(self._examples_key, self._method_key)

    @cached_property
    def outcome_name(self) -> str:
        """A digest of everything that its `outcome` depends on."""
        return digest(self.name, self.examples.digest(self.test), self.entry.method.head.score_key())

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return self.session.checkpoints(self._examples_key).within(self._method_key)

    def training(self, rows: Sequence[int]) -> Training:
        return self.examples.training(self.entry.method, rows)

    def state(self) -> tuple[Arrays, np.ndarray]:
        """Fit the head, or find its checkpoint. Returns the state, and which classes it knows."""
        head = self.entry.method.head
        held_out = self.training(self.test) if self.entry.optimistic else None
        train = replace(self.training(self.train), checkpoints=self.checkpoints, held_out=held_out)
        # A fold's outcome is all that is asked of it again, unless settings can change that without a new fit.
        needed_again = not len(self.test) or head.score_key() is not None
        return fit_present(self.session.pool, head, train, keep_bulky=needed_again)

    def get_ahead(self) -> None:
        """Do what the head can do from a sample, while other clips are still being extracted."""
        train = self.training(self.train)
        train = replace(train, clips=list(map(without_extraction, train.clips)), checkpoints=self.checkpoints)
        with doing(*self._activity):
            self.entry.method.head.fit_ahead(self.session.pool, train)

    def outcome(self) -> Arrays:
        """Give a fold's predictions or a final fit's card facts, with the workers' `seconds`. They are kept in OUT."""

        def compute() -> Arrays:
            with doing(*self._activity):
                arrays = self.examples.predict(self) if len(self.test) else self.examples.card_facts(self)
            return arrays | {"seconds": np.array(sum(self.session.pool.seconds(*self._activity).values()))}

        return self.checkpoints.cached(f"outcome-{self.outcome_name}", compute)

    @property
    def _activity(self) -> tuple[str, ...]:
        return "fit", self.entry.label, self.name

    @cached_property
    def _examples_key(self) -> str:
        peeked = self.examples.digest(self.test) if self.entry.optimistic else None
        return digest(self.examples.digest(self.train), self.examples.group_numbers(self.train), peeked)

    @cached_property
    def _method_key(self) -> str:
        method = self.entry.method
        return digest(method.name, method.cache_keys(), method.all_settings(), method.head.fit_key())


@dataclass(frozen=True)
class Validated:
    """One entry's fit and outcome in each fold, and its fit on all examples, which an optimistic entry lacks."""

    entry: Entry
    fits: Sequence[Fit]
    outcomes: Sequence[Arrays]
    final: Fit | None
    final_outcome: Arrays


def cross_validate(
    session: Session, entries: Sequence[Entry], examples: Examples, folds: Sequence[Fold], everything: Sequence[int]
) -> dict[str, Validated]:
    """Fit and apply every entry in every fold, and fit it on `everything`. The results are by the entry's label.

    Folds run side by side. Within a fold, entries take turns, so that they can share a codebook or a whole fit.
    """
    finals = {entry.label: Fit(session, entry, examples, everything) for entry in entries if not entry.optimistic}
    fold_fits = [
        {entry.label: Fit(session, entry, examples, fold.train, fold.test) for entry in entries} for fold in folds
    ]

    def outcomes(fits: dict[str, Fit]) -> dict[str, Arrays]:
        return {label: fit.outcome() for label, fit in fits.items()}

    # The final fits are the largest, so they start first.
    rounds: list[Callable[[], dict[str, Arrays]]] = [partial(outcomes, fits) for fits in [finals, *fold_fits]]
    large = len(everything) > _MANY_EXAMPLES
    final_outcomes, *fold_outcomes = session.concurrently("train and score", "fits", operator.call, rounds, large=large)
    return {
        entry.label: Validated(
            entry=entry,
            fits=[fits[entry.label] for fits in fold_fits],
            outcomes=[by_label[entry.label] for by_label in fold_outcomes],
            final=finals.get(entry.label),
            final_outcome=final_outcomes.get(entry.label, {}),
        )
        for entry in entries
    }
