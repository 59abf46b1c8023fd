"""Objects behind any fsspec URL, and web addresses in particular."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import fsspec

from hardist.io.storage.faults import Reply
from hardist.io.storage.local import FileInfo


class Remote:
    def __init__(self, protocol: str, options: Mapping[str, Any]) -> None:
        # With a cache of listings, one process would deny what another has written.
        self.system = fsspec.filesystem(protocol, **{**options, "use_listings_cache": False})

    def read(self, url: str, span: tuple[int, int] | None) -> bytes:
        part = {"start": span[0], "end": span[1]} if span else {}
        return bytes(self.system.cat_file(self._path(url), **part))

    def download(self, url: str, target: str) -> None:
        self.system.get_file(self._path(url), target)

    def write(self, url: str, content: bytes) -> None:
        self.system.pipe_file(self._path(url), content)

    def create(self, url: str, content: bytes) -> None:
        self.system.pipe_file(self._path(url), content, mode="create")

    def upload(self, url: str, source: str) -> None:
        self.system.put_file(source, self._path(url))

    def remove(self, url: str) -> None:
        self.system.rm_file(self._path(url))

    def info(self, url: str) -> FileInfo | None:
        try:
            details = self.system.info(self._path(url))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if details["type"] == "directory" else described(details)

    def folder(self, url: str) -> dict[str, FileInfo | None]:
        path = self._path(url)
        try:
            entries = self.system.ls(f"{path}/", detail=True)
        except FileNotFoundError:
            return {}
        named = {entry["name"].removeprefix(path).strip("/"): entry for entry in entries}
        return {
            name: None if details["type"] == "directory" else described(details)
            for name, details in named.items()
            if name
        }

    def files(self, url: str) -> Iterator[tuple[str, FileInfo]]:
        prefix = f"{self._path(url)}/"
        for name, details in self.system.find(self._path(url), detail=True).items():
            if name.startswith(prefix) and not name.endswith("/"):
                yield name.removeprefix(prefix), described(details)

    def has_entries(self, url: str) -> bool:
        return bool(self.folder(url))

    def names(self, url: str) -> Iterator[str]:
        return (name for name, _ in self.files(url))

    def _path(self, url: str) -> str:
        return str(self.system._strip_protocol(url))


class Web(Remote):
    def __init__(self) -> None:
        from aiohttp import ClientTimeout

        # A download may take any time, as long as it moves.
        timeout = ClientTimeout(sock_connect=30, sock_read=60)
        # With `trust_env`, aiohttp follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
        super().__init__("http", {"client_kwargs": {"timeout": timeout, "trust_env": True}})

    def info(self, url: str) -> FileInfo | None:
        try:
            return described(self.system.info(url))
        except FileNotFoundError as error:  # fsspec says so whatever went wrong.
            if error.__cause__ is None or Reply.of(error).status in (404, 410):
                return None
            raise error.__cause__ from None

    def folder(self, url: str) -> dict[str, FileInfo | None]:
        return {} if "?" in url else super().folder(url)


def described(details: Mapping[str, Any]) -> FileInfo:
    """Make a `FileInfo` from whichever details the file system gives."""
    modified = details.get("LastModified") or details.get("mtime") or details.get("created") or 0
    modified = modified.timestamp() if isinstance(modified, datetime) else modified
    dated = modified and f"{modified} {details.get('created')}"
    # A web server that says nothing of a file's version gives no ground to reuse anything.
    version = details.get("ETag") or details.get("etag") or dated or details.get("Last-Modified") or uuid.uuid4()
    return FileInfo(int(details["size"] or 0), str(version), modified if isinstance(modified, float) else 0.0)
