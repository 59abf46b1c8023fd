"""From a survey to a checked plan, and then to the features of its clips."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.core.checkpoints import Checkpoints
from hardist.core.pool import Pool, batch_size, batches
from hardist.datasets.files import ClipFile, content_digests
from hardist.datasets.plan import Plan, make_plan
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.extraction import Extraction, extract
from hardist.pipeline.job import Entry
from hardist.pipeline.session import Session
from hardist.pipeline.survey import Survey

_LITTLE = 200 << 20
"""Bytes that are read here sooner than a cluster starts."""


def prepare(session: Session, found: Survey) -> tuple[Plan, Extraction]:
    """Draw and check the folds, then extract. The plan is left with the clips that could be read."""
    with session.progress.stage("plan"):
        plan = plan_folds(found, session.pool, session.checkpoints(), session.job.settings.seed)
        plan.check()
        check_methods(found.entries, plan)
    for note in plan.notes:
        session.progress.tell(f"Note: {note}")

    extraction = extract(session, plan.files, [entry.method for entry in found.entries], plan.failures)
    plan = plan.without(extraction.failures)
    warnings = plan.check()
    for note in warnings:
        session.progress.tell(f"Note: {note}")
    return replace(plan, notes=plan.notes + warnings), extraction


def plan_folds(found: Survey, pool: Pool, checkpoints: Checkpoints, seed: int) -> Plan:
    def digests(files: Sequence[ClipFile]) -> list[str]:
        def compute() -> list[str]:
            near = all(storage.is_local(s.url) for s in files) and sum(s.size for s in files) < _LITTLE
            lists = (Pool() if near else pool).map(content_digests, batches(files, batch_size(len(files))))
            return [digest for digests in lists for digest in digests]

        kept = checkpoints.within("contents", [file.identity for file in files])
        return list(kept.cached_json("digests", compute)) if files else []

    return make_plan(found.dataset, found.found, found.missing, digests, seed)


def check_methods(entries: Sequence[Entry], plan: Plan, examples: int | None = None) -> None:
    """Refuse a method that cannot take this data. Unless `examples` are counted, each clip is one."""
    examples = examples or len(plan.files)
    for method in (entry.method for entry in entries):
        if plan.multilabel and not method.head.multilabel:
            raise InputError(f"The method {method.name!r} needs exactly one label a clip. Use the default method.")
        if method.head.most_clips and examples > method.head.most_clips:
            raise InputError(
                f"The method {method.name!r} trains on at most {method.head.most_clips:,} clips, and there are "
                f"{examples:,}. Use the default method, which has no such limit, or fewer clips."
            )
