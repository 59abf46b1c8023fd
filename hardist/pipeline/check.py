"""What a run would find, without the long work."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

from hardist.core.clips import Stretch
from hardist.core.pool import Pool, batches
from hardist.datasets.files import ClipFile, Failure, local_path
from hardist.datasets.names import natural
from hardist.engine.sandbox import isolated
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.methods.base import Checkpoints, Method
from hardist.pipeline.job import Job, RunSettings
from hardist.pipeline.planning import check_methods, plan_folds
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Survey, failure_limit
from hardist.pipeline.timelines.examples import by_recording, joining
from hardist.results import CheckResult, Table


def check(job: Job, found: Survey, pool: Pool, progress: Progress) -> CheckResult:
    clips, files, settings = found.dataset.clips, list(found.found.values()), job.settings[RunSettings]
    unreadable, work = [], batches(files, 8)
    with progress.stage("open", len(files), "clips") as stage:
        for failures in pool.stream(_probe, work, found.entries[0].method, settings.clip_timeout):
            unreadable += failures
            stage.advance(min(8, stage.total - stage.done))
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


def _probe(files: Sequence[ClipFile], method: Method, timeout: float) -> list[Failure]:
    failures = []
    for file in files:
        try:
            isolated(timeout, _read_through, method, local_path(file), file.clip.stretch)
        except ClipError as error:
            failures.append(Failure(file.clip, storage.public(str(error))))
    return failures


def _read_through(method: Method, path: str, stretch: Stretch) -> None:
    """Damage can lie anywhere, so all is decoded. Pictures are not converted, and nothing is extracted."""
    deque(method.read(path, stretch), maxlen=0)
