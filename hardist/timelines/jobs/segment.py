"""`segment`: the timeline of each new recording, its totals, and the files that show it or let it be corrected."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hardist.core.clips import WHOLE, Clip
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import Failure, locate
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.annotations import TOOLS
from hardist.pipeline.recordings import whole_failures, whole_files
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_export, write_job_metrics, write_table
from hardist.results import TimelinesResult
from hardist.store.models import Model
from hardist.timelines.jobs import tables
from hardist.timelines.jobs.apply import find_timelines
from hardist.timelines.jobs.conditions import compared
from hardist.timelines.jobs.subtitles import write_subtitles
from hardist.timelines.jobs.summary import check_bin, write_study
from hardist.timelines.totals.intervals import with_intervals
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import totals_of

if TYPE_CHECKING:
    from hardist.people.jobs.each import People


@dataclass(frozen=True)
class Wanted:
    """What is asked for besides the segments."""

    subtitles: str | None = None
    """A folder."""
    export: str | None = None
    video: bool = False
    bin_seconds: float | None = None
    each_person: bool = False
    by: str | None = None

    def check(self, has_out: bool) -> None:
        if self.export and self.export not in TOOLS:
            raise InputError(f"Cannot export for {self.export!r}. {suggest(self.export, TOOLS)}")
        check_bin(self.bin_seconds)
        options = {"--export": self.export, "--video": self.video, "--bin": self.bin_seconds}
        if not has_out and (asked := [name for name, value in options.items() if value]):
            raise InputError(f"{asked[0]} writes files, so it needs a place for them. Give one with --out.")


def segment(session: Session, model: Model, clips: Sequence[Clip], wanted: Wanted, model_name: str) -> TimelinesResult:
    """A row for each action. A file that a manifest names in several stretches is taken once, and whole."""
    clips, people = list({(c.url, c.person): replace(c, stretch=WHOLE) for c in clips}.values()), None
    finding, failures = session, list[Failure]()
    if wanted.each_person:
        from hardist.people.jobs.each import people_in

        people = people_in(session, model.method, clips)
        finding, clips, failures = people.session, people.clips, people.failures
        for clip in people.nobody:
            session.progress.tell(storage.public(f"Nobody was found in {clip.path}, so it has no timeline."))
    located, missing = locate(clips)
    counts, failures = Counter[str](), [*failures, *whole_failures(missing)]
    subjects = _Subjects(clips, people)
    timelines = [
        subjects.while_present(file.clip, timeline)
        for file, timeline in find_timelines(finding, model, whole_files(located.values()), failures, counts)
    ]

    rows = ([[one.path, *cells, *subjects.cells(one)] for cells in tables.segment_cells(one)] for one in timelines)
    table = write_table(session, "segments", ["path", *tables.SEGMENT_COLUMNS, *subjects.columns], rows)
    study = Study(model.card.classes, [with_intervals(totals_of(timeline), {}) for timeline in timelines])
    if wanted.by:
        study = compared(study, wanted.by)
    answer = write_study(session, study, timelines, wanted.bin_seconds, model_name)
    if wanted.subtitles:
        write_subtitles(timelines, wanted.subtitles, session.progress.tell)
    if session.keeps:
        from hardist.report.pages.content import write_segment_page

        if wanted.export and timelines:
            write_export(session, timelines, wanted.export)
        facts = {"method": model.method.name, "recordings": len(timelines), "segments": len(table)}
        write_job_metrics(session, "segment", counts, **facts)  # They are safe whatever becomes of the pictures.
        write_segment_page(session, timelines, model.method.settings, model=model_name)
        if wanted.video:
            table = replace(table, failures=[*table.failures, *_draw(session, model, timelines, people)])
        write_job_metrics(session, "segment", counts, **facts)
    return TimelinesResult(table.columns, table.rows, table.failures, **answer)


class _Subjects:
    """The columns that say whom a timeline follows."""

    def __init__(self, clips: Sequence[Clip], people: "People | None") -> None:
        self._people, self._boxes = people, dict[tuple[str, str | None], list[float]]()
        self.named = ["person"] * (people is not None or any(clip.person is not None for clip in clips))
        self.columns = self.named + (people.columns if people else [])

    def while_present(self, clip: Clip, timeline: Timeline) -> Timeline:
        """The timeline of one of the clips, less what lies before its person comes and after they leave."""
        if not self._people:
            return timeline
        self._boxes[timeline.url, timeline.person] = self._people.cells(clip)
        start, end = self._people.presence(clip)
        seen = Segments.of([start], [end]) if timeline.seen is None else timeline.seen.within(start, end)
        return replace(timeline, segments=timeline.segments.within(start, end), seen=seen)

    def cells(self, timeline: Timeline) -> list[Any]:
        return [timeline.person] * len(self.named) + self._boxes.get((timeline.url, timeline.person), [])


def _draw(
    session: Session, model: Model, timelines: Sequence[Timeline], people: "People | None"
) -> list[tuple[str, str]]:
    """Write the videos. Returns the recordings that could not be drawn."""
    if people:
        from hardist.people.jobs.drawing import write_people_videos

        return write_people_videos(session, people.reader, people.files.values(), timelines=timelines)
    from hardist.report.pages.videos import write_videos

    return write_videos(session, timelines, model.method.settings)
