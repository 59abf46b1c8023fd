"""The timeline of a recording under any method.

    features --describe, score windows--> evidence for each frame --dynamic programming--> segments
               a piece at a time                                    once, over the whole

Frames here are those of the features: for video, `video.fps` of them a second.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.core.pool import batches
from hardist.learning.hmm import Chains
from hardist.learning.segmentation import decode, near_cuts, runs
from hardist.methods.base import Method
from hardist.methods.sequence import SequenceHead
from hardist.segmentation.settings import TimelineSettings

_STEPS_A_WINDOW = 4
_WINDOWS_AT_ONCE = 64
_WORTH = 0.04
"""A segment found from windows must lead by the usual margin for this share of a typical action's length."""
_ABUTTING_WORTH, _ABUTTING_NATS = 0.12, 2
"""Without background, the rest between two actions must go to one of them, and not to a third that it resembles. So a
segment must be worth more: that share, or under an HMM so many nats for each frame of the briefest action."""


class Piece(NamedTuple):
    """Frames `start` to `end` of a recording, whose evidence depends on frames `first` to `last`."""

    first: int
    start: int
    end: int
    last: int


Pieces = Iterator[tuple[Piece, Features]]
"""Pieces in order, each with its features."""


class Evidence(NamedTuple):
    """What the search needs of some frames. Either may have no columns, where the decode makes no use of it."""

    windows: np.ndarray
    """(steps, classes, lengths) the scores of the windows around each step of `Segmenter.stride` frames."""
    emissions: np.ndarray
    """(frames, states)"""


@dataclass(frozen=True)
class Segmenter:
    """A method, and the median frames of its training clips for each action."""

    method: Method
    clip_frames: Sequence[int]
    silent_below_zero: bool = False
    """Whether frames on which every class scores below 0 are background, as for a model of several labels a clip."""

    @cached_property
    def settings(self) -> TimelineSettings:
        return self.method.settings[TimelineSettings]

    @cached_property
    def lengths(self) -> list[int]:
        """Of the windows, the typical first. A shorter and a longer one are added if the actions differ enough."""
        if self.settings.window:
            return [self.settings.window]
        typical, *others = np.percentile(self.clip_frames, [50, 15, 85]).round().clip(min=1).astype(int).tolist()
        return [typical, *(length for length in others if not 0.85 < length / typical < 1.18)]

    @property
    def stride(self) -> int:
        return max(self.lengths[0] // _STEPS_A_WINDOW, 1)

    def piece(self, number: int) -> Piece:
        """Pieces start where the method and the windows allow. The last ones reach past the recording's end."""
        context, period = self.method.reach()
        size = _rounded_up(self.settings.piece, math.lcm(period, self.stride))
        margin = _rounded_up(context + max(self.lengths) // 2 + 1, period)
        return Piece(max(number * size - margin, 0), number * size, (number + 1) * size, (number + 1) * size + margin)

    def pieces(self, frames: int) -> range:
        """The numbers of the pieces of a recording."""
        return range(-(-frames // self.piece(0).end))

    def cut(self, arrays: Features, numbers: slice = slice(None)) -> Pieces:
        """Some or all of the pieces, from the features of the whole recording."""
        frames = arrays.frames
        for piece in map(self.piece, self.pieces(frames)[numbers]):
            yield piece, arrays.window(piece.first, min(piece.last, frames))

    def evidence(self, state: Arrays, piece: Piece, arrays: Features) -> Evidence:
        """From the features of the piece's frames `first` to `last`, or of as many as the recording has."""
        described, frames = Features(self.method.head.describe(state, arrays)), arrays.frames
        start, end = piece.start - piece.first, min(piece.end - piece.first, frames)
        middles = (np.arange(start, end, self.stride) + self.stride // 2).clip(max=frames - 1)
        windows, emissions = np.empty((len(middles), 0, 0)), np.empty((end - start, 0))
        if isinstance(self.method.head, SequenceHead):
            emissions = described["emissions"][start:end]
        if not emissions.size or self.settings.decode != "exact":
            by_length = [self._scores(state, described, middles - length // 2, length) for length in self.lengths]
            windows = np.stack(by_length, axis=-1)
        return Evidence(windows, emissions)

    def segments(self, state: Arrays, pieces: Sequence[Evidence]) -> tuple[np.ndarray, np.ndarray]:
        """The timeline, with background as a class, and by how much each segment's class leads the next best."""
        windows, emissions = map(np.concatenate, zip(*pieces, strict=True))
        votes = self._votes(windows, len(emissions)) if windows.size else emissions
        chains = (
            self.method.head.chains(state)
            if isinstance(self.method.head, SequenceHead)
            else Chains.free(votes.shape[1])
        )
        background = len(chains.first) - 1 > len(self.clip_frames)
        if isinstance(self.method.head, SequenceHead):
            cost = math.log(len(chains.first) - 1) if background else _ABUTTING_NATS * min(self.clip_frames)
        else:
            # Scores have no common unit, so the cost is in that of this recording's own margins.
            emissions, margin = votes, np.diff(np.sort(votes[:: self.stride])[:, -2:]).mean()
            cost = (_WORTH if background else _ABUTTING_WORTH) * self.lengths[0] * margin

        if self.settings.decode == "window":
            timeline = runs(votes.argmax(axis=1))
        else:
            exact = self.settings.decode == "exact"
            allowed = None if exact else near_cuts(runs(votes.argmax(axis=1)), self.lengths[0] // 2)
            timeline = decode(emissions, chains, penalty=self.settings.penalty * cost, allowed=allowed)
        return timeline, np.array([_lead(emissions[start:end], chains, label) for start, end, label in timeline])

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

    def _scores(self, state: Arrays, described: Features, starts: np.ndarray, length: int) -> np.ndarray:
        spans = np.column_stack([starts, starts + length]).clip(0, described.frames).tolist()
        clips = ([described.window(*span) for span in batch] for batch in batches(spans, _WINDOWS_AT_ONCE))
        return np.concatenate([self.method.head.score(state, batch) for batch in clips])


def _rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _by_frame(scores: np.ndarray, stride: int, length: int, frames: int) -> np.ndarray:
    """(frames,) the mean score of the windows that have the frame in their middle half. A cut may fall on any frame."""
    half = length // 4
    between = np.interp(np.arange(-half, frames + half), np.arange(len(scores)) * stride + stride // 2, scores)
    sums = np.cumsum(np.append(0, between))
    return (sums[2 * half + 1 :] - sums[:frames]) / (2 * half + 1)


def _lead(emissions: np.ndarray, chains: Chains, label: int) -> float:
    means = np.maximum.reduceat(emissions, chains.first[:-1], axis=1).mean(axis=0, dtype=float)
    return float(means[label] - np.delete(means, label).max())
