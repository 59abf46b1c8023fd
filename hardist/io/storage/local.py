"""Files on this machine's disks. `Remote` has the same methods for URLs."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from hardist.errors import InputError

_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


class FileInfo(NamedTuple):
    """`version` changes whenever the content may have. `modified` is on the storage's own clock."""

    size: int
    version: str
    modified: float


class Local:
    def read(self, path: str, span: tuple[int, int] | None) -> bytes:
        with open(path, "rb") as file:
            if span is None:
                return file.read()
            file.seek(span[0])
            return file.read(span[1] - span[0])

    def download(self, path: str, target: str) -> None:
        shutil.copyfile(path, target)

    def write(self, path: str, content: bytes) -> None:
        with _draft(path) as draft, open(draft, "wb") as file:
            file.write(content)

    def create(self, path: str, content: bytes) -> None:
        _make_folder_of(path)
        with open(path, "xb") as file:
            file.write(content)

    def upload(self, path: str, source: str) -> None:
        with _draft(path) as draft:
            shutil.copyfile(source, draft)

    def remove(self, path: str) -> None:
        os.remove(path)

    def info(self, path: str) -> FileInfo | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(status.st_mode):
            return None
        # Copying with preserved dates cannot set back the inode's change time.
        return FileInfo(status.st_size, f"{status.st_mtime} {status.st_ctime}", status.st_mtime)

    def folder(self, path: str) -> dict[str, FileInfo | None]:
        return {name: self.info(f"{path}/{name}") for name in (os.listdir(path) if os.path.isdir(path) else [])}

    def has_entries(self, path: str) -> bool:
        if not os.path.isdir(path):
            return False
        with os.scandir(path) as entries:
            return any(entries)

    def files(self, path: str) -> Iterator[tuple[str, FileInfo]]:
        return ((name, info) for name in self.names(path) if (info := self.info(f"{path}/{name}")))

    def names(self, path: str, above: tuple[str, ...] = ()) -> Iterator[str]:
        """Yield the name of every file under a folder. Links are followed, since data sets are often made of them."""
        if not os.path.isdir(path) or (real := os.path.realpath(path)) in above:
            return
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_file():
                    yield entry.name
                elif not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS:
                    yield from (f"{entry.name}/{inner}" for inner in self.names(entry.path, (*above, real)))


@contextmanager
def _draft(path: str) -> Iterator[str]:
    """Yield a path to write, which atomically replaces `path` if the block succeeds."""
    draft = os.path.join(_make_folder_of(path), f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        os.replace(draft, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.remove(draft)
        raise


def _make_folder_of(path: str) -> str:
    folder = os.path.dirname(path) or "."
    try:
        os.makedirs(folder, exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"{error.filename} is a file, where a folder is needed. Choose another path.") from None
    return folder
