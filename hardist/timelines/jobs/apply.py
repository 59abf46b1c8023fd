"""A model on recordings. A short one, or one of poses, is one task's work; a long video's pieces are spread out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip
from hardist.core.clock import Clock
from hardist.core.features import FeatureHandle
from hardist.core.pool import Held, Pool, batches
from hardist.core.segments import Findings, Segments, Timeline
from hardist.datasets.files import Failure
from hardist.pipeline.apply import Task, map_features
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.session import Session
from hardist.store.models import Model
from hardist.timelines.head.clock import ResampledPoses
from hardist.timelines.head.pieces import Grid, Piece, RecordingFeatures, WindowHandle
from hardist.timelines.head.segmenter import Segmenter
from hardist.timelines.jobs.recordings import (
    Recording,
    clock_of,
    extraction_pieces,
    resampled_frames,
    whole_failures,
    with_failures,
)

_SHORT_RECORDINGS_A_TASK = 4

Outcome = Findings | Arrays
"""Of a whole recording, its timeline. Of a piece, its evidence."""


class _PieceOf(NamedTuple):
    """A piece, and the length of its recording."""

    piece: Piece
    frames: int
    resampled: bool = False
    """Whether it is a pose file whose features must first be brought to that length."""


def find_timelines(
    session: Session, model: Model, recordings: Sequence[Recording], failures: Sequence[Failure], counts: Counter[str]
) -> Iterator[tuple[Recording, Timeline]]:
    """The timeline of each recording that can be read, in order.

    In the end the session has the earlier `failures` and the new ones, and `counts` is `clips` for metrics.json.
    """
    method, segmenter, pool = model.method, model.segmenter(), session.pool
    grid, owners, parts = segmenter.grid(method), dict[Clip, int](), dict[Clip, _PieceOf]()
    for number, recording in enumerate(recordings):
        pieces = extraction_pieces(recording, method, grid)
        if resampled := resampled_frames(clock_of(recording.times, method, segmenter.fps), method):
            pieces = [(Piece.whole(resampled), recording.file)]
        owners |= {file.clip: number for _, file in pieces}
        parts |= {file.clip: _PieceOf(piece, pieces[-1][0].end, bool(resampled)) for piece, file in pieces}

    shared, wanted, pieces_done = pool.share(segmenter), Counter(owners.values()), Counter[str]()
    results = map_features(
        session, method, list(parts), pieces_done, _analyse_task, shared, grid, pool.share(parts), stage="segment"
    )
    outcomes = (pair for files, own in results for pair in zip(files, own, strict=True))
    for number, pairs in groupby(outcomes, lambda pair: owners[pair[0].clip]):
        recording, gathered = recordings[number], [outcome for _, outcome in pairs]
        if len(gathered) == wanted[number]:  # Otherwise a piece has failed.
            file, clock = recording.file, clock_of(recording.times, method, segmenter.fps)
            found = _finished(pool, shared, gathered, clock.feature_frames).map(clock.to_file)
            yield (
                recording,
                Timeline(
                    file.clip.path,
                    file.url,
                    Clock.of_times(recording.times),
                    model.card.classes,
                    Segments.of(),
                    file.clip.person,
                ).with_findings(found),
            )
    session.record_failures([*failures, *whole_failures(session.progress.failures)])
    counts.update(with_failures(pieces_done, len(session.progress.failures)))


def segment_stored(
    pool: Pool, segmenter: Segmenter, grid: Grid, recordings: Sequence[RecordingFeatures]
) -> list[Findings]:
    """The timelines, in frames of the features, of recordings whose features are in the store."""
    cuts = [grid.pieces(own.frames) if len(own.pieces) > 1 else own.pieces for own in recordings]
    items = [
        (WindowHandle(own, piece.first, piece.last), _PieceOf(piece, own.frames))
        for own, pieces in zip(recordings, cuts, strict=True)
        for piece in pieces
    ]
    size = _SHORT_RECORDINGS_A_TASK if max(own.frames for own in recordings) < grid.size else 1
    shared = pool.share(segmenter)
    outcomes = (one for task in pool.stream(_analyse_each, batches(items, size), shared, grid) for one in task)
    gathered = [[next(outcomes) for _ in pieces] for pieces in cuts]
    return [_finished(pool, shared, own, one.frames) for own, one in zip(gathered, recordings, strict=True)]


def _finished(pool: Pool, segmenter: Held, outcomes: Sequence[Outcome], frames: int) -> Findings:
    return outcomes[0] if isinstance(outcomes[0], Findings) else pool.call(_search, segmenter, outcomes, frames)


def _search(segmenter: Segmenter, evidence: Sequence[Arrays], frames: int) -> Findings:
    return segmenter.from_pieces(evidence, frames)


def _analyse(handle: FeatureHandle, part: _PieceOf, segmenter: Segmenter, grid: Grid) -> Outcome:
    piece, frames, resampled = part
    features = (ResampledPoses(handle, frames) if resampled else handle).load()
    if piece == Piece.whole(frames):
        return segmenter.from_features(features, frames, grid)
    return segmenter.evidence(piece, features.window(0, piece.last - piece.first))


def _analyse_each(items: Sequence[tuple[FeatureHandle, _PieceOf]], segmenter: Segmenter, grid: Grid) -> list[Outcome]:
    return [_analyse(handle, part, segmenter, grid) for handle, part in items]


def _analyse_task(
    task: Task, segmenter: Segmenter, grid: Grid, parts: Mapping[Clip, _PieceOf]
) -> tuple[list[Failure], list[Outcome]]:
    outcomes = [attempt(file, _analyse, handle, parts[file.clip], segmenter, grid) for file, handle in task]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    return failures, [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
