"""What every job that scores timelines leaves in OUT: the segments that were found, and the report's pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

from hardist.core.settings import Settings
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_table
from hardist.timelines.jobs.metrics import ScoredRecording
from hardist.timelines.jobs.tables import SEGMENT_COLUMNS, segment_cells

Scored = Mapping[str, Sequence[ScoredRecording]]
"""By the label of each entry."""


def write_scored_segments(session: Session, scored: Scored) -> None:
    """Write what each entry found in each recording that was scored."""
    has_people = any(recording.found.person is not None for recordings in scored.values() for recording in recordings)

    def rows(label: str, recording: ScoredRecording) -> list[list[Any]]:
        found = recording.found
        person = [found.person] if has_people else []
        return [[label, found.path, recording.fold, *cells, *person] for cells in segment_cells(found)]

    columns = ["method", "path", "fold", *SEGMENT_COLUMNS, *(["person"] if has_people else [])]
    write_table(session, "segments", columns, (rows(label, each) for label in scored for each in scored[label]))
    session.results.retire_table("predictions")


def report_pictures(
    session: Session, figures: Mapping[str, dict[str, Any]], scored: Scored, settings: Settings
) -> dict[str, Any]:
    """Draw the timelines and the mistakes of each entry, whose `figures` are by its label too."""
    from hardist.report.pages.timelines import Pair, timeline_pictures

    pairs = {
        label: [Pair(recording.truth, recording.found, recording.unannotated_seconds) for recording in recordings]
        for label, recordings in scored.items()
    }
    return timeline_pictures(session, {label: {"varied": {}} | figures[label] for label in figures}, pairs, settings)
