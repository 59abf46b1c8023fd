"""ELAN's "Tab-delimited Text" export.

By default it has no header. A row is a tier, a participant, the begin, end and duration in each format that was
ticked, and the value. With "Separate column for each tier" there is a header, and a column of values for each tier.
The header is in the language of ELAN's menus. An export of several files ends each row with the .eaf file's name,
and lines such as `#file:///...` may name the media.
"""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.elan import linked_views
from hardist.io.annotations.observation import Annotations, Event, Observation, one_file
from hardist.io.tables import fold_name, number, read_rows, read_table, read_text, seconds

_LINKED = re.compile(r"#(\w+:.+?) -- offset: (-?\d+)")
_TIME = re.compile(r"\d+(:\d\d){0,3}([.,]\d+)?([eE][+-]?\d+)?")
_TIME_COLUMN = re.compile(r"(.+?)(_hh:mm:ss\.ms|_ss\.msec|_msec|_pal(?:_50fps)?|_ntsc)|(begin_time|end_time|duration)")
_IDENTIFIED = re.compile(r"(.*?)\s*\[(a\d+)\]")
_READERS: dict[str, Callable[[str], float]] = {"clock": seconds, "seconds": seconds, "ms": lambda t: number(t) / 1000}
_FORMATS = {"_hh:mm:ss.ms": "clock", "_ss.msec": "seconds", "_msec": "ms", "": "seconds"}
"""By the end of a column's name."""
_TIMING = ("begin_time", "end_time", "duration")
_SHORTEST = 0.03
"""Seconds: about one frame."""
_NOT_TIERS = ("", "file", "file_name", "file_path", "tier", "participant")

_Rows = Iterator[tuple[int, str, Event]]
"""Each annotation with its line and the name of its .eaf file, if the export has several."""


class _Layout(NamedTuple):
    """The positions of a bare row's cells, and the format of its times."""

    begin: int
    end: int
    value: int
    format: str


def recognises(head: str) -> bool:
    if _LINKED.search(head) or _has_header(head):
        return True
    lines = [line for line in head.splitlines()[:20] if line.strip("\t ,;") and not line.startswith("#")]
    if not lines or re.search(r"(?i)(^|[,;\t])\W*(label|file|video|frame|joint)\w*\W*[,;\t]", lines[0]):
        return False
    return any(sum(_is_bare_row(line, separator) for line in lines) >= len(lines) / 2 for separator in "\t,;")


def _is_bare_row(line: str, separator: str) -> bool:
    """Whether a line is a tier, perhaps a participant, and two times, with something that no table of poses has."""
    tier, *cells = (cell.strip(' "') for cell in line.split(separator))
    is_time = [bool(_TIME.fullmatch(cell)) for cell in cells]
    is_file = re.search(r"\.\w{2,4}$", tier)
    if is_file or not re.search(r"[^\W\deE]", tier) or [True, True] not in (is_time[:2], is_time[1:3]):
        return False
    ends_in_words = separator == "\t" and not is_time[-1] and re.search(r"[^\W\d]", cells[-1])
    return bool(not cells[0] or ":" in cells[1] or ends_in_words)


def read(content: bytes, url: str) -> Annotations:
    name = storage.public(url)
    text = read_text(content, name)
    media = [(linked, float(origin)) for linked, origin in _LINKED.findall(text)]
    rows = (
        _by_tier(content, name) if _has_header(text) or "begin_time" in fold_name(text[:8192]) else _bare(content, name)
    )
    own_name = posixpath.splitext(storage.basename(url))[0]
    by_file: dict[str, list[Event]] = {}
    for line, file, event in rows:
        if event.end < event.start:
            raise InputError(f"{name}, line {line}: it ends before it begins. Export with begin and end times.")
        by_file.setdefault(file or own_name, []).append(event)
    by_file = {file: _rejoined(events) for file, events in by_file.items()}
    if len(by_file) > 1 or not media:
        stems = {file: re.sub(r"(?i)\.eaf$", "", file) for file in by_file}
        return Annotations([Observation(stems[file], one_file(stems[file]), own) for file, own in by_file.items()])
    return Annotations([Observation(own_name, linked_views(media), next(iter(by_file.values()), []))])


def _has_header(text: str) -> bool:
    return bool(re.search(r"_(hh:mm:ss\.ms|ss\.msec)|begin_time_(msec|pal|ntsc)", fold_name(text[:8192])))


def _rejoined(events: Sequence[Event]) -> list[Event]:
    """A sliced export cuts an annotation wherever another tier changes, and ends each piece like `walk [a12]`."""
    whole: dict[object, Event] = {}
    for position, event in enumerate(events):
        if piece := _IDENTIFIED.fullmatch(event.action):
            key = event.tier, piece[2]
            known = whole.get(key, event)
            start, end = min(known.start, event.start), max(known.end, event.end)
            whole[key] = event._replace(action=piece[1], start=start, end=end)
        else:
            whole[position] = event
    return list(whole.values())


def _in_english(header: Sequence[str]) -> list[str]:
    """The header with its time columns renamed. In any language they are the begin, the end and the duration."""
    timed = {column: match for column in header if (match := _TIME_COLUMN.fullmatch(column))}
    if any(column.startswith("begin_time") for column in timed):
        return list(header)
    words = list(dict.fromkeys(match[1] for match in timed.values() if match[1]))
    durations = {word: "duration" for word in words if word.startswith(("dur", "dau", "duur"))}
    english = dict(zip((word for word in words if word not in durations), _TIMING, strict=False)) | durations
    renamed = {column: english[match[1]] + match[2] for column, match in timed.items() if match[1] in english}
    return [renamed.get(column, column) for column in header]


def _by_tier(content: bytes, name: str) -> _Rows:
    table = read_table(content, name, lambda header: sum(bool(_TIME_COLUMN.fullmatch(cell)) for cell in header) > 1)
    table = replace(table, header=_in_english(table.header))
    usable = [
        ending
        for ending in _FORMATS
        if f"begin_time{ending}" in table.header and {f"end_time{ending}", f"duration{ending}"} & {*table.header}
    ]
    if not usable:
        raise InputError(f"{name} lacks a begin and an end time in hh:mm:ss.ms, ss.msec or msec. Export it with them.")
    ending = usable[0]
    as_seconds = _READERS[_FORMATS[ending]]
    tiers = [i for i, column in enumerate(table.header) if column not in _NOT_TIERS and not column.startswith(_TIMING)]
    unused = [table.spelt[i] for i in tiers if not any(cells[i] for cells in table.rows)]
    blank = next((line for line, cells in zip(table.lines, table.rows, strict=True) if _is_blank(cells, tiers)), None)
    if len(tiers) > 1 and blank and {*unused} - {"default"}:
        raise InputError(
            f"{name}, line {blank}: an empty annotation could be on any tier, such as {unused[-1]!r}. Give the .eaf "
            "file, or export it without a separate column for each tier."
        )
    for line, cells in zip(table.lines, table.rows, strict=True):
        row = dict(zip(table.header, cells, strict=True))
        if _LINKED.match(cells[0]):
            continue
        try:
            start = as_seconds(row[f"begin_time{ending}"])
            last = row.get(f"end_time{ending}")
            end = start + as_seconds(row[f"duration{ending}"]) if last is None else as_seconds(last)
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}. Export it again.") from None
        file = row.get("file") or row.get("file_name") or row.get("file_path", "")
        participant = row.get("participant", "")
        for i in tiers:
            if cells[i] or len(tiers) == 1:
                yield line, file, Event(cells[i], start, end, participant, row.get("tier", table.spelt[i]))


def _is_blank(cells: Sequence[str], tiers: Sequence[int]) -> bool:
    return not _LINKED.match(cells[0]) and not any(cells[i] for i in tiers)


def _has_times(cells: list[str]) -> bool:
    return sum(bool(_TIME.fullmatch(cell)) for cell in cells) >= 2


def _bare(content: bytes, name: str) -> _Rows:
    numbered = [row for row in read_rows(content, name, _has_times) if not re.match(r"(?i)#|total$", row[1][0])]
    numbered = numbered[next((i for i, (_, cells) in enumerate(numbered) if _has_times(cells)), len(numbered)) :]
    if not numbered:
        return
    if odd := [line for line, cells in numbered if not _has_times(cells)]:
        raise InputError(f"{name}, line {odd[0]}: this row has no begin and end time. Remove it, or export again.")
    width = max(len(cells) for _, cells in numbered) + 1
    rows = [cells + [""] * (width - len(cells)) for _, cells in numbered]
    layout = next(filter(None, (_layout(rows, first) for first in range(3))), None)
    if layout is None:
        raise InputError(
            f"{name}: it is not clear which columns are the begin and the end. Export it from ELAN with begin and "
            "end times in hh:mm:ss.ms, or give the .eaf file."
        )
    as_seconds = _READERS[layout.format]
    for (line, _), cells in zip(numbered, rows, strict=True):
        file = next((cell for cell in cells[layout.value + 1 :] if cell.lower().endswith(".eaf")), "")
        start, end = as_seconds(cells[layout.begin]), as_seconds(cells[layout.end])
        tier, participant = [*cells[: layout.begin], "", ""][:2]
        yield line, file, Event(cells[layout.value], start, end, participant, tier)


def _format(column: Sequence[str]) -> str:
    """The key of a column of times in `_READERS`. It is empty for time codes, which count frames."""
    if ":" in column[0]:
        return "clock" if column[0].count(":") < 3 else ""
    is_whole = all(cell.isdecimal() or ("e" in cell.lower() and number(cell) >= 1000) for cell in column)
    return "ms" if is_whole else "seconds"


def _layout(rows: Sequence[list[str]], first: int) -> _Layout | None:
    """The layout in which the times begin at this column, if the rows bear it out."""
    formats = []
    for column in list(zip(*rows, strict=True))[first:]:
        if not all(map(_TIME.fullmatch, column)):
            break
        formats.append(_format(column))
    count = formats.index(formats[0], 1) if formats and formats[0] in formats[1:] else 0
    if not count or formats[:count] != formats[count : 2 * count] or not formats[0]:
        return None
    as_seconds = _READERS[formats[0]]
    begin, end, after = first, first + count, first + 2 * count
    lengths = [as_seconds(cells[end]) - as_seconds(cells[begin]) for cells in rows]
    # A spreadsheet writes 3.0 as 3, and whole seconds then pass for milliseconds.
    if min(lengths) < 0 or (formats[0] == "ms" and median(lengths) < _SHORTEST):
        return None
    has_duration = formats[2 * count : 3 * count] == formats[:count] and (
        formats[0] == "clock"
        or all(abs(as_seconds(cells[after]) - length) < 0.002 for cells, length in zip(rows, lengths, strict=True))
    )
    return _Layout(begin, end, after + count * has_duration, formats[0])
