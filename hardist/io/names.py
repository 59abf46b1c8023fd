"""File names for results that are named after recordings."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from itertools import count

from hardist.io import storage

_FORBIDDEN = re.compile(r'[\0-\x1f\\/:*?"<>|\ud800-\udfff]|^[.~]')
_WINDOWS_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)")
_MOST_BYTES = 220
"""File systems allow 255, and a number and a suffix may be added."""


def file_stem(url: str) -> str:
    """Return a file's name without its suffix, in a form that Windows, macOS and Linux all allow.

    Examples
    --------
    >>> file_stem("s3://bucket/day 1/cam 12:30.mp4"), file_stem("/data/aux.avi")
    ('cam 12_30', 'aux_')
    """
    stem = _FORBIDDEN.sub("_", posixpath.splitext(storage.basename(url))[0])
    return _WINDOWS_DEVICE.sub(r"\1_", stem).encode()[:_MOST_BYTES].decode(errors="ignore")


def unique_names(names: Sequence[str]) -> list[str]:
    """Add a number to each name that an earlier one has, ignoring case as Windows and macOS do.

    Examples
    --------
    >>> unique_names(["cam", "CAM", "cam-2"])
    ['cam', 'CAM-3', 'cam-2']
    """
    given = set(map(folded, names))
    numbers: dict[str, count[int]] = {}
    unique = []
    for name in names:
        if folded(name) in numbers:
            numbered = (f"{name}-{number}" for number in numbers[folded(name)])
            unique.append(next(candidate for candidate in numbered if folded(candidate) not in given))
        else:
            numbers[folded(name)] = count(2)
            unique.append(name)
    return unique


def folded(name: str) -> str:
    """Return one form for all the spellings that Windows or macOS take for the same file."""
    return unicodedata.normalize("NFC", name).casefold()
