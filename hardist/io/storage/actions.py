"""What can be done with a path or URL, whatever kind of storage is behind it."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from typing import TYPE_CHECKING, TypeVar

from hardist.errors import InputError
from hardist.io.storage.access import current_access
from hardist.io.storage.faults import RefusedError, patient
from hardist.io.storage.local import FileInfo, Local
from hardist.io.storage.redaction import public
from hardist.io.storage.urls import absolute, is_local, is_web, join

if TYPE_CHECKING:
    from hardist.io.storage.remote import Remote

T = TypeVar("T")

_PROBE = ".hardist-probe"


def _on(url: str, action: "Callable[[Local | Remote], T]", reading: bool = False) -> T:
    if is_local(url):
        return action(Local())
    from hardist.io.storage.remote import Remote, Web
    from hardist.io.storage.s3 import signed_or_not

    if is_web(url):
        if not reading:
            raise InputError(f"{public(url)} is a web address, which cannot be written. Give a folder or an s3:// URL.")
        return action(Web())
    protocol, _, path = absolute(url).partition("://")
    options = current_access().options_for(path.partition("/")[0])
    if protocol in ("s3", "s3a"):
        return signed_or_not(url, options, action, reading)
    return action(Remote(protocol, options))


@patient("GetObject")
def read_bytes(url: str, span: tuple[int, int] | None = None) -> bytes:
    """Read a whole object, or what it has of the bytes in `span`, end excluded, in one request."""
    return _on(url, lambda place: place.read(url, span), reading=True)


@patient("GetObject")
def open_local(path: str) -> BufferedReader:
    """Open a local file to read, with the same errors as `read_bytes`."""
    return open(path, "rb")


@patient("GetObject")
def download(url: str, target: str) -> None:
    """Copy an object to a local file, without holding it in memory."""
    _on(url, lambda place: place.download(url, target), reading=True)


@patient("PutObject")
def write_bytes(url: str, content: bytes, *, only_new: bool = False) -> None:
    """Write a whole object or nothing. With `only_new`, raise `FileExistsError` in place of replacing one."""
    _on(url, lambda place: place.create(url, content) if only_new else place.write(url, content))


def upload(local_path: str | os.PathLike[str], url: str) -> None:
    """Copy a local file to `url`, whole or not at all, without holding it in memory."""
    _upload(url, os.fspath(local_path))


@patient("PutObject")
def _upload(url: str, source: str) -> None:
    _on(url, lambda place: place.upload(url, source))


def copy(source: str, target: str) -> None:
    """Copy one object between any two places, whole or not at all."""
    if is_local(source):
        upload(source, target)
        return
    with scratch_file() as path:
        download(source, path)
        upload(path, target)


@contextmanager
def scratch_file() -> Iterator[str]:
    """Give a local path to write, which is gone after the block. Windows cannot reopen a `NamedTemporaryFile`."""
    with tempfile.TemporaryDirectory(prefix="hardist-") as folder:
        yield os.path.join(folder, "scratch")


def discard(url: str) -> bool:
    """Remove an object or a folder where that is allowed, and say whether it is gone. No job may depend on it."""
    try:
        (_remove if file_info(url) else _remove_folder)(url)
    except RefusedError:
        return False
    return True


@patient("DeleteObject")
def _remove(url: str) -> None:
    with suppress(FileNotFoundError):
        _on(url, lambda place: place.remove(url))


@patient("DeleteObject")
def _remove_folder(url: str) -> None:
    if not is_local(url):
        for name in list_files(url):
            _remove(join(url, name))
    elif os.path.isdir(url):
        shutil.rmtree(url)


@patient("GetObject")
def file_info(url: str) -> FileInfo | None:
    """Describe the file at a URL. Return None if there is nothing there, or a folder."""
    return _on(url, lambda place: place.info(url), reading=True)


@patient("ListBucket")
def list_folder(url: str) -> dict[str, FileInfo | None]:
    """List what lies directly in a folder, by name, with None for each folder. A missing folder is empty."""
    return _on(url, lambda place: place.folder(url), reading=True)


@patient("ListBucket")
def list_files(url: str) -> dict[str, FileInfo]:
    """List every file under a folder, by relative path and in order, in one listing. A missing folder is empty."""
    return _on(url, lambda place: dict(sorted(place.files(url))), reading=True)


@patient("ListBucket")
def list_names(url: str) -> list[str]:
    """Give the paths of `list_files` alone, for which no file on a disk need be looked at."""
    return _on(url, lambda place: sorted(place.names(url)), reading=True)


@patient("ListBucket")
def has_entries(url: str) -> bool:
    """Tell whether there is a folder at the URL with anything in it."""
    return _on(url, lambda place: place.has_entries(url), reading=True)


def check_writable(folder: str) -> None:
    """Raise an `InputError` that names the missing right, unless a folder can be listed, written and read.

    Call it before any long work.

    The folder is made if it is not there. Where nothing can be removed, a small hidden file stays in it.
    """
    probe = join(folder, _PROBE)
    write_bytes(probe, b"hardist could write here.\n")
    list_folder(folder)
    with suppress(FileNotFoundError):  # Another job's check may have removed it.
        read_bytes(probe)
    discard(probe)
