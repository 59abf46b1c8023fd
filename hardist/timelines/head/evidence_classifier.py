"""Cut clips scored by a frame model, so that a model of timelines from poses needs no clip classifier of its own."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit, softmax

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.methods.base import Head, Training
from hardist.timelines.head.evidence import tier_columns
from hardist.timelines.head.examples import pauses
from hardist.timelines.head.excerpts import Excerpt, all_bouts
from hardist.timelines.head.frame_head import FrameHead

_LEAST_PROBABILITY = 1e-4


class EvidenceClassifier(Head):
    """A class's score is the log odds that a frame of the clip shows it. It has a column for each `known` class."""

    name = "evidence"

    def __init__(self, settings: Settings, frame_head: FrameHead, known: np.ndarray) -> None:
        super().__init__(settings)
        self.frame_head, self.known = frame_head, known

    def reach(self) -> tuple[int, int]:
        return self.frame_head.reach, self.frame_head.scales.step

    def fit(self, pool: Pool, train: Training) -> Arrays:
        raise TypeError("A frame model is fitted on recordings, by TimelineHead.")

    def describe(self, state: Arrays, features: Features) -> Arrays:
        """Give each frame its class probabilities. It shows background if no tier has an action."""
        logits = self.frame_head.evidence(self.frame_head.pose_cues(features, self.settings))
        tiers = [tier.classes for tier in self.frame_head.tiers]
        probabilities = np.ones((len(logits), len(self.known)), np.float32)
        for classes, columns in zip(tiers, tier_columns(tiers), strict=True):
            in_tier = softmax(logits[:, columns][:, :-2], axis=1)
            probabilities[:, classes] = in_tier[:, :-1]
            probabilities[:, -1] *= in_tier[:, -1]
        time = np.arange(features.frames, dtype=np.int32)
        rows = probabilities[:, self.known][time // self.frame_head.scales.step]
        return {"probabilities": rows, "time": time, "frames": np.array(features.frames)}

    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        means = np.array([clip["probabilities"].sum(axis=0) / max(len(clip["time"]), 1) for clip in clips])
        return np.asarray(logit(means.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))


def known_classes(excerpts: Sequence[Excerpt], actions: int) -> np.ndarray:
    """Mark the actions that the excerpts show, and last whether they show background."""
    has_bouts = np.bincount(all_bouts(excerpts).label, minlength=actions) > 0
    return np.append(has_bouts, any(len(pauses(excerpt)) for excerpt in excerpts))
