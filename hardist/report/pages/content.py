"""The names under which the jobs import their pages."""

from collections.abc import Sequence
from typing import Any

from hardist.core.segments import Timeline
from hardist.core.settings import Settings
from hardist.pipeline.session import Session
from hardist.report.pages import timelines as pages
from hardist.report.pages.clips import Hit, mistake_loops, write_search_page
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import totals_of

__all__ = ["Hit", "mistake_loops", "write_search_page", "write_segment_page"]


def write_segment_page(session: Session, timelines: Sequence[Timeline], settings: Settings, **options: Any) -> None:
    if "study" not in options:
        options["study"] = Study(timelines[0].classes if timelines else [], list(map(totals_of, timelines)))
    pages.write_segment_page(session, timelines, settings, **options)
