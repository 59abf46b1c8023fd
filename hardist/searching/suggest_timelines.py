"""`suggest` for timelines: stretches to watch, each marked as annotated and with the model's bouts filled in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import Clip, RecordingKey, Stretch
from hardist.core.clock import Clock
from hardist.core.segments import Segments, Timeline
from hardist.datasets.files import ClipFile, locate
from hardist.io.annotations.observation import ANNOTATED
from hardist.pipeline.provenance import trained_stretches
from hardist.pipeline.recordings import whole_failures, whole_files
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_export, write_job_metrics, write_table
from hardist.report.pages.timelines import write_suggest_page
from hardist.report.wording import counted, duration
from hardist.results import Table
from hardist.searching.stretches import Candidates, Pick, best_first, stretch_seconds, within_minutes
from hardist.searching.suggest import manifest_path
from hardist.store.models import Model
from hardist.timelines.jobs.resuming import resumed_timelines, spooled

_COLUMNS = ("path", "label", "probability", "start", "end")


class Request(NamedTuple):
    """A number of stretches or of minutes, and an annotation tool to export them to, if any."""

    stretches: int | None
    minutes: float | None
    export: str | None


def suggest_stretches(
    session: Session,
    model: Model,
    clips: Sequence[Clip],
    marked: Mapping[RecordingKey, Sequence[Stretch]],
    request: Request,
    model_name: str,
) -> Table:
    """Choose stretches of the clips' whole files, outside those that are `marked` or that the model has learnt from."""
    located, missing = locate(clips)
    annotated = _annotated(session, model, whole_files(located.values()), marked)
    files = [file for file, stretches in annotated.items() if not any(stretch.is_whole for stretch in stretches)]
    seconds = min(_stretch_seconds(model), 60 * (request.minutes or np.inf))
    readable = list[ClipFile]()
    candidates = list[Candidates]()
    counts = Counter[str]()

    def with_candidates(found: tuple[ClipFile, Timeline]) -> Timeline:
        file, timeline = found
        readable.append(file)
        candidates.append(Candidates.of(timeline, _in_frames(annotated[file], timeline.clock), seconds))
        return timeline

    found = resumed_timelines(session, model, files, whole_failures(missing), counts)
    timelines = spooled(map(with_candidates, found))
    ranked = best_first(candidates, seconds)
    picks = within_minutes(ranked, request.minutes) if request.minutes else list(islice(ranked, request.stretches))
    _tell_shortfall(session, picks, request, seconds)

    by_recording: dict[int, list[Pick]] = {}
    for pick in picks:
        by_recording.setdefault(pick.recording, []).append(pick)
    chosen = {row: _only_within(timelines[row], row_picks) for row, row_picks in by_recording.items()}
    table = _write_suggestions(session, picks, readable, chosen)
    if request.export and chosen:
        write_export(session, list(chosen.values()), request.export, partly=True)
    minutes = round(sum(pick.seconds for pick in picks) / 60, 3)
    write_job_metrics(session, "suggest", counts, method=model.method.name, stretches=len(picks), minutes=minutes)
    exclusive = model.segmenter().exclusive
    write_suggest_page(session, chosen.values(), model.method.settings, model=model_name, exclusive=exclusive)
    return table


def _annotated(
    session: Session, model: Model, files: Sequence[ClipFile], marked: Mapping[RecordingKey, Sequence[Stretch]]
) -> dict[ClipFile, list[Stretch]]:
    """Collect each file's annotated stretches. A mark without a person holds for everyone."""
    annotated = dict(zip(files, trained_stretches(session, model.provenance, files), strict=True))
    for file, stretches in annotated.items():
        for recording in {(file.clip.url, None), file.clip.recording}:
            stretches += marked.get(recording, ())
    return annotated


def _stretch_seconds(model: Model) -> float:
    fps = model.method.source.fps
    return stretch_seconds([frames / fps for frames in model.card.clip_frames] if fps else [])


def _in_frames(stretches: Sequence[Stretch], clock: Clock) -> Segments:
    """Give the frames of a file that stretches touch. They may reach past its end, if they are of a longer copy."""
    spans = np.reshape([(stretch.start, stretch.stop) for stretch in stretches], (-1, 2)).astype(float)
    in_seconds = np.array([stretch.unit == "seconds" for stretch in stretches], bool)
    spans[in_seconds] = clock.positions(spans[in_seconds])
    start, end = spans.clip(max=clock.frames).round(1).T
    return Segments.of(np.floor(start), np.ceil(end))


def _only_within(timeline: Timeline, picks: Sequence[Pick]) -> Timeline:
    """Keep of a timeline what lies in the picked stretches, which become its `seen` parts."""
    stretches = Segments.of([pick.start for pick in picks], [pick.end for pick in picks]).sorted()
    bouts = timeline.segments.cut_to(stretches)
    return replace(timeline, segments=bouts.sorted(), seen=stretches, rejected=Segments.of(), unfamiliar=None)


def _write_suggestions(
    session: Session, picks: Sequence[Pick], files: Sequence[ClipFile], timelines: Mapping[int, Timeline]
) -> Table:
    """Write a manifest. It keeps the input's other columns, since a run may need a recording's group or frame rate."""
    described = {
        row: {**({} if timeline.person is None else {"person": timeline.person}), **timeline.columns}
        for row, timeline in timelines.items()
    }
    names = list(dict.fromkeys(name for cells in described.values() for name in cells if name not in _COLUMNS))
    if not all(cells.get("group") for cells in described.values()):  # A manifest gives a group to all rows or to none.
        names = [name for name in names if name != "group"]

    def rows(pick: Pick) -> Iterator[list[Any]]:
        timeline = timelines[pick.recording]
        path = manifest_path(files[pick.recording])
        cells = [described[pick.recording].get(name) or None for name in names]
        yield [path, ANNOTATED, None, *timeline.clock.seconds([pick.start, pick.end]).round(3).tolist(), *cells]
        for bout in timeline.segments.within(pick.start, pick.end):
            probability = None if np.isnan(bout.probability) else bout.probability
            span = timeline.clock.seconds([bout.start, bout.end]).round(3).tolist()
            yield [path, timeline.classes[bout.label], probability, *span, *cells]

    return write_table(session, "suggestions", [*_COLUMNS, *names], (list(rows(pick)) for pick in picks))


def _tell_shortfall(session: Session, picks: Sequence[Pick], request: Request, stretch_seconds: float) -> None:
    seconds = sum(pick.seconds for pick in picks)
    is_short = seconds < 60 * request.minutes - stretch_seconds if request.minutes else len(picks) != request.stretches
    if is_short or not picks:
        left = f"Only {duration(seconds)}, in {counted(len(picks), 'stretch', 'stretches')}," if picks else "Nothing"
        session.progress.tell(
            f"{left} is left to suggest. What the model was trained on, or a manifest marks as {ANNOTATED!r}, is left "
            "out. Give other recordings."
        )
