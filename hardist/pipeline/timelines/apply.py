"""A saved model on untrimmed recordings.

A recording's pieces are fixed by the model alone. Each task works through a run of them in one pass over the file,
so time is linear in the length even where the container cannot seek, and only a piece's features are ever in memory.
"""

import posixpath
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from itertools import count, islice
from typing import Any

import numpy as np

from hardist.core import pulse
from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Clip, Stretch
from hardist.core.features import Features
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.base import Extractor
from hardist.pipeline.clip_map import attempt, map_clips, read_guarded
from hardist.pipeline.reading import extract_features
from hardist.pipeline.session import Session
from hardist.pipeline.timelines.clock import SEGMENT_COLUMNS, Clock, read_clock
from hardist.results import Table
from hardist.segmentation.segmenter import Evidence, Piece, Pieces, Segmenter
from hardist.store.models import Model

Run = tuple[int, int | None]
"""The number of a piece, and of the one after the last that follows it; None reads on to the end."""


def segment(session: Session, model: Model, clips: Sequence[Clip], subtitles: str | None = None) -> Table:
    """A row for each action. A file that a manifest names in several stretches is taken once, and whole."""
    pool, progress, method, classes = session.pool, session.progress, model.method, model.card.classes
    located, failures = locate(clips)
    if len(model.card.clip_frames) != len(classes):
        raise InputError("The model does not say how long its actions last. Train it again.")
    segmenter = Segmenter(method, model.card.clip_frames, model.card.multilabel)
    files = list({file.url: whole(file) for file in located.values()}.values())
    clocks = {}
    with progress.stage("measure", len(files), "recordings") as stage:
        for file, clock in zip(files, map_clips(pool, read_clock, files, method, session.timeout), strict=True):
            if isinstance(clock, Failure):
                failures.append(clock)
            else:
                clocks[file] = clock
            stage.advance()

    runs = _share_out(clocks, segmenter, pool.workers)
    tasks = [(file, run) for file in clocks for run in runs[file]]
    results = pool.stream(_evidence, tasks, segmenter, pool.share(model.state) if tasks else None, session.timeout)
    names, rows = _subtitle_names(list(clocks)), []
    with progress.stage("segment", len(clocks), "recordings") as stage:
        for file, clock in clocks.items():
            pieces, reasons = [], []
            for outcome in islice(results, len(runs[file])):
                if isinstance(outcome, Failure):
                    reasons.append(outcome)
                else:
                    pieces += outcome
            if reasons:
                failures.append(reasons[0])
            else:
                found = segmenter.segments(model.state, pieces)
                own = clock.rows(clock.in_file(*found, method, len(classes)), classes)
                rows += [[file.clip.path, *row] for row in own]
                if subtitles:
                    storage.write_bytes(storage.join(subtitles, names[file]), web_vtt(own).encode(errors="replace"))
            stage.advance()
    return Table(["path", *SEGMENT_COLUMNS], rows, [failure.row for failure in failures])


def whole(file: ClipFile) -> ClipFile:
    return replace(file, clip=replace(file.clip, stretch=WHOLE))


def web_vtt(rows: Sequence[Sequence[Any]]) -> str:
    """Subtitles from rows of `SEGMENT_COLUMNS`. A label stays one line of plain text, whatever it holds."""

    def stamp(seconds: float) -> str:
        minutes, thousandths = divmod(round(1000 * seconds), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f}"

    cues = (f"{stamp(a)} --> {stamp(b)}\n{escape(' '.join(label.split()), False)}\n" for _, _, a, b, label, _ in rows)
    return "\n".join(["WEBVTT\n", *cues])


def _subtitle_names(files: Sequence[ClipFile]) -> dict[ClipFile, str]:
    """Each file's own name, so that players find it, with a number where two would be the same."""
    names, taken = {}, set()
    for file in files:
        stem = posixpath.splitext(storage.basename(file.url))[0]
        choices = (f"{stem}-{number}.vtt" if number > 1 else f"{stem}.vtt" for number in count(1))
        names[file] = next(name for name in choices if name.casefold() not in taken)
        taken.add(names[file].casefold())
    return names


def _share_out(clocks: dict[ClipFile, Clock], segmenter: Segmenter, workers: int) -> dict[ClipFile, list[Run]]:
    """Runs of at most a worker's share of all pieces. The last is open: a length may be a frame off."""
    lengths = {file: int(clock.in_features(clock.frames, segmenter.method)) for file, clock in clocks.items()}
    pieces = {file: max(len(segmenter.pieces(frames - 2)), 1) for file, frames in lengths.items()}
    share = -(-sum(pieces.values()) // workers)
    return {
        file: [(first, first + share if first + share < number else None) for first in range(0, number, share)]
        for file, number in pieces.items()
    }


def _evidence(
    task: tuple[ClipFile, Run], segmenter: Segmenter, state: Arrays, timeout: float | None
) -> list[Evidence] | Failure:
    """That of a run of pieces, or the reason why the recording cannot be read."""
    file, run = task
    return attempt(file, read_guarded, file, timeout, _work_through, segmenter, state, run)


def _work_through(path: str, segmenter: Segmenter, state: Arrays, run: Run) -> list[Evidence]:
    read, found = _video_pieces if segmenter.method.kind == "video" else _skeleton_pieces, []
    for piece, arrays in read(segmenter, path, run):
        pulse.beat()
        found.append(segmenter.evidence(state, piece, arrays))
    return found


def _skeleton_pieces(segmenter: Segmenter, path: str, run: Run) -> Pieces:
    """People are tracked and gaps are filled over the whole file, so pieces are cut from its poses."""
    method = segmenter.method
    arrays = method.fused(one.features for one in extract_features(path, WHOLE, method.inputs.values()))
    return segmenter.cut(arrays, slice(*run))


def _video_pieces(segmenter: Segmenter, path: str, run: Run) -> Pieces:
    """Where pieces overlap, a frame is decoded once and goes to each of them."""
    method, (first, stop) = segmenter.method, run
    coming = map(segmenter.piece, islice(count(), first, stop))
    following: Piece | None = next(coming)
    position, fps = segmenter.piece(first).first, method.source.fps
    stretch = Stretch(position / fps, None if stop is None else segmenter.piece(stop - 1).last / fps, "seconds")
    active: deque[tuple[Piece, list[Extractor]]] = deque()

    def finished() -> tuple[Piece, Features]:
        piece, extractors = active.popleft()
        return piece, method.fused([{"frames": np.array(position - piece.first)} | e.finish() for e in extractors])

    for frame in method.source.read(path, stretch):
        while following and following.first == position:
            active.append((following, [own.extractor() for own in method.inputs.values()]))
            following = next(coming, None)
        for extractor in (extractor for _, extractors in active for extractor in extractors):
            extractor.push(frame)
        position += 1
        if active[0][0].last == position:
            yield finished()
    while active and active[0][0].start < position:
        yield finished()
