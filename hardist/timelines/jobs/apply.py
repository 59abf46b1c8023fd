"""A model on recordings. A short one, or one of poses, is one task's work; a long video's pieces are spread out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hardist.core.arrays import Arrays
from hardist.core.clock import Clock
from hardist.core.features import FeatureHandle, Features
from hardist.core.pieces import Grid, RecordingFeatures, WindowHandle
from hardist.core.pool import Held, Pool, batches
from hardist.core.segments import Findings, Segments, Timeline
from hardist.datasets.files import ClipFile, Failure
from hardist.methods.base import Method
from hardist.pipeline.clocks import require_clock
from hardist.pipeline.recordings import Part, map_recordings, video_clocks, with_failures
from hardist.pipeline.session import Session
from hardist.store.models import Model
from hardist.timelines.head.segmenter import Segmenter

_SHORT_RECORDINGS_A_TASK = 4
_BRIEF_ABSENCE = 1.0
"""Seconds. Someone who is lost for less than this counts as seen."""


class _Analysis(NamedTuple):
    """What a worker makes of a piece: the findings if it is the whole recording, and otherwise its evidence."""

    result: Findings | Arrays
    seen: Segments | None = None


def find_timelines(
    session: Session, model: Model, files: Sequence[ClipFile], failures: Sequence[Failure], counts: Counter[str]
) -> Iterator[tuple[ClipFile, Timeline]]:
    """Find the timeline of each of these whole files that can be read, in order.

    In the end the session has the earlier `failures` and the new ones, and `counts` is `clips` for metrics.json.
    """
    method, segmenter, pool = model.method, model.segmenter(), session.pool
    if caveat := segmenter.operating_point.caveat(segmenter.settings):
        session.progress.tell(f"Note: {caveat}")
    clocks, unreadable = video_clocks(session, method, files)
    lost = {failure.clip for failure in unreadable}
    readable = [file for file in files if file.clip not in lost]
    grid, shared, piece_counts = segmenter.grid(method), pool.share(segmenter), Counter[str]()
    for file, clock, frames, analyses in map_recordings(
        session, method, readable, clocks, grid, piece_counts, _analyse, shared, grid, stage="segment"
    ):
        clock = clock or require_clock(session, file, method.settings)
        findings = on_file_clock(_findings(pool, shared, analyses, frames), clock, method)
        seen = analyses[0].seen
        if seen is not None:
            seen = seen.on_clock(method.source.features_clock(clock), clock)
            seen = without_brief_absences(seen, findings.segments, clock)
        clip = file.clip
        blank = Timeline(clip.path, file.url, clock, model.card.classes, Segments.of(), clip.person, seen)
        timeline = replace(blank, columns=dict(clip.columns)).with_findings(findings)
        yield file, timeline if segmenter.judges_familiarity else replace(timeline, unfamiliar=None)
    session.record_failures([*failures, *unreadable, *session.progress.failures])
    counts.update(with_failures(piece_counts, len(session.progress.failures)))


def segment_stored(
    pool: Pool, segmenter: Segmenter, grid: Grid, recordings: Sequence[RecordingFeatures]
) -> list[Findings]:
    """Find the timelines, in frames of the features, of recordings whose features are in the store."""
    cuts = [
        grid.pieces(recording.frames) if len(recording.pieces) > 1 else recording.pieces for recording in recordings
    ]
    items = [
        (WindowHandle(recording, piece.first, piece.last), Part(piece, recording.frames))
        for recording, pieces in zip(recordings, cuts, strict=True)
        for piece in pieces
    ]
    size = _SHORT_RECORDINGS_A_TASK if max(recording.frames for recording in recordings) < grid.size else 1
    shared = pool.share(segmenter)
    analyses = (
        analysis for task in pool.stream(_analyse_each, batches(items, size), shared, grid) for analysis in task
    )
    return [
        _findings(pool, shared, [next(analyses) for _ in pieces], recording.frames)
        for recording, pieces in zip(recordings, cuts, strict=True)
    ]


def on_file_clock(findings: Findings, clock: Clock, method: Method) -> Findings:
    """Move findings from frames of the method's features to frames of the file."""
    features_clock = method.source.features_clock(clock)
    return findings.map(lambda segments: segments.on_clock(features_clock, clock))


def without_brief_absences(seen: Segments, found: Segments, clock: Clock) -> Segments:
    """Close the brief gaps in where someone was seen, and those that a found segment covers."""
    absences = Segments.where(~seen.covered(clock.frames))
    absences = absences[clock.seconds(absences.end) - clock.seconds(absences.start) >= _BRIEF_ABSENCE]
    return Segments.where(~absences.covered(clock.frames) | found.covered(clock.frames))


def _findings(pool: Pool, segmenter: Held, analyses: Sequence[_Analysis], frames: int) -> Findings:
    results = [analysis.result for analysis in analyses]
    return results[0] if isinstance(results[0], Findings) else pool.call(_decode, segmenter, results, frames)


def _decode(segmenter: Segmenter, evidence: Sequence[Arrays], frames: int) -> Findings:
    return segmenter.from_pieces(evidence, frames)


def _analyse(features: Features, part: Part, segmenter: Segmenter, grid: Grid) -> _Analysis:
    if not part.is_whole:
        return _Analysis(segmenter.evidence(part.piece, features.window(0, part.piece.last - part.piece.first)))
    seen = None if features.seen is None else Segments.where(features.seen)
    return _Analysis(segmenter.from_features(features, part.frames, grid), seen)


def _analyse_each(items: Sequence[tuple[FeatureHandle, Part]], segmenter: Segmenter, grid: Grid) -> list[_Analysis]:
    return [_analyse(handle.load(), part, segmenter, grid) for handle, part in items]
