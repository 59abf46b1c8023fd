"""Timelines from a clip classifier alone: through sliding windows or, if it has them, its HMMs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.core.segments import Findings, Segments
from hardist.learning.hmm import Chains
from hardist.learning.hmm_search import best_timeline, near_cuts
from hardist.methods.sequence import SequenceHead
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.pieces import Piece, rounded_up
from hardist.timelines.head.segmenter import Segmenter

_STEPS_A_WINDOW = 4
_WORTH = 0.04
"""A segment found from windows must lead by the usual margin for this share of a typical action's length."""
_ABUTTING_WORTH, _ABUTTING_NATS = 0.12, 2
"""Without background, the rest between two actions must go to one of them, and not to a third that it resembles. So a
segment must be worth more: that share, or under an HMM so many nats for each frame of the briefest action."""


class WindowSegmenter(Segmenter):
    """Its evidence is `windows`, (steps, known classes, lengths), or `emissions`, (frames, states), or both, and for
    each piece whether it is `empty`.

    Parameters
    ----------
    clip_frames
        The median frames of the training clips of each action that the classifier knows.
    silent_below_zero
        Whether frames on which every class scores below 0 are background, as for a model of several labels a clip.
    answers_empty
        Whether a recording that gives nothing to go on, such as a black one, gets a timeline.
    """

    def __init__(
        self,
        classifier: ClipClassifier,
        clip_frames: Sequence[int],
        *,
        silent_below_zero: bool = False,
        answers_empty: bool = True,
    ) -> None:
        super().__init__(classifier)
        self.clip_frames, self.silent_below_zero, self.answers_empty = clip_frames, silent_below_zero, answers_empty
        self.lengths = [self.settings.window] if self.settings.window else _window_lengths(clip_frames)
        self.stride = max(self.lengths[0] // _STEPS_A_WINDOW, 1)

    @property
    def reach(self) -> int:
        return max(self.lengths) // 2 + self.stride + 1

    def evidence(self, piece: Piece, features: Features) -> Arrays:
        described, evidence = self.classifier.describe(features), {}
        if isinstance(self.classifier.head, SequenceHead):
            emissions = described["emissions"]
            if not len(emissions):  # Nobody was found.
                emissions = np.zeros((1, emissions.shape[1]), np.float32)
            evidence["emissions"] = emissions.take(np.arange(piece.start, piece.end) - piece.first, axis=0, mode="clip")
        if not evidence or self.settings.decode != "exact":
            steps = np.arange(rounded_up(piece.start, self.stride), piece.end, self.stride)
            middles = (steps + self.stride // 2).clip(max=piece.last - 1) - piece.first
            scores = [self.classifier.scores(described, middles - n // 2, middles - n // 2 + n) for n in self.lengths]
            evidence["windows"] = np.stack(scores, axis=-1)[:, self.classifier.known]
        return evidence | {"empty": np.array([features.empty])}

    def segments(self, evidence: Arrays, frames: int, features: Features | None = None) -> Findings:
        if evidence["empty"].all() and not self.answers_empty:
            return Findings(Segments.of())
        votes = self._votes(evidence["windows"], frames) if "windows" in evidence else evidence["emissions"]
        emissions = evidence.get("emissions", votes)
        chains, cost = self._chains_and_cost(votes)
        if self.settings.decode == "window":
            found = Segments.runs(votes.argmax(axis=1))
        else:
            exact = self.settings.decode == "exact"
            allowed = None if exact else near_cuts(Segments.runs(votes.argmax(axis=1)), self.lengths[0] // 2)
            found = best_timeline(emissions, chains, penalty=self.settings.penalty * cost, allowed=allowed)

        found = found[found.label < len(self.clip_frames)]
        found = replace(
            found,
            label=np.flatnonzero(self.classifier.known)[found.label],
            probability=np.full(len(found), np.nan),
            score=np.array([_lead(emissions[one.start : one.end], chains, one.label) for one in found]),
        )
        return Findings(found)

    def _chains_and_cost(self, votes: np.ndarray) -> tuple[Chains, float]:
        """What the search runs through, and the cost of starting a segment."""
        head, background = self.classifier.head, self.classifier.known[-1] or self.silent_below_zero
        if isinstance(head, SequenceHead):
            chains = head.chains(self.classifier.state)
            return chains, math.log(len(chains.first) - 1) if background else _ABUTTING_NATS * min(self.clip_frames)
        # Scores have no common unit, so the cost is in that of this recording's own margins.
        margin = np.diff(np.sort(votes[:: self.stride])[:, -2:]).mean()
        return Chains.free(votes.shape[1]), (_WORTH if background else _ABUTTING_WORTH) * self.lengths[0] * margin

    def _votes(self, windows: np.ndarray, frames: int) -> np.ndarray:
        """(frames, classes) each action's score in windows of its own length, and background's least in any."""
        actions = len(self.clip_frames)
        own = np.abs(np.log(np.divide.outer(np.maximum(self.clip_frames, 1), self.lengths))).argmin(axis=1)
        votes = np.zeros((frames, windows.shape[1] + self.silent_below_zero), np.float32)
        for column, scores in enumerate(windows.swapaxes(0, 1)):
            choices = [own[column]] if column < actions else range(len(self.lengths))
            spread = [_by_frame(scores[:, choice], self.stride, self.lengths[choice], frames) for choice in choices]
            votes[:, column] = np.min(spread, axis=0)
        return votes


def _window_lengths(clip_frames: Sequence[int]) -> list[int]:
    """The typical first. A shorter and a longer one are added if the actions differ enough."""
    typical, *others = np.percentile(clip_frames, [50, 15, 85]).round().clip(min=1).astype(int).tolist()
    return [typical, *(length for length in others if not 0.85 < length / typical < 1.18)]


def _by_frame(scores: np.ndarray, stride: int, length: int, frames: int) -> np.ndarray:
    """(frames,) the mean score of the windows that have the frame in their middle half. A cut may fall on any frame."""
    half = length // 4
    between = np.interp(np.arange(-half, frames + half), np.arange(len(scores)) * stride + stride // 2, scores)
    sums = np.cumsum(np.append(0, between))
    return (sums[2 * half + 1 :] - sums[:frames]) / (2 * half + 1)


def _lead(emissions: np.ndarray, chains: Chains, label: int) -> float:
    means = np.maximum.reduceat(emissions, chains.first[:-1], axis=1).mean(axis=0, dtype=float)
    return float(means[label] - np.delete(means, label).max())
