"""Cross-validation and the final fit: every entry on every fold, each kept as soon as it is finished."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from hardist.core.arrays import Arrays, frames_of
from hardist.core.clips import Fold
from hardist.core.digest import digest
from hardist.core.pool import doing
from hardist.datasets.plan import Plan
from hardist.methods.base import Features, Method, Training
from hardist.methods.scores import fit_present, score_clips
from hardist.pipeline.job import Entry
from hardist.pipeline.reading import FeatureStore
from hardist.pipeline.session import Session
from hardist.store.checkpoints import StoredCheckpoints

_CLIPS_MEASURED, _FEWEST_MEASURED = 96, 5


@dataclass(frozen=True)
class Examples:
    """Labelled clips, or labelled stretches of recordings, whatever the method."""

    identities: Sequence[str]
    targets: np.ndarray
    groups: np.ndarray
    features: Callable[[Method], Sequence[Features]]
    background: bool = False

    @classmethod
    def of_clips(cls, plan: Plan, store: FeatureStore) -> Self:
        features = cache(partial(store.handles, plan.files))
        return cls([file.identity for file in plan.files], plan.targets, plan.groups, features)


@dataclass(frozen=True)
class Fit:
    """One entry trained on some of the examples. The same inputs find the same checkpoints in any later run."""

    session: Session
    entry: Entry
    examples: Examples
    train: Sequence[int]
    test: Sequence[int] = ()

    @cached_property
    def checkpoints(self) -> StoredCheckpoints:
        method, examples, rows = self.entry.method, self.examples, list(self.train)
        clips = self._digest(self.train), _in_order(examples.groups[rows]), examples.background
        peeked = self._digest(self.test) if self.entry.optimistic else None
        key = method.name, method.feature_key(), method.all_settings(), [part.given for part in method.parts()]
        return self.session.checkpoints(*clips, peeked).within(*key)

    @property
    def name(self) -> str:
        """Changes with anything that the fit depends on."""
        return digest(self.checkpoints.clips, self.checkpoints.key)

    def state(self) -> tuple[Arrays, np.ndarray]:
        """The fitted state, and which classes it knows."""
        held_out = self.training(self.test) if self.entry.optimistic else None
        train = replace(self.training(self.train), checkpoints=self.checkpoints, held_out=held_out)
        return fit_present(self.session.pool, self.entry.method, train)

    def training(self, rows: Sequence[int]) -> Training:
        examples, features = self.examples, self.examples.features(self.entry.method)
        targets, groups = examples.targets[list(rows)], _in_order(examples.groups[list(rows)])
        return Training([features[row] for row in rows], targets, groups, background=examples.background)

    def scores(self, state: Arrays, present: np.ndarray) -> np.ndarray:
        """(held-out examples, classes)"""
        return score_clips(self.session.pool, self.entry.method, state, present, self.training(self.test).clips)

    def clip_frames(self) -> np.ndarray:
        """The median frames of a training example, for each class that has one. Background is left out."""
        train, random = self.training(self.train), np.random.default_rng(0)
        actions = [own for own in train.targets.T[: -1 if train.background else None] if own.any()]
        each = max(_CLIPS_MEASURED // len(actions), _FEWEST_MEASURED)
        samples = [train.subset(random.permutation(np.flatnonzero(own))[:each]).clips for own in actions]
        return np.array(self.session.pool.call(_median_lengths, samples))

    def outcome(self, compute: Callable[[Arrays, np.ndarray], Arrays], *key: object) -> Arrays:
        """`compute(state, present)`, kept, with the workers' `seconds` for the fit and for it."""

        activity = "fit", self.entry.label, self.name

        def measured() -> Arrays:
            with doing(*activity):
                arrays = compute(*self.state())
            return arrays | {"seconds": np.array(sum(self.session.pool.seconds(*activity).values()))}

        return self.checkpoints.cached(f"outcome-{digest(self._digest(self.test), key)}", measured)

    def _digest(self, rows: Sequence[int]) -> str:
        return digest([self.examples.identities[row] for row in rows], self.examples.targets[list(rows)])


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
    finals = {e.label: Fit(session, e, examples, range(len(examples.targets))) for e in entries if not e.optimistic}
    by_fold = [[Fit(session, entry, examples, fold.train, fold.test) for entry in entries] for fold in folds]

    def in_turn(number: int | None) -> list[Arrays]:
        return list(map(_finish, finals.values())) if number is None else [assess(f, number) for f in by_fold[number]]

    # The final fit is the largest, so it starts first.
    last, *outcomes = session.concurrently("train and score", "fits", in_turn, [None, *range(len(folds))])
    finished = dict(zip(finals, last, strict=True))
    return [
        Validated(entry, fits, own, finals.get(entry.label), finished.get(entry.label, {}))
        for entry, fits, own in zip(entries, zip(*by_fold, strict=True), zip(*outcomes, strict=True), strict=True)
    ]


def _finish(fit: Fit) -> Arrays:
    return fit.outcome(lambda state, present: {"clip_frames": fit.clip_frames()})


def clip_lengths(clips: Sequence[Features]) -> list[int]:
    return [frames_of(clip.load()) for clip in clips]


def _median_lengths(samples: Sequence[Sequence[Features]]) -> list[int]:
    return [round(np.median(clip_lengths(clips))) for clips in samples]


def _in_order(groups: np.ndarray) -> np.ndarray:
    """Groups numbered by first appearance, so that clips elsewhere in the data set do not change them."""
    _, first, members = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[members]
