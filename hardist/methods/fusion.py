"""Fusion (`a+b`): several heads combined into one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.features import FeatureHandle, Features, load_each
from hardist.core.pool import Pool
from hardist.learning.scoring import clear_winner, selection_score
from hardist.methods.base import Head, Training
from hardist.methods.kernel import KernelHead, SvmSettings, fit_channel, fit_on_channels
from hardist.methods.scores import inner_scores
from hardist.methods.skeleton_input import SkeletonHead

_WITHOUT_POSES = "without_poses"
_LEAST_PICTURE_SHARE = 0.5
"""If the methods on pictures hold less than this share of a sum of kernels, they cannot answer by themselves."""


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
        trainings = {
            name: replace(train, clips=[PartHandle(clip, name) for clip in train.clips]) for name in self.heads
        }
        kernel_heads = {name: head for name, head in self.heads.items() if isinstance(head, KernelHead)}
        if len(kernel_heads) == len(self.heads):
            return self._fit_kernel_sum(pool, kernel_heads, trainings)
        states = {}
        held_out = []
        for name, head in self.heads.items():
            training = trainings[name]
            checkpoints = training.checkpoints.within(name, training.cache_keys.get(name), head.fit_key())
            states[name] = head.fit(pool, replace(training, checkpoints=checkpoints))
            held_out.append(inner_scores(pool, head, training, self.settings[SvmSettings].inner_folds))
        return nest(**states) | {"weights": _score_weights(held_out, train.targets)}

    def _fit_kernel_sum(self, pool: Pool, heads: Mapping[str, KernelHead], trainings: Mapping[str, Training]) -> Arrays:
        """Fit one SVM on all kernels. If it rests mostly on poses, fit a second for clips in which nobody is found."""
        encoders = {}
        channels = {}
        for name, head in heads.items():
            encoders[name], channels[name] = fit_channel(pool, head, trainings[name])

        def fit_on(names: Sequence[str]) -> dict[str, Arrays]:
            parts = fit_on_channels(pool, self.settings, [channels[name] for name in names], trainings[names[0]])
            return dict(zip(names, parts, strict=True))

        classifiers = fit_on(list(heads))
        state = nest(**{name: encoders[name] | classifiers[name] for name in heads}) | {"weights": np.ones(len(heads))}
        on_pictures = [name for name, head in heads.items() if not isinstance(head, SkeletonHead)]
        if on_pictures and sum(classifiers[name]["svm/weight"] for name in on_pictures) < _LEAST_PICTURE_SHARE:
            state |= nest(**{_WITHOUT_POSES: nest(**fit_on(on_pictures))})
        return state

    def describe(self, state: Arrays, features: Features) -> Arrays:
        described = {}
        for name, head in self.heads.items():
            features_part = features.part(name)
            people = {"people": features_part["people"]} if "people" in features_part else {}
            described[name] = people | head.describe(part(state, name), features_part)
        return nest(**described)

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray | None:
        """Join the parts' vectors, each brought to length 1."""
        vectors = (head.vector(part(state, name), part(described, name)) for name, head in self.heads.items())
        units = [vector / (np.linalg.norm(vector) or 1) for vector in vectors if vector is not None]
        return np.concatenate(units) if units else None

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        scores = [head.score(part(state, name), [part(c, name) for c in clips]) for name, head in self.heads.items()]
        fused = np.tensordot(state["weights"], scores, axes=1)
        for row, clip in enumerate(clips):
            informed = np.array([clip.get(f"{name}/people") != 0 for name in self.heads])
            if informed.any() and not informed.all():
                fused[row] = self._score_without_poses(state, clip, informed, np.array([s[row] for s in scores]))
        return fused

    def _score_without_poses(self, state: Arrays, clip: Arrays, informed: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Score a clip in which nobody was found by the `informed` parts alone. `scores` is (parts, classes)."""
        names = list(compress(self.heads, informed))
        if fallback := part(state, _WITHOUT_POSES):
            states = {name: part(state, name) | part(fallback, name) for name in names}
            return np.sum([self.heads[name].score(states[name], [part(clip, name)])[0] for name in names], axis=0)
        weights = state["weights"] * informed
        if not weights.any():
            return np.asarray(scores[informed].mean(axis=0))
        return np.asarray(weights @ scores)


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
    """Choose the best single part, unless a mix of scores, brought to equal spread, clearly beats it."""
    spreads = np.array([(s - s.mean(axis=1, keepdims=True)).std() or 1.0 for s in scores])
    pure = np.eye(len(scores))
    best = pure[np.argmax([selection_score(s, targets) for s in scores])]
    mixes = [((1 - share) * best + share / len(scores)) / spreads for share in (0, 0.3, 0.6, 1)]
    results = [selection_score(np.tensordot(mix, scores, axes=1), targets) for mix in mixes]
    return mixes[clear_winner(results, len(targets))]
