"""`a+b`: several heads as one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.features import FeatureHandle, Features, load_each
from hardist.core.pool import Pool
from hardist.learning.scoring import clear_winner, selection_score
from hardist.methods.base import Head, Training
from hardist.methods.kernel import KernelHead, SvmSettings, fit_together
from hardist.methods.scores import inner_scores


class FusionHead(Head):
    """The sum of the parts' kernels under one SVM or, if a part has no single kernel, the sum of their scores.

    Either way the weights are chosen inside the training clips.
    """

    def __init__(self, heads: Sequence[Head]) -> None:
        super().__init__(heads[0].settings)
        self.heads = {head.name: head for head in heads}
        self.name = "+".join(self.heads)
        self.multilabel = all(head.multilabel for head in heads)
        self.sections = (*(kind for head in heads for kind in head.sections), SvmSettings)

    @property
    def most_clips(self) -> int | None:
        return min((head.most_clips for head in self.heads.values() if head.most_clips), default=None)

    def fit_key(self) -> Any:
        return [super().fit_key(), *(head.fit_key() for head in self.heads.values())]

    def reach(self) -> tuple[int, int]:
        contexts, periods = zip(*(head.reach() for head in self.heads.values()), strict=True)
        return max(contexts), math.lcm(*periods)

    def fit(self, pool: Pool, train: Training) -> Arrays:
        heads = list(self.heads.values())
        trainings = [replace(train, clips=[PartHandle(clip, name) for clip in train.clips]) for name in self.heads]
        kernel_heads = [head for head in heads if isinstance(head, KernelHead)]
        if kernel_heads == heads:
            states = fit_together(pool, kernel_heads, trainings)
            weights = np.ones(len(states))
        else:
            states, held_out = [], []
            for head, own in zip(heads, trainings, strict=True):
                checkpoints = own.checkpoints.within(head.name, own.cache_keys.get(head.name), head.fit_key())
                states.append(head.fit(pool, replace(own, checkpoints=checkpoints)))
                held_out.append(inner_scores(pool, head, own, self.settings[SvmSettings].inner_folds))
            weights = _score_weights(held_out, train.targets)
        return nest(**dict(zip(self.heads, states, strict=True))) | {"weights": weights}

    def describe(self, state: Arrays, features: Features) -> Arrays:
        return nest(
            **{name: head.describe(part(state, name), features.part(name)) for name, head in self.heads.items()}
        )

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray | None:
        """Join the parts' vectors, each brought to length 1."""
        vectors = (head.vector(part(state, name), part(described, name)) for name, head in self.heads.items())
        units = [vector / (np.linalg.norm(vector) or 1) for vector in vectors if vector is not None]
        return np.concatenate(units) if units else None

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        scores = [head.score(part(state, name), [part(c, name) for c in clips]) for name, head in self.heads.items()]
        fused = np.tensordot(state["weights"], scores, axes=1)
        for row, clip in enumerate(clips):
            # Where poses have all the weight and nobody was found, the other parts answer.
            informed = np.array([part(clip, name).get("people") != 0 for name in self.heads])
            if informed.any() and not state["weights"][informed].any():
                fused[row] = np.mean([own[row] for own in compress(scores, informed)], axis=0)
        return fused


@dataclass(frozen=True)
class PartHandle:
    """One part's share of a clip's features."""

    clip: FeatureHandle
    name: str

    def load(self) -> Features:
        return self.clip.load().part(self.name)

    @staticmethod
    def load_many(handles: Sequence["PartHandle"]) -> Iterator[Features]:
        clips = load_each([handle.clip for handle in handles])
        return (features.part(handle.name) for handle, features in zip(handles, clips, strict=True))


def _score_weights(scores: Sequence[np.ndarray], targets: np.ndarray) -> np.ndarray:
    """The best single part, unless a mix of scores, brought to equal spread, clearly beats it."""
    spreads = np.array([(s - s.mean(axis=1, keepdims=True)).std() or 1.0 for s in scores])
    pure = np.eye(len(scores))
    best = pure[np.argmax([selection_score(s, targets) for s in scores])]
    mixes = [((1 - share) * best + share / len(scores)) / spreads for share in (0, 0.3, 0.6, 1)]
    results = [selection_score(np.tensordot(mix, scores, axes=1), targets) for mix in mixes]
    return mixes[clear_winner(results, len(targets))]
