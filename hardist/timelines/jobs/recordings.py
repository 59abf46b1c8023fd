"""Files as recordings: their clocks, and the pieces in which the features of a long video are made."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE, Clip, Stretch
from hardist.core.digest import digest
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import ClipError
from hardist.methods.base import Method
from hardist.methods.video_input import VideoSource
from hardist.pipeline.clip_map import caught, cut_tasks, read_each_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings, read_tracks
from hardist.readers.video import frame_times
from hardist.timelines.head.clock import Clock
from hardist.timelines.head.pieces import Grid, Piece

_NEAR_RATE = 1.1
"""Frame rates within this factor differ less than people's paces do."""

Subject = tuple[str, str | None]
"""What has one timeline: a file's URL, and the person in it whom the timeline follows, if it follows one."""


class Recording(NamedTuple):
    file: ClipFile
    """All of it."""
    times: np.ndarray
    """When each frame is shown, in seconds, and then when the last one ends."""


def subject_of(file: ClipFile) -> Subject:
    return file.url, file.clip.person


def whole_files(files: Iterable[ClipFile]) -> list[ClipFile]:
    """One for each subject, however many stretches of it are listed."""
    first: dict[Subject, ClipFile] = {}
    for file in files:
        first.setdefault(subject_of(file), file)
    return [replace(file, clip=replace(file.clip, stretch=WHOLE)) for file in first.values()]


def whole_failures(failures: Iterable[Failure]) -> list[Failure]:
    """One for each subject, from those of its stretches or pieces."""
    first: dict[Subject, Failure] = {}
    for clip, reason in failures:
        first.setdefault((clip.url, clip.person), Failure(replace(clip, stretch=WHOLE), reason))
    return list(first.values())


def with_failures(counts: Mapping[str, int], failed: int) -> dict[str, int]:
    """`clips` for metrics.json. A recording counts once for each of its pieces, or once if it `failed`."""
    done = {name: counts[name] for name in ("extracted", "reused")}
    return {"total": sum(done.values()) + failed, **done, "failed": failed}


def clock_of(times: np.ndarray, method: Method, pose_fps: float | None = None) -> Clock:
    """A pose file is resampled if its usual rate is far from `pose_fps`, which by default is the method's."""
    if method.kind == "video":
        return Clock(times, method.source.fps)
    fps, interval = pose_fps or method.source.fps, float(np.median(np.diff(times)))
    if not interval or 1 / _NEAR_RATE < fps * interval < _NEAR_RATE:
        return Clock(times)
    return Clock(np.arange(len(times)) * interval, fps)


def resampled_frames(clock: Clock, method: Method) -> int | None:
    """For `ResampledPoses`, if the stored features are not yet at the clock's rate."""
    return clock.feature_frames if clock.fps and method.kind != "video" else None


def is_extracted_in_pieces(method: Method) -> bool:
    """Poses are not: they are small, and people are followed through the whole file."""
    return any(isinstance(own.source, VideoSource) for own in method.inputs.values())


def extraction_pieces(recording: Recording, method: Method, grid: Grid) -> list[tuple[Piece, ClipFile]]:
    """The clips whose features make up the recording's. A short recording is one clip, as for any other command."""
    (file, times), fps = recording, method.source.fps
    frames = clock_of(times, method).feature_frames if method.kind == "video" else len(times) - 1
    pieces = grid.pieces(frames)
    if len(pieces) == 1 or not is_extracted_in_pieces(method):
        return [(Piece.whole(frames), file)]
    # The last is left open, since the length may be a frame off.
    stretches = [Stretch(p.first / fps, p.last / fps if p.end < frames else None, "seconds") for p in pieces]
    return [(p, replace(file, clip=replace(file.clip, stretch=s))) for p, s in zip(pieces, stretches, strict=True)]


def measure(session: Session, files: Sequence[ClipFile], method: Method) -> tuple[list[Recording], list[Failure]]:
    """The stage that reads the clock of each of these whole files. It is not repeated in the same OUT."""
    skeleton = None if method.kind == "video" else method.settings[SkeletonSettings]
    kept = session.checkpoints("clocks").within(skeleton and skeleton.model_dump(mode="json"))
    tasks = [files[cut] for cut in cut_tasks(files)]
    recordings, failures, steady = [], [], _SharedTimes()
    with session.progress.stage("measure", len(files), "recordings") as stage:
        for task, outcomes in zip(
            tasks, session.pool.stream(_times, tasks, skeleton, session.timeout, kept), strict=True
        ):
            for file, outcome in zip(task, outcomes, strict=True):
                if isinstance(outcome, Failure):
                    failures.append(outcome)
                else:
                    recordings.append(Recording(file, steady.shared(outcome)))
            stage.advance(len(task))
    return recordings, failures


class _SharedTimes:
    """Recordings of one steady rate share one array, so that many long ones take no more memory than one."""

    def __init__(self) -> None:
        self._longest: dict[tuple[float, float], np.ndarray] = {}

    def shared(self, times: np.ndarray) -> np.ndarray:
        known = self._longest.setdefault((times[0], times[1]), times)
        if len(times) > len(known):
            self._longest[times[0], times[1]] = times
        # The last entry is a sum, which may round differently.
        alike = len(times) <= len(known) and np.allclose(times, known[: len(times)], rtol=0, atol=1e-9)
        return known[: len(times)] if alike else times


def _times(
    files: Sequence[ClipFile], skeleton: SkeletonSettings | None, timeout: float | None, kept: Checkpoints
) -> list[np.ndarray | Failure]:
    name = digest([file.identity for file in files])
    if arrays := kept.get(name):
        return [arrays[str(position)] for position in range(len(files))]
    outcomes = list(read_each_guarded(files, timeout, _read_each, skeleton))
    read = {str(position): times for position, times in enumerate(outcomes) if not isinstance(times, Failure)}
    if len(read) == len(files):
        kept.put(name, read)
    return outcomes


def _read_each(
    items: Sequence[tuple[str, Clip]], skeleton: SkeletonSettings | None
) -> Iterator[np.ndarray | ClipError]:
    return (caught(_read, path, skeleton) for path, _ in items)


def _read(path: str, skeleton: SkeletonSettings | None) -> np.ndarray:
    times = read_tracks(path, skeleton).edges(skeleton.fps) if skeleton else frame_times(path)
    if len(times) < 2:
        raise ClipError("it has no frames. Export it again")
    return times
