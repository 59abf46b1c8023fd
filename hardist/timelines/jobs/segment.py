"""`segment`: the timeline of each new recording, its totals, and the files that show it or let it be corrected."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from hardist.core.clips import WHOLE, Clip, RecordingKey
from hardist.core.segments import Timeline
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.names import some
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.annotations import TOOLS
from hardist.io.tables import fold_name
from hardist.pipeline.recordings import is_extracted_in_pieces, whole_failures, whole_files
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_export, write_job_metrics, write_table
from hardist.results import TimelinesResult
from hardist.store.models import Model
from hardist.timelines.jobs.apply import without_brief_absences
from hardist.timelines.jobs.conditions import check_conditions, compared
from hardist.timelines.jobs.resuming import resumed_timelines, spooled
from hardist.timelines.jobs.saved_timelines import SavedTimelines, save_timelines
from hardist.timelines.jobs.subtitles import write_subtitles
from hardist.timelines.jobs.summary import check_bin, write_study
from hardist.timelines.jobs.tables import SEGMENT_COLUMNS, segment_cells
from hardist.timelines.jobs.total_errors import errors_in_force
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
    """Give a row for each segment. A file that a manifest names in several stretches is taken once, and whole.

    The timelines wait on disk, and only their totals are held in memory.
    """
    clips = list({clip.recording: replace(clip, stretch=WHOLE) for clip in clips}.values())
    if wanted.by and not (wanted.each_person and fold_name(wanted.by) == "person"):
        check_conditions(clips, wanted.by)
    people = _people_in(session, model, clips) if wanted.each_person else None
    tracked = people or _named_people(session, model, clips)
    subjects, counts = _Subjects(clips, people, tracked), Counter[str]()
    files, unusable = _recordings(clips, people)
    found = resumed_timelines(tracked.session if tracked else session, model, files, unusable, counts)
    timelines = spooled(map(subjects.while_present, found))

    rows = (
        [[timeline.path, *cells, *subjects.cells(timeline)] for cells in segment_cells(timeline)]
        for timeline in timelines
    )
    table = write_table(session, "segments", ["path", *SEGMENT_COLUMNS, *subjects.columns], rows)
    errors, notes = errors_in_force(model)
    if session.keeps and model.card.total_errors and not errors:
        session.progress.tell(f"Note: {notes[0]}")
    if table.failures:
        notes.append(f"Left out, since segment could not read them: {some(path for path, _ in table.failures)}.")
    sums = [with_intervals(totals_of(timeline), errors) for timeline in timelines]
    study = Study(model.card.classes, sums, errors, notes=notes)
    if wanted.by:
        study = compared(study, wanted.by)
    answer = write_study(session, study, timelines, wanted.bin_seconds, model_name)
    if wanted.subtitles:
        write_subtitles(timelines, wanted.subtitles, session.progress.tell)

    failures = list(table.failures)
    if session.keeps:
        from hardist.report.pages.stored_poses import StoredPoses
        from hardist.report.pages.timelines import write_segment_page

        save_timelines(session.results, SavedTimelines(model.method.kind, model.card.classes, errors, notes, timelines))
        if wanted.export and timelines:
            write_export(session, timelines, wanted.export)
        facts = {"method": model.method.name, "recordings": len(timelines), "segments": len(table)}
        write_job_metrics(session, "segment", counts, **facts)  # They are safe whatever becomes of the pictures.
        write_segment_page(
            session,
            timelines,
            model.method.settings,
            model=model_name,
            study=study,
            exclusive=model.segmenter().exclusive,
            stored=StoredPoses.of(session, model.method, files),
            tracks=people.reader if people else None,
            videos=wanted.video,
        )
        if wanted.video:
            failures += _draw(session, model, timelines, people)
        write_job_metrics(session, "segment", counts, **facts)
    return TimelinesResult(table.columns, table.rows, failures, **answer)


def _people_in(session: Session, model: Model, clips: Sequence[Clip]) -> "People":
    from hardist.people.jobs.each import people_in

    people = people_in(session, model.method, clips)
    for clip in people.nobody:
        session.progress.tell(storage.public(f"Nobody was found in {clip.path}, so it has no timeline."))
    return people


def _named_people(session: Session, model: Model, clips: Sequence[Clip]) -> "People | None":
    """Find the people whom a manifest names, for a method whose features do not say when they are in the picture."""
    named = [clip for clip in clips if clip.person is not None]
    if not named or not is_extracted_in_pieces(model.method):
        return None
    from hardist.people.jobs.each import people_in

    return people_in(session, model.method, named)


def _recordings(clips: Sequence[Clip], people: "People | None") -> tuple[list[ClipFile], list[Failure]]:
    """Give the whole files to segment, and the clips that are left out from the start."""
    located, missing = locate(people.clips if people else clips)
    return whole_files(located.values()), [*(people.failures if people else ()), *whole_failures(missing)]


class _Subjects:
    """Whom each timeline follows. `people` are those of `--each-person`, and `tracked` all whose tracks were read."""

    def __init__(self, clips: Sequence[Clip], people: "People | None", tracked: "People | None") -> None:
        self._people = people
        self._tracked = tracked
        self._boxes: dict[RecordingKey, list[float]] = {}
        is_named = people is not None or any(clip.person is not None for clip in clips)
        self.columns = ["person", *(people.columns if people else ())] if is_named else []

    def while_present(self, found: tuple[ClipFile, Timeline]) -> Timeline:
        """Say when a timeline's person is seen. With `--each-person`, cut it to the time from their coming to going."""
        file, timeline = found
        if not self._tracked or file.clip not in self._tracked.found:
            return timeline
        start, end = 0, timeline.clock.frames
        if self._people:
            self._boxes[timeline.url, timeline.person] = self._people.cells(file.clip)
            start, end = self._people.presence(file.clip)
        segments, seen = timeline.segments.within(start, end), timeline.seen
        if seen is None:
            seen = without_brief_absences(self._tracked.found[file.clip].seen, segments, timeline.clock)
        return replace(timeline, segments=segments, seen=seen.within(start, end))

    def cells(self, timeline: Timeline) -> list[Any]:
        return [timeline.person, *self._boxes.get((timeline.url, timeline.person), ())] if self.columns else []


def _draw(
    session: Session, model: Model, timelines: Sequence[Timeline], people: "People | None"
) -> list[tuple[str, str]]:
    """Write the videos, and return the recordings that could not be drawn."""
    if people:
        from hardist.people.jobs.drawing import write_people_videos

        return write_people_videos(session, people.reader, people.files.values(), timelines=timelines)
    from hardist.report.pages.videos import write_videos

    return write_videos(session, timelines, model.method.settings)
