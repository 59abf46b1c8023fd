"""Finished steps, kept in OUT so that a run can resume."""

from dataclasses import dataclass
from typing import Any

from hardist import __version__
from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.digest import digest
from hardist.io import storage
from hardist.io.groups import DamagedError, pack, unpack


@dataclass(frozen=True)
class StoredCheckpoints(Checkpoints):
    """Objects named after all that they depend on, so none is ever stale. A damaged one counts as absent."""

    folder: str
    clips: str = ""
    """A digest of the clips."""
    key: str = ""

    def get(self, name: str) -> Arrays | None:
        try:
            return unpack(storage.read_bytes(self._url(name)))
        except (FileNotFoundError, DamagedError):
            return None

    def put(self, name: str, arrays: Arrays) -> None:
        storage.write_bytes(self._url(name), pack(arrays))

    def within(self, *key: Any) -> "StoredCheckpoints":
        return StoredCheckpoints(self.folder, self.clips, digest(*key))

    def of_part(self, *key: Any) -> "StoredCheckpoints":
        return StoredCheckpoints(self.folder, digest(self.clips, *key), self.key)

    def _url(self, name: str) -> str:
        return storage.join(self.folder, digest(__version__, self.clips, self.key), f"{name}.zarr.zip")
