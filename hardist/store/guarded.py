"""Writing files among the user's own, without ever replacing one that hardist did not write."""

import hashlib
import posixpath
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

from hardist.core.digest import digest
from hardist.io import storage
from hardist.io.names import folded


class Placed(NamedTuple):
    """What became of a file that was to be written."""

    name: str
    url: str
    """Where it is. That is under another name if there is an `obstacle`."""
    obstacle: str = ""
    """Why the file that has the name stays, in words that follow its path."""
    backed_up: bool = False
    """Whether it replaced a file with other content, of which a backup was made."""


@dataclass(frozen=True)
class GuardedFolder:
    """A folder in which only hardist's own, unedited files are replaced. It can be sent to workers.

    Before a file is written, a receipt named after its name and content is put in `receipts`. A file that has none is
    the user's, or has been edited. Receipts are never changed, so they need no lock and survive a killed job.
    """

    url: str
    receipts: str
    aside: str
    """The name for a file whose real name is taken, as a template with `stem` and `suffix`."""
    backups: str | None = None
    """The folder to which a file is copied before it is replaced."""

    def write(self, name: str, content: bytes) -> Placed:
        with storage.scratch_file() as path:
            with open(path, "wb") as file:
                file.write(content)
            return self.put(name, path)

    def put(self, name: str, path: str) -> Placed:
        """Copy a local file to `name` or, if the file there must stay, to the first free name aside."""
        checksum = file_checksum(path)
        placed = self._try_put(name, path, checksum)
        if not placed.obstacle:
            return placed
        stem, suffix = posixpath.splitext(name)
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        attempts = (self._try_put(self.aside.format(stem=stem, suffix=suffix), path, checksum) for stem in stems)
        aside = next(attempt for attempt in attempts if not attempt.obstacle)
        return aside._replace(name=name, obstacle=placed.obstacle)

    def is_unedited(self, name: str) -> bool:
        """Tell whether a file that is there is as hardist wrote it."""
        return self._has_receipt(name, file_checksum(storage.join(self.url, name)))

    def adopt(self, name: str) -> None:
        """Count a file that is there as hardist's own."""
        self._write_receipt(name, file_checksum(storage.join(self.url, name)))

    def back_up(self, name: str) -> bool:
        """Copy a file to the backups, unless an earlier version is there. Return whether backups are made."""
        if self.backups:
            backup = storage.join(self.backups, name)
            if not storage.file_info(backup):
                storage.copy(storage.join(self.url, name), backup)
        return self.backups is not None

    def _try_put(self, name: str, path: str, checksum: str) -> Placed:
        url = storage.join(self.url, name)
        backed_up = False
        try:
            # Where nothing may be deleted, an empty file stands for a removed one.
            existing = storage.file_info(url)
            if existing and existing.size:
                old_checksum = file_checksum(url)
                if old_checksum == checksum:
                    self._write_receipt(name, checksum)
                    return Placed(name, url)
                if not self._has_receipt(name, old_checksum):
                    return Placed(name, url, "has been edited, or is your own")
                backed_up = self.back_up(name)
            self._write_receipt(name, checksum)
            storage.upload(path, url)
        except storage.InUseError:
            return Placed(name, url, "is open in another program, or is read-only")
        return Placed(name, url, backed_up=backed_up)

    def _has_receipt(self, name: str, checksum: str) -> bool:
        return storage.file_info(self._receipt(name, checksum)) is not None

    def _write_receipt(self, name: str, checksum: str) -> None:
        with suppress(storage.RefusedError):  # Without a receipt, the file is only treated with more care.
            storage.write_bytes(self._receipt(name, checksum), b"\n")

    def _receipt(self, name: str, checksum: str) -> str:
        return storage.join(self.receipts, digest(folded(name), checksum))


def file_checksum(url: str) -> str:
    """Return the SHA-256 of a file, without holding it in memory."""
    if storage.is_local(url):
        with storage.open_local(url) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    with storage.scratch_file() as copy:
        storage.download(url, copy)
        return file_checksum(copy)
