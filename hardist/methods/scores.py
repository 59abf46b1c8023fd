"""Fitting any method and scoring clips with it, when some classes may have no training clip."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.pool import Pool, batch_size, batches, doing
from hardist.methods.base import Features, Method, Training


def fit_present(pool: Pool, method: Method, train: Training) -> tuple[Arrays, np.ndarray]:
    """The state, fitted on the classes that have a training clip, and which classes those are."""
    present = train.targets.sum(axis=0) > 0
    held_out = train.held_out and replace(train.held_out, targets=train.held_out.targets[:, present])
    narrowed = replace(
        train, targets=train.targets[:, present], held_out=held_out, background=train.background and bool(present[-1])
    )
    return train.checkpoints.cached("state", lambda: method.fit(pool, narrowed)), present


def score_clips(
    pool: Pool, method: Method, state: Arrays, present: np.ndarray, clips: Sequence[Features]
) -> np.ndarray:
    """(clips, classes) scores. A class that the state never saw scores below all others."""
    with doing("scoring"):
        known = np.concatenate(
            pool.map(_score_batch, batches(clips, batch_size(len(clips))), method, pool.share(state))
        )
    scores = np.full((len(clips), len(present)), known.min() - 1, dtype=float)
    scores[:, present] = known
    return scores


def _score_batch(clips: Sequence[Features], method: Method, state: Arrays) -> np.ndarray:
    return method.score(state, [method.describe(state, clip.load()) for clip in clips])
