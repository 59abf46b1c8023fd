"""Fitting any head and scoring clips with it, when some classes may have no training clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle
from hardist.core.pool import Pool, batch_size, batches, doing
from hardist.learning.splits import inner_folds
from hardist.methods.base import Head, Training

_CLIPS_MEASURED, _FEWEST_MEASURED = 96, 5
_OFTEN_EMPTY = 0.3


class ClipScores(NamedTuple):
    scores: np.ndarray
    """(clips, classes)"""
    empty: np.ndarray
    """(clips,) bool: `Features.empty`."""

    @classmethod
    def concatenated(cls, batches: Sequence["ClipScores"]) -> "ClipScores":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


def fit_present(pool: Pool, head: Head, train: Training) -> tuple[Arrays, np.ndarray]:
    """The state, fitted on the classes that have a training clip, and which classes those are."""
    present = train.targets.sum(axis=0) > 0
    held_out = train.held_out and replace(train.held_out, targets=train.held_out.targets[:, present])
    narrowed = replace(
        train, targets=train.targets[:, present], held_out=held_out, background=train.background and bool(present[-1])
    )
    return train.checkpoints.cached("state", lambda: head.fit(pool, narrowed)), present


def score_clips(
    pool: Pool, head: Head, state: Arrays, present: np.ndarray, clips: Sequence[FeatureHandle]
) -> ClipScores:
    """A class that the state never saw scores below all others."""
    with doing("scoring"):
        results = pool.map(score_batch, batches(clips, batch_size(len(clips))), head, pool.share(state))
    known, empty = ClipScores.concatenated(results)
    scores = np.full((len(clips), len(present)), known.min() - 1, dtype=float)
    scores[:, present] = known
    return ClipScores(scores, empty)


def score_batch(clips: Sequence[FeatureHandle], head: Head, state: Arrays) -> ClipScores:
    """Only one clip's features are in memory at a time."""
    described, empty = [], []
    for clip in clips:
        features = clip.load()
        described.append(head.describe(state, features))
        empty.append(features.empty)
    return ClipScores(head.score(state, described), np.array(empty))


def inner_scores(pool: Pool, head: Head, train: Training, folds: int) -> np.ndarray:
    """(clips, classes) each training clip's scores from a fit without its fold, or 0 where no fit is possible."""
    scores = np.zeros(train.targets.shape)
    for fitting, held_out in inner_folds(train.targets, train.groups, folds, head.settings.seed):
        if train.targets[fitting].any(axis=0).sum() > 1:
            state, present = fit_present(pool, head, train.subset(fitting))
            scores[held_out] = score_clips(pool, head, state, present, train.subset(held_out).clips).scores
    return scores


def typical_frames(pool: Pool, train: Training) -> np.ndarray:
    """The median frames of a training clip, for each class that has one. Background is left out."""
    return np.array([round(np.median(frames)) for frames, _ in pool.call(_measure, _samples(train))])


def answers_empty(pool: Pool, train: Training) -> bool:
    """Whether an empty clip is evidence of a class, because so many of that class's training clips are empty."""
    return any(np.mean(empty) >= _OFTEN_EMPTY for _, empty in pool.call(_measure, _samples(train)))


def _samples(train: Training) -> list[Sequence[FeatureHandle]]:
    """A few clips of each action."""
    random = np.random.default_rng(0)
    actions = [own for own in train.targets.T[: -1 if train.background else None] if own.any()]
    each = max(_CLIPS_MEASURED // len(actions), _FEWEST_MEASURED)
    return [train.subset(random.permutation(np.flatnonzero(own))[:each]).clips for own in actions]


def _measure(samples: Sequence[Sequence[FeatureHandle]]) -> list[np.ndarray]:
    """For each sample, (2, clips): their frames, and whether they are empty."""
    return [np.transpose([(f.frames, f.empty) for f in (clip.load() for clip in clips)]) for clips in samples]
