"""What a run would find, without the long work."""

from collections import Counter, deque
from dataclasses import replace

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Stretch
from hardist.datasets.files import ClipFile, Failure
from hardist.datasets.names import natural
from hardist.errors import InputError
from hardist.methods.base import Source
from hardist.pipeline.clip_map import map_clips, read_guarded
from hardist.pipeline.planning import check_methods, plan_folds
from hardist.pipeline.session import Session, failure_limit
from hardist.pipeline.survey import Survey
from hardist.pipeline.timelines.examples import by_recording, joining
from hardist.results import CheckResult, Table


def check(session: Session, found: Survey) -> CheckResult:
    job, pool, settings, clips, files = session.job, session.pool, session.settings, found.dataset.clips, found.files
    unreadable = []
    with session.progress.stage("open", len(files), "clips") as stage:
        for outcome in map_clips(pool, _probe, files, found.entries[0].method.source, session.timeout):
            unreadable += [outcome] if isinstance(outcome, Failure) else []
            stage.advance()
    failures = [*found.missing, *unreadable]
    counts = Counter(label for clip in clips for label in clip.labels)
    groups = {clip.group for clip in clips} - {None}
    size = sum({file.url: file.size for file in files}.values())
    result = CheckResult(
        f"{len(clips)} {found.kind} clips ({size / 1e6:.1f} MB) in {len(counts)} classes"
        f"{f' and {len(groups)} groups' if groups else ''}, for {', '.join(entry.label for entry in found.entries)}.",
        Table(["Class", "Clips"], [[name, counts[name]] for name in sorted(counts, key=natural)]),
        notes=found.dataset.notes,
        failures=[failure.row for failure in failures],
        errors=[reason.partition("\n")[0]] if (reason := failure_limit(failures, len(clips), settings)) else [],
    )
    try:
        if job.task == "segment" and not joining(found):
            plan = plan_folds(by_recording(found), pool, Checkpoints(), job.settings.seed)
        else:
            plan = plan_folds(found, pool, Checkpoints(), job.settings.seed).without(unreadable)
        folds = Table(result.folds.columns, [[fold.name, len(fold.train), len(fold.test)] for fold in plan.folds])
        result = replace(result, protocol=plan.protocol, folds=folds, notes=plan.notes)
        check_methods(found.entries, plan)
        return replace(result, notes=plan.notes + plan.check())
    except InputError as error:
        return replace(result, errors=[*result.errors, str(error)])


def _probe(file: ClipFile, source: Source, timeout: float | None) -> None:
    read_guarded(file, timeout, _read_through, source, file.clip.stretch)


def _read_through(path: str, source: Source, stretch: Stretch) -> None:
    """Damage can lie anywhere, so all is decoded. Pictures are not converted, and nothing is extracted."""
    deque(source.read(path, stretch), maxlen=0)
