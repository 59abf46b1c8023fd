"""What timelines are learnt from: fully annotated stretches of recordings, short enough to be one task's work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hardist.core.features import FeatureHandle, Features
from hardist.core.segments import Segments
from hardist.learning.splits import assign_folds
from hardist.timelines.head.pieces import RecordingFeatures

_FRAMES, _BOUT_LENGTHS = (3000, 12_000), 8
"""Within those bounds, an excerpt is as long as so many bouts."""
_INNER_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Frames `start` to `end` of a recording, in which every action is labelled."""

    recording: RecordingFeatures
    start: int
    end: int
    truth: Segments
    """In frames from `start`."""
    group: int
    clips: Sequence[FeatureHandle] = ()
    """If the recording was joined from cut clips, each segment's own."""

    @property
    def frames(self) -> int:
        return self.end - self.start

    def load(self) -> Features:
        return self.recording.window(self.start, self.end)

    def part(self, start: int, end: int) -> "Excerpt":
        """Its own frames `start` to `end`."""
        if (start, end) == (0, self.frames):
            return self
        truth = self.truth.within(start, end).shifted(-start)
        return Excerpt(self.recording, self.start + start, self.start + end, truth, self.group)


def all_bouts(excerpts: Sequence[Excerpt]) -> Segments:
    return Segments.concatenate(excerpt.truth for excerpt in excerpts)


def shortened(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """Long ones in parts, which are cut between actions where they can be. There are enough for the inner folds."""
    usual = np.clip(_BOUT_LENGTHS * np.percentile(all_bouts(excerpts).lengths, 75), *_FRAMES)
    fewest = -(-_INNER_FOLDS // len(excerpts))
    parts = []
    for excerpt in excerpts:
        count = 1 if excerpt.clips else max(round(excerpt.frames / usual), fewest)
        parts += [excerpt.part(start, end) for start, end in pairwise(_cuts(excerpt, count))]
    return parts


def thinned(excerpts: Sequence[Excerpt], frames: int, seed: int) -> list[Excerpt]:
    """A sample of about so many frames, which leans towards rare actions and has them all. It keeps their order."""
    counts = np.bincount(all_bouts(excerpts).label)
    rarity = np.array([(1 / counts[excerpt.truth.label]).sum() for excerpt in excerpts])
    order = np.argsort(np.random.default_rng(seed).exponential(size=len(rarity)) / (rarity + rarity.mean() / 4))
    order = order[np.argsort(order != rarity.argmax(), kind="stable")]
    lengths = np.array([excerpts[row].frames for row in order])
    first_with = {label: row for row in order[::-1] for label in excerpts[row].truth.label.tolist()}
    taken = order[: max((lengths.cumsum() <= frames).sum(), _INNER_FOLDS)]
    return [excerpts[row] for row in sorted({*taken, *first_with.values()})]


def inner_fold_numbers(excerpts: Sequence[Excerpt], seed: int) -> np.ndarray:
    """(excerpts,) the fold that holds each out. Groups stay whole if there are enough of them."""
    classes = all_bouts(excerpts).label.max() + 1
    targets = np.array([np.bincount(excerpt.truth.label, minlength=classes) > 0 for excerpt in excerpts])
    groups = np.array([excerpt.group for excerpt in excerpts])
    if len(np.unique(groups)) < _INNER_FOLDS:
        groups = np.arange(len(excerpts))
    return assign_folds(targets, groups, _INNER_FOLDS, seed)


def _cuts(excerpt: Excerpt, count: int) -> list[int]:
    """From 0 to its end. Each is as deep in a pause as it can be within a quarter of a part from its even place."""
    if count == 1:
        return [0, excerpt.frames]
    from scipy.ndimage import distance_transform_edt

    calm = distance_transform_edt(np.pad(~excerpt.truth.covered(excerpt.frames), 1))[1:]
    calm[excerpt.truth.start] += 0.5
    slack = excerpt.frames // (4 * count)
    even = np.arange(1, count) * excerpt.frames // count
    return sorted({0, *(int(at - slack + calm[at - slack : at + slack + 1].argmax()) for at in even), excerpt.frames})
