"""A manifest's file as a table whose `path` and `label` columns have those names."""

import re
from dataclasses import replace

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.tables import MOST_BYTES, TextTable, first_lines, read_table, table_text
from hardist.readers.suffixes import SKELETON_SUFFIXES, VIDEO_SUFFIXES

MOST_CLIPS = 1_000_000

PATH_NAMES = ("path", "file_path", "filepath", "video_path", "file", "filename", "file_name", "video", "youtube_id")
_NAMES = {"path": PATH_NAMES, "label": ("label", "labels", "predicted", "class", "action", "behavior", "behaviour")}
_ENDINGS = "|".join(re.escape(ending) for ending in VIDEO_SUFFIXES | SKELETON_SUFFIXES)
_LISTED = re.compile(rf'"?([^\t"]+?(?:{_ENDINGS}))"?(?:[ \t,;]+"?([^\t,;"]+)"?)?[,;]*', re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_NO_ROW = re.compile(r"#.*|sep=.?|[,;]*")


def read_manifest_table(url: str, labelled: bool, reading: list[str]) -> TextTable:
    """Read the table, or a list without a header. `reading` is told of any column that stands in for another."""
    name, info = storage.public(url), storage.file_info(url)
    if info and info.size > MOST_BYTES:
        raise InputError(f"{name} is over {MOST_BYTES >> 20} MB, the limit for a manifest. Is it the right file?")
    content = storage.read_bytes(url)
    too_long = InputError(f"{name} has over {MOST_CLIPS:,} rows, the limit for one job. Split it.")
    if content.count(b"\n") > 2 * MOST_CLIPS + 100:
        raise too_long
    needed = ["path", "label"] if labelled else ["path"]

    def is_header(header: list[str]) -> bool:
        return all(any(known in header for known in _NAMES[column]) for column in needed)

    wanted = "the columns 'path' and 'label'" if labelled else "the column 'path'"
    is_bare = is_list(first_lines(content, name))
    table = _bare_list(content, name, labelled) if is_bare else read_table(content, name, is_header, wanted)
    if len(table.rows) > MOST_CLIPS:
        raise too_long
    if not table.rows:
        raise InputError(f"{name} lists no clips. Add a row for each under the header.")
    header = list(table.header)
    for column in needed:
        present = [known for known in _NAMES[column] if known in header]
        if present[0] != column:
            if len(present) > 1:
                raise InputError(
                    f"{name}: {present[0]!r} or {present[1]!r} could be the {column}. Call one {column!r}."
                )
            header[header.index(present[0])] = column
            reading.append(f"The column {present[0]!r} is read as the {column}.")
    while len(table.rows) > 1 and _is_total(table.rows[-1][header.index("path")], url):
        reading.append(f"Line {table.lines[-1]} sums up the table, and is passed over.")
        table = replace(table, rows=table.rows[:-1], lines=table.lines[:-1])
    return replace(table, header=header, spelt=table.header)


def _is_total(cell: str, manifest: str) -> bool:
    """Tell whether a cell for a path begins a spreadsheet's row of totals, and names no folder of frames."""
    return bool(_TOTAL.fullmatch(cell)) and not storage.has_entries(storage.join(storage.parent(manifest), cell))


def is_list(content: bytes) -> bool:
    """Tell whether a file begins as MMAction2's and SlowFast's lists do: a path and its labels a line, no header."""
    text = content[:4096].decode("utf-8-sig", "replace")
    lines = [line for line in map(str.strip, text.splitlines()) if not _NO_ROW.fullmatch(line)][:2]
    return bool(lines) and all(_LISTED.fullmatch(line) and not re.search("[,;].*[,;].*[^,;]", line) for line in lines)


def _bare_list(content: bytes, name: str, labelled: bool) -> TextTable:
    table, counts = TextTable(name, ["path", "label"], [], []), set()
    for line, text in enumerate(map(str.strip, table_text(content, name).splitlines()), 1):
        if _NO_ROW.fullmatch(text):
            continue
        match = _LISTED.fullmatch(text)
        if not match or (labelled and not match[2]):
            raise InputError(f"{name}, line {line}: this is not a path and then a label. Correct it, or remove it.")
        words = (match[2] or "").split()
        are_numbers = all(map(str.isdecimal, words))
        counts.add(len(words) if are_numbers else 1)
        if labelled and not are_numbers and sum(bool(re.fullmatch(r"[\d.:]+", word)) for word in words) > 1:
            counts = {0}
            break
        table.rows.append([match[1], ("|" if are_numbers else " ").join(words)])
        table.lines.append(line)
    if labelled and len(counts) == 1 and counts != {1}:
        raise InputError(
            f"{name} has several numbers after each path, which could be labels, times or frames. "
            "Save it as CSV with a header, such as 'path,label,start,end'."
        )
    return table
