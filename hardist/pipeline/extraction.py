"""The extraction stage: one task for each clip that the store lacks."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from hardist.core.pool import doing
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import ClipError, InputError
from hardist.io import storage
from hardist.methods.base import Method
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
from hardist.store.groups import DamagedError


@dataclass(frozen=True)
class Extraction:
    store: FeatureStore
    failures: list[Failure]
    """The clips that failed here, and not those that were missing before."""
    counts: dict[str, int]
    seconds: dict[str, float | None]
    """By folder of the store, the processor time that its clips took, in this run or an earlier one."""

    def cost(self, method: Method) -> float | None:
        parts = [self.seconds[folder_name(part)] for part in method.parts()]
        return None if None in parts else sum(filter(None, parts))


def extract(
    session: Session, files: Sequence[ClipFile], methods: Sequence[Method], missing: Sequence[Failure]
) -> Extraction:
    """Bring the store up to date. A clip that fails for one method is left out for all, until the next run."""
    store = _open_store(session)
    parts = [part for method in methods for part in method.parts()]
    by_folder = {folder_name(part): part for part in parts}
    seconds, vouched = _recall(session.out, parts)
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
    with session.progress.stage("extract", len(files), "clips", len(files) - len(tasks)) as stage, doing("extract"):
        for position, outcome in session.pool.completed(_extract, tasks, store, by_folder) if tasks else ():
            file = tasks[position][0]
            if isinstance(outcome, str):
                failed[file] = Failure(file.clip, outcome)
                session.progress.failures.append(failed[file])
            else:
                extracted += bool(outcome)
                seconds |= {object_name(folder, file.identity): spent for folder, spent in outcome.items()}
            stage.advance()

    good, failures = [s for s in files if s not in failed], [failed[s] for s in files if s in failed]
    indexes = {folder: _index(store, folder, good, seconds) for folder in by_folder}
    for name, part in {part.name: part for part in reversed(parts)}.items():
        write_index(session.out, name, indexes[folder_name(part)])
    total = len(files) + len(missing)
    session.leave_out([*missing, *failures], total)
    counts = {"total": total, "extracted": extracted, "reused": len(good) - extracted, "failed": total - len(good)}
    return Extraction(store, failures, counts, {folder: index.seconds for folder, index in indexes.items()})


def _open_store(session: Session) -> FeatureStore:
    shared = session.settings.features
    url = storage.absolute(shared) if shared else storage.join(session.out, "features")
    store = FeatureStore(url, session.settings.clip_timeout)
    if shared:
        session.pool.require(**{"the feature store": store.marker()})
    return store


def _extract(
    task: tuple[ClipFile, list[str], list[str]], store: FeatureStore, methods: dict[str, Method]
) -> dict[str, float] | str:
    """The seconds spent on each folder that had to be filled, or the reason why the clip cannot be read."""
    file, absent, touched = task
    wanted = absent + [folder for folder in touched if not _is_whole(store.locate(file, folder))]
    try:
        filled = store.fill(file, {folder: methods[folder] for folder in wanted})
    except ClipError as error:
        return storage.public(str(error))
    except Exception as error:
        error.add_note(f"While extracting {file.clip.name}")
        raise
    return {folder: seconds for folder, (_, seconds) in filled.items()}


def _is_whole(url: str) -> bool:
    try:
        read_features(url)
    except DamagedError:
        return False
    return True


def _recall(out: str, methods: Sequence[Method]) -> tuple[dict[str, float | None], dict[str, float]]:
    """From earlier indexes, by object: what it cost, and the time after which any change to it is suspect."""
    seconds, vouched = {}, {}
    # From a listing, like the features' own times: asked about one object, S3 rounds to whole seconds.
    listed = storage.list_folder(storage.join(out, INDEXES))
    for name in {method.name for method in methods}:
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
