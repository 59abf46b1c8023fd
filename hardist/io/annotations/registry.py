"""The annotation formats, and the functions that recognise, read and write them."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from hardist.errors import InputError, suggest
from hardist.io import storage
from hardist.io.annotations import boris, boris_tables, elan, elan_text, label_studio, label_studio_tasks
from hardist.io.annotations.observation import Annotations, Recording
from hardist.io.names import file_stem, unique_names
from hardist.io.tables import MOST_BYTES, first_bytes, has_column

if TYPE_CHECKING:
    from hardist.core.segments import Timeline

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]
    read: Callable[[bytes, str], Annotations]
    """From the file's content and its URL."""
    recognises: Callable[[str], bool] | None = None
    """From the file's first lines. None if the suffix is proof enough."""


FORMATS = (
    Format("BORIS project", (".boris", ".boris.gz"), boris.read),
    Format("ELAN file", (".eaf",), elan.read),
    Format("Label Studio export", (".json",), label_studio.read_json, label_studio.is_json),
    Format("Label Studio export", _TABLES, label_studio.read_csv, label_studio.is_csv),
    Format("BORIS export", _TABLES, boris_tables.read, boris_tables.recognises),
    Format("ELAN text export", _TABLES, elan_text.read, elan_text.recognises),
)
_WRITERS: Mapping[str, Callable[[Sequence[Recording], str], dict[str, bytes]]] = {
    "boris": boris.write,
    "elan": elan.write,
    "label-studio": label_studio_tasks.write,
}
TOOLS = tuple(_WRITERS)


def candidates(url: str) -> list[Format]:
    """List the formats that a file could be in, going by its name."""
    name = storage.basename(url).lower()
    return [known for known in FORMATS if name.endswith(known.suffixes)]


def format_of(url: str) -> Format | None:
    """Give the format of a file, if an annotation tool wrote it."""
    possible = candidates(url)
    if not possible or possible[0].recognises is None:
        return next(iter(possible), None)
    head = first_bytes(url)
    if has_column(head, "path"):
        return None  # A manifest, whatever other columns it has kept.
    text = head.decode("utf-8-sig", errors="replace")
    return next((known for known in possible if known.recognises and known.recognises(text)), None)


def read_annotations(url: str, known: Format) -> Annotations:
    """Read the observations in a file. Whatever is wrong with it becomes an `InputError` that names it."""
    name, info = storage.public(url), storage.file_info(url)
    if info and info.size > MOST_BYTES:
        raise InputError(f"{name} is over {MOST_BYTES >> 20} MB, the limit for an annotation file. Export it in parts.")
    content = storage.read_bytes(url)
    try:
        return known.read(content, url)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, zlib.error) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{name} is damaged, or is no {known.title}: {cause}. Save or export it again.") from None


def export(
    timelines: Iterable["Timeline"],
    tool: str,
    folder: str,
    *,
    partly: bool = False,
    videos: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """Turn timelines into files that an annotation tool opens, and that hardist reads back to the frame.

    Parameters
    ----------
    timelines : iterable of Timeline
        Those of one file, such as one for each person, are written together.
    tool : {"boris", "elan", "label-studio"}
    folder : str
        The path or URL at which the files will lie, for their links to the recordings.
    partly : bool
        Whether a timeline's `seen` parts, or else its segments, are all that is to be watched. The rest is then not
        read back as background.
    videos : mapping, optional
        By the URL of a pose file, its video. The tool then plays that.

    Returns
    -------
    dict of str to bytes
        Each file's content, by its name in the folder.
    """
    if tool not in _WRITERS:
        raise InputError(f"Unknown annotation tool {tool!r}. {suggest(tool, TOOLS)}")
    by_file: dict[str, list[Timeline]] = {}
    for timeline in timelines:
        by_file.setdefault(timeline.url or timeline.path, []).append(timeline)
    names = unique_names([file_stem(url) for url in by_file])
    recordings = [
        Recording(name, by_file[url], partly, (videos or {}).get(url)) for name, url in zip(names, by_file, strict=True)
    ]
    return _WRITERS[tool](recordings, storage.absolute(folder))
