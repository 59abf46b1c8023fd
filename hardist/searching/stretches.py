"""Active learning for timelines: which stretches of recordings are most worth watching."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from hardist.core.segments import BACKGROUND, Segments, Timeline
from hardist.timelines.head.excerpts import cut_in_pauses

_SHORTEST_SECONDS = 8
_LONGEST_SECONDS = 60
_BOUTS_A_STRETCH = 5
_LEAST_SHARE = 0.25
"""Of a stretch. Less than this, left between annotated parts, is not worth opening."""
_IDLE_DOUBT = 1e-4
"""What a stretch without any candidate bout is worth, so that such stretches are spread over the recordings too."""


class Candidates(NamedTuple):
    """The stretches of one recording that could be suggested."""

    stretches: Segments
    seconds: np.ndarray
    """(stretches,) their lengths."""
    doubt: np.ndarray
    """(stretches, actions) how many of the bouts that the model considered there it is unsure of."""

    @classmethod
    def of(cls, timeline: Timeline, annotated: Segments, seconds: float) -> Self:
        """Cut what is seen and not yet `annotated` into stretches of about `seconds`, between the bouts."""
        clock = timeline.clock
        is_open = ~annotated.covered(clock.frames)
        if timeline.seen is not None:
            is_open &= timeline.seen.covered(clock.frames)
        parts = Segments.where(is_open)
        length = max(seconds * clock.fps, 1)
        parts = parts[parts.lengths >= _LEAST_SHARE * min(length, clock.frames)]
        bouts = Segments.concatenate([timeline.segments, timeline.rejected])
        stretches = cut_in_pauses(parts, bouts, length)

        # A bout counts for the stretch that holds its middle.
        numbered = Segments.of(stretches.start, stretches.end, np.arange(len(stretches)))
        rows = numbered.frame_labels(clock.frames)[(bouts.start + bouts.end) // 2]
        inside = rows != BACKGROUND
        doubt = np.zeros((len(stretches), len(timeline.classes)), np.float32)
        np.add.at(doubt, (rows[inside], bouts.label[inside]), uncertainty(bouts.probability[inside]))
        return cls(stretches, clock.seconds(stretches.end) - clock.seconds(stretches.start), doubt)


class Pick(NamedTuple):
    """A chosen stretch, in frames of its recording's file."""

    recording: int
    start: int
    end: int
    seconds: float


def stretch_seconds(bout_seconds: Sequence[float]) -> float:
    """Choose a length that holds whole bouts with their edges, from the typical bout of each action.

    It goes by the median action, because a rare one's length may rest on a single bout.

    Examples
    --------
    >>> stretch_seconds([0.5, 1]), stretch_seconds([0.5, 4, 30])
    (8.0, 20.0)
    """
    typical = np.median(bout_seconds) if bout_seconds else 0
    return float(np.clip(_BOUTS_A_STRETCH * typical, _SHORTEST_SECONDS, _LONGEST_SECONDS))


def uncertainty(probability: np.ndarray) -> np.ndarray:
    """Give 1 for a bout at even odds or without a probability, falling to 0 for one that is surely right or wrong."""
    return np.asarray(np.nan_to_num(4 * probability * (1 - probability), nan=1))


def best_first(recordings: Sequence[Candidates], seconds: float) -> Iterator[Pick]:
    """Order the candidates by what each adds, for a second of watching, to those before it.

    The worth of a choice is the sum, over recordings and actions, of the square root of the doubt that it covers. So
    one more stretch of the same action in the same recording adds less and less. An action weighs more the rarer it is.
    A stretch costs at least the usual `seconds`, so that short ones have no advantage.
    """
    if not recordings:
        return
    stretches = Segments.concatenate(candidates.stretches for candidates in recordings)
    lengths = np.concatenate([candidates.seconds for candidates in recordings])
    sizes = [len(candidates.stretches) for candidates in recordings]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    firsts = np.cumsum([0, *sizes])
    doubt = np.concatenate([candidates.doubt for candidates in recordings]) + _IDLE_DOUBT
    weights = 1 / np.sqrt(doubt.sum(axis=0) + 1)
    costs = np.maximum(lengths, seconds)

    covered = np.zeros((len(recordings), doubt.shape[1]))
    gains = np.sqrt(doubt) @ weights / costs
    for _ in range(len(stretches)):
        best = int(gains.argmax())
        owner = int(owners[best])
        yield Pick(owner, int(stretches.start[best]), int(stretches.end[best]), float(lengths[best]))
        gains[best] = -np.inf
        covered[owner] += doubt[best]
        # Only the gains within that recording have changed.
        rows = firsts[owner] + np.flatnonzero(np.isfinite(gains[firsts[owner] : firsts[owner + 1]]))
        gains[rows] = (np.sqrt(covered[owner] + doubt[rows]) - np.sqrt(covered[owner])) @ weights / costs[rows]


def within_minutes(picks: Iterator[Pick], minutes: float) -> list[Pick]:
    """Take the first picks, as many as come nearest to `minutes`, and at least one."""
    taken: list[Pick] = []
    seconds_left = 60 * minutes
    for pick in picks:
        if taken and pick.seconds > 2 * seconds_left:
            break
        taken.append(pick)
        seconds_left -= pick.seconds
    return taken
