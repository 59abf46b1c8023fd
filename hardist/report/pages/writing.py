"""The last step of a job that has no score: its page goes to OUT."""

from collections.abc import Mapping
from typing import Any

from hardist.pipeline.session import Session
from hardist.report.page import render


def write_page(session: Session, template: str, content: Mapping[str, Any]) -> None:
    """Write report.html. The template is also given the `format` of the job's tables, and its failures."""
    failures = [failure.row for failure in session.progress.failures]
    session.results.write("report.html", render(template, {"format": session.settings.format, **content}, failures))
