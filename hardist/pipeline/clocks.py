"""Reading the clocks of files, and holding stretches against them before any long work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hardist.core.arrays import nest, part
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE, Clip
from hardist.core.clock import Clock
from hardist.core.digest import digest
from hardist.core.settings import Settings
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.folders import kind_of
from hardist.datasets.names import some_lines
from hardist.errors import ClipError, InputError
from hardist.pipeline.clip_map import caught, cut_tasks, read_each_guarded
from hardist.pipeline.session import Session
from hardist.readers.poses.reading import SkeletonSettings, read_pose_clock
from hardist.readers.video import frame_times, require_rate


def read_clocks(
    session: Session, files: Sequence[ClipFile], settings: Settings
) -> tuple[dict[str, Clock], list[Failure]]:
    """Read the clock of each video or pose file on the workers, once for an OUT.

    Returns the clocks by URL, and a failure for each of the clips whose file cannot be read. A pose file that has no
    clock stops the job.
    """
    distinct = list({file.url: replace(file, clip=_whole_scene(file.clip)) for file in files}.values())
    if not distinct:
        return {}, []
    skeleton = settings[SkeletonSettings]
    kept = session.checkpoints("clocks").within(skeleton.model_dump(mode="json"))
    tasks = [distinct[cut] for cut in cut_tasks(distinct)]
    outcomes: dict[str, Clock | Failure] = {}
    with session.progress.stage("measure", len(distinct), "recordings") as stage:
        results = session.pool.stream(_read_task, tasks, skeleton, session.timeout, kept)
        for task, clocks in zip(tasks, results, strict=True):
            outcomes.update(zip((file.url for file in task), clocks, strict=True))
            stage.advance(len(task))
    reasons = {url: outcome.reason for url, outcome in outcomes.items() if isinstance(outcome, Failure)}
    failures = [Failure(file.clip, reasons[file.url]) for file in files if file.url in reasons]
    return {url: outcome for url, outcome in outcomes.items() if isinstance(outcome, Clock)}, failures


def read_clock(path: str, skeleton: SkeletonSettings | None) -> Clock:
    """Read the clock of a local pose file or, without `skeleton` settings, of a video."""
    if skeleton:
        return read_pose_clock(path, skeleton)
    require_rate(path)
    return Clock.of_times(frame_times(path))


def require_clock(session: Session, file: ClipFile, settings: Settings) -> Clock:
    """Read one file's clock, or stop with the reason why it has none."""
    clocks, failures = read_clocks(session, [file], settings)
    if failures:
        raise InputError(f"{file.clip.path}: {failures[0].reason.rstrip('.')}.")
    return clocks[file.url]


def check_stretches(files: Sequence[ClipFile], clocks: Mapping[str, Clock]) -> None:
    """Stop unless each clip's stretch fits its file. A file that is not among the `clocks` is not judged."""
    clips_by_url: dict[str, list[Clip]] = {}
    for file in files:
        if file.url in clocks and file.clip.stretch != WHOLE:
            clips_by_url.setdefault(file.url, []).append(file.clip)
    problems = []
    for url, clips in clips_by_url.items():
        times = clocks[url].times
        for clip in clips:
            try:
                clip.stretch.frames(times)
            except ClipError as error:
                problems.append(f"{clip.name}: {error}.")
    if problems:
        raise InputError(some_lines(problems))


def check_units_agree(session: Session, files: Sequence[ClipFile], settings: Settings) -> None:
    """Stop unless the stretches that are given in both seconds and frames agree with their files' clocks."""
    in_both_units = [file for file in files if file.clip.stretch.seconds]
    check_stretches(in_both_units, read_clocks(session, in_both_units, settings)[0])


def _whole_scene(clip: Clip) -> Clip:
    return replace(clip, stretch=WHOLE, person=None)


def _read_task(
    files: Sequence[ClipFile], skeleton: SkeletonSettings, timeout: float | None, kept: Checkpoints
) -> list[Clock | Failure]:
    name = digest([file.identity for file in files])
    if arrays := kept.get(name):
        return [Clock.from_arrays(part(arrays, str(position))) for position in range(len(files))]

    def settings_for(file: ClipFile) -> SkeletonSettings | None:
        return skeleton if kind_of(file.url, file.folder) == "skeleton" else None

    outcomes = list(read_each_guarded(files, timeout, _read_each, about=settings_for))
    read = {str(position): clock.to_arrays() for position, clock in enumerate(outcomes) if isinstance(clock, Clock)}
    if len(read) == len(files):
        kept.put(name, nest(**read))
    return outcomes


def _read_each(items: Sequence[tuple[str, SkeletonSettings | None]]) -> Iterator[Clock | ClipError]:
    return (caught(read_clock, path, skeleton) for path, skeleton in items)
