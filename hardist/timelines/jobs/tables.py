"""Timelines as rows: a segment to a row, the totals of each action, and the differences between conditions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hardist.core.segments import Timeline
from hardist.timelines.totals.comparison import Difference
from hardist.timelines.totals.intervals import MEASURES
from hardist.timelines.totals.sums import Totals

SEGMENT_COLUMNS = ("start_frame", "end_frame", "start", "end", "predicted", "score", "probability", "familiar")
COMPARISON_COLUMNS = Difference._fields

_BIN_COLUMNS = ("bin_start", "bin_end")
_TOTAL_COLUMNS = ("action", "bouts", "seconds", "share", "mean_seconds", "first_start")
_INTERVAL_COLUMNS = tuple(f"{measure}_{bound}" for measure in MEASURES for bound in ("low", "high"))
_RESERVED = {"path", "person", "seconds_seen", "seconds_unfamiliar", *_BIN_COLUMNS, *_TOTAL_COLUMNS, *_INTERVAL_COLUMNS}


def segment_cells(timeline: Timeline) -> Iterator[list[Any]]:
    """Give the `SEGMENT_COLUMNS` of each segment."""
    seconds = np.column_stack([timeline.starts, timeline.ends]).round(3).tolist()
    for segment, span in zip(timeline.segments, seconds, strict=True):
        action, probability = timeline.classes[segment.label], _rounded(segment.probability, 4)
        familiar = None if math.isnan(segment.familiar) else bool(segment.familiar)
        yield [segment.start, segment.end, *span, action, segment.score, probability, familiar]


def comparison_cells(difference: Difference) -> list[Any]:
    """Give the `COMPARISON_COLUMNS` of one difference."""
    return [round(cell, 6) if isinstance(cell, float) else cell for cell in difference]


class SummaryLayout:
    """The columns of summary.csv for a study's totals or, if `binned`, those of summary-bins.csv."""

    def __init__(self, study_totals: Sequence[Totals], *, binned: bool = False) -> None:
        self._input_columns = list(dict.fromkeys(name for totals in study_totals for name in totals.columns))
        from_model = any(totals.intervals for totals in study_totals)
        self.columns = ["path", *(_BIN_COLUMNS if binned else ()), *_TOTAL_COLUMNS]
        if any(totals.person is not None for totals in study_totals):
            self.columns.append("person")
        self.columns.append("seconds_seen")
        if from_model:
            self.columns += ["seconds_unfamiliar", *(() if binned else _INTERVAL_COLUMNS)]
        self.columns += map(_input_column, self._input_columns)

    def rows(self, totals: Totals) -> Iterator[list[Any]]:
        """Give a row for each action, whether it happens or not."""
        common = {
            "path": totals.path,
            "person": totals.person,
            "bin_start": round(totals.start, 3),
            "bin_end": round(totals.end, 3),
            "seconds_seen": round(totals.seconds_seen, 3),
            "seconds_unfamiliar": _rounded(totals.seconds_unfamiliar),
            **{_input_column(name): value or None for name, value in totals.columns.items()},
        }
        for label, action in enumerate(totals.actions):
            cells = common | {
                "action": action,
                "bouts": int(totals.bouts[label]),
                "seconds": _rounded(totals.seconds[label]),
                "share": _rounded(totals.seconds[label] / totals.seconds_seen, 6) if totals.seconds_seen else None,
                "mean_seconds": _rounded(totals.mean_seconds[label]),
                "first_start": _rounded(totals.first_start[label]),
            }
            for measure, bounds in totals.intervals.items():
                digits = None if measure == "bouts" else 3
                cells[f"{measure}_low"], cells[f"{measure}_high"] = (_rounded(at, digits) for at in bounds[label])
            yield [cells.get(column) for column in self.columns]


def _input_column(name: str) -> str:
    return f"input_{name}" if name in _RESERVED else name


def _rounded(value: float | None, digits: int | None = 3) -> float | None:
    """Round a figure for a table, in which one that is not known is an empty cell."""
    return None if value is None or math.isnan(value) else round(float(value), digits)
