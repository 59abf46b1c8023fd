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
_ROW = np.dtype([("pack", "i4"), ("position", "u4"), ("seconds", "f4"), ("modified", "f8")])
_PACKS_AT_ONCE = 16


class Catalog:
    """The folder as one listing and the packs' lists of clips showed it. Of two copies of a clip, the newer counts."""

    def __init__(self, store: str, folder: str) -> None:
        self._folder = folder
        url = storage.join(store, folder)
        listed = storage.list_files(url)
        self._packs = [name for name in listed if packs.NAME.fullmatch(name)]
        singles = [name for name in listed if _SINGLE.fullmatch(name)]
        identities = [np.array([name.partition(".")[0] for name in singles], "S24")]
        rows = [np.array([(_NO_PACK, 0, np.nan, listed[name].modified) for name in singles], _ROW)]

        def contents(name: str) -> tuple[np.ndarray, np.ndarray]:
            return packs.read_contents(storage.join(url, name), listed[name].size)

        read = map(contents, self._packs) if storage.is_local(url) else map_ahead(contents, self._packs, _PACKS_AT_ONCE)
        for number, (packed, seconds) in enumerate(read):
            pack_rows = np.empty(len(packed), _ROW)
            pack_rows["pack"] = number
            pack_rows["position"] = np.arange(len(packed))
            pack_rows["seconds"] = seconds
            pack_rows["modified"] = listed[self._packs[number]].modified
            identities.append(packed)
            rows.append(pack_rows)
        all_identities, all_rows = np.concatenate(identities), np.concatenate(rows)
        order = np.lexsort((all_rows["modified"], all_identities))
        self._identities, self._rows = all_identities[order], all_rows[order]

    def find(self, identities: Sequence[str]) -> list[Location | None]:
        return [self._location(identity, row) for identity, row in zip(identities, self._find(identities), strict=True)]

    def changed_since(self, moment: float, identities: Sequence[str]) -> list[bool]:
        """Tell whether each clip is there, in an object that was written after a moment on the storage's clock."""
        return [row is not None and row[-1] > moment for row in self._find(identities)]

    def _find(self, identities: Sequence[str]) -> list[tuple[int, int, float, float] | None]:
        if not len(self._rows):
            return [None] * len(identities)
        wanted = np.array(identities, self._identities.dtype)
        newest = np.searchsorted(self._identities, wanted, side="right") - 1
        there = (self._identities[newest] == wanted).tolist()
        return [row if found else None for row, found in zip(self._rows[newest].tolist(), there, strict=True)]

    def _location(self, identity: str, row: tuple[int, int, float, float] | None) -> Location | None:
        if row is None:
            return None
        pack, position, seconds, _ = row
        if pack == _NO_PACK:
            return Location(object_name(self._folder, identity))
        return Location(f"{self._folder}/{self._packs[pack]}", round(seconds, 6), position)
