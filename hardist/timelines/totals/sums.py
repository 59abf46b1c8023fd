"""The totals of a timeline: how often and how long each action happens, in all or in each bin of time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardist.core.segments import Segments, Timeline

_MOST_POINTS = 3000


@dataclass(frozen=True, eq=False)
class Totals:
    """What one timeline sums to. It is small, so those of a whole study fit in memory where the timelines do not.

    Examples
    --------
    >>> from hardist.core.clock import Clock
    >>> bouts, seen = Segments.of([0, 20], [10, 50]), Segments.of([0], [80])
    >>> totals = totals_of(Timeline("a.mp4", "", Clock(200, 10), ["sit", "run"], bouts, seen=seen))
    >>> totals.bouts.tolist(), totals.seconds.tolist(), totals.seconds_seen
    ([2, 0], [4.0, 0.0], 8.0)
    """

    path: str
    url: str
    person: str | None
    columns: Mapping[str, str]
    actions: Sequence[str]
    """These are the timeline's. Every array has an entry for each action."""
    start: float
    end: float
    """The seconds between which it was summed."""
    seconds_seen: float
    """The time that was annotated, or in which the person was seen."""
    seconds_unfamiliar: float | None
    """The part of that time which was unlike the training footage. None if no model judged that."""
    bouts: np.ndarray
    seconds: np.ndarray
    mean_seconds: np.ndarray
    first_start: np.ndarray
    """This and `mean_seconds` are NaN for an action with no bout."""
    intervals: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For "bouts" and "seconds", (actions, 2) bounds on what a rater would have found. NaN where there are none.
    It is empty unless a model found the timeline."""

    def measure(self, name: str) -> np.ndarray:
        """Give the "bouts" or the "seconds"."""
        return {"bouts": self.bouts, "seconds": self.seconds}[name]


def totals_of(timeline: Timeline) -> Totals:
    """Sum a whole timeline."""
    return next(_totals_between(timeline, np.array([timeline.clock.start, timeline.clock.end])))


def binned_totals(timeline: Timeline, seconds: float) -> Iterator[Totals]:
    """Sum each bin of so many seconds. Bins start at multiples of their length, and the last ends with the recording.

    A bout is counted and averaged where it starts. Its seconds go where they fall.
    """
    clock = timeline.clock
    first = math.floor(clock.start / seconds + 1e-6)
    after_last = max(math.ceil(clock.end / seconds - 1e-6), first + 1)
    return _totals_between(timeline, np.append(np.arange(first, after_last) * seconds, clock.end))


def _totals_between(timeline: Timeline, edges: np.ndarray) -> Iterator[Totals]:
    def covered_seconds(*parts: Segments) -> np.ndarray:
        """Give each bin's time within any of these segments."""
        segments = Segments.concatenate(parts)
        return _covered(timeline.clock.seconds(segments.start), timeline.clock.seconds(segments.end), edges)

    bouts, starts = timeline.segments, timeline.starts
    seen = timeline.seen_parts, bouts
    seconds_seen, unfamiliar = covered_seconds(*seen), None
    if timeline.unfamiliar is not None:
        either = covered_seconds(*seen, timeline.unfamiliar)
        unfamiliar = (seconds_seen + covered_seconds(timeline.unfamiliar) - either).clip(min=0)

    shape = len(edges) - 1, len(timeline.classes)
    seconds, lengths, counts = np.zeros(shape), np.zeros(shape), np.zeros(shape, int)
    for label in np.unique(bouts.label):
        seconds[:, label] = covered_seconds(bouts[bouts.label == label])
    cells = np.searchsorted(edges[1:-1], starts + 1e-9), bouts.label
    np.add.at(counts, cells, 1)
    np.add.at(lengths, cells, timeline.ends - starts)
    first_starts = np.full(shape, np.nan)
    np.fmin.at(first_starts, cells, starts)
    mean_seconds = lengths / np.where(counts, counts, np.nan)

    for row in range(shape[0]):
        yield Totals(
            timeline.path,
            timeline.url,
            timeline.person,
            timeline.columns,
            timeline.classes,
            start=float(edges[row]),
            end=float(edges[row + 1]),
            seconds_seen=float(seconds_seen[row]),
            seconds_unfamiliar=None if unfamiliar is None else float(unfamiliar[row]),
            bouts=counts[row],
            seconds=seconds[row],
            mean_seconds=mean_seconds[row],
            first_start=first_starts[row],
        )


def _covered(starts: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give the length of the union of some intervals between each two neighbouring edges."""
    if not len(starts):
        return np.zeros(len(edges) - 1)
    order = np.argsort(starts)
    ends = np.maximum.accumulate(ends[order])
    starts = np.maximum(starts[order], np.append(-np.inf, ends[:-1]))
    until_ends = np.cumsum(ends - starts)
    until_starts = np.append(0, until_ends[:-1])
    knots, covered = np.column_stack([starts, ends]).ravel(), np.column_stack([until_starts, until_ends]).ravel()
    return np.diff(np.interp(edges, knots, covered))


def seconds_by_class(timeline: Timeline) -> np.ndarray:
    return np.bincount(timeline.segments.label, timeline.ends - timeline.starts, len(timeline.classes)).astype(float)


def action_totals(timelines: Sequence[Timeline]) -> list[dict[str, Any]]:
    """Give each action's `bouts` and `seconds`, summed over these timelines."""
    bouts = np.sum([np.bincount(t.segments.label, minlength=len(t.classes)) for t in timelines], axis=0)
    seconds = np.sum(list(map(seconds_by_class, timelines)), axis=0)
    columns = zip(timelines[0].classes, bouts.tolist(), seconds.tolist(), strict=True)
    return [{"action": action, "bouts": count, "seconds": time} for action, count, time in columns]


def total_points(recordings: Iterable[tuple[str, Timeline, Timeline]]) -> list[dict[str, Any]]:
    """Give the seconds labelled and found, for each named recording and each action that either timeline has."""
    points = []
    for name, *timelines in recordings:
        seconds = np.column_stack([seconds_by_class(timeline) for timeline in timelines])
        points += [
            {"recording": name, "label": label, "labelled": labelled, "found": found}
            for label, (labelled, found) in enumerate(seconds.round(2).tolist())
            if labelled or found
        ]
    return points[:: max(-(-len(points) // _MOST_POINTS), 1)]
