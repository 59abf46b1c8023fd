"""Clips for a clip classifier, from excerpts: the labelled bouts, and stretches of the time between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from hardist.core.features import FeatureHandle
from hardist.core.pieces import WindowHandle
from hardist.core.segments import BACKGROUND, Segments
from hardist.evaluation.segment_scores import overlapping
from hardist.timelines.head.excerpts import Excerpt, all_bouts, inner_groups

_SHORTEST_PAUSE = 3
"""An excerpt with no gap of so many frames shows no background, only the way that its labels were written."""
_PAUSES_A_BOUT = 16
"""Background is far more varied than a rare action, so it needs many more examples."""


@dataclass(frozen=True)
class ClipExamples:
    """A row for each clip, in the order of the excerpts. The last column of `targets` is background."""

    clips: Sequence[FeatureHandle]
    targets: np.ndarray
    """(clips, classes + 1) bool: the class of each clip."""
    alongside: np.ndarray
    """(clips, classes + 1) bool: that, and any other action that goes on for most of the clip."""
    groups: np.ndarray
    """(clips,) int: the `inner_groups`."""


def clip_examples(excerpts: Sequence[Excerpt], classes: int, *, most: int | None, seed: int) -> ClipExamples:
    """Cut clips from excerpts.

    Parameters
    ----------
    classes
        How many actions there are.
    most
        If given, a sample of so many bouts of each action is taken, with up to three times as many pauses.
    """
    bouts = all_bouts(excerpts)
    typical_frames = max(float(np.median(bouts.lengths)) if len(bouts) else np.inf, _SHORTEST_PAUSE)
    cuts = [_bouts_and_pauses(excerpt, typical_frames) for excerpt in excerpts]
    labels = Segments.concatenate(cuts).label
    owners = np.repeat(np.arange(len(cuts)), list(map(len, cuts)))

    # Idle excerpts have an allowance of their own. Otherwise hours of an empty room would crowd out the pauses around
    # the bouts, which look most like them.
    most = most or len(labels)
    wanted_pauses = _PAUSES_A_BOUT * max(len(bouts), 1)
    is_idle = np.array([not len(excerpt.truth) for excerpt in excerpts])[owners]
    taken = np.empty(len(labels), bool)
    taken[~is_idle] = sample_of(labels[~is_idle], most, seed, pauses=min(wanted_pauses, 2 * most))
    taken[is_idle] = sample_of(labels[is_idle], most, seed, pauses=min(wanted_pauses, most))

    clips = [_handles(excerpt, cuts[row], taken[owners == row]) for row, excerpt in enumerate(excerpts)]
    return ClipExamples(
        clips=list(chain.from_iterable(clips)),
        targets=np.eye(classes + 1, dtype=bool)[labels[taken]],
        alongside=np.concatenate([actions_alongside(excerpt_cuts, classes) for excerpt_cuts in cuts])[taken],
        groups=inner_groups(excerpts)[owners[taken]],
    )


def pauses(excerpt: Excerpt, length: float = np.inf) -> Segments:
    """Cut the time between actions into stretches of about `length` frames, labelled `BACKGROUND`."""
    gaps = Segments.runs(np.where(excerpt.truth.covered(excerpt.frames), BACKGROUND, 0))
    if not (gaps.lengths >= _SHORTEST_PAUSE).any():
        return Segments.of()
    edges = (np.linspace(gap.start, gap.end, max(round((gap.end - gap.start) / length), 1) + 1) for gap in gaps)
    start, end = np.transpose([span for gap_edges in edges for span in pairwise(gap_edges)])
    return Segments.of(start, end, BACKGROUND)


def sample_of(labels: np.ndarray, most: int, seed: int, *, pauses: int = 0) -> np.ndarray:
    """Mark at `most` so many random rows of each action, and so many `pauses`."""
    random, taken = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels).tolist():
        taken[random.permutation(np.flatnonzero(labels == label))[: pauses if label == BACKGROUND else most]] = True
    return taken


def actions_alongside(cuts: Segments, classes: int) -> np.ndarray:
    """Mark, in a (cuts, classes + 1) array, the label of each cut and those of the others that cover most of it."""
    covering, covered, shared = overlapping(cuts, cuts)
    mostly = 2 * shared > cuts.lengths[covered]
    marks = np.zeros((len(cuts), classes + 1), bool)
    marks[covered[mostly], cuts.label[covering[mostly]]] = True
    return marks


def _bouts_and_pauses(excerpt: Excerpt, pause_frames: float) -> Segments:
    if excerpt.clips:
        return excerpt.truth
    return Segments.concatenate([excerpt.truth, pauses(excerpt, pause_frames)]).sorted()


def _handles(excerpt: Excerpt, cuts: Segments, taken: np.ndarray) -> list[FeatureHandle]:
    """Give a handle on each of an excerpt's cuts that is `taken`."""
    if excerpt.clips:
        return [excerpt.clips[row] for row in np.flatnonzero(taken).tolist()]
    cuts = cuts[taken].shifted(excerpt.start)
    follows = (cuts.start == np.append(-1, cuts.end[:-1])).tolist()
    return [WindowHandle(excerpt.recording, cut.start, cut.end, follows[row]) for row, cut in enumerate(cuts)]
