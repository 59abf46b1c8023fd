"""Clips for a clip classifier, from excerpts: the labelled bouts, and stretches of the time between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hardist.core.features import FeatureHandle
from hardist.core.segments import BACKGROUND, Segments
from hardist.evaluation.segment_scores import overlapping
from hardist.timelines.head.excerpts import Excerpt, all_bouts
from hardist.timelines.head.pieces import WindowHandle

_SHORTEST_PAUSE = 3
"""An excerpt with no gap of so many frames shows no background, only the way that its labels were written."""
_PAUSES_A_BOUT = 4


@dataclass(frozen=True)
class ClipExamples:
    """A row for each clip, in the order of the excerpts. The last column of `targets` is background."""

    clips: Sequence[FeatureHandle]
    targets: np.ndarray
    """(clips, classes + 1) bool: each clip's own class."""
    alongside: np.ndarray
    """(clips, classes + 1) bool: that, and any other action that goes on for most of the clip."""
    groups: np.ndarray


def clip_examples(excerpts: Sequence[Excerpt], classes: int, *, most: int | None, seed: int) -> ClipExamples:
    """Cut clips from excerpts.

    Parameters
    ----------
    classes
        How many actions there are.
    most
        If given, a sample of so many bouts of each action is taken, and twice as many pauses.
    """
    bouts = all_bouts(excerpts)
    typical = max(float(np.median(bouts.lengths)) if len(bouts) else np.inf, _SHORTEST_PAUSE)
    cuts = [e.truth if e.clips else Segments.concatenate([e.truth, pauses(e, typical)]).sorted() for e in excerpts]
    everything = Segments.concatenate(cuts)
    owners = np.repeat(np.arange(len(cuts)), [len(own) for own in cuts])
    most = most or len(everything)
    taken = sample_of(everything.label, most, seed, pauses=min(_PAUSES_A_BOUT * max(len(bouts), 1), 2 * most))

    targets = np.eye(classes + 1, dtype=bool)[everything.label]
    return ClipExamples(
        clips=[clip for row, own in enumerate(cuts) for clip in _handles(excerpts[row], own, taken[owners == row])],
        targets=targets[taken],
        alongside=np.concatenate([actions_alongside(own, classes) for own in cuts])[taken],
        groups=np.array([excerpt.group for excerpt in excerpts])[owners[taken]],
    )


def pauses(excerpt: Excerpt, length: float = np.inf) -> Segments:
    """The time between actions, in stretches of about `length` frames that are labelled `BACKGROUND`."""
    gaps = Segments.runs(np.where(excerpt.truth.covered(excerpt.frames), BACKGROUND, 0))
    if not (gaps.lengths >= _SHORTEST_PAUSE).any():
        return Segments.of()
    edges = (np.linspace(gap.start, gap.end, max(round((gap.end - gap.start) / length), 1) + 1) for gap in gaps)
    start, end = np.transpose([span for own in edges for span in pairwise(own)])
    return Segments.of(start, end, BACKGROUND)


def sample_of(labels: np.ndarray, most: int, seed: int, *, pauses: int = 0) -> np.ndarray:
    """(rows,) bool: at `most` so many rows of each action, and so many `pauses`."""
    random, taken = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels).tolist():
        taken[random.permutation(np.flatnonzero(labels == label))[: pauses if label == BACKGROUND else most]] = True
    return taken


def _handles(excerpt: Excerpt, cuts: Segments, taken: np.ndarray) -> list[FeatureHandle]:
    if excerpt.clips:
        return [excerpt.clips[row] for row in np.flatnonzero(taken).tolist()]
    cuts = cuts[taken].shifted(excerpt.start)
    follows = (cuts.start == np.append(-1, cuts.end[:-1])).tolist()
    return [WindowHandle(excerpt.recording, cut.start, cut.end, follows[row]) for row, cut in enumerate(cuts)]


def actions_alongside(cuts: Segments, classes: int) -> np.ndarray:
    """(cuts, classes + 1) bool: the label of each, and those of the others that cover most of it."""
    other, own, shared = overlapping(cuts, cuts)
    mostly, marks = 2 * shared > cuts.lengths[own], np.zeros((len(cuts), classes + 1), bool)
    marks[own[mostly], cuts.label[other[mostly]]] = True
    return marks
