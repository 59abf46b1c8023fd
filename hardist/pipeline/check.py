"""What a run would find, without the long work."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from hardist.core.clips import WHOLE, Clip
from hardist.core.clock import Clock
from hardist.core.subjects import Subject
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.names import natural
from hardist.datasets.slips import check_slips
from hardist.errors import InputError
from hardist.methods.base import Source
from hardist.methods.skeleton_input import PoseFileSource
from hardist.methods.video_input import VideoSource
from hardist.pipeline.clip_map import map_clips, read_guarded
from hardist.pipeline.clocks import check_stretches, check_units_agree, read_clock
from hardist.pipeline.planning import check_methods, unchecked_plan
from hardist.pipeline.session import Session, failure_limit
from hardist.pipeline.survey import Survey
from hardist.readers import video_facts
from hardist.readers.poses import settling
from hardist.readers.poses.reading import NobodyError
from hardist.readers.video import VideoSettings
from hardist.results import CheckResult, Table
from hardist.timelines.jobs.labels import by_recording, joining


class _Probed(NamedTuple):
    """What reading one clip showed."""

    video: video_facts.VideoFacts | None
    seconds: float
    """The length of a clip of video."""
    clock: Clock | None
    """The clock of a whole recording."""
    poses: settling.FileSummary | None


def check(session: Session, found: Survey) -> CheckResult:
    """Read every clip as each method would, and plan the folds."""
    job = session.job
    dataset = found.dataset
    result = _overview(found)
    try:
        are_recordings = job.task == "segment" and not joining(found)
        planned = by_recording(found) if are_recordings else found
        unreadable, facts, clocks = _read_all(session, planned, are_recordings)
        failures = [*planned.missing, *unreadable]
        reason = failure_limit(failures, len(planned.located) + len(planned.missing), session.settings)
        result = replace(
            result,
            reading=[*dataset.reading, *(f"{what[0].upper()}{what[1:]}: {text}." for what, text in facts.items())],
            failures=[failure.row for failure in failures],
            errors=[reason.partition("\n")[0]] if reason else [],
        )
        if are_recordings:
            check_stretches(found.files, clocks)
            check_slips(dataset, clocks)
        else:
            check_units_agree(session, found.files, found.entries[0].method.settings)
        plan = unchecked_plan(session, planned).without(unreadable)
        folds = Table(result.folds.columns, [[fold.name, len(fold.train), len(fold.test)] for fold in plan.folds])
        result = replace(result, protocol=plan.protocol, folds=folds, notes=plan.notes + plan.caveats)
        check_methods(found.entries, plan)
        return replace(result, notes=[*result.notes, *plan.check()])
    except InputError as error:
        return replace(result, errors=[*result.errors, str(error)])


def _overview(found: Survey) -> CheckResult:
    clips = found.dataset.clips
    counts = Counter(label for clip in clips for label in clip.labels)
    groups = {clip.group for clip in clips} - {None}
    megabytes = sum({file.url: file.size for file in found.files}.values()) / 1e6
    what = f"{len(clips)} {found.kind} clips"
    counted = "Clips"
    if found.dataset.task == "segment" and any(clip.stretch != WHOLE for clip in clips):
        what = f"{counts.total()} bouts in {len({clip.url for clip in clips})} {found.kind} recordings"
        counted = "Bouts"
    classes = "1 class" if len(counts) == 1 else f"{len(counts)} classes"
    return CheckResult(
        f"{what} ({megabytes:.1f} MB) in {classes}{f' and {len(groups)} groups' if groups else ''}, "
        f"for {', '.join(entry.label for entry in found.entries)}.",
        Table(["Class", counted], [[name, counts[name]] for name in sorted(counts, key=natural)]),
        reading=found.dataset.reading,
        notes=found.dataset.notes,
    )


def _read_all(session: Session, found: Survey, timed: bool) -> tuple[list[Failure], dict[str, str], dict[str, Clock]]:
    """Read every clip. Returns those that failed, what the files were taken to be and, if `timed`, their clocks."""
    files = found.files
    sources = _sources(found)
    unreadable = []
    probed = []
    with session.progress.stage("open", len(files), "clips") as stage:
        outcomes = map_clips(session.pool, _probe, files, sources, timed, session.timeout)
        for file, outcome in zip(files, outcomes, strict=True):
            if isinstance(outcome, Failure):
                unreadable.append(outcome)
            else:
                probed.append((file.url, outcome))
            stage.advance()
    clocks = {url: probe.clock for url, probe in probed if probe.clock}
    if not probed:
        return unreadable, {}, clocks
    if isinstance(sources[0], PoseFileSource):
        summaries = {url: probe.poses for url, probe in probed if probe.poses}
        facts = settling.describe(list(summaries.values()), sources[0].skeleton) if summaries else {}
        return unreadable, facts, clocks
    videos = {url: probe.video for url, probe in probed if probe.video}
    return unreadable, video_facts.describe(list(videos.values()), [probe.seconds for _, probe in probed]), clocks


def _sources(found: Survey) -> list[Source]:
    """List every method's source, once. Finding people in a video is long work, so that video is only decoded."""
    sources: list[Source] = []
    for source in (method_input.source for entry in found.entries for method_input in entry.method.inputs.values()):
        is_derived = found.kind == "video" and not isinstance(source, VideoSource)
        reader = VideoSource(VideoSettings.model_validate({"short_side": 0})) if is_derived else source
        if reader not in sources:
            sources.append(reader)
    return sources


def _probe(file: ClipFile, sources: Sequence[Source], timed: bool, timeout: float | None) -> _Probed:
    return read_guarded(file, timeout, _read_through, file.clip, sources, timed)


def _read_through(path: str, clip: Clip, sources: Sequence[Source], timed: bool) -> _Probed:
    """Decode all of a clip, since damage can lie anywhere, but extract nothing."""
    skeleton = sources[0].skeleton if isinstance(sources[0], PoseFileSource) else None
    subject = Subject(clip.stretch, clip.person if skeleton else None)
    for source in sources:
        frames = sum(1 for _ in source.read_subject(path, subject))
    clock = read_clock(path, skeleton) if timed else None
    if skeleton:
        with suppress(NobodyError):
            return _Probed(None, 0, clock, settling.summarise_whole(path, skeleton))
        return _Probed(None, 0, clock, None)
    return _Probed(video_facts.video_facts(path), frames / (source.fps or 1), clock, None)
