"""What a file is known by again: after a move, after being saved again, or as the poses that were made from it."""

import hashlib
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hardist.datasets.files import ClipFile, local_path
from hardist.datasets.folders import suffix
from hardist.io import storage
from hardist.readers.suffixes import frame_files

SOURCE = "source"
"""The array in which the output of `hardist poses` keeps the `checksum` of its video."""
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".skeleton", ".json")
_NOT_DIGITS = bytes(set(range(256)) - set(b"123456789"))
_LEAST_DIGITS = 100


class Fingerprints(NamedTuple):
    """Checksums of a file in several forms. Two files that share any of them hold the same recording."""

    contents: list[str]
    has_source: bool = False
    """Whether one of them is the checksum of the video that the file was made from."""


def checksum(file: ClipFile) -> str:
    """Give a file's MD5. An object store's ETag holds that, so a copy there is known again without being read."""
    if storage.is_local(file.url) and not file.folder:
        with open(file.url, "rb") as opened:
            return hashlib.file_digest(opened, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    tag = file.version.strip('"')
    return tag if re.fullmatch(r"[0-9a-f]{32}(-\d+)?", tag) else f"{storage.public(file.url)} {file.size}"


def fingerprints(file: ClipFile, download: bool) -> Fingerprints:
    """Give a file's checksum and what survives saving it again. A remote file is read only with `download`."""
    contents = [checksum(file)]
    if not download and not storage.is_local(file.url):
        return Fingerprints(contents)
    if file.folder:
        folder = Path(local_path(file))
        frames = ((folder / name).read_bytes().replace(b"\r", b"") for name in frame_files(os.listdir(folder)))
        contents.append(_md5("".join(map(_md5, frames)).encode()))
    elif suffix(file.url) in _TEXT_SUFFIXES:
        contents += _text_fingerprints(Path(local_path(file)).read_bytes())
    elif suffix(file.url) == ".npz":
        with suppress(KeyError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(local_path(file)) as archive:
            source = np.lib.format.read_array(archive.open(f"{SOURCE}.npy"), allow_pickle=False)
            return Fingerprints([*contents, str(source)], has_source=True)
    return Fingerprints(contents)


def _text_fingerprints(content: bytes) -> list[str]:
    """Give the checksums of a table with either line ending, and that of its digits alone.

    The digits, less the zeros, are the same with any separator, decimal mark, quotes or padding.
    """
    plain = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    digits = content.translate(None, _NOT_DIGITS)
    checksums = [_md5(plain), _md5(plain.replace(b"\n", b"\r\n"))]
    return [*checksums, _md5(digits)] if len(digits) >= _LEAST_DIGITS else checksums


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()
