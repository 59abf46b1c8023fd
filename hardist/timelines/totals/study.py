"""A study: the totals of all its timelines, and what is known about them as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hardist.timelines.totals.comparison import Comparison
from hardist.timelines.totals.intervals import ErrorModels
from hardist.timelines.totals.sums import Totals


@dataclass(frozen=True, eq=False)
class Study:
    actions: Sequence[str]
    totals: Sequence[Totals]
    """One for each timeline, in the order given."""
    errors: ErrorModels = field(default_factory=dict)
    """What the held-out recordings showed of the model that found the timelines."""
    by: str | None = None
    """The column whose values are the conditions."""
    unit: str = "recording"
    """What a dot of the comparison stands for: "recording", "group" or "individual"."""
    comparison: Comparison | None = None
    notes: Sequence[str] = ()

    @property
    def from_model(self) -> bool:
        """Whether a model found any of the timelines."""
        return any(totals.intervals for totals in self.totals)

    @property
    def recordings(self) -> int:
        return len({totals.url for totals in self.totals})

    @property
    def seconds_seen(self) -> float:
        return sum(totals.seconds_seen for totals in self.totals)

    def summed(self, measure: str) -> np.ndarray:
        """Give (actions,) the "bouts" or the "seconds" of all timelines."""
        return sum((totals.measure(measure) for totals in self.totals), np.zeros(len(self.actions)))

    def summed_interval(self, measure: str) -> np.ndarray:
        """Give (actions, 2) the sums of the timelines' bounds, which hold even if all their errors go the same way."""
        bounds = (totals.intervals.get(measure, totals.measure(measure)[:, None]) for totals in self.totals)
        return sum(bounds, np.zeros((len(self.actions), 2)))
