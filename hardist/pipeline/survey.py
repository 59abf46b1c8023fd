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
from hardist.core.clips import Clip, Dataset, Kind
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
    located: dict[int, ClipFile]
    missing: list[Failure]
    kind: Kind
    entries: list[Entry]

    @property
    def files(self) -> list[ClipFile]:
        return list(self.located.values())

    def with_pinned_settings(self, session: Session, *, count_people: bool = True) -> "Survey":
        """Infer the settings that the methods leave open. Counting the people in videos is long work."""
        entries = with_people_counted(session, self.files, self.entries) if count_people else self.entries
        inspect = inspector(session.pool, self.files, session.timeout, session.checkpoints())
        return replace(self, entries=[replace(entry, method=pin_settings(entry.method, inspect)) for entry in entries])

    def with_twins(self) -> "Survey":
        """Add an entry for each paper's protocol that the settings ask for."""
        twins = [
            Entry(f"{entry.label} (the paper's optimistic protocol)", replace(entry.method, head=twin), optimistic=True)
            for entry in self.entries
            if (twin := entry.method.head.optimistic_twin())
        ]
        return replace(self, entries=[*self.entries, *twins])


def survey(job: Job, dataset: Dataset) -> Survey:
    """Locate the clips, and create the job's methods for the commonest kind of file. No setting is pinned yet."""
    found, missing = locate_some(dataset.clips)
    ((kind, _),) = Counter(kind_of(file.url, file.folder) for file in found.values()).most_common(1)
    entries = job.entries(kind, dataset.settings)
    for name in job.unused(entries):
        dataset.notes.append(f"The settings under [{name}] are not used by this job's methods.")
    return Survey(dataset, found, missing, kind, entries)


def locate_some(clips: Sequence[Clip]) -> tuple[dict[int, ClipFile], list[Failure]]:
    """Locate clips, and stop if none of them is there."""
    found, missing = locate(clips)
    if not found:
        raise InputError(f"None of the {len(missing)} clips is there. {missing[0].clip.name}: {missing[0].reason}.")
    return found, missing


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
        yield session, found.with_pinned_settings(session, count_people=session.keeps).with_twins()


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
