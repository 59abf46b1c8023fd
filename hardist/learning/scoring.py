"""How good (clips, classes) scores are against bool targets of the same shape."""

from collections.abc import Sequence

import numpy as np


def average_precision(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Compute the area under one class's precision-recall steps, or NaN if it has no clip. Tied scores form one step.

    `weights` (..., clips) says how many times each clip counts, which scores many bootstrap samples in one pass.
    """
    order = np.argsort(-scores, kind="stable")
    weights = np.ones(len(scores)) if weights is None else weights[..., order]
    steps = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    seen = weights.cumsum(axis=-1)[..., steps]
    hits = (weights * positive[order]).cumsum(axis=-1)[..., steps]
    with np.errstate(invalid="ignore"):
        return (np.diff(hits, prepend=0, axis=-1) * hits / seen.clip(min=1)).sum(axis=-1) / hits[..., -1]


def selection_score(scores: np.ndarray, targets: np.ndarray) -> float:
    """Score a candidate for model selection: mean average precision, averaged with accuracy if clips have one label.

    On a few dozen clips accuracy alone moves in steps too coarse to choose by.
    """
    ranking = float(np.mean([average_precision(s, t) for s, t in zip(scores.T, targets.T, strict=True) if t.any()]))
    if (targets.sum(axis=1) != 1).any():
        return ranking
    return (ranking + float(np.mean(scores.argmax(axis=1) == targets.argmax(axis=1)))) / 2


def clear_winner(selection_scores: Sequence[float], clips: int, caution: float = 1) -> int:
    """Pick the best candidate if it clearly beats the first, which is the default. Otherwise return 0.

    It must lead by `caution` times the noise of a score on this many clips.
    """
    best = int(np.argmax(selection_scores))
    return best if selection_scores[best] > selection_scores[0] + caution * 0.1 / np.sqrt(clips) else 0
