"""Bytes at local paths and fsspec URLs: whole-object writes, patience with outages, and errors that name the cause.

A missing object raises `FileNotFoundError`. Faults that waiting cannot mend raise `InputError` or `StorageError`.
"""

from hardist.io.storage.access import Access, current_access, using
from hardist.io.storage.actions import (
    check_writable,
    copy,
    discard,
    download,
    file_info,
    has_entries,
    list_files,
    list_folder,
    list_names,
    open_local,
    read_bytes,
    scratch_file,
    upload,
    write_bytes,
)
from hardist.io.storage.faults import InUseError, RefusedError
from hardist.io.storage.local import FileInfo
from hardist.io.storage.redaction import public, unsigned
from hardist.io.storage.urls import absolute, basename, is_local, is_web, join, origin, parent

__all__ = [
    "Access",
    "FileInfo",
    "InUseError",
    "RefusedError",
    "absolute",
    "basename",
    "check_writable",
    "copy",
    "current_access",
    "discard",
    "download",
    "file_info",
    "has_entries",
    "is_local",
    "is_web",
    "join",
    "list_files",
    "list_folder",
    "list_names",
    "open_local",
    "origin",
    "parent",
    "public",
    "read_bytes",
    "scratch_file",
    "unsigned",
    "upload",
    "using",
    "write_bytes",
]
