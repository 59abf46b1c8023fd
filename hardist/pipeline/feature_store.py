"""A job's feature store: filling it on the workers, and handles on what it holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardist.core.features import FeatureHandle, Features
from hardist.datasets.files import ClipFile, Failure
from hardist.errors import ClipError
from hardist.io import storage
from hardist.methods.base import Input, Method
from hardist.pipeline.reading import extract_files
from hardist.store import packs
from hardist.store.catalog import Catalog
from hardist.store.features import Location, folder_name, object_name, read_at, read_each, write_features

_QUICK = 0.025
"""A small clip that takes fewer seconds goes in a pack. Any other is stored the moment it is done."""
_FEWEST_PACKED = 8


class Filled(NamedTuple):
    """One clip's new features and where they now lie, both by folder of the store."""

    features: dict[str, Features]
    locations: dict[str, Location]


@dataclass(frozen=True)
class Filler:
    """What a worker needs in order to add to a store."""

    url: str
    timeout: float | None
    inputs: Mapping[str, Input]
    """By their folder in the store."""

    def fill(
        self, files: Sequence[ClipFile], wanted: Sequence[tuple[str, ...]], *, hold: bool = True
    ) -> list[Filled | Failure]:
        """Extract and store one task's clips, each for the folders that are `wanted` of it.

        Without `hold` only the locations are given, and a long recording's features are never all in memory.
        """
        outcomes: dict[int, Filled | Failure] = {}
        for folders in dict.fromkeys(filter(None, wanted)):
            alike = [position for position, clip_folders in enumerate(wanted) if clip_folders == folders]
            outcomes.update(zip(alike, self._fill([files[position] for position in alike], folders, hold), strict=True))
        return [outcomes.get(position) or Filled({}, {}) for position in range(len(files))]

    def _fill(self, files: Sequence[ClipFile], folders: Sequence[str], hold: bool) -> list[Filled | Failure]:
        outcomes: list[Filled | Failure] = []
        to_pack: dict[str, list[packs.Member]] = {}
        results = extract_files(files, [self.inputs[folder] for folder in folders], self.timeout, self.url)
        for file, result in zip(files, results, strict=True):
            if isinstance(result, Failure):
                outcomes.append(result)
                continue
            filled = Filled({}, {})
            outcomes.append(filled)
            for folder, (features, seconds) in zip(folders, result, strict=True):
                if hold:
                    filled.features[folder] = features
                if len(files) >= _FEWEST_PACKED and seconds < _QUICK and packs.can_pack(features):
                    to_pack.setdefault(folder, []).append(packs.Member(file.identity, features, seconds))
                else:
                    name = object_name(folder, file.identity)
                    filled.locations[folder] = Location(name, round(seconds, 6))
                    write_features(storage.join(self.url, name), features)
        for folder, members in to_pack.items():
            locations = dict(self._write_packs(folder, members))
            for file, outcome in zip(files, outcomes, strict=True):
                if isinstance(outcome, Filled) and (location := locations.get(file.identity)):
                    outcome.locations[folder] = location
        return outcomes

    def _write_packs(self, folder: str, members: Sequence[packs.Member]) -> Iterator[tuple[str, Location]]:
        """Write the clips in packs, and yield each one's identity and location."""
        for together in packs.split_into_packs(members):
            name = packs.write_pack(storage.join(self.url, folder), together)
            for position, member in enumerate(together):
                yield member.identity, Location(f"{folder}/{name}", round(member.seconds, 6), position)


class FeatureStore:
    """The client's view of a store. Each folder is listed once."""

    def __init__(self, url: str, timeout: float | None) -> None:
        self.url, self.timeout = url, timeout
        self._catalogs: dict[str, Catalog] = {}
        self._noted: dict[str, dict[str, Location]] = {}

    def catalog(self, folder: str) -> Catalog:
        if folder not in self._catalogs:
            self._catalogs[folder] = Catalog(self.url, folder)
        return self._catalogs[folder]

    def find(self, folder: str, identities: Sequence[str]) -> list[Location | None]:
        noted = self._noted.get(folder, {})
        listed = self.catalog(folder).find(identities)
        return [noted.get(identity, location) for identity, location in zip(identities, listed, strict=True)]

    def note(self, identity: str, locations: Mapping[str, Location]) -> None:
        """Remember what a worker has written since the listing."""
        for folder, location in locations.items():
            self._noted.setdefault(folder, {})[identity] = location

    def filler(self, methods: Sequence[Method]) -> Filler:
        inputs = {
            folder_name(method_input): method_input for method in methods for method_input in method.inputs.values()
        }
        return Filler(self.url, self.timeout, inputs)

    def marker(self) -> str:
        """Write a file by which workers prove that they see the store, and return its URL."""
        url = storage.join(self.url, "hardist-features.json")
        storage.write_bytes(url, b"{}")
        return url

    def handles(self, files: Sequence[ClipFile], method: Method) -> list["StoredFeatures"]:
        view = MethodView(
            self.filler([method]), method, [folder_name(method_input) for method_input in method.inputs.values()]
        )
        identities = [file.identity for file in files]
        by_file = zip(*(self.find(folder, identities) for folder in view.folders), strict=True)
        return [StoredFeatures(view, file, locations) for file, locations in zip(files, by_file, strict=True)]


class MethodView(NamedTuple):
    """A store as one method sees it."""

    filler: Filler
    method: Method
    folders: Sequence[str]
    """The folder of each of its inputs."""


class StoredFeatures(NamedTuple):
    """A handle on stored features. Those that turn out to be absent or damaged are made on the spot."""

    view: MethodView
    file: ClipFile
    locations: Sequence[Location | None]
    """For each input."""

    def load(self) -> Features:
        return self._mended([read_at(self.view.filler.url, location) for location in self.locations])

    @staticmethod
    def load_many(handles: Sequence["StoredFeatures"]) -> Iterator[Features]:
        return map(StoredFeatures._mended, handles, _read_parts(handles))

    def _mended(self, parts: Sequence[Features | None]) -> Features:
        filler, method, folders = self.view
        if None not in parts:
            return method.fused(filter(None, parts))
        # Another task may have mended them already, in objects of their own.
        singles = [Location(object_name(folder, self.file.identity)) for folder in folders]
        parts = [part or read_at(filler.url, single) for part, single in zip(parts, singles, strict=True)]
        ((outcome, _),) = _completed([self], [parts])
        if isinstance(outcome, Failure):
            raise ClipError(f"The features of {self.file.clip.name} must be made again, and {outcome.reason}")
        return outcome


class _Unextracted(NamedTuple):
    name: str

    def load(self) -> Features:
        raise ClipError(f"{self.name} is not extracted yet")


def without_extraction(handle: FeatureHandle) -> FeatureHandle:
    """Give a handle that raises `ClipError` for absent features, since another task is going to make them."""
    if isinstance(handle, StoredFeatures) and None in handle.locations:
        return _Unextracted(handle.file.clip.name)
    return handle


def load_or_extract(handles: Sequence[StoredFeatures]) -> list[tuple[Features | Failure, bool]]:
    """Load one task's clips, extracting and storing what is lacking. Each comes with whether it is new."""
    return _completed(handles, list(_read_parts(handles)))


def load_or_extract_in_turn(handles: Sequence[StoredFeatures]) -> Iterator[tuple[Features | Failure, bool]]:
    """Do `load_or_extract` with one clip in memory at a time. All that is lacking is stored first."""
    filler, _, folders = handles[0].view
    stored = [dict(zip(folders, handle.locations, strict=True)) for handle in handles]
    wanted = [tuple(folder for folder in filler.inputs if not known[folder]) for known in stored]
    filled = filler.fill([handle.file for handle in handles], wanted, hold=False)
    for handle, known, new in zip(handles, stored, filled, strict=True):
        if isinstance(new, Failure):
            yield new, False
        else:
            locations = [(known | new.locations)[folder] for folder in folders]
            ((outcome, mended),) = load_or_extract([handle._replace(locations=locations)])
            yield outcome, mended or bool(new.locations)


def _read_parts(handles: Sequence[StoredFeatures]) -> Iterator[tuple[Features | None, ...]]:
    """Read what is stored of each clip, for each input. The handles are of one method in one store."""
    by_input = zip(*(handle.locations for handle in handles), strict=True)
    return zip(*(read_each(handles[0].view.filler.url, locations) for locations in by_input), strict=True)


def _completed(
    handles: Sequence[StoredFeatures], parts: Sequence[Sequence[Features | None]]
) -> list[tuple[Features | Failure, bool]]:
    filler, method, folders = handles[0].view
    stored = [{folder: part for folder, part in zip(folders, clip_parts, strict=True) if part} for clip_parts in parts]
    wanted = [tuple(folder for folder in filler.inputs if folder not in clip_parts) for clip_parts in stored]
    outcomes: list[tuple[Features | Failure, bool]] = []
    for clip_parts, new in zip(stored, filler.fill([handle.file for handle in handles], wanted), strict=True):
        if isinstance(new, Failure):
            outcomes.append((new, False))
        else:
            outcomes.append(
                (method.fused((clip_parts | new.features)[folder] for folder in folders), bool(new.features))
            )
    return outcomes
