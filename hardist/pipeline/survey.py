"""What a job on a data set starts from: the clips that are there, and its methods, with their settings pinned."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from heapq import nsmallest
from typing import Any
from zlib import crc32

from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import Dataset, Kind
from hardist.core.pool import Pool
from hardist.core.settings import Section
from hardist.datasets.files import ClipFile, Failure, locate
from hardist.datasets.folders import kind_of
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.methods.base import Inspect
from hardist.methods.registry import DEFAULTS, pin_settings
from hardist.people.jobs.counting import with_people_counted
from hardist.pipeline.clip_map import map_files
from hardist.pipeline.job import Entry, Job
from hardist.pipeline.progress import Progress
from hardist.pipeline.session import Cluster, Session, is_small_job, open_session

_SMALL_TRAINING = 32


@dataclass(frozen=True)
class Survey:
    """The clips that exist, by their position in the data set, those that do not, and the methods to run on them."""

    dataset: Dataset
    found: dict[int, ClipFile]
    missing: list[Failure]
    kind: Kind
    entries: list[Entry]

    @property
    def files(self) -> list[ClipFile]:
        return list(self.found.values())

    def with_pinned_settings(self, inspect: Inspect) -> "Survey":
        return replace(self, entries=[replace(e, method=pin_settings(e.method, inspect)) for e in self.entries])

    def with_twins(self) -> "Survey":
        """Add an entry for each paper's protocol that the settings ask for."""
        twins = [
            Entry(f"{entry.label} (the paper's optimistic protocol)", replace(entry.method, head=twin), optimistic=True)
            for entry in self.entries
            if (twin := entry.method.head.optimistic_twin())
        ]
        return replace(self, entries=[*self.entries, *twins])


def survey(job: Job, dataset: Dataset, entries: Callable[[Kind], list[Entry]] | None = None) -> Survey:
    """Locate the clips, and create the job's methods or those that `entries` gives.

    Their settings are not pinned yet.
    """
    found, missing = locate(dataset.clips)
    if not found:
        raise InputError(f"None of the {len(missing)} clips is there. {missing[0].clip.name}: {missing[0].reason}.")
    kind = commonest_kind(list(found.values()))
    chosen = entries(kind) if entries else job.entries(kind, dataset.settings)
    dataset.notes += [f"The settings under [{name}] are not used by this job's methods." for name in job.unused(chosen)]
    return Survey(dataset, found, missing, kind, chosen)


def commonest_kind(files: Sequence[ClipFile]) -> Kind:
    return Counter(kind_of(file.url, file.folder) for file in files).most_common(1)[0][0]


@contextmanager
def open_survey(
    job: Job, dataset: Dataset, out: str | None, cluster: Cluster, progress: Progress, *, trains: bool = False
) -> Iterator[tuple[Session, Survey]]:
    """Open a session on a data set. Mistakes in the job are found before OUT is touched."""
    found = survey(job, dataset)
    # Timelines and the papers' methods take long to train, however few the clips are.
    quick_to_train = job.task != "segment" and all(entry.method.name in DEFAULTS.values() for entry in found.entries)
    small = is_small_job(found.files) and (not trains or (quick_to_train and len(found.files) <= _SMALL_TRAINING))
    with open_session(job, out, cluster, progress, found.files, small=small) as session:
        if out:
            session.leave_out(found.missing, len(dataset.clips))
            found = replace(found, entries=with_people_counted(session, found.files, found.entries))
        inspect = inspector(session.pool, found.files, session.timeout, session.checkpoints())
        yield session, found.with_pinned_settings(inspect).with_twins()


def inspector(pool: Pool, files: Sequence[ClipFile], timeout: float | None, checkpoints: Checkpoints) -> Inspect:
    """Make an `Inspect` for these files. A file with several stretches is looked at once."""
    distinct = list({file.url: file for file in files}.values())
    answers: dict[Any, list[Any]] = {}

    def compute(
        chosen: Sequence[ClipFile], function: Callable[[str, Any], Any], settings: Section
    ) -> list[dict[str, Any]]:
        outcomes = map_files(pool, chosen, timeout, function, settings)
        return [{"error": f"{o.clip.path}: {o.reason}"} if isinstance(o, Failure) else {"value": o} for o in outcomes]

    def inspect(function: Callable[[str, Any], Any], settings: Section, most: int | None = None) -> list[Any]:
        key = function.__module__, function.__qualname__, settings.model_dump_json()
        if key not in answers:
            chosen = distinct
            if most is not None:  # Sampled by name, so that a few more files, or another order, change little.
                chosen = nsmallest(most, distinct, key=_shuffled_name)
            kept = checkpoints.within(key, [file.identity for file in chosen])
            outcomes = kept.cached_json("inspected", partial(compute, chosen, function, settings))
            answers[key] = [ClipError(entry["error"]) if "error" in entry else entry["value"] for entry in outcomes]
        return answers[key]

    return inspect


def _shuffled_name(file: ClipFile) -> tuple[int, str]:
    return crc32(os.fsencode(storage.basename(file.url))), file.url
