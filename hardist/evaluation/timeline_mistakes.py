"""Where a found timeline departs from the labelled one, in seconds. Actions may overlap in either."""

from typing import NamedTuple

import numpy as np

from hardist.core.segments import Timeline


class Mistake(NamedTuple):
    """A bout in one timeline, most of which the other timeline denies."""

    bout: int
    """Its position among the timeline's segments."""
    seconds: float
    """How much of it is denied."""
    instead: int | None
    """What the other timeline mostly has in its place, or None for no action."""


class Mistakes(NamedTuple):
    total: int
    worst: list[Mistake]
    """Those with the most seconds denied, the worst first."""


class Comparison:
    """Two timelines of one recording, on the same clock and classes.

    Examples
    --------
    >>> from hardist.core.segments import Segments
    >>> from hardist.core.clock import Clock
    >>> def timeline(*bout): return Timeline("a.mp4", "", Clock(10, 1), ["sit", "run"], Segments.of(*bout))
    >>> comparison = Comparison(timeline([0], [6], [0]), timeline([4], [8], [1]))
    >>> comparison.confusion().tolist()
    [[0.0, 2.0, 4.0], [0.0, 0.0, 0.0], [0.0, 2.0, 2.0]]
    >>> comparison.misses(most=1)
    Mistakes(total=1, worst=[Mistake(bout=0, seconds=6.0, instead=None)])
    """

    def __init__(self, truth: Timeline, found: Timeline) -> None:
        self._truth, self._found = truth, found
        # Nothing changes between two neighbouring edges, so each such piece stands for all its frames.
        ends = [frames for timeline in (truth, found) for frames in (timeline.segments.start, timeline.segments.end)]
        self._edges = np.unique(np.concatenate([[0, truth.clock.frames], *ends]))
        self._seconds = np.diff(truth.clock.times[self._edges])
        self._labelled, self._called = self._active(truth), self._active(found)

    def confusion(self) -> np.ndarray:
        """Compute the (classes + 1, classes + 1) confusion matrix in seconds, labelled by row and found by column.

        The last row and column stand for no action.

        Where an action is missed while several are falsely found, its time is shared among them.
        """
        missed, false = _or_nothing(self._labelled & ~self._called), _or_nothing(self._called & ~self._labelled)
        wrong = self._seconds * (self._labelled != self._called).any(axis=1)
        confusion = (missed * wrong[:, None]).T @ (false / false.sum(axis=1, keepdims=True))
        np.fill_diagonal(confusion, self._seconds @ (_or_nothing(self._labelled) & _or_nothing(self._called)))
        return np.asarray(confusion)

    def misses(self, most: int) -> Mistakes:
        """Find the labelled bouts of which less than half was found, and describe the `most` worst."""
        return self._denied(self._truth, self._labelled, self._called, most)

    def false_alarms(self, most: int) -> Mistakes:
        """Find the found bouts of which less than half is so labelled, and describe the `most` worst."""
        return self._denied(self._found, self._called, self._labelled, most)

    def _pieces(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """Find each bout's first piece, and the one after its last."""
        bouts = timeline.segments
        return np.searchsorted(self._edges, bouts.start), np.searchsorted(self._edges, bouts.end)

    def _active(self, timeline: Timeline) -> np.ndarray:
        """Mark the actions that are active in each piece, as (pieces, classes) bool."""
        changes = np.zeros((len(self._edges), len(timeline.classes)), int)
        for pieces, change in zip(self._pieces(timeline), (1, -1), strict=True):
            np.add.at(changes, (pieces, timeline.segments.label), change)
        return np.asarray(changes.cumsum(axis=0)[:-1] > 0)

    def _denied(self, timeline: Timeline, active: np.ndarray, other_active: np.ndarray, most: int) -> Mistakes:
        first, last = self._pieces(timeline)
        labels = timeline.segments.label
        denied_so_far = np.pad((self._seconds[:, None] * ~other_active).cumsum(axis=0), [(1, 0), (0, 0)])
        denied = denied_so_far[last, labels] - denied_so_far[first, labels]
        starts, ends = timeline.starts, timeline.ends
        mostly = np.flatnonzero(denied > (ends - starts) / 2 + 1e-9)
        mistakes = []
        for bout in mostly[np.argsort(-denied[mostly], kind="stable")][:most]:
            pieces = slice(first[bout], last[bout])
            seconds = self._seconds[pieces] * ~other_active[pieces, labels[bout]]
            rival = int((seconds @ _or_nothing(other_active[pieces] & ~active[pieces])).argmax())
            instead = rival if rival < len(timeline.classes) else None
            mistakes.append(Mistake(int(bout), float(denied[bout]), instead))
        return Mistakes(len(mostly), mistakes)


def _or_nothing(active: np.ndarray) -> np.ndarray:
    """Append a column for no action, which is true where no other column is."""
    return np.column_stack([active, ~active.any(axis=1)])
