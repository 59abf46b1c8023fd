"""The feature store, one zipped zarr group a clip, and the index that gives its objects the user's names."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.features import Features
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.groups import DamagedError, pack, unpack
from hardist.methods.base import Input

FORMAT_VERSION = 1
INDEXES = "index"


def folder_name(own: Input) -> str:
    """Where in a store an input's features lie. Methods and runs with the same features get the same name."""
    name, *key = own.cache_key()
    return f"{name}-{digest(FORMAT_VERSION, *key)}"


def object_name(folder: str, identity: str) -> str:
    return f"{folder}/{identity}.zarr.zip"


def write_features(url: str, arrays: Arrays) -> None:
    storage.write_bytes(url, pack(arrays, format="hardist features", format_version=FORMAT_VERSION))


def read_features(url: str) -> Features:
    """Raises `DamagedError` if the object is missing or altered."""
    try:
        return Features(unpack(storage.read_bytes(url)))
    except FileNotFoundError:
        raise DamagedError("it is missing") from None


class IndexEntry(NamedTuple):
    object: str
    seconds: float | None
    """The processor time that extraction took, if it is known."""


@dataclass(frozen=True)
class FeatureIndex(Mapping[str, Arrays]):
    """Each clip's named arrays by its path, read when they are asked for."""

    store: str
    entries: Mapping[str, IndexEntry]
    access: storage.Access = field(default_factory=storage.current_access)

    @property
    def seconds(self) -> float | None:
        """What extracting all the clips cost. Those whose time is not known count as average ones."""
        known = [entry.seconds for entry in self.entries.values() if entry.seconds is not None]
        return sum(known) / len(known) * len(self) if known else None

    def __getitem__(self, path: str) -> Arrays:
        url = storage.join(self.store, self.entries[path].object)
        try:
            with storage.using(self.access):
                return read_features(url)
        except DamagedError as error:
            raise InputError(f"The features of {path} cannot be read from {url}: {error}. Extract again.") from None

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"<features of {len(self)} clips in {storage.public(self.store)}>"


def _index_url(out: str, method: str) -> str:
    return storage.join(out, INDEXES, f"{method}.json")


def write_index(out: str, method: str, index: FeatureIndex) -> None:
    # A store inside OUT is named relative to it, so that OUT can be moved.
    store = storage.public(index.store.removeprefix(f"{out}/"))
    content = {"format_version": FORMAT_VERSION, "store": store, "clips": index.entries}
    storage.write_bytes(_index_url(out, method), json.dumps(content).encode())


def read_index(out: str, method: str) -> FeatureIndex:
    url = _index_url(out, method)
    try:
        content: dict[str, Any] = json.loads(storage.read_bytes(url))
        version, store = content["format_version"], content["store"]
        entries = {path: IndexEntry(*entry) for path, entry in content["clips"].items()}
    except FileNotFoundError:
        known = [name.removesuffix(".json") for name in storage.list_folder(storage.parent(url))]
        remedy = suggest(method, known) if known else "Run `hardist extract` first."
        raise InputError(f"{out} holds no features of {method!r}. {remedy}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{url} is damaged. Run `hardist extract` again.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{url} has format version {version}, which is newer than this hardist. Upgrade hardist.")
    return FeatureIndex(storage.join(out, store) if storage.is_local(store) else store, entries)
