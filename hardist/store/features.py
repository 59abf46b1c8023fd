"""The feature store, and the index that gives its objects the user's names.

A clip has a zipped zarr group to itself or, if it is small, a record in a pack.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.features import Features
from hardist.core.threads import map_ahead
from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.groups import DamagedError, pack, unpack
from hardist.methods.base import Input
from hardist.store.packs import decode_record

FORMAT_VERSION = 1
INDEX_VERSION = 2
"""Version 1 knew no packs."""
INDEXES = "index"
_AHEAD = 8
_GAP = 256 << 10
"""Bytes between two wanted records that are cheaper to read than to leave out."""


def folder_name(own: Input) -> str:
    """Where in a store an input's features lie. Methods and runs with the same features get the same name."""
    name, *key = own.cache_key()
    return f"{name}-{digest(FORMAT_VERSION, *key)}"


def object_name(folder: str, identity: str) -> str:
    return f"{folder}/{identity}.zarr.zip"


def write_features(url: str, arrays: Arrays) -> None:
    storage.write_bytes(url, pack(arrays, format="hardist features", format_version=FORMAT_VERSION))


class Location(NamedTuple):
    """Where in a store one clip's features lie."""

    object: str
    seconds: float | None = None
    """The processor time that extraction took, if it is known."""
    span: tuple[int, int] | None = None
    """The clip's bytes, if the object is a pack."""


def read_at(store: str, location: Location | None) -> Features | None:
    """None if they are missing or altered."""
    return _read_together(store, [location])[0] if location else None


def read_each(store: str, locations: Sequence[Location | None]) -> Iterator[Features | None]:
    """`read_at` for each. Neighbours in a pack take one request, and remote requests are made ahead."""
    read, requests = partial(_read_together, store), _neighbours(filter(None, locations))
    found = chain.from_iterable(map(read, requests) if storage.is_local(store) else map_ahead(read, requests, _AHEAD))
    return (next(found) if location else None for location in locations)


def _neighbours(locations: Iterable[Location]) -> Iterator[list[Location]]:
    run: list[Location] = []
    for location in locations:
        if run and not _follows(location, run[-1]):
            yield run
            run = []
        run.append(location)
    if run:
        yield run


def _follows(location: Location, last: Location) -> bool:
    if location.object != last.object or not (location.span and last.span):
        return False
    return 0 <= location.span[0] - last.span[1] <= _GAP


def _read_together(store: str, locations: Sequence[Location]) -> list[Features | None]:
    """A clip that has an object to itself, or some of a pack's clips in their order there."""
    spans = [location.span for location in locations if location.span]
    whole = (spans[0][0], spans[-1][1]) if spans else None
    try:
        content = storage.read_bytes(storage.join(store, locations[0].object), whole)
    except FileNotFoundError:
        return [None] * len(locations)
    if not whole:
        return [_decoded(unpack, content)]
    return [_decoded(decode_record, content[start - whole[0] : end - whole[0]]) for start, end in spans]


def _decoded(decode: Callable[[bytes], Arrays], content: bytes) -> Features | None:
    try:
        return Features(decode(content))
    except DamagedError:
        return None


@dataclass(frozen=True)
class FeatureIndex(Mapping[str, Arrays]):
    """Each clip's named arrays by its path, read when they are asked for."""

    store: str
    entries: Mapping[str, Location]
    access: storage.Access = field(default_factory=storage.current_access)

    @property
    def seconds(self) -> float | None:
        """What extracting all the clips cost. Those whose time is not known count as average ones."""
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
    content = {"format_version": INDEX_VERSION, "store": store, "clips": index.entries}
    storage.write_bytes(_index_url(out, method), json.dumps(content).encode())


def _location(name: str, seconds: float | None, span: Sequence[int] | None = None) -> Location:
    return Location(name, seconds, (span[0], span[1]) if span else None)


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
    if version > INDEX_VERSION:
        raise InputError(f"{url} has format version {version}, which is newer than this hardist. Upgrade hardist.")
    return FeatureIndex(storage.join(out, store) if storage.is_local(store) else store, entries)
