"""Cross-validation and the final fit: every entry on every fold, each kept as soon as it is finished."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Fold
from hardist.core.digest import digest
from hardist.core.features import FeatureHandle
from hardist.core.pool import doing
from hardist.datasets.plan import Plan
from hardist.methods.base import Method, Training
from hardist.methods.scores import ClipScores, Glance, fit_present, glance, score_clips
from hardist.pipeline.feature_store import FeatureStore
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session

_MANY_EXAMPLES = 2048


@dataclass(frozen=True)
class Examples:
    """Labelled clips, or labelled stretches of recordings, whatever the method."""

    identities: Sequence[str]
    targets: np.ndarray
    groups: np.ndarray
    features: Callable[[Method], Sequence[FeatureHandle]]
    background: bool = False

    @classmethod
    def of_clips(cls, plan: Plan, store: FeatureStore) -> Self:
        features = cache(partial(store.handles, plan.files))
        return cls([file.identity for file in plan.files], plan.targets, plan.groups, features)

    def training(self, method: Method, rows: Sequence[int]) -> Training:
        features = self.features(method)
        return Training(
            clips=[features[row] for row in rows],
            targets=self.targets[list(rows)],
            groups=_numbered_in_order(self.groups[list(rows)]),
            background=self.background,
            cache_keys=method.cache_keys(),
        )

    def digest(self, rows: Sequence[int]) -> str:
        """Changes with these examples' files, stretches and labels."""
        return digest([self.identities[row] for row in rows], self.targets[list(rows)])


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
        """Changes with anything that the fit depends on."""
        return digest(self._clips_key, self._method_key)

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return self.session.checkpoints(self._clips_key).within(self._method_key)

    def training(self, rows: Sequence[int]) -> Training:
        return self.examples.training(self.entry.method, rows)

    def state(self) -> tuple[Arrays, np.ndarray]:
        """The fitted state, and which classes it knows."""
        held_out = self.training(self.test) if self.entry.optimistic else None
        train = replace(self.training(self.train), checkpoints=self.checkpoints, held_out=held_out)
        # A fold's scores are kept, and are all that is asked of it again. Timelines are scored anew for each setting.
        needed_again = not len(self.test) or self.examples.background
        return fit_present(self.session.pool, self.entry.method.head, train, keep_bulky=needed_again)

    def scores(self, state: Arrays, present: np.ndarray) -> ClipScores:
        """Those of the held-out examples."""
        return score_clips(self.session.pool, self.entry.method.head, state, present, self.training(self.test).clips)

    def clip_frames(self) -> np.ndarray:
        return self._glance.clip_frames

    def answers_empty(self) -> bool:
        return self._glance.answers_empty

    def outcome(self, compute: Callable[[Arrays, np.ndarray], Arrays], *key: object) -> Arrays:
        """`compute(state, present)`, kept, with the workers' `seconds` for the fit and for it."""
        activity = "fit", self.entry.label, self.name

        def measured() -> Arrays:
            with doing(*activity):
                arrays = compute(*self.state())
            seconds = sum(self.session.pool.seconds(*activity).values())
            return arrays | {"seconds": np.array(seconds)}

        return self.checkpoints.cached(f"outcome-{digest(self.examples.digest(self.test), key)}", measured)

    @cached_property
    def _glance(self) -> Glance:
        return glance(self.session.pool, self.training(self.train))

    @cached_property
    def _clips_key(self) -> str:
        """Of all the clips that the fit sees."""
        examples = self.examples
        groups = _numbered_in_order(examples.groups[list(self.train)])
        peeked = examples.digest(self.test) if self.entry.optimistic else None
        return digest(examples.digest(self.train), groups, examples.background, peeked)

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
    session: Session,
    entries: Sequence[Entry],
    examples: Examples,
    folds: Sequence[Fold],
    assess: Callable[[Fit, int], Arrays],
) -> list[Validated]:
    """`assess(fit, number of the fold)` for each entry and fold, and the final fits.

    Folds run side by side. Within one, entries take turns, so that they can share a codebook or a whole fit.
    """
    everything = range(len(examples.targets))
    finals = {entry.label: Fit(session, entry, examples, everything) for entry in entries if not entry.optimistic}
    fits = {e.label: [Fit(session, e, examples, fold.train, fold.test) for fold in folds] for e in entries}

    def finish_all() -> dict[str, Arrays]:
        return {label: _finish(fit) for label, fit in finals.items()}

    def assess_all(fold: int) -> dict[str, Arrays]:
        return {label: assess(own[fold], fold) for label, own in fits.items()}

    # The final fits are the largest, so they start first.
    rounds: list[Callable[[], dict[str, Arrays]]] = [
        finish_all,
        *(partial(assess_all, fold) for fold in range(len(folds))),
    ]
    large = len(everything) > _MANY_EXAMPLES
    finished, *assessed = session.concurrently("train and score", "fits", operator.call, rounds, large=large)
    return [
        Validated(
            entry=entry,
            fits=fits[entry.label],
            outcomes=[outcomes[entry.label] for outcomes in assessed],
            final=finals.get(entry.label),
            final_outcome=finished.get(entry.label, {}),
        )
        for entry in entries
    ]


def _finish(fit: Fit) -> Arrays:
    def facts(state: Arrays, present: np.ndarray) -> Arrays:
        return {"clip_frames": fit.clip_frames(), "answers_empty": np.array(fit.answers_empty())}

    return fit.outcome(facts)


def _numbered_in_order(groups: np.ndarray) -> np.ndarray:
    """Groups numbered by first appearance, so that clips elsewhere in the data set do not change them."""
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[members]
