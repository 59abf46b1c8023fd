"""Some numbers for every window of the footage. Long videos go in the pieces that `segment` stores too."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Clip
from hardist.core.features import FeatureHandle, Features
from hardist.datasets.files import ClipFile, Failure
from hardist.methods.base import Method
from hardist.pipeline.apply import Task, map_features
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.session import Session
from hardist.searching.windows import Windowing, Windows, described_windows
from hardist.timelines.head.pieces import Grid, Piece
from hardist.timelines.head.settings import TimelineSettings
from hardist.timelines.jobs.recordings import extraction_pieces, is_extracted_in_pieces, measure

_SHORT_BYTES = 256 << 10
"""A smaller video is taken whole, which saves reading its clock."""
_WINDOWS_AT_ONCE = 64

Pieces = Sequence[tuple[Piece | None, ClipFile]]
"""The clips that a file is read as. None stands for all of it."""


class Reader(NamedTuple):
    """What to do with each clip's features, on the workers."""

    method: Method
    state: Arrays
    windowing: Windowing
    values: Callable[[Sequence[Features]], np.ndarray]
    """(windows, n) from described windows."""


@dataclass
class Tally:
    """What became of the clips, over any number of scans."""

    failures: dict[Clip, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    """Those of `map_features`, in pieces and for each method."""

    def close(self, session: Session, total: int) -> dict[str, int]:
        """Record the failures, and give `clips` for metrics.json."""
        session.record_failures([Failure(*failure) for failure in self.failures.items()])
        read = total - len(self.failures)
        extracted = min(self.counts["extracted"], read)
        return {"total": total, "extracted": extracted, "reused": read - extracted, "failed": len(self.failures)}


class _Part(NamedTuple):
    piece: Piece
    frames: int
    """Of its recording."""


def may_be_long(file: ClipFile, method: Method) -> bool:
    return is_extracted_in_pieces(method) and file.clip.stretch == WHOLE and file.size > _SHORT_BYTES


def grid_of(method: Method) -> Grid:
    context, period = method.reach()
    return Grid.of(method.settings[TimelineSettings].piece, context=context, period=period)


def cut_pieces(session: Session, method: Method, files: Sequence[ClipFile]) -> list[Pieces]:
    """For each file. One whose clock cannot be read stays whole, so that reading it gives the reason."""
    large = [file for file in files if may_be_long(file, method)]
    recordings = measure(session, large, method)[0] if large else []
    cut = {recording.file.clip: extraction_pieces(recording, method, grid_of(method)) for recording in recordings}
    return [cut[file.clip] if len(cut.get(file.clip, ())) > 1 else [(None, file)] for file in files]


def scan_files(
    session: Session, files: Sequence[ClipFile], reader: Reader, tally: Tally, *, stage: str
) -> Iterator[tuple[int, Windows]]:
    """The position of each of these distinct files that can be read, in order, with its windows."""
    pieces = cut_pieces(session, reader.method, files)
    owners = {file.clip: position for position, own in enumerate(pieces) for _, file in own}
    parts = {
        file.clip: _Part(piece, last.end) for own in pieces if (last := own[-1][0]) for piece, file in own if piece
    }
    shared = map(session.pool.share, (reader, parts))
    results = map_features(session, reader.method, list(owners), tally.counts, _read_task, *shared, stage=stage)
    outcomes = (pair for read, windows in results for pair in zip(read, windows, strict=True))
    for position, pairs in groupby(outcomes, lambda pair: owners[pair[0].clip]):
        if len(found := [windows for _, windows in pairs]) == len(pieces[position]):
            yield position, found[0] if len(found) == 1 else Windows.joined(found)
    for clip, reason in session.progress.failures:
        tally.failures[files[owners[clip]].clip] = reason


def _read_task(task: Task, reader: Reader, parts: Mapping[Clip, _Part]) -> tuple[list[Failure], list[Windows]]:
    outcomes = [attempt(file, _read, handle, reader, parts.get(file.clip)) for file, handle in task]
    return [one for one in outcomes if isinstance(one, Failure)], [one for one in outcomes if isinstance(one, Windows)]


def _read(handle: FeatureHandle, reader: Reader, part: _Part | None) -> Windows:
    features = handle.load()
    piece, frames = part or (Piece(0, 0, features.frames, features.frames), features.frames)
    spans = [
        (start - piece.first, min(end, piece.last) - piece.first)
        for start, end in reader.windowing.cut(frames)
        if piece.start <= start < piece.end
    ]
    windows, kept, values = described_windows(features, spans, reader.method.head, reader.state), [], []
    while batch := list(islice(windows, _WINDOWS_AT_ONCE)):
        kept += [span for span, _ in batch]
        values.append(reader.values([window for _, window in batch]))
    found = Windows.of(kept, frames, np.concatenate(values) if values else np.zeros((0, 0)))
    return replace(found, start=found.start + piece.first, end=found.end + piece.first)
