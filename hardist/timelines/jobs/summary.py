"""What `segment` and `totals` both leave: the tables of a study's totals, and the result that holds them."""

import math
from collections.abc import Iterable
from typing import Any

from hardist.core.pool import batches
from hardist.core.segments import Timeline
from hardist.errors import InputError
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_table
from hardist.results import Page
from hardist.timelines.jobs.tables import COMPARISON_COLUMNS, SummaryLayout, comparison_cells
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import binned_totals

_SHORTEST_BIN = 0.1
_TIMELINES_A_PIECE = 256


def check_bin(seconds: float | None) -> None:
    if seconds is not None and not _SHORTEST_BIN <= seconds < math.inf:
        raise InputError(f"A bin cannot last {seconds:g} s. Give at least {_SHORTEST_BIN}.")


def write_study(
    session: Session, study: Study, timelines: Iterable[Timeline], bin_seconds: float | None, subject: str
) -> dict[str, Any]:
    """Write the summary, the bins and the comparison, and return the fields that they give a `TimelinesResult`.

    `subject` is what the user gave as MODEL or DATA, for the page's heading.
    """
    from hardist.report.totals import findings, totals_page

    layout = SummaryLayout(study.totals)
    pieces = batches(study.totals, _TIMELINES_A_PIECE)
    rows = ([row for totals in piece for row in layout.rows(totals)] for piece in pieces)
    summary = write_table(session, "summary", layout.columns, rows)

    if bin_seconds:
        bins = SummaryLayout(study.totals, binned=True)
        rows = ([row for totals in binned_totals(t, bin_seconds) for row in bins.rows(totals)] for t in timelines)
        write_table(session, "summary-bins", bins.columns, rows)
    else:
        session.results.retire_table("summary-bins")

    comparison = None
    if study.comparison:
        differences = [comparison_cells(row) for row in study.comparison.rows]
        comparison = write_table(session, "comparison", COMPARISON_COLUMNS, [differences])
    else:
        session.results.retire_table("comparison")

    return {
        "summary": summary,
        "comparison": comparison,
        "page": Page(totals_page(study, subject, session.settings.format, summary.failures)),
        "findings": findings(study),
        "out": session.out if session.keeps else None,
    }
