"""The extraction stage: tasks for the clips that the store lacks."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from hardist.core.pool import batch_size, batches, doing
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.base import Method
from hardist.people.jobs.stage import track_for
from hardist.pipeline.clip_map import cut_tasks
from hardist.pipeline.feature_store import FeatureStore, Filler
from hardist.pipeline.head_starts import HeadStart, HeadStarts
from hardist.pipeline.session import Session
from hardist.store.features import INDEXES, FeatureIndex, Location, folder_name, read_each, read_index, write_index

_SMALL_FILE = 256 << 10


class _Earlier(NamedTuple):
    """What an earlier run's index says of one folder of the store."""

    written: float
    """When, on the storage's clock. Any later change to one of its objects is suspect."""
    seconds: Mapping[str, float | None]
    """By object. A pack's table knows better."""


@dataclass(frozen=True)
class Extraction:
    store: FeatureStore
    failures: list[Failure]
    """The clips that failed here, and not those that were missing before."""
    counts: dict[str, int]
    seconds: dict[str, float | None]
    """By folder of the store, the processor time that its clips took, in this run or an earlier one."""

    def cost(self, method: Method) -> float | None:
        parts = [self.seconds[folder_name(method_input)] for method_input in method.inputs.values()]
        return None if None in parts else sum(filter(None, parts))


def extract(
    session: Session,
    files: Sequence[ClipFile],
    methods: Sequence[Method],
    missing: Sequence[Failure],
    head_starts: Sequence[HeadStart] = (),
) -> Extraction:
    """Run a job's extraction stage. It names the features for `open_features`, and stops if too many clips fail."""
    track_for(session, files, [method_input for method in methods for method_input in method.inputs.values()])
    with session.progress.stage("extract", len(files), "clips") as stage:
        extraction = fill_store(
            session, files, methods, stage.advance, indexed=True, resume=stage.resume, head_starts=head_starts
        )
    total = len(files) + len(missing)
    session.leave_out([*missing, *extraction.failures], total)
    counts = extraction.counts | {"total": total, "failed": len(missing) + len(extraction.failures)}
    return replace(extraction, counts=counts)


def fill_store(
    session: Session,
    files: Sequence[ClipFile],
    methods: Sequence[Method],
    advance: Callable[[int], None],
    *,
    indexed: bool = False,
    resume: Callable[[int], None] | None = None,
    head_starts: Sequence[HeadStart] = (),
) -> Extraction:
    """Bring the store up to date. A clip that fails for one method is left out for all, until the next run.

    `advance` is told of the clips that are done; `resume`, if it is given, of those that were done before.
    """
    store = open_store(session)
    identities = [file.identity for file in files]
    filler = store.filler(methods)
    folders = {
        name: folder_name(method_input) for method in reversed(methods) for name, method_input in method.inputs.items()
    }
    earlier = _recall(session.out, folders) if indexed else {}
    lacking = {folder: _lacking(session, store, folder, identities, earlier.get(folder)) for folder in filler.inputs}
    wanted = [tuple(folder for folder in lacking if position in lacking[folder]) for position in range(len(files))]

    # Largest first, so that no worker is left with a long clip at the end. Stretches of a file stay together, and small
    # files keep their order, in which their packs will be read.
    sizes = [file.size if file.size > _SMALL_FILE else 0 for file in files]
    first_row = {file.url: position for position, file in reversed(list(enumerate(files)))}
    due = [position for position in range(len(files)) if wanted[position]]
    are_mostly_small = 2 * sum(not sizes[position] for position in due) > len(due)
    ahead = HeadStarts(() if are_mostly_small else head_starts, session.pool, store, files, due)
    due.sort(key=lambda position: (ahead.turn(position), -sizes[position], first_row[files[position].url]))
    cuts = [due[cut] for cut in cut_tasks([files[position] for position in due])]
    tasks = (([files[p] for p in cut], [wanted[p] for p in cut]) for cut in cuts)
    (resume or advance)(len(files) - len(due))

    failed = {}
    with ahead, doing("extract"):
        for number, outcomes in session.pool.completed(_extract, tasks, filler) if cuts else ():
            for position, outcome in zip(cuts[number], outcomes, strict=True):
                if isinstance(outcome, Failure):
                    failed[position] = outcome
                    session.progress.failures.append(outcome)
                    ahead.give_up()
                else:
                    store.note(identities[position], outcome)
            ahead.extracted(cuts[number])
            advance(len(outcomes))

    good = [(files[position], identities[position]) for position in range(len(files)) if position not in failed]
    indexes = {folder: _index(store, folder, good, earlier.get(folder)) for folder in filler.inputs}
    for name, folder in folders.items() if indexed else ():
        write_index(session.out, name, indexes[folder])
    extracted = len(due) - len(failed)
    failures = [failed[position] for position in sorted(failed)]
    counts = {"total": len(files), "extracted": extracted, "reused": len(good) - extracted, "failed": len(failures)}
    return Extraction(store, failures, counts, {folder: index.seconds for folder, index in indexes.items()})


def open_store(session: Session) -> FeatureStore:
    """Open the job's own store in OUT, or the one that it shares."""
    store = FeatureStore(session.store_url, session.timeout)
    if session.settings.features:
        storage.check_writable(store.url)
        session.pool.require(**{"the feature store": store.marker()})
    return store


def _lacking(
    session: Session, store: FeatureStore, folder: str, identities: Sequence[str], earlier: _Earlier | None
) -> set[int]:
    """Find the positions of the clips that a folder lacks, or holds in an object that has since been damaged."""
    locations = store.find(folder, identities)
    absent = {position for position, location in enumerate(locations) if not location}
    if not earlier:
        return absent
    changed = store.catalog(folder).changed_since(earlier.written, identities)
    suspects = [(p, at) for p, at in enumerate(locations) if at and changed[p] and at.object in earlier.seconds]
    damaged = session.pool.map(_damaged, batches(suspects, batch_size(len(suspects))), store.url) if suspects else []
    return absent.union(*damaged)


def _damaged(suspects: Sequence[tuple[int, Location]], store: str) -> list[int]:
    positions, locations = zip(*suspects, strict=True)
    return [p for p, features in zip(positions, read_each(store, locations), strict=True) if features is None]


def _extract(
    task: tuple[Sequence[ClipFile], Sequence[tuple[str, ...]]], filler: Filler
) -> list[dict[str, Location] | Failure]:
    """Extract a task's clips. Return where each one's new features lie, by folder, or why it cannot be read."""
    return [
        outcome if isinstance(outcome, Failure) else outcome.locations for outcome in filler.fill(*task, hold=False)
    ]


def _recall(out: str, folders: Mapping[str, str]) -> dict[str, _Earlier]:
    """Read what earlier runs' indexes say of each folder. `folders` maps the methods' names to their folders."""
    earlier = {}
    # From a listing, like the features' own times: asked about one object, S3 rounds to whole seconds.
    listed = storage.list_folder(storage.join(out, INDEXES))
    for name, folder in folders.items():
        with suppress(InputError):
            if info := listed.get(f"{name}.json"):
                entries = read_index(out, name).entries.values()
                earlier[folder] = _Earlier(info.modified, {entry.object: entry.seconds for entry in entries})
    return earlier


def _index(
    store: FeatureStore, folder: str, clips: Sequence[tuple[ClipFile, str]], earlier: _Earlier | None
) -> FeatureIndex:
    uses = Counter(file.clip.path for file, _ in clips)
    entries = {}
    for (file, _), location in zip(clips, store.find(folder, [identity for _, identity in clips]), strict=True):
        assert location
        if location.seconds is None and earlier:
            location = location._replace(seconds=earlier.seconds.get(location.object))
        entries[file.clip.path if uses[file.clip.path] == 1 else file.clip.name] = location
    return FeatureIndex(store.url, entries)
