"""Bytes at local paths and fsspec URLs: whole-object writes, patience with outages, and errors that name the cause.

A missing object raises `FileNotFoundError`. Faults that waiting cannot mend raise `InputError` or `StorageError`.
"""

import errno
import os
import posixpath
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import fsspec

from hardist.errors import HardistError, InputError, StorageError

P = ParamSpec("P")
T = TypeVar("T")


class FileInfo(NamedTuple):
    """`version` changes whenever the content may have. `modified` is on the storage's own clock."""

    size: int
    version: str
    modified: float


@dataclass(frozen=True)
class Access:
    """How remote storage is opened, and for how many seconds an outage is waited out."""

    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    patience: float = 600
    answered: set[str] = field(default_factory=set, compare=False)
    """Protocols that have answered this job. Until one has, silence means a wrong address and not an outage."""

    def impatient(self) -> "Access":
        """The same, but giving up within seconds."""
        return Access(self.options, patience=0)


_DEFAULT = Access()
_access = ContextVar("access", default=_DEFAULT)


def current_access() -> Access:
    return _access.get()


@contextmanager
def using(access: Access) -> Iterator[None]:
    """Open remote storage in this way within the block."""
    token = _access.set(access)
    try:
        yield
    finally:
        _access.reset(token)


# Names


def is_local(url: str) -> bool:
    return not re.match(r"[a-zA-Z][\w+.-]+://", url)


def absolute(place: str | os.PathLike[str]) -> str:
    """A path or URL in the one form that means the same to every process."""
    url = os.fspath(place).removeprefix("file://")
    return os.path.abspath(os.path.expanduser(url)).replace(os.sep, "/") if is_local(url) else url.rstrip("/")


def join(url: str, *parts: str) -> str:
    """The URL of something under `url`. Parts may hold `..`, which object stores would not resolve."""
    if is_local(url):
        return posixpath.join(url, *parts)
    protocol, _, path = url.partition("://")
    return f"{protocol}://{posixpath.normpath(posixpath.join(path, *parts))}"


def parent(url: str) -> str:
    return posixpath.dirname(url)


def public(text: str) -> str:
    """Text without the passwords and signatures that URLs in it may carry."""
    return re.sub(r"(https?://[^\s?'\"]*)\?[^\s'\"\\]*", r"\1", re.sub(r"(?<=://)[^/\s\"]*@", "", text))


# Faults


def _patient(action: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """Repeat an action on a URL through passing faults, and explain lasting ones."""

    @wraps(action)
    def attempt(url: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        started, pause, protocol = time.monotonic(), 0.25, url.partition("://")[0]
        access = current_access()
        while True:
            try:
                result = action(url, *args, **kwargs)
            except Exception as error:
                if lasting := _lasting(error, url):
                    raise lasting from None
                if time.monotonic() - started > (access.patience if protocol in access.answered else 3):
                    raise StorageError(
                        public(f"{url} is out of reach: {error}. Check the network and AWS_ENDPOINT_URL, ")
                        + "then run the same command again: finished work is kept."
                    ) from None
                time.sleep(pause := min(2 * pause, 5))
            else:
                if not is_local(url):
                    access.answered.add(protocol)
                return result

    return attempt


def _lasting(error: Exception, url: str) -> Exception | None:
    """What to raise for a fault that waiting will not mend."""
    response = getattr(error.__cause__, "response", None) or getattr(error, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    url = public(url)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or code == "XMinioStorageFull":
        return StorageError(f"There is no space left for {url}. Free some and run again: finished work is kept.")
    if code == "NoSuchBucket":
        return InputError(f"The bucket of {url} does not exist. Create it, or correct its name.")
    if code == "PreconditionFailed":
        return FileExistsError(url)
    if isinstance(error, HardistError | FileNotFoundError | FileExistsError | IsADirectoryError):
        return error
    if is_local(url):
        if not isinstance(error, OSError):
            return error
        kind = StorageError if error.errno in (errno.EIO, errno.ESTALE) else InputError
        return kind(f"{url} cannot be used: {error.strerror}. Check the path and its permissions.")
    if isinstance(error, PermissionError) or "Credentials" in type(error).__name__:
        return InputError(
            f"Access to {url} was refused ({code or type(error).__name__}). "
            "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what they are allowed to do."
        )
    wrong_call = isinstance(error, TypeError | ValueError | ImportError | NotImplementedError)
    if wrong_call or type(error).__name__ in ("ParamValidationError", "ProfileNotFound"):
        return InputError(public(f"{url} cannot be opened: {error}. Check the URL and the [storage] settings."))
    return None


# Actions


def _open(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if is_local(url):
        return fsspec.filesystem("file"), url
    protocol = url.partition("://")[0]
    options = {} if protocol.startswith("http") else current_access().options
    # With a cache of listings, one process would deny what another has written.
    system = fsspec.filesystem(protocol, **{**options, "use_listings_cache": False})
    return system, system._strip_protocol(url)


@_patient
def read_bytes(url: str) -> bytes:
    system, path = _open(url)
    return bytes(system.cat_file(path))


@_patient
def download(url: str, target: str) -> None:
    system, path = _open(url)
    system.get_file(path, target)


@_patient
def write_bytes(url: str, content: bytes, *, only_new: bool = False) -> None:
    """Write a whole object or nothing. With `only_new`, raise `FileExistsError` in place of replacing one."""
    system, path = _open(url)
    if not is_local(url):
        system.pipe_file(path, content, mode="create" if only_new else "overwrite")
        return
    try:
        system.makedirs(parent(path), exist_ok=True)
    except FileExistsError as error:
        raise InputError(f"{error.filename} is a file, where a folder is needed. Choose another path.") from None
    if only_new:
        system.pipe_file(path, content, mode="create")
        return
    draft = join(parent(path), f".{uuid.uuid4().hex}.tmp")
    try:
        system.pipe_file(draft, content)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


@_patient
def remove(url: str) -> None:
    """Remove one object, if it is there."""
    system, path = _open(url)
    with suppress(FileNotFoundError):
        system.rm_file(path)


@_patient
def remove_folder(url: str) -> None:
    """Remove a folder and all in it, if it is there."""
    if not is_local(url):
        for name in list_files(url):
            remove(join(url, name))
    elif os.path.isdir(url):
        shutil.rmtree(url)


@_patient
def file_info(url: str) -> FileInfo | None:
    """None if there is no file at the URL: nothing, or a folder."""
    system, path = _open(url)
    try:
        details = system.info(os.path.realpath(path) if is_local(url) else path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if details["type"] == "directory" else _info(details)


@_patient
def list_folder(url: str) -> dict[str, FileInfo | None]:
    """What lies directly in a folder, by name, with None for each folder. A missing folder is empty."""
    system, path = _open(url)
    if is_local(url):
        return {name: file_info(join(url, name)) for name in (os.listdir(path) if os.path.isdir(path) else [])}
    try:
        entries = system.ls(f"{path}/", detail=True)
    except FileNotFoundError as error:
        if isinstance(lasting := _lasting(error, url), InputError):
            raise lasting from None
        return {}
    named = {entry["name"].removeprefix(path).strip("/"): entry for entry in entries}
    return {name: None if entry["type"] == "directory" else _info(entry) for name, entry in named.items() if name}


@_patient
def list_files(url: str) -> dict[str, FileInfo]:
    """Every file under a folder, by relative path and in order, from one listing. A missing folder is empty."""
    system, path = _open(url)
    if is_local(url):
        return dict(sorted(_walk(url, "", ())))
    found = system.find(path, detail=True).items()
    inside = ((name.removeprefix(f"{path}/"), details) for name, details in found if name.startswith(f"{path}/"))
    return {name: _info(details) for name, details in sorted(inside) if name and not name.endswith("/")}


def _walk(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, FileInfo]]:
    """Unlike fsspec's own walk, this follows links, of which data sets are often made."""
    if (real := os.path.realpath(folder)) in above:
        return
    for name, info in list_folder(folder).items():
        if info:
            yield prefix + name, info
        elif not name.startswith(".") and name not in ("lost+found", "System Volume Information", "$RECYCLE.BIN"):
            yield from _walk(join(folder, name), f"{prefix}{name}/", (*above, real))


def _info(details: Mapping[str, Any]) -> FileInfo:
    modified = details.get("LastModified") or details.get("mtime") or details.get("created") or 0
    modified = modified.timestamp() if isinstance(modified, datetime) else modified
    # Locally `created` is the inode's change time, which copying with preserved dates cannot set back.
    dated = modified and f"{modified} {details.get('created')}"
    # A web server that says nothing of a file's version gives no ground to reuse anything.
    version = details.get("ETag") or details.get("etag") or dated or details.get("Last-Modified") or uuid.uuid4()
    return FileInfo(int(details["size"] or 0), str(version), modified if isinstance(modified, float) else 0.0)
