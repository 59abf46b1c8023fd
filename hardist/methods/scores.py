"""Fitting any head and scoring clips with it, when some classes may have no training clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import FeatureHandle, load_each
from hardist.core.pool import Pool, batch_size, batches, doing
from hardist.learning.splits import inner_folds
from hardist.methods.base import Head, Training
from hardist.methods.kernel import support_vector_bytes
from hardist.methods.movement import movement

_CLIPS_MEASURED = 96
_FEWEST_MEASURED = 5
_OFTEN_EMPTY = 0.3
_CALMER_SHARE = 0.1
_BULKY = 1 << 20


class ClipScores(NamedTuple):
    scores: np.ndarray
    """(clips, classes)"""
    empty: np.ndarray
    """(clips,) bool: `Features.empty`."""

    @classmethod
    def concatenated(cls, batches: Sequence["ClipScores"]) -> "ClipScores":
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


class ClipStatistics(NamedTuple):
    clip_frames: np.ndarray
    """The median frames of a training clip, for each class that has one. Background is left out."""
    answers_empty: bool
    """Whether an empty clip is evidence of a class, because so many of that class's training clips are empty."""
    clip_movement: np.ndarray
    """For the same classes, a low quantile of their clips' mean `movement`."""


def fit_present(pool: Pool, head: Head, train: Training, *, keep_bulky: bool = True) -> tuple[Arrays, np.ndarray]:
    """Fit a head on the classes that have a training clip. Return its state and a mask of those classes.

    The state is saved as a checkpoint, unless `keep_bulky` is false and it holds many training clips' vectors.
    """
    present = train.targets.sum(axis=0) > 0
    held_out = train.held_out and replace(train.held_out, targets=train.held_out.targets[:, present])
    narrowed = replace(
        train, targets=train.targets[:, present], held_out=held_out, background=train.background and bool(present[-1])
    )
    state = train.checkpoints.get("state")
    if state is None:
        state = head.fit(pool, narrowed)
        if keep_bulky or support_vector_bytes(state) < _BULKY:
            train.checkpoints.put("state", state)
    return state, present


def score_clips(
    pool: Pool, head: Head, state: Arrays, present: np.ndarray, clips: Sequence[FeatureHandle]
) -> ClipScores:
    """Score clips on the workers. A class that the state never saw scores below all others."""
    with doing("scoring"):
        results = pool.map(score_batch, batches(clips, batch_size(len(clips))), head, pool.share(state))
    known, empty = ClipScores.concatenated(results)
    scores = np.full((len(clips), len(present)), known.min() - 1, dtype=float)
    scores[:, present] = known
    return ClipScores(scores, empty)


def score_batch(clips: Sequence[FeatureHandle], head: Head, state: Arrays) -> ClipScores:
    """Score a batch of clips, with only a few clips' features in memory at a time."""
    described, empty = [], []
    for features in load_each(clips):
        described.append(head.describe(state, features))
        empty.append(features.empty)
    return ClipScores(head.score(state, described), np.array(empty))


def inner_scores(pool: Pool, head: Head, train: Training, folds: int) -> np.ndarray:
    """Cross-validate within the training clips.

    Returns (clips, classes): each clip's scores from a fit without its fold, or 0 where no fit is possible.
    """
    scores = np.zeros(train.targets.shape)
    for fitting, held_out in inner_folds(train.targets, train.groups, folds, head.settings.seed):
        if train.targets[fitting].any(axis=0).sum() > 1:
            state, present = fit_present(pool, head, train.subset(fitting))
            scores[held_out] = score_clips(pool, head, state, present, train.subset(held_out).clips).scores
    return scores


def clip_statistics(pool: Pool, train: Training) -> ClipStatistics:
    """Measure a few training clips of each action."""
    measured = pool.map(_measure, _samples(train))
    return ClipStatistics(
        clip_frames=np.array([round(np.median(frames)) for frames, _, _ in measured]),
        answers_empty=any(np.mean(empty) >= _OFTEN_EMPTY for _, empty, _ in measured),
        clip_movement=np.array([np.quantile(moved, _CALMER_SHARE, method="lower") for _, _, moved in measured]),
    )


def _samples(train: Training) -> list[Sequence[FeatureHandle]]:
    """Sample a few clips of each action."""
    random = np.random.default_rng(0)
    actions = [members for members in train.targets.T[: -1 if train.background else None] if members.any()]
    clips_per_action = max(_CLIPS_MEASURED // len(actions), _FEWEST_MEASURED)
    return [train.subset(random.permutation(np.flatnonzero(members))[:clips_per_action]).clips for members in actions]


def _measure(clips: Sequence[FeatureHandle]) -> np.ndarray:
    """Measure each clip's frames, whether it is empty, and its mean movement, as (3, clips)."""
    return np.transpose([(clip.frames, clip.empty, movement(clip).mean()) for clip in load_each(clips)])
