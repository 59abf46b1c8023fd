"""The feature store, and the index that gives its objects the user's names.

A clip has a zipped zarr group to itself or, if it is small, shares one with others: a pack.
"""

import json
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, NamedTuple

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.features import Features
from hardist.core.threads import map_ahead
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.groups import DamagedError, Group, to_objects, unzipped, zipped
from hardist.io.saved import FORMAT_VERSION
from hardist.methods.base import Input
from hardist.store.packs import clip_of, dimension_names
from hardist.store.version_2 import decode_record

INDEXES = "index"
_KEY_VERSION = 1
"""Part of every folder's name. A change makes every job extract again."""
_AHEAD = 8
_CACHE_BYTES = 48 << 20


def folder_name(source: Input) -> str:
    """Name the folder of a store in which an input's features lie. Methods with the same features share it."""
    name, *key = source.cache_key()
    return f"{name}-{digest(_KEY_VERSION, *key)}"


def object_name(folder: str, identity: str) -> str:
    return f"{folder}/{identity}.zarr.zip"


def write_features(url: str, arrays: Arrays) -> None:
    """Write one clip's features as an object of their own."""
    attributes = {"format": "hardist features", "format_version": FORMAT_VERSION}
    storage.write_bytes(url, zipped(to_objects(arrays, attributes, dimension_names([arrays]))))


class Location(NamedTuple):
    """Where in a store one clip's features lie."""

    object: str
    seconds: float | None = None
    """The processor time that extraction took, if it is known."""
    position: int | tuple[int, int] | None = None
    """The clip's number, if the object is a pack. In a pack of format version 2, its range of bytes."""


class _RecentGroups:
    """The objects that this process decoded last.

    zarr takes about half a millisecond for an array, however small. A pack's other clips are usually wanted next, and
    every fold reads the same clips.
    """

    def __init__(self) -> None:
        self._groups: OrderedDict[tuple[str, storage.FileInfo | None], Group] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def read(self, url: str) -> Group:
        """Return an object's attributes and arrays, which must not be changed."""
        # An object's name stands for its content, so asking again only shows damage. That is done where it is free.
        key = url, storage.file_info(url) if storage.is_local(url) else None
        with self._lock:
            if key in self._groups:
                self._groups.move_to_end(key)
                return self._groups[key]
        group = unzipped(storage.read_bytes(url))
        with self._lock:
            if self._groups.setdefault(key, group) is group:
                self._bytes += group.nbytes
            while self._bytes > _CACHE_BYTES:
                self._bytes -= self._groups.popitem(last=False)[1].nbytes
        return group


_recent_groups = _RecentGroups()


def read_at(store: str, location: Location | None) -> Features | None:
    """Read one clip's features, or return None if they are missing or altered."""
    return _read_object(store, [location])[0] if location else None


def read_each(store: str, locations: Sequence[Location | None]) -> Iterator[Features | None]:
    """Do `read_at` for each. Neighbours in a pack take one request, and remote requests are made ahead."""

    def read(neighbours: Sequence[Location]) -> list[Features | None]:
        return _read_object(store, neighbours)

    requests = (list(run) for _, run in groupby(filter(None, locations), lambda location: location.object))
    found = chain.from_iterable(map(read, requests) if storage.is_local(store) else map_ahead(read, requests, _AHEAD))
    return (next(found) if location else None for location in locations)


def _read_object(store: str, locations: Sequence[Location]) -> list[Features | None]:
    """Read clips that lie in one object."""
    url = storage.join(store, locations[0].object)
    try:
        if spans := [location.position for location in locations if isinstance(location.position, tuple)]:
            return [Features(decode_record(storage.read_bytes(url, span))) for span in spans]
        group = _recent_groups.read(url)
        clips = (
            clip_of(group, position) if isinstance(position, int) else group.arrays for _, _, position in locations
        )
        return [Features({name: array.copy() for name, array in clip.items()}) for clip in clips]
    except (FileNotFoundError, DamagedError):
        return [None] * len(locations)


@dataclass(frozen=True)
class FeatureIndex(Mapping[str, Arrays]):
    """Each clip's named arrays by its path, read when they are asked for."""

    store: str
    entries: Mapping[str, Location]
    access: storage.Access = field(default_factory=storage.current_access)

    @property
    def seconds(self) -> float | None:
        """Estimate what extracting all the clips cost. Those whose time is not known count as average ones."""
        known = [entry.seconds for entry in self.entries.values() if entry.seconds is not None]
        return sum(known) / len(known) * len(self) if known else None

    def __getitem__(self, path: str) -> Arrays:
        location = self.entries[path]
        with storage.using(self.access):
            features = read_at(self.store, location)
        if features is None:
            url = storage.public(storage.join(self.store, location.object))
            raise InputError(f"The features of {path} in {url} are missing or altered. Extract again.")
        return features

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


def _location(name: str, seconds: float | None, position: int | list[int] | None = None) -> Location:
    return Location(name, seconds, (position[0], position[1]) if isinstance(position, list) else position)


def read_index(out: str, method: str) -> FeatureIndex:
    url = _index_url(out, method)
    try:
        content: dict[str, Any] = json.loads(storage.read_bytes(url))
        version, store = content["format_version"], content["store"]
        entries = {path: _location(*entry) for path, entry in content["clips"].items()}
    except FileNotFoundError:
        known = [name.removesuffix(".json") for name in storage.list_folder(storage.parent(url))]
        remedy = suggest(method, known) if known else "Run `hardist extract` first."
        raise InputError(f"{out} holds no features of {method!r}. {remedy}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{url} is damaged. Run `hardist extract` again.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{url} has format version {version}, which is newer than this hardist. Upgrade hardist.")
    return FeatureIndex(storage.join(out, store) if storage.is_local(store) else store, entries)
