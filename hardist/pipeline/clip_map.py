"""The one way to do something for every clip: on the workers, in tasks cut by the data, one clip's error its own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from hardist.core.pool import Pool
from hardist.datasets.files import ClipFile, Failure, local_path
from hardist.engine.sandbox import isolated
from hardist.errors import ClipError, HardistError
from hardist.io import storage
from hardist.readers.suffixes import VIDEO_SUFFIXES

T = TypeVar("T")

_TASK_BYTES = 8 << 20
_VIDEOS_A_TASK, _POSE_FILES_A_TASK = 4, 128


def map_clips(pool: Pool, function: Callable[..., T], files: Sequence[ClipFile], *shared: Any) -> Iterator[T | Failure]:
    """For each file in order, `function(file, *shared)` or the reason why it failed."""
    for outcomes in pool.stream(_attempt_each, (files[task] for task in cut_tasks(files)), function, *shared):
        yield from outcomes


def cut_tasks(files: Sequence[ClipFile]) -> Iterator[slice]:
    """Runs of files that are each worth about one task."""
    start, load = 0, 0.0
    for end, file in enumerate(files, 1):
        is_video = storage.basename(file.url).lower().endswith(tuple(VIDEO_SUFFIXES))
        load += max(file.size / _TASK_BYTES, 1 / (_VIDEOS_A_TASK if is_video else _POSE_FILES_A_TASK))
        if load >= 1 or end == len(files):
            yield slice(start, end)
            start, load = end, 0.0


def attempt(file: ClipFile, function: Callable[..., T], *arguments: Any) -> T | Failure:
    """`function(*arguments)`, which works on one file. Only an error that says nothing about that file is raised."""
    try:
        return function(*arguments)
    except ClipError as error:
        reason = str(error)
    except HardistError:
        raise
    except Exception as error:
        reason = f"it could not be processed ({type(error).__name__}: {error}). Export it again"
    return Failure(file.clip, storage.public(reason))


def read_guarded(file: ClipFile, timeout: float | None, function: Callable[..., T], *arguments: Any) -> T:
    """`function(local path, *arguments)`. With a `timeout`, a crash or a hang of its decoder is a `ClipError`."""
    return isolated(timeout, function, local_path(file), *arguments)


def _attempt_each(files: Sequence[ClipFile], function: Callable[..., T], *shared: Any) -> list[T | Failure]:
    return [attempt(file, function, file, *shared) for file in files]
