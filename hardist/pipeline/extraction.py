"""The extraction stage: one task for each clip that the store lacks."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from hardist.core.pool import doing
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.groups import DamagedError
from hardist.methods.base import Input, Method
from hardist.pipeline.clip_map import attempt
from hardist.pipeline.reading import FeatureStore
from hardist.pipeline.session import Session
from hardist.store.features import (
    INDEXES,
    FeatureIndex,
    IndexEntry,
    folder_name,
    object_name,
    read_features,
    read_index,
    write_index,
)


@dataclass(frozen=True)
class Extraction:
    store: FeatureStore
    failures: list[Failure]
    """The clips that failed here, and not those that were missing before."""
    counts: dict[str, int]
    seconds: dict[str, float | None]
    """By folder of the store, the processor time that its clips took, in this run or an earlier one."""

    def cost(self, method: Method) -> float | None:
        parts = [self.seconds[folder_name(own)] for own in method.inputs.values()]
        return None if None in parts else sum(filter(None, parts))


def extract(
    session: Session, files: Sequence[ClipFile], methods: Sequence[Method], missing: Sequence[Failure]
) -> Extraction:
    """The stage of a job on a data set. It names the features for `open_features`, and stops if too many clips fail."""
    with session.progress.stage("extract", len(files), "clips") as stage:
        extraction = fill_store(session, files, methods, stage.advance, indexed=True)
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
) -> Extraction:
    """Bring the store up to date. A clip that fails for one method is left out for all, until the next run."""
    store = _open_store(session)
    by_name = {name: own for method in reversed(methods) for name, own in method.inputs.items()}
    by_folder = {folder_name(own): own for method in methods for own in method.inputs.values()}
    seconds, vouched = _recall(session.out, by_name if indexed else ())
    stored = {
        f"{folder}/{name}": info
        for folder in by_folder
        for name, info in storage.list_files(storage.join(store.url, folder)).items()
    }

    tasks = []
    # Largest first, so that no worker is left with a long clip at the end; stretches of a file stay together.
    for file in sorted(files, key=lambda file: (-file.size, file.url)):
        names = {folder: object_name(folder, file.identity) for folder in by_folder}
        absent = [folder for folder, name in names.items() if name not in stored]
        touched = [
            f for f, name in names.items() if name in stored and stored[name].modified > vouched.get(name, math.inf)
        ]
        if absent or touched:
            tasks.append((file, absent, touched))

    failed, extracted = {}, 0
    advance(len(files) - len(tasks))
    with doing("extract"):
        for position, outcome in session.pool.completed(_extract, tasks, store, by_folder) if tasks else ():
            file = tasks[position][0]
            if isinstance(outcome, Failure):
                failed[file] = outcome
                session.progress.failures.append(outcome)
            else:
                extracted += bool(outcome)
                seconds |= {object_name(folder, file.identity): spent for folder, spent in outcome.items()}
            advance(1)

    good, failures = [s for s in files if s not in failed], [failed[s] for s in files if s in failed]
    indexes = {folder: _index(store, folder, good, seconds) for folder in by_folder}
    for name, own in by_name.items() if indexed else ():
        write_index(session.out, name, indexes[folder_name(own)])
    counts = {"total": len(files), "extracted": extracted, "reused": len(good) - extracted, "failed": len(failures)}
    return Extraction(store, failures, counts, {folder: index.seconds for folder, index in indexes.items()})


def _open_store(session: Session) -> FeatureStore:
    shared = session.settings.features
    url = storage.absolute(shared) if shared else storage.join(session.out, "features")
    store = FeatureStore(url, session.timeout)
    if shared:
        session.pool.require(**{"the feature store": store.marker()})
    return store


def _extract(
    task: tuple[ClipFile, list[str], list[str]], store: FeatureStore, inputs: dict[str, Input]
) -> dict[str, float] | Failure:
    """The seconds spent on each folder that had to be filled, or the reason why the clip cannot be read."""
    file, absent, touched = task
    wanted = absent + [folder for folder in touched if not _is_whole(store.object_url(file, folder))]
    filled = attempt(file, store.fill, file, {folder: inputs[folder] for folder in wanted})
    return filled if isinstance(filled, Failure) else {folder: one.seconds for folder, one in filled.items()}


def _is_whole(url: str) -> bool:
    try:
        read_features(url)
    except DamagedError:
        return False
    return True


def _recall(out: str, methods: Iterable[str]) -> tuple[dict[str, float | None], dict[str, float]]:
    """From earlier indexes, by object: what it cost, and the time after which any change to it is suspect."""
    seconds, vouched = {}, {}
    # From a listing, like the features' own times: asked about one object, S3 rounds to whole seconds.
    listed = storage.list_folder(storage.join(out, INDEXES))
    for name in methods:
        with suppress(InputError):
            if info := listed.get(f"{name}.json"):
                for entry in read_index(out, name).entries.values():
                    seconds[entry.object], vouched[entry.object] = entry.seconds, info.modified
    return seconds, vouched


def _index(
    store: FeatureStore, folder: str, files: Sequence[ClipFile], seconds: dict[str, float | None]
) -> FeatureIndex:
    uses = Counter(file.clip.path for file in files)
    entries = {}
    for file in files:
        clip, name = file.clip, object_name(folder, file.identity)
        entries[clip.path if uses[clip.path] == 1 else clip.name] = IndexEntry(name, seconds.get(name))
    return FeatureIndex(store.url, entries)
