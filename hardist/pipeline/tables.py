"""The tables that jobs print and leave in OUT, and the metrics.json of a job that has no score."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hardist.core.clips import WHOLE, Clip
from hardist.core.segments import Timeline
from hardist.core.versions import versions
from hardist.datasets.video_clocks import on_video_clocks
from hardist.io import storage
from hardist.io.annotations import export
from hardist.io.spool import Row, SpooledRows, write_parquet
from hardist.pipeline.session import Session
from hardist.results import Table

_STRETCH_COLUMNS = {"frames": ["start_frame", "end_frame"], "seconds": ["start", "end"]}


class ClipColumns:
    """The columns that say which part of a file each of these clips is, as in a manifest."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        used = {clip.stretch.unit for clip in clips if clip.stretch != WHOLE}
        self._units = [unit for unit in _STRETCH_COLUMNS if unit in used]
        self._people = any(clip.person for clip in clips)
        self.names = [name for unit in self._units for name in _STRETCH_COLUMNS[unit]]
        if self._people:
            self.names.append("person")

    def cells(self, clip: Clip) -> list[Any]:
        stretch = clip.stretch
        ends = [at if stretch.unit == unit else None for unit in self._units for at in (stretch.start, stretch.end)]
        return [*ends, clip.person] if self._people else ends


def write_table(session: Session, name: str, columns: Sequence[str], pieces: Iterable[Sequence[Row]]) -> Table:
    """Write NAME.csv or NAME.parquet, a piece at a time. The table also has the failures that the session recorded."""
    rows = SpooledRows(pieces)
    form = session.settings.format
    table = Table(columns, rows, [failure.row for failure in session.progress.failures])
    if session.keeps:
        session.claim.confirm()
        with session.results.open(f"{name}.{form}") as file:
            if form == "parquet":
                write_parquet(file, columns, rows)
            else:
                table.write_csv(file)
    return table


def write_export(session: Session, timelines: Sequence[Timeline], tool: str, *, partly: bool = False) -> None:
    """Write timelines to OUT/export as an annotation tool's files. With `partly`, only their segments are annotated."""
    timelines, videos = on_video_clocks(timelines)
    files = export(timelines, tool, storage.join(session.out, "export"), partly=partly, videos=videos)
    for name, content in files.items():
        session.results.write(f"export/{name}", content)


def write_job_metrics(session: Session, command: str, clips: Mapping[str, int], **more: Any) -> None:
    """Write the metrics.json of a job. `clips` counts the `total`, and those `extracted`, `reused` and `failed`."""
    if session.keeps:
        metrics = {"command": command, "clips": dict(clips), **more}
        metrics |= {"seconds": session.progress.seconds(), "versions": versions()}
        session.results.write("metrics.json", storage.public(json.dumps(metrics, indent=1, ensure_ascii=False)))
