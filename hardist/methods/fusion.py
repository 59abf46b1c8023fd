"""`a+b`: several methods as one model."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clips import Stretch
from hardist.core.pool import Pool
from hardist.core.settings import Section
from hardist.errors import InputError
from hardist.learning.scoring import clear_winner, selection_score
from hardist.learning.splits import inner_folds
from hardist.methods.base import Extractor, Features, Method, Training
from hardist.methods.kernel import KernelMethod, SvmSettings, fit_together
from hardist.methods.scores import fit_present, score_clips


class Fusion(Method):
    """The sum of the parts' kernels under one SVM or, if a part has no single kernel, the sum of their scores.

    Either way the weights are chosen inside the training clips.
    """

    def __init__(self, methods: Sequence[Method]) -> None:
        super().__init__(methods[0].settings)
        self.methods = {method.name: method for method in methods}
        if len({method.kind for method in methods}) > 1:
            raise InputError(f"{'+'.join(self.methods)} mixes video and skeletons. Fuse methods of one kind.")
        # What other methods declare for their class depends here on the parts.
        vars(self).update(
            name="+".join(self.methods),
            kind=methods[0].kind,
            sections=tuple(dict.fromkeys([*(kind for method in methods for kind in method.sections), SvmSettings])),
            multilabel=all(method.multilabel for method in methods),
        )

    @property
    def most_clips(self) -> int | None:
        return min((method.most_clips for method in self.parts() if method.most_clips), default=None)

    def resolved(self, sample: Callable[[], Iterable[str]]) -> Self:
        return type(self)([method.resolved(sample) for method in self.parts()])

    def all_settings(self) -> dict[str, Any]:
        return super().all_settings() | {k: v for method in self.parts() for k, v in method.all_settings().items()}

    def parts(self) -> list[Method]:
        return list(self.methods.values())

    def joined(self, features: Sequence[Arrays]) -> Arrays:
        return nest(**dict(zip(self.methods, features, strict=True)))

    def reading(self) -> Section:
        return self.parts()[0].reading()

    def read(self, path: str, stretch: Stretch) -> Iterable[Any]:
        return self.parts()[0].read(path, stretch)

    def extractor(self) -> Extractor:
        raise TypeError("A fusion's features are extracted by its parts.")

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return self.name, {name: method.feature_key() for name, method in self.methods.items()}

    def reach(self) -> tuple[int, int]:
        contexts, periods = zip(*(method.reach() for method in self.parts()), strict=True)
        return max(contexts), math.lcm(*periods)

    def fit(self, pool: Pool, train: Training) -> Arrays:
        trainings = [replace(train, clips=[PartFeatures(clip, name) for clip in train.clips]) for name in self.methods]
        if all(isinstance(method, KernelMethod) for method in self.parts()):
            states = fit_together(pool, cast(list[KernelMethod], self.parts()), trainings)
            weights = np.ones(len(states))
        else:
            pairs = list(zip(self.parts(), trainings, strict=True))
            states = [
                m.fit(pool, replace(t, checkpoints=t.checkpoints.within(m.name, m.all_settings()))) for m, t in pairs
            ]
            weights = _score_weights([self._held_out_scores(pool, *pair) for pair in pairs], train.targets)
        return self.joined(states) | {"weights": weights}

    def describe(self, state: Arrays, arrays: Arrays) -> Arrays:
        return self.joined([m.describe(part(state, name), part(arrays, name)) for name, m in self.methods.items()])

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        scores = [m.score(part(state, name), [part(clip, name) for clip in clips]) for name, m in self.methods.items()]
        return np.tensordot(state["weights"], scores, axes=1)

    def _held_out_scores(self, pool: Pool, method: Method, train: Training) -> np.ndarray:
        scores = np.zeros(train.targets.shape)
        folds = inner_folds(train.targets, train.groups, self.settings[SvmSettings].inner_folds, self.settings.seed)
        for fitting, held_out in folds:
            if train.targets[fitting].any(axis=0).sum() > 1:
                state, present = fit_present(pool, method, train.subset(fitting))
                scores[held_out] = score_clips(pool, method, state, present, train.subset(held_out).clips)
        return scores


@dataclass(frozen=True)
class PartFeatures:
    """One part's share of a clip's features."""

    clip: Features
    name: str

    def load(self) -> Arrays:
        return part(self.clip.load(), self.name)


def _score_weights(scores: Sequence[np.ndarray], targets: np.ndarray) -> np.ndarray:
    """The best single part, unless a mix of scores, brought to equal spread, clearly beats it."""
    spreads = np.array([(s - s.mean(axis=1, keepdims=True)).std() or 1.0 for s in scores])
    pure = np.eye(len(scores))
    best = pure[np.argmax([selection_score(s, targets) for s in scores])]
    mixes = [((1 - share) * best + share / len(scores)) / spreads for share in (0, 0.3, 0.6, 1)]
    return mixes[
        clear_winner([selection_score(np.tensordot(mix, scores, axes=1), targets) for mix in mixes], len(targets))
    ]
