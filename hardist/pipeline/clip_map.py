"""The one way to do something for every clip: on the workers, in tasks cut by the data, with errors kept per clip."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from hardist.core.clips import Clip
from hardist.core.pool import Pool
from hardist.datasets.files import ClipFile, Failure, local_path, local_paths
from hardist.engine.sandbox import isolated, isolated_each
from hardist.errors import ClipError, ClockError, InputError
from hardist.io import storage
from hardist.pipeline.one_pass import share_a_pass
from hardist.readers.suffixes import VIDEO_SUFFIXES

T = TypeVar("T")


class _Cost(NamedTuple):
    """A guess at the processor time that a kind of file takes."""

    seconds_a_file: float
    bytes_a_second: float
    fewest_tasks: int
    """The guess can be far too low, so a job is cut into at least this many tasks, if it has the clips."""


_VIDEO, _POSES = _Cost(0.005, 2e6, 128), _Cost(0.001, 20e6, 16)
_SHORTEST, _LONGEST = 0.1, 1.0
"""A task's seconds: long beside what it costs to hand out, and short beside what a lost worker may cost."""
_TAPER = 128
"""A task is at most this fraction of the work that is left, so that the workers finish together."""
_MOST_CLIPS = 256


def map_clips(pool: Pool, function: Callable[..., T], files: Sequence[ClipFile], *shared: Any) -> Iterator[T | Failure]:
    """Yield, for each file in order, `function(file, *shared)` or the reason why it failed."""
    for outcomes in pool.stream(_attempt_each, (files[task] for task in cut_tasks(files)), function, *shared):
        yield from outcomes


def map_files(
    pool: Pool, files: Sequence[ClipFile], timeout: float | None, function: Callable[..., T], *arguments: Any
) -> Iterator[T | Failure]:
    """Do `map_clips` with `read_guarded`, at a fraction of its cost for each small file."""
    for outcomes in pool.stream(_read_task, (files[task] for task in cut_tasks(files)), timeout, function, *arguments):
        yield from outcomes


def cut_tasks(files: Sequence[ClipFile], among: int = 0, later: int = 0) -> Iterator[slice]:
    """Cut files into slices that are each worth about one task.

    They may be `among` more, of which some come `later`.
    """
    costs = [_VIDEO if storage.basename(f.url).lower().endswith(tuple(VIDEO_SUFFIXES)) else _POSES for f in files]
    seconds = [cost.seconds_a_file + file.size / cost.bytes_a_second for file, cost in zip(files, costs, strict=True)]
    seconds_left = sum(seconds) * (1 + later / max(len(files), 1))
    start = 0
    task_seconds = 0.0
    for end, (cost, file_seconds) in enumerate(zip(costs, seconds, strict=True), 1):
        task_seconds += file_seconds
        if share_a_pass(files[end - 1 : end + 1]):
            continue
        most_clips = min((among or len(files)) // cost.fewest_tasks, _MOST_CLIPS)
        # Stretches that share a pass have a task to themselves.
        apart = share_a_pass(files[max(end - 2, start) : end]) or share_a_pass(files[end : end + 2])
        if (
            apart
            or task_seconds >= min(max(seconds_left / _TAPER, _SHORTEST), _LONGEST)
            or end - start >= most_clips
            or end == len(files)
        ):
            yield slice(start, end)
            start = end
            seconds_left -= task_seconds
            task_seconds = 0.0


def attempt(file: ClipFile, function: Callable[..., T], *arguments: Any) -> T | Failure:
    """Call `function(*arguments)`, which works on one file, and turn a `ClipError` into that file's failure."""
    return _or_failure(file, caught(function, *arguments))


def caught(function: Callable[..., T], *arguments: Any) -> T | ClipError:
    """Call `function(*arguments)`, and return its `ClipError`. Any other error is a bug, and keeps its traceback."""
    try:
        return function(*arguments)
    except ClipError as error:
        return type(error)(str(error))  # Without its traceback, which holds the clip's frames.
    except MemoryError:
        return ClipError("it does not fit in memory. Cut it into parts, or use fewer --workers")


def read_guarded(file: ClipFile, timeout: float | None, function: Callable[..., T], *arguments: Any) -> T:
    """Call `function(local path, *arguments)`. With a `timeout`, a crash or a hang of its decoder is a `ClipError`."""
    return isolated(timeout, function, local_path(file), *arguments)


def read_each_guarded(
    files: Sequence[ClipFile],
    timeout: float | None,
    generate: Callable[..., Iterator[T | ClipError]],
    *arguments: Any,
    about: Callable[[ClipFile], Any] = lambda file: file.clip,
) -> Iterator[T | Failure]:
    """Do `read_guarded` for one task's files.

    `generate(items, *arguments)` must yield once for each item, which is (local path, `about(file)`).
    """
    paths = list(local_paths(files))
    items = []
    for position, (path, file) in enumerate(zip(paths, files, strict=True)):
        if isinstance(path, str):
            known = caught(about, file)
            if isinstance(known, ClipError):
                paths[position] = known
            else:
                items.append((path, known))
    results = isolated_each(timeout, generate, items, *arguments)
    for file, path in zip(files, paths, strict=True):
        yield _or_failure(file, next(results) if isinstance(path, str) else path)


def _or_failure(file: ClipFile, outcome: T | ClipError) -> T | Failure:
    if isinstance(outcome, ClockError):
        raise InputError(storage.public(f"{file.clip.path}: {outcome}."))
    return Failure(file.clip, storage.public(str(outcome))) if isinstance(outcome, ClipError) else outcome


def _attempt_each(files: Sequence[ClipFile], function: Callable[..., T], *shared: Any) -> list[T | Failure]:
    return [attempt(file, function, file, *shared) for file in files]


def _read_task(
    files: Sequence[ClipFile], timeout: float | None, function: Callable[..., T], *arguments: Any
) -> list[T | Failure]:
    return list(read_each_guarded(files, timeout, _on_paths, function, *arguments))


def _on_paths(items: Sequence[tuple[str, Clip]], function: Callable[..., T], *more: Any) -> Iterator[T | ClipError]:
    return (caught(function, path, *more) for path, _ in items)
