"""Which clips a folder of the feature store holds, and where. It takes some 50 bytes a clip."""

import re
from collections.abc import Sequence

import numpy as np

from hardist.core.threads import map_ahead
from hardist.io import storage
from hardist.store import packs
from hardist.store.features import Location, object_name

_SINGLE = re.compile(r"([0-9a-f]{24})\.zarr\.zip")
_NO_PACK = -1
_ROW = np.dtype([("pack", "i4"), ("start", "u4"), ("end", "u4"), ("seconds", "f4"), ("modified", "f8")])
_TABLES_AT_ONCE = 16


class Catalog:
    """The folder as one listing and the packs' tables showed it. Of two copies of a clip, the newer counts."""

    def __init__(self, store: str, folder: str) -> None:
        self._folder, url = folder, storage.join(store, folder)
        listed = storage.list_files(url)
        self._packs = [name for name in listed if packs.NAME.fullmatch(name)]
        singles = [name for name in listed if _SINGLE.fullmatch(name)]
        identities = [np.array([name.partition(".")[0] for name in singles], packs.ROW["identity"])]
        rows = [np.array([(_NO_PACK, 0, 0, np.nan, listed[name].modified) for name in singles], _ROW)]

        def table_of(name: str) -> np.ndarray:
            return packs.read_table(storage.join(url, name), listed[name].size)

        for number, table in enumerate(map_ahead(table_of, self._packs, _TABLES_AT_ONCE)):
            own, bounds = np.empty(len(table), _ROW), packs.bounds(table)
            own["pack"], own["start"], own["end"] = number, bounds[:-1], bounds[1:]
            own["seconds"], own["modified"] = table["seconds"], listed[self._packs[number]].modified
            identities.append(table["identity"])
            rows.append(own)
        all_identities, all_rows = np.concatenate(identities), np.concatenate(rows)
        order = np.lexsort((all_rows["modified"], all_identities))
        self._identities, self._rows = all_identities[order], all_rows[order]

    def find(self, identities: Sequence[str]) -> list[Location | None]:
        return [self._location(identity, row) for identity, row in zip(identities, self._find(identities), strict=True)]

    def changed_since(self, moment: float, identities: Sequence[str]) -> list[bool]:
        """Whether each clip is there, in an object that was written after a moment on the storage's clock."""
        return [row is not None and row[-1] > moment for row in self._find(identities)]

    def _find(self, identities: Sequence[str]) -> list[tuple[int, int, int, float, float] | None]:
        if not len(self._rows):
            return [None] * len(identities)
        wanted = np.array(identities, self._identities.dtype)
        newest = np.searchsorted(self._identities, wanted, side="right") - 1
        there = (self._identities[newest] == wanted).tolist()
        return [row if found else None for row, found in zip(self._rows[newest].tolist(), there, strict=True)]

    def _location(self, identity: str, row: tuple[int, int, int, float, float] | None) -> Location | None:
        if row is None:
            return None
        pack, start, end, seconds, _ = row
        if pack == _NO_PACK:
            return Location(object_name(self._folder, identity))
        return Location(f"{self._folder}/{self._packs[pack]}", round(seconds, 6), (start, end))
