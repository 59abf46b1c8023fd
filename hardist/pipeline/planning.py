"""From a survey to a checked plan, and then to the features of its clips."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Dataset, Kind
from hardist.core.pool import Pool, batch_size, batches
from hardist.datasets.files import ClipFile, Failure, content_digests
from hardist.datasets.grouping import Grouping, group_clips
from hardist.datasets.plan import Plan, make_plan
from hardist.errors import InputError
from hardist.io import storage
from hardist.pipeline.clip_map import map_files
from hardist.pipeline.clocks import check_units_agree
from hardist.pipeline.extraction import Extraction, extract
from hardist.pipeline.feature_store import FeatureStore
from hardist.pipeline.fitting import Examples, Fit
from hardist.pipeline.head_starts import HeadStart
from hardist.pipeline.job import Entry
from hardist.pipeline.session import QUICKLY_HASHED, Session
from hardist.pipeline.survey import Survey
from hardist.readers.signature import LENGTH, signature


def prepare(
    session: Session, found: Survey, examples_in: Callable[[Plan, FeatureStore], Examples] | None = None
) -> tuple[Plan, Extraction]:
    """Draw and check the folds, then extract. The plan is left with the clips that could be read.

    `examples_in` gives the examples that the caller will cross-validate. With it, the fits may begin during extraction.
    """
    with session.progress.stage("plan"):
        check_units_agree(session, found.files, found.entries[0].method.settings)
        plan = plan_folds(session, found)
        check_methods(found.entries, plan)
    methods = [entry.method for entry in found.entries]
    head_starts = _head_starts(session, found.entries, plan, partial(examples_in, plan)) if examples_in else []
    extraction = extract(session, plan.files, methods, plan.failures, head_starts)
    return checked(session, plan.without(extraction.failures)), extraction


def _head_starts(
    session: Session, entries: Sequence[Entry], plan: Plan, examples_in: Callable[[FeatureStore], Examples]
) -> list[HeadStart]:
    """Give one for the final fit and one for each fold. Within each, entries take turns and so may share an encoder."""
    entries = [entry for entry in entries if not entry.optimistic]

    def needs(train: Sequence[int]) -> list[int]:
        return [train[row] for entry in entries for row in entry.method.head.sampled_clips(len(train))]

    def run(train: Sequence[int], store: FeatureStore) -> None:
        examples = examples_in(store)
        for entry in entries:
            if entry.method.head.sampled_clips(len(train)):
                Fit(session, entry, examples, train).get_ahead()

    trains = [range(len(plan.files)), *(fold.train for fold in plan.folds)]
    return [HeadStart(partial(needs, train), partial(run, train)) for train in trains]


def plan_folds(session: Session, found: Survey) -> Plan:
    """Draw the folds, refuse what cannot be scored, and tell the user the plan's notes."""
    plan = unchecked_plan(session, found)
    plan.check()
    for note in plan.notes:
        session.progress.tell(f"Note: {note}")
    return plan


def unchecked_plan(session: Session, found: Survey) -> Plan:
    """Draw the folds, without asking whether they can be scored."""
    grouping = partial(group_related, session, found.dataset, found.files, found.kind)
    return make_plan(found.dataset, found.located, found.missing, grouping, session.job.settings.seed)


def checked(session: Session, plan: Plan) -> Plan:
    """Check the plan again once unreadable clips are left out, and add its warnings to its notes."""
    warnings = plan.check()
    for note in warnings:
        session.progress.tell(f"Note: {note}")
    return replace(plan, notes=plan.notes + warnings)


def group_related(session: Session, dataset: Dataset, found: Sequence[ClipFile], kind: Kind) -> Grouping:
    """Group the `found` clips that belong together. Files are read on the workers, and only once for an OUT."""
    pool, checkpoints = session.pool, session.checkpoints()

    def digests(files: Sequence[ClipFile]) -> list[str]:
        def compute() -> list[str]:
            is_quick = all(storage.is_local(f.url) for f in files) and sum(f.size for f in files) < QUICKLY_HASHED
            lists = (Pool() if is_quick else pool).map(content_digests, batches(files, batch_size(len(files))))
            return [digest for digests in lists for digest in digests]

        kept = checkpoints.within("contents", [file.identity for file in files])
        return list(kept.cached_json("digests", compute)) if files else []

    def signatures(files: Sequence[ClipFile]) -> np.ndarray:
        def compute() -> Arrays:
            signed = np.zeros((len(files), LENGTH), np.int8)
            for row, outcome in enumerate(map_files(pool, files, session.timeout, signature)):
                signed[row] = 0 if isinstance(outcome, Failure) else outcome
            return {"signatures": signed}

        kept = checkpoints.within("pictures", [(file.url, file.size, file.version) for file in files])
        return kept.cached("signatures", compute)["signatures"]

    return group_clips(dataset, found, digests, signatures if kind == "video" else None)


def check_methods(entries: Sequence[Entry], plan: Plan) -> None:
    """Refuse a method that cannot take this data."""
    for method in (entry.method for entry in entries):
        if plan.multilabel and not method.head.multilabel:
            raise InputError(f"The method {method.name!r} needs exactly one label a clip. Use the default method.")
        method.head.check_size(len(plan.files))
