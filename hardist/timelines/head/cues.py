"""What the networks read: a row of cues for each step, from poses or from a clip classifier's view of windows."""

from typing import NamedTuple, Self

import numpy as np

from hardist.core.features import Features
from hardist.methods.base import Method
from hardist.timelines.head.clip_classifier import ClipClassifier

_POSE_FEATURES = ("skeleton", "tracked")
_FINE_SECONDS = 0.16
"""Movement is measured over no longer than this. A step is only longer if even brief bouts have many."""
_STEPS_A_BRIEF_BOUT, _MOST_STEPS_A_BRIEF_BOUT = 6, 48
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
        """Those that suit bouts of these lengths."""
        brief, typical = np.percentile(lengths, [25, 50])
        grain = max(min(int(brief / _STEPS_A_BRIEF_BOUT), round(_FINE_SECONDS * fps)), 1)
        step = grain * max(round(min(brief / _MOST_STEPS_A_BRIEF_BOUT, _LONGEST_STEP_SECONDS * fps) / grain), 1)
        if not windows:
            return cls(grain, step, step, 0, 0)
        shortest, longest = (seconds * fps for seconds in _WINDOW_SECONDS)
        short = max(round(min(max(0.4 * brief, shortest), longest / 3)), 2)
        long = max(round(min(0.8 * typical, longest)), 2 * short)
        return cls(grain, step, step * max(round(short / 2 / step), 1), short, long)

    def steps(self, frames: int) -> int:
        return -(-frames // self.step)


class Cues(NamedTuple):
    rows: np.ndarray
    """(steps, cues) float32"""
    kinds: np.ndarray
    """(cues,) int. Cues of one kind have the same unit."""
    absent: np.ndarray
    """(steps,) bool: where nobody is to be seen."""

    @classmethod
    def of(cls, blocks: list[np.ndarray], absent: np.ndarray) -> Self:
        """From a (steps, ...) block for each kind."""
        blocks = [block.reshape(len(absent), -1) for block in blocks]
        kinds = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return cls(np.concatenate(blocks, axis=1, dtype=np.float32), kinds, absent)


def reads_poses(method: Method) -> bool:
    return all(own.feature_key()[0] in _POSE_FEATURES for own in method.inputs.values())


def window_reach(scales: Scales) -> int:
    """Window cues depend on no frame further from their step than this."""
    return max(scales.long_window // 2 + 2 * scales.hop, (_BLUR_REACH + 1) * scales.step)


def window_cues(features: Features, described: Features, classifier: ClipClassifier, scales: Scales) -> Cues:
    """Each class's score in a short and in a long window, in that order, and how much there is at the step itself."""
    middles = (np.arange(scales.steps(features.frames)) + 0.5) * scales.step
    centres = np.arange(0, features.frames, scales.hop) + scales.hop // 2
    blocks = []
    for length in (scales.short_window, scales.long_window):
        starts = centres.clip(max=features.frames - 1) - length // 2
        scores = classifier.scores(described, starts, starts + length)
        scores -= scores.mean(axis=1, keepdims=True)
        blocks.append(np.column_stack([np.interp(middles, centres, column) for column in scores.T]))
    for own in map(features.part, features.parts) if features.parts else [features]:
        blocks += _activity(own, scales.step, len(middles))
    return Cues.of(blocks, np.zeros(len(middles), bool))


def _activity(features: Features, step: int, steps: int) -> list[np.ndarray]:
    """How many rows each step has, and how large they are. That changes at a boundary, whatever the method."""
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
