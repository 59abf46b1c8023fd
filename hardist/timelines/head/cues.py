"""Cues are the network's input features: a row for each step of a recording. This module makes them from video."""

from typing import NamedTuple, Self

import numpy as np

from hardist.core.features import Features
from hardist.methods.base import Method
from hardist.timelines.head.clip_classifier import ClipClassifier
from hardist.timelines.head.cycles import CycleTrack

_POSE_FEATURES = ("skeleton", "tracked")
_LONGEST_GRAIN_SECONDS = 0.16
_GRAINS_PER_BOUT, _STEPS_PER_BOUT_OF_VIDEO = 6, 48
"""Of a short bout."""
_STEPS_PER_BOUT_OF_POSES = 12
"""Of the median bout, so that the network sees two or three of them on each side."""
_LONGEST_STEP_SECONDS, _WINDOW_SECONDS = 1, (0.4, 12)
"""These also bound the context that a piece needs, and so a worker's memory, however long the bouts are."""
_BLUR_REACH = 6


class Scales(NamedTuple):
    """The time scales of a model, in frames."""

    grain: int
    """Poses are averaged over so many frames before their movement is measured."""
    step: int
    """A multiple of the grain."""
    hop: int
    """From one window to the next: a multiple of the step."""
    short_window: int
    long_window: int
    """Both are 0 for a model that reads poses."""

    @classmethod
    def for_bouts(cls, lengths: np.ndarray, fps: float, *, windows: bool) -> Self:
        """Choose the scales that suit bouts of these lengths."""
        short_bout, median_bout = np.percentile(lengths, [25, 50])
        grain = max(min(int(short_bout / _GRAINS_PER_BOUT), round(_LONGEST_GRAIN_SECONDS * fps)), 1)
        if windows:
            wanted_step = short_bout / _STEPS_PER_BOUT_OF_VIDEO
        else:
            wanted_step = min(short_bout / _GRAINS_PER_BOUT, median_bout / _STEPS_PER_BOUT_OF_POSES)
        step = grain * max(round(min(wanted_step, _LONGEST_STEP_SECONDS * fps) / grain), 1)
        if not windows:
            return cls(grain, step, step, 0, 0)
        shortest, longest = (seconds * fps for seconds in _WINDOW_SECONDS)
        short = max(round(min(max(0.4 * short_bout, shortest), longest / 3)), 2)
        long = max(round(min(0.8 * median_bout, longest)), 2 * short)
        return cls(grain, step, step * max(round(short / 2 / step), 1), short, long)

    def steps(self, frames: int) -> int:
        """Count the steps that cover so many frames."""
        return -(-frames // self.step)


class Cues(NamedTuple):
    rows: np.ndarray
    """(steps, cues) float32"""
    kinds: np.ndarray
    """(cues,) int. Cues of one kind have the same unit."""
    absent: np.ndarray
    """(steps,) bool: where nobody is to be seen."""
    cycles: CycleTrack | None = None
    """Only for a model of repetitions."""

    @classmethod
    def of(cls, blocks: list[np.ndarray], absent: np.ndarray, cycles: CycleTrack | None = None) -> Self:
        """Join a (steps, ...) block for each kind of cue."""
        blocks = [block.reshape(len(absent), -1) for block in blocks]
        kinds = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return cls(np.concatenate(blocks, axis=1, dtype=np.float32), kinds, absent, cycles)

    def last_kinds(self, count: int) -> Self:
        """Keep only the cues of the last `count` kinds."""
        first = np.searchsorted(self.kinds, self.kinds[-1] + 1 - count)
        return self._replace(rows=self.rows[:, first:], kinds=self.kinds[first:] - self.kinds[first])

    def take(self, steps: slice) -> Self:
        cycles = self.cycles.take(steps) if self.cycles else None
        return self._replace(rows=self.rows[steps], absent=self.absent[steps], cycles=cycles)


def reads_poses(method: Method) -> bool:
    return all(source.feature_key()[0] in _POSE_FEATURES for source in method.inputs.values())


def window_reach(scales: Scales) -> int:
    """Give the most frames from a step on which its window cues depend."""
    return max(scales.long_window // 2 + 2 * scales.hop, (_BLUR_REACH + 1) * scales.step)


def window_cues(features: Features, described: Features, classifier: ClipClassifier, scales: Scales) -> Cues:
    """Describe each step by the class scores of a short and of a long window, in that order, and by its activity."""
    middles = (np.arange(scales.steps(features.frames)) + 0.5) * scales.step
    centres = np.arange(0, features.frames, scales.hop) + scales.hop // 2
    blocks = []
    for length in (scales.short_window, scales.long_window):
        starts = centres.clip(max=features.frames - 1) - length // 2
        scores = classifier.scores(described, starts, starts + length)
        scores -= scores.mean(axis=1, keepdims=True)
        blocks.append(np.column_stack([np.interp(middles, centres, column) for column in scores.T]))
    for part in map(features.part, features.parts) if features.parts else [features]:
        blocks += _activity(part, scales.step, len(middles))
    return Cues.of(blocks, np.zeros(len(middles), bool))


def _activity(features: Features, step: int, steps: int) -> list[np.ndarray]:
    """Measure how many rows of features each step has, and how large they are. Both change at a boundary."""
    from scipy.ndimage import gaussian_filter1d

    def blurred(weights: np.ndarray | None, width: float) -> np.ndarray:
        totals = np.bincount(features.time.astype(int) // step, weights, steps).astype(float)
        return np.asarray(gaussian_filter1d(totals, width, mode="nearest", radius=_BLUR_REACH))

    blocks = [np.sqrt(blurred(None, 0.6)), np.sqrt(blurred(None, 1.5)), np.log1p(blurred(None, 1))]
    for name, rows in sorted(features.items()):
        if rows.ndim and name != "time":
            sizes = np.abs(rows).mean(axis=tuple(range(1, rows.ndim)), dtype=np.float32)
            blocks.append(np.sqrt(blurred(np.nan_to_num(sizes, posinf=0), 0.6)))
    return blocks
