"""Whole recordings: the one way to cut them into pieces, and to do something with the features of each piece."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from hardist.core.clips import WHOLE, Clip, RecordingKey, Stretch
from hardist.core.clock import Clock
from hardist.core.features import FeatureHandle, Features
from hardist.core.pieces import Grid, Piece
from hardist.datasets.files import ClipFile, Failure
from hardist.methods.base import Method
from hardist.methods.video_input import VideoSource
from hardist.pipeline.apply import Task, map_features
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.clocks import read_clocks
from hardist.pipeline.session import Session
from hardist.timelines.head.settings import TimelineSettings

T = TypeVar("T")


class Part(NamedTuple):
    """A piece, and the length of its recording in frames of the features."""

    piece: Piece
    frames: int

    @classmethod
    def whole(cls, frames: int) -> "Part":
        return cls(Piece.whole(frames), frames)

    @property
    def is_whole(self) -> bool:
        return self.piece == Piece.whole(self.frames)


class Mapped(NamedTuple, Generic[T]):
    """What `map_recordings` gives of one file."""

    file: ClipFile
    clock: Clock | None
    """The file's clock, if it was given or came with the features."""
    frames: int
    """The length in frames of the features."""
    results: list[T]
    """One for each piece, in order."""


def recording_key(file: ClipFile) -> RecordingKey:
    return file.url, file.clip.person


def whole_files(files: Iterable[ClipFile]) -> list[ClipFile]:
    """Give each recording once and whole, however many stretches of it are listed."""
    first: dict[RecordingKey, ClipFile] = {}
    for file in files:
        first.setdefault(recording_key(file), file)
    return [replace(file, clip=replace(file.clip, stretch=WHOLE)) for file in first.values()]


def whole_failures(failures: Iterable[Failure]) -> list[Failure]:
    """Give one failure for each recording, from those of its stretches or pieces."""
    first: dict[RecordingKey, Failure] = {}
    for clip, reason in failures:
        first.setdefault((clip.url, clip.person), Failure(replace(clip, stretch=WHOLE), reason))
    return list(first.values())


def with_failures(counts: Mapping[str, int], failed: int) -> dict[str, int]:
    """Give `clips` for metrics.json. A recording counts once for each of its pieces, or once if it `failed`."""
    done = {name: counts[name] for name in ("extracted", "reused")}
    return {"total": sum(done.values()) + failed, **done, "failed": failed}


def video_clocks(session: Session, method: Method, files: Sequence[ClipFile]) -> tuple[dict[str, Clock], list[Failure]]:
    """Read the clocks that are needed before extraction. A pose file's clock comes with its features, at no cost."""
    return read_clocks(session, [] if method.source.gives_clock else files, method.settings)


def is_extracted_in_pieces(method: Method) -> bool:
    """Say whether long files are cut. Poses are not: they are small, and people are followed through the whole file."""
    return any(isinstance(method_input.source, VideoSource) for method_input in method.inputs.values())


def extraction_grid(methods: Sequence[Method]) -> Grid:
    """Choose pieces that give these methods the same features as the whole recording would."""
    contexts, periods = zip(*(method.reach() for method in methods), strict=True)
    size = min(method.settings[TimelineSettings].piece for method in methods)
    return Grid.of(size, context=max(contexts), period=int(np.lcm.reduce(periods)))


def cut_recording(file: ClipFile, clock: Clock | None, method: Method, grid: Grid) -> dict[ClipFile, Part | None]:
    """Cut a file into the clips whose features make up its own. A short one is one clip, as for any other command.

    Without a `clock` it is taken whole, and its part is None until its features show how long it is.
    """
    if clock is None:
        return {file: None}
    features_clock = method.source.features_clock(clock, file.clip.stretch)
    frames = features_clock.frames
    pieces = grid.pieces(frames)
    if len(pieces) == 1 or not is_extracted_in_pieces(method) or file.clip.stretch != WHOLE:
        return {file: Part.whole(frames)}
    clips: dict[ClipFile, Part | None] = {}
    for piece in pieces:
        start, end = features_clock.seconds([piece.first, piece.last]).tolist()
        # The last piece is left open, since the length may be a frame off.
        stretch = Stretch(start, end if piece.end < frames else None, "seconds")
        clips[replace(file, clip=replace(file.clip, stretch=stretch))] = Part(piece, frames)
    return clips


def map_recordings(
    session: Session,
    method: Method,
    files: Sequence[ClipFile],
    clocks: Mapping[str, Clock],
    grid: Grid,
    counts: Counter[str],
    function: Callable[..., T],
    *shared: Any,
    stage: str,
) -> Iterator[Mapped[T]]:
    """Call `function(features, part, *shared)` on the workers for each piece of these distinct files.

    Files that are among the `clocks` are cut by the `grid`. Each file that can be read is yielded, in order. In the end
    the session's failures are those of the other files, and `counts` has counted pieces as `map_features` does.
    """
    cuts = [cut_recording(file, clocks.get(file.url), method, grid) for file in files]
    owners = {piece_file.clip: position for position, cut in enumerate(cuts) for piece_file in cut}
    parts = {piece_file.clip: part for cut in cuts for piece_file, part in cut.items() if part}
    tasks = map_features(
        session, method, list(owners), counts, _map_task, session.pool.share(parts), function, *shared, stage=stage
    )
    pieces = (piece for _, results in tasks for piece in results)
    for position, group in groupby(pieces, lambda piece: owners[piece.file.clip]):
        file = files[position]
        done = list(group)
        if len(done) == len(cuts[position]):  # Otherwise a piece has failed.
            results = [result for piece in done for result in piece.results]
            yield Mapped(file, clocks.get(file.url, done[0].clock), done[0].frames, results)
    reasons = {files[owners[clip]].clip: reason for clip, reason in session.progress.failures}
    session.record_failures([Failure(clip, reason) for clip, reason in reasons.items()])


def _map_task(
    task: Task, parts: Mapping[Clip, Part], function: Callable[..., T], *shared: Any
) -> tuple[list[Failure], list[Mapped[T]]]:
    def apply(file: ClipFile, handle: FeatureHandle) -> Mapped[T]:
        features: Features = handle.load()
        part = parts.get(file.clip) or Part.whole(features.frames)
        return Mapped(file, features.clock, part.frames, [function(features, part, *shared)])

    outcomes = [attempt(file, apply, file, handle) for file, handle in task]
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    return failures, [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
