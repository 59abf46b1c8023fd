"""What timelines are learnt from: fully annotated stretches of recordings, short enough to be one task's work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hardist.core.features import FeatureHandle, Features
from hardist.core.pieces import RecordingFeatures
from hardist.core.segments import Segments
from hardist.learning.splits import assign_folds

_FRAMES, _BOUT_LENGTHS = (3000, 12_000), 8
"""Within those bounds, an excerpt is as long as so many bouts."""
_INNER_FOLDS = 3
_LARGEST_SHARE = 0.4
"""Of an action's bouts, or of all frames: the most that inner cross-validation holds out in one block."""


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
    """If the recording was joined from cut clips, the clip of each bout."""

    @property
    def frames(self) -> int:
        return self.end - self.start

    def load(self) -> Features:
        return self.recording.window(self.start, self.end)

    def part(self, start: int, end: int) -> "Excerpt":
        """Cut out frames `start` to `end`, counted from the start of the excerpt."""
        if (start, end) == (0, self.frames):
            return self
        truth = self.truth.within(start, end).shifted(-start)
        return Excerpt(self.recording, self.start + start, self.start + end, truth, self.group)


def all_bouts(excerpts: Sequence[Excerpt]) -> Segments:
    return Segments.concatenate(excerpt.truth for excerpt in excerpts)


def shortened(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """Split long excerpts, between actions if possible, so that there are at least enough for the inner folds.

    Excerpts without a bout do not count towards that, since a fold has to hold out bouts.
    """
    usual_frames = np.clip(_BOUT_LENGTHS * np.percentile(all_bouts(excerpts).lengths, 75), *_FRAMES)
    fewest_parts = -(-_INNER_FOLDS // sum(len(excerpt.truth) > 0 for excerpt in excerpts))
    parts = []
    for excerpt in excerpts:
        count = 1 if excerpt.clips else max(round(excerpt.frames / usual_frames), fewest_parts)
        edges = cut_points(excerpt.truth, excerpt.frames, count)
        parts += [excerpt.part(start, end) for start, end in pairwise(edges)]
    return parts


def thinned(excerpts: Sequence[Excerpt], frames: int, seed: int) -> list[Excerpt]:
    """Sample excerpts of about so many frames, in their order. The sample has every action, and favours rare ones."""
    counts = np.bincount(all_bouts(excerpts).label)
    rarity = np.array([(1 / counts[excerpt.truth.label]).sum() for excerpt in excerpts])
    order = np.argsort(np.random.default_rng(seed).exponential(size=len(rarity)) / (rarity + rarity.mean() / 4))
    order = order[np.argsort(order != rarity.argmax(), kind="stable")]
    lengths = np.array([excerpts[row].frames for row in order])
    first_with_action = {label: row for row in order[::-1] for label in excerpts[row].truth.label.tolist()}
    taken = order[: max((lengths.cumsum() <= frames).sum(), _INNER_FOLDS)]
    return [excerpts[row] for row in sorted({*taken, *first_with_action.values()})]


def inner_groups(excerpts: Sequence[Excerpt]) -> np.ndarray:
    """Number the blocks of excerpts that inner cross-validation keeps together.

    A block is a group, so that the held-out evidence is like that for new people. But a fold without most of an
    action's bouts would learn nothing of it, and everything that is fitted on its evidence would be spoilt. So a group
    that holds too much is split into its recordings, and a recording that does into its excerpts.
    """
    classes = all_bouts(excerpts).label.max(initial=0) + 1
    content = np.array([[*np.bincount(excerpt.truth.label, minlength=classes), excerpt.frames] for excerpt in excerpts])
    shares = content / content.sum(axis=0).clip(min=1)
    blocks = _numbered([excerpt.group for excerpt in excerpts])
    for finer in _numbered([excerpt.recording.key for excerpt in excerpts]), np.arange(len(excerpts)):
        block_shares = np.zeros_like(shares)
        np.add.at(block_shares, blocks, shares)
        too_large = block_shares.max(axis=1)[blocks] > _LARGEST_SHARE
        blocks = _numbered(np.where(too_large, len(excerpts) + finer, blocks).tolist())
    return blocks


def inner_fold_numbers(excerpts: Sequence[Excerpt], seed: int) -> np.ndarray:
    """Give the inner fold that holds out each excerpt."""
    classes = all_bouts(excerpts).label.max() + 1
    targets = np.array([np.bincount(excerpt.truth.label, minlength=classes) > 0 for excerpt in excerpts])
    return assign_folds(targets, inner_groups(excerpts), _INNER_FOLDS, seed)


def cut_points(bouts: Segments, frames: int, count: int) -> list[int]:
    """Choose the edges of so many parts, moving each cut by up to a quarter of a part into the middle of a pause."""
    if count == 1:
        return [0, frames]
    from scipy.ndimage import distance_transform_edt

    depth_in_pause = distance_transform_edt(np.pad(~bouts.covered(frames), 1))[1:]
    depth_in_pause[bouts.start] += 0.5  # Without pauses, cut between two bouts.
    slack = frames // (4 * count)
    even_cuts = np.arange(1, count) * frames // count
    cuts = (int(cut - slack + depth_in_pause[cut - slack : cut + slack + 1].argmax()) for cut in even_cuts)
    return sorted({0, *cuts, frames})


def cut_in_pauses(parts: Segments, bouts: Segments, length: float) -> Segments:
    """Cut parts of a recording into stretches of about `length` frames, between its bouts where that is possible."""
    stretches = []
    for part in parts:
        frames, inside = part.end - part.start, bouts.within(part.start, part.end).shifted(-part.start)
        edges = cut_points(inside, frames, max(round(frames / length), 1))
        stretches.append(Segments.of(edges[:-1], edges[1:]).shifted(part.start))
    return Segments.concatenate(stretches)


def _numbered(keys: Sequence[object]) -> np.ndarray:
    """Number the keys from 0, in the order of their first appearance."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
