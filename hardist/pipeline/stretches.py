"""Stretches held against their files' own clocks, before any long work."""

from collections.abc import Iterator, Sequence

import numpy as np

from hardist.core.clips import Clip
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.names import some_lines
from hardist.errors import ClipError, InputError
from hardist.methods.base import Method
from hardist.methods.skeleton_input import PoseFileSource
from hardist.pipeline.clip_map import attempt, read_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import read_tracks
from hardist.readers.video import frame_times


def check_stretches(session: Session, files: Sequence[ClipFile], method: Method) -> None:
    """Stop unless each of these clips' stretches fits its file. A file that cannot be read is not judged here."""
    by_file: dict[str, list[ClipFile]] = {}
    for file in files:
        by_file.setdefault(file.url, []).append(file)

    def find() -> list[str]:
        lists = session.pool.map(_misfits, list(by_file.values()), method, session.timeout)
        return [problem for problems in lists for problem in problems]

    kept = session.checkpoints("stretches", [file.identity for file in files], method.source.key())
    if files and (problems := kept.cached_json("misfits", find)):
        raise InputError(some_lines(problems))


def _misfits(files: Sequence[ClipFile], method: Method, timeout: float | None) -> list[str]:
    times = attempt(files[0], read_guarded, files[0], timeout, _times, method)
    return [] if isinstance(times, Failure) else list(_reasons([file.clip for file in files], times))


def _times(path: str, method: Method) -> np.ndarray:
    if isinstance(source := method.source, PoseFileSource):
        return read_tracks(path, source.skeleton).edges(source.fps)
    return frame_times(path)


def _reasons(clips: Sequence[Clip], times: np.ndarray) -> Iterator[str]:
    for clip in clips:
        try:
            clip.stretch.frames(times)
        except ClipError as error:
            yield f"{clip.name}: {error}."
