"""Timelines from a clip classifier alone: through sliding windows or, if it has them, its HMMs.

A model of cut clips has never seen background, so two rules stand in for it. A window in which no class scores as
known clips did is none of them, and so is a spell in which far less moves than in the clips of its action.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.core.pieces import Grid, Piece, rounded_up
from hardist.core.segments import BACKGROUND, Findings, Segments
from hardist.evaluation.calibration import probabilities
from hardist.learning.hmm import Chains
from hardist.learning.hmm_search import best_timeline, near_cuts
from hardist.methods import movement
from hardist.methods.base import Method
from hardist.methods.sequence import SequenceHead
from hardist.timelines.head.clip_classifier import ClassifierFacts, ClipClassifier
from hardist.timelines.head.operating_point import OperatingPoint
from hardist.timelines.head.segmenter import Segmenter

_STEPS_PER_WINDOW = 4
_COST = 0.04
"""A segment found from windows must lead by the usual margin for this share of a typical action's length."""
_ABUTTING_COST, _ABUTTING_NATS = 0.12, 2
"""Without background, the rest between two actions must go to one of them, and not to a third that it resembles. So a
segment costs more: that share, or under an HMM so many nats for each frame of the briefest action."""
_STILL = 0.6
"""A frame is still if it moves less than this share of what an action's calmer clips do."""
_IDLE_LENGTH, _SHORTEST_LENGTH = 0.5, 0.25
"""As shares of an action's usual length: a still spell that parts a segment, and the least that may remain of it."""
_CUT_CLIPS_THRESHOLD = 0.25
"""A model of cut clips has no held-out recordings by which to choose one."""


class WindowSegmenter(Segmenter):
    """Its evidence is `windows`, (steps, known classes, lengths), or `emissions`, (frames, states), or both; the
    `movement` of each frame, for a model of cut clips; and for each piece whether it is `empty`.
    """

    def __init__(self, classifier: ClipClassifier, facts: ClassifierFacts) -> None:
        self.rejects_unknown = facts.cut_clips and facts.familiarity is not None
        super().__init__(classifier, OperatingPoint(_CUT_CLIPS_THRESHOLD if self.rejects_unknown else 0))
        self.facts, self.has_hmms = facts, isinstance(classifier.head, SequenceHead)
        self.judges_familiarity = facts.familiarity is not None
        self.exclusive = not facts.multilabel
        self.lengths = [self.settings.window] if self.settings.window else _window_lengths(facts.clip_frames)
        self.stride = max(self.lengths[0] // _STEPS_PER_WINDOW, 1)

    @property
    def reach(self) -> int:
        windows = max(self.lengths) // 2 + self.stride + 1
        return max(windows, movement.REACH + 1) if self.facts.clip_movement else windows

    def grid(self, method: Method) -> Grid:
        """Allow for the classifier too, which reaches further than its method says if it is a frame model."""
        contexts, periods = zip(method.reach(), self.classifier.head.reach(), strict=True)
        return Grid.of(self.settings.piece, context=max(contexts) + self.reach, period=math.lcm(*periods))

    def evidence(self, piece: Piece, features: Features) -> Arrays:
        described, evidence = self.classifier.describe(features), {"empty": np.array([features.empty])}
        frames = np.arange(piece.start, piece.end) - piece.first
        if self.has_hmms:
            emissions = described["emissions"]
            if not len(emissions):  # Nobody was found.
                emissions = np.zeros((1, emissions.shape[1]), np.float32)
            evidence["emissions"] = emissions.take(frames, axis=0, mode="clip")
        if not self.has_hmms or self.settings.decode not in (None, "exact"):
            steps = np.arange(rounded_up(piece.start, self.stride), piece.end, self.stride)
            middles = (steps + self.stride // 2).clip(max=piece.last - 1) - piece.first
            scores = [self.classifier.scores(described, middles - n // 2, middles - n // 2 + n) for n in self.lengths]
            evidence["windows"] = np.stack(scores, axis=-1)[:, self.classifier.known]
        if self.facts.clip_movement:
            evidence["movement"] = movement.movement(features).take(frames, mode="clip")
        return evidence

    def segments(self, evidence: Arrays, frames: int, features: Features | None = None) -> Findings:
        if evidence["empty"].all() and not self.facts.answers_empty:
            return Findings(Segments.of(), unfamiliar=Segments.of([0], [frames]))
        votes = self._votes(evidence["windows"], frames) if "windows" in evidence else evidence["emissions"]
        emissions = evidence.get("emissions", votes)
        chains, cost = self._chains_and_cost(votes)
        found = Segments.runs(votes.argmax(axis=1))
        if self.settings.decode != "window":
            allowed = near_cuts(found, self.lengths[0] // 2) if self.settings.decode == "window+dp" else None
            found = best_timeline(emissions, chains, penalty=self.settings.penalty * cost, allowed=allowed)
        found = found[found.label < len(self.facts.clip_frames)]
        if "movement" in evidence:
            found = self._without_idle_spells(found, evidence["movement"])

        findings = self.decide(self._judged(found, emissions, chains))
        if self.facts.familiarity is None:
            return findings
        kept = findings.segments
        unfamiliar = kept[kept.familiar == 0].covered(frames)
        if self.facts.cut_clips:  # Its training footage was all actions.
            unfamiliar |= ~kept.covered(frames)
        return findings._replace(unfamiliar=Segments.runs(np.where(unfamiliar, 0, BACKGROUND)))

    @property
    def _idle_score(self) -> float | None:
        """The score that stands in for background's, where a model has no such class but can do without one."""
        if self.facts.multilabel:
            return 0
        if self.facts.familiarity and self.rejects_unknown and not self.has_hmms:
            return self.facts.familiarity.even_score
        return None

    def _chains_and_cost(self, votes: np.ndarray) -> tuple[Chains, float]:
        """Give what the search runs through, and the cost of starting a segment."""
        head, has_background = self.classifier.head, self.classifier.known[-1] or self._idle_score is not None
        if isinstance(head, SequenceHead):
            chains = head.chains(self.classifier.state)
            cost = math.log(len(chains.first) - 1) if has_background else _ABUTTING_NATS * min(self.facts.clip_frames)
            return chains, cost
        # Scores have no common unit, so the cost is in that of this recording's margins.
        margin = np.diff(np.sort(votes[:: self.stride])[:, -2:]).mean()
        return Chains.free(votes.shape[1]), (_COST if has_background else _ABUTTING_COST) * self.lengths[0] * margin

    def _votes(self, windows: np.ndarray, frames: int) -> np.ndarray:
        """Give, as (frames, classes), each action's score in windows of its length, and background's least in any."""
        clip_frames = self.facts.clip_frames
        nearest_length = np.abs(np.log(np.divide.outer(np.maximum(clip_frames, 1), self.lengths))).argmin(axis=1)
        votes = []
        for column, scores in enumerate(windows.swapaxes(0, 1)):
            choices = [nearest_length[column]] if column < len(clip_frames) else range(len(self.lengths))
            by_length = [_by_frame(scores[:, choice], self.stride, self.lengths[choice], frames) for choice in choices]
            votes.append(np.min(by_length, axis=0))
        if self._idle_score is not None:
            votes.append(np.full(frames, self._idle_score))
        return np.stack(votes, axis=1, dtype=np.float32)

    def _without_idle_spells(self, found: Segments, frame_movement: np.ndarray) -> Segments:
        """Trim the still frames from the ends of each segment, and part it at any long spell of them."""
        from scipy.ndimage import uniform_filter1d

        smoothed = uniform_filter1d(frame_movement, max(self.stride, 5), mode="nearest")
        parts = []
        for start, end, label, *_ in found:
            usual_length = self.facts.clip_frames[label]
            moving = start + np.flatnonzero(smoothed[start:end] >= _STILL * self.facts.clip_movement[label])
            for run in np.split(moving, np.flatnonzero(np.diff(moving) > max(_IDLE_LENGTH * usual_length, 1)) + 1):
                length = run[-1] + 1 - run[0] if len(run) else 0
                if length >= min(max(_SHORTEST_LENGTH * usual_length, 1), end - start):
                    parts.append((run[0], run[-1] + 1, label))
        return Segments.of(*zip(*parts, strict=True))

    def _judged(self, found: Segments, emissions: np.ndarray, chains: Chains) -> Segments:
        """Give each segment its lead, and the probability and familiarity that a clip with its scores would have."""
        if not len(found):
            return found
        facts, classes = self.facts, self.classifier.known.sum()
        stretches = [emissions[segment.start : segment.end] for segment in found]
        if self.has_hmms:
            scores = self.classifier.head.score(self.classifier.state, [{"emissions": rows} for rows in stretches])
            best_scores = scores
        else:
            scores = np.array([rows[:, :classes].mean(axis=0, dtype=float) for rows in stretches])
            best_scores = np.array([rows[:, :classes].max(axis=0) for rows in stretches])
        probability = probabilities(scores, facts.calibration, facts.multilabel)[np.arange(len(found)), found.label]
        familiar = np.full(len(found), np.nan)
        if facts.familiarity:
            probability *= facts.familiarity.probability(scores)
            # The best window stands for the segment, as the others are less well aligned than a cut clip is.
            familiar = facts.familiarity.is_familiar(best_scores).astype(float)
        return replace(
            found,
            label=np.flatnonzero(self.classifier.known)[found.label],
            probability=probability,
            score=np.array([_lead(rows, chains, label) for rows, label in zip(stretches, found.label, strict=True)]),
            familiar=familiar,
        )


def _window_lengths(clip_frames: Sequence[int]) -> list[int]:
    """Choose the typical length first, and then a shorter and a longer one if the actions differ enough."""
    typical, *others = np.percentile(clip_frames, [50, 15, 85]).round().clip(min=1).astype(int).tolist()
    return [typical, *(length for length in others if not 0.85 < length / typical < 1.18)]


def _by_frame(scores: np.ndarray, stride: int, length: int, frames: int) -> np.ndarray:
    """Give each frame the mean score of the windows that have it in their middle half, so a cut may fall anywhere."""
    half = length // 4
    between = np.interp(np.arange(-half, frames + half), np.arange(len(scores)) * stride + stride // 2, scores)
    sums = np.cumsum(np.append(0, between))
    return (sums[2 * half + 1 :] - sums[:frames]) / (2 * half + 1)


def _lead(emissions: np.ndarray, chains: Chains, label: int) -> float:
    means = np.maximum.reduceat(emissions, chains.first[:-1], axis=1).mean(axis=0, dtype=float)
    return float(means[label] - np.delete(means, label).max())
