"""ELAN's "Tab-delimited Text" export.

By default it has no header. A row is a tier, a participant, the begin, end and duration in each format that was
ticked, and the value. With "Separate column for each tier" there is a header, and a column of values for each tier.
The header is in the language of ELAN's menus. An export of several files names the .eaf file at the end of each
row, or in a line above its rows. Lines such as `#file:///...` may name the media.
"""

import io
import posixpath
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise
from statistics import median
from typing import NamedTuple

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.elan import Link, linked_views, local_path
from hardist.io.annotations.observation import Annotations, Event, Observation, one_file
from hardist.io.tables import fold_name, number, read_rows, read_table, seconds, table_text

_LINKED = re.compile(r"#(\w+:.+?) -- offset: (-?\d+)")
_NAMED = re.compile(r'(?i)"?#\s*([^"]+\.eaf)"?[\s,;]*$')
_TIME = re.compile(r"\d+(:\d\d){0,3}([.,]\d+)?([eE][+-]?\d+)?")
_TIME_COLUMN = re.compile(r"(.+?)(_hh:mm:ss\.ms|_ss\.msec|_msec|_pal(?:_50fps)?|_ntsc)|(begin_time|end_time|duration)")
_OTHER_COLUMN = re.compile(r"(?i)(label|file|video|frame|joint)\w*( \w+)?|(.+[._ ])?x\d*")
_IDENTIFIED = re.compile(r"(.*?)\s*\[(a\d+)\]")
_READERS: dict[str, Callable[[str], float]] = {"clock": seconds, "seconds": seconds, "ms": lambda t: number(t) / 1000}
_FORMATS = {"_hh:mm:ss.ms": "clock", "_ss.msec": "seconds", "_msec": "ms", "": "seconds"}
"""By the end of a column's name."""
_TIMING = ("begin_time", "end_time", "duration")
_SHORTEST = 0.03
"""Seconds: about one frame."""
_NOT_TIERS = ("", "file", "file_name", "filename", "file_path", "tier", "participant")

_Rows = Iterator[tuple[int, str, Event]]
"""Each annotation with its line and the name of its .eaf file, if the export has several."""


class _Section(NamedTuple):
    """The rows from one line on, and the .eaf file and media that are named above them."""

    line: int
    file: str
    links: list[Link]


class _Layout(NamedTuple):
    """The positions of a bare row's cells, and the format of its times."""

    begin: int
    end: int
    value: int
    format: str


def recognises(head: str) -> bool:
    if _LINKED.search(head) or _has_header(head):
        return True
    lines = [line for line in head.splitlines()[:20] if line.strip("\t ,;") and not line.lstrip('"').startswith("#")]
    if not lines or any(map(_is_other_header, lines)):
        return False
    return any(sum(_is_bare_row(line, separator) for line in lines) >= len(lines) / 2 for separator in "\t,;")


def _is_other_header(line: str) -> bool:
    """Tell whether a line is the header of a manifest or of a table of poses."""
    cells = [cell.strip(' "') for cell in re.split("[,;\t]", line)]
    return any(map(_OTHER_COLUMN.fullmatch, cells)) and sum(map(bool, cells)) > 2 and not _has_times(cells)


def _is_bare_row(line: str, separator: str) -> bool:
    """Tell whether a line is a tier, perhaps a participant, and two times, and could not be a row of poses."""
    tier, *cells = (cell.strip(' "') for cell in line.split(separator))
    is_time = [bool(_TIME.fullmatch(cell)) for cell in cells]
    is_file = re.search(r"\.\w{2,4}$", tier)
    if is_file or not re.search(r"[^\W\deE]", tier) or [True, True] not in (is_time[:2], is_time[1:3]):
        return False
    ends_in_words = separator == "\t" and not is_time[-1] and re.search(r"[^\W\d]", cells[-1])
    return bool(not cells[0] or ":" in cells[1] or ends_in_words)


def read(content: bytes, url: str) -> Annotations:
    name = storage.public(url)
    text = table_text(content, name)
    has_header = _has_header(text) or "begin_time" in fold_name(text[:8192])
    sections = _sections(text)
    first_lines = [section.line for section in sections]
    by_file: dict[tuple[int, str], list[Event]] = {}
    for line, file, event in _by_tier(content, name) if has_header else _bare(content, name):
        if event.end < event.start:
            raise InputError(f"{name}, line {line}: it ends before it begins. Export with begin and end times.")
        section = bisect_right(first_lines, line) - 1
        by_file.setdefault((section, file or sections[section].file), []).append(event)
    # Lines that name a file, with no row after them, stand for a recording in which nothing happens.
    used = Counter(section for section, _ in by_file)
    by_file |= {(i, section.file): [] for i, section in enumerate(sections) if i and i not in used}

    result = Annotations([])
    for (section, file), events in by_file.items():
        links = sections[section].links if used[section] <= 1 else []
        path = re.sub(r"(?i)\.eaf$", "", local_path(file)) or posixpath.splitext(storage.basename(url))[0]
        observation = Observation(path, linked_views(links) or one_file(path), _rejoined(events))
        _check_one_file(observation.events, name)
        result.observations.append(observation)
    return result


def _sections(text: str) -> list[_Section]:
    """Find the runs of lines that name an .eaf file and its media. The first section is what stands before any."""
    sections = [_Section(0, "", [])]
    previous = -1
    for line, row in enumerate(io.StringIO(text, newline=""), 1):
        linked, named = _LINKED.search(row), _NAMED.match(row)
        if not linked and not named:
            continue
        if line > previous + 1 or (named and sections[-1].links):
            sections.append(_Section(line, "", []))
        if linked:
            sections[-1].links.append(Link(linked[1], float(linked[2])))
        elif named:
            sections[-1] = sections[-1]._replace(file=named[1])
        previous = line
    return sections


def _check_one_file(events: Sequence[Event], name: str) -> None:
    """Refuse different annotations that overlap on one tier. ELAN allows none, so they are from several files."""
    in_order = sorted((event for event in events if event.tier), key=lambda event: (event.tier, event.start))
    for first, second in pairwise(in_order):
        if first.tier == second.tier and second.start < first.end - _SHORTEST and first.action != second.action:
            raise InputError(
                f"{name}: two annotations of the tier {first.tier!r} overlap at {second.start:g} s, so it seems to "
                "hold several files. Export it with 'Include file name column', or give the .eaf files."
            )


def _eaf_in(cells: Sequence[str]) -> str:
    """Give the .eaf file that a row names. Its path, which comes last, tells more than its name."""
    return next((cell for cell in reversed(cells) if cell.lower().endswith(".eaf")), "")


def _has_header(text: str) -> bool:
    return bool(re.search(r"_(hh:mm:ss\.ms|ss\.msec)|begin_time_(msec|pal|ntsc)", fold_name(text[:8192])))


def _rejoined(events: Sequence[Event]) -> list[Event]:
    """Join the pieces, such as `walk [a12]`, into which a sliced export cuts an annotation."""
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
    """Rename the time columns. In any language they are the begin, the end and the duration."""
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
    tiers = [i for i in tiers if not _eaf_in([cells[i] for cells in table.rows[:20]])]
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
        file = _eaf_in(cells) or row.get("file") or row.get("file_name") or row.get("filename", "")
        participant = row.get("participant", "")
        for i in tiers:
            if cells[i] or len(tiers) == 1:
                yield line, file, Event(cells[i], start, end, participant, row.get("tier", table.spelt[i]))


def _is_blank(cells: Sequence[str], tiers: Sequence[int]) -> bool:
    return not _LINKED.match(cells[0]) and not any(cells[i] for i in tiers)


def _has_times(cells: list[str]) -> bool:
    return sum(bool(_TIME.fullmatch(cell)) for cell in cells) >= 2


def _is_title(cells: list[str]) -> bool:
    """Tell a title from a first row that has lost one of its times."""
    return not _has_times(cells) and not any(map(_TIME.fullmatch, cells[2:]))


def _bare(content: bytes, name: str) -> _Rows:
    numbered = [row for row in read_rows(content, name, _has_times) if not re.match(r"(?i)#|total$", row[1][0])]
    numbered = list(dropwhile(lambda row: _is_title(row[1]), numbered))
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
        file = _eaf_in(cells[layout.value + 1 :])
        start, end = as_seconds(cells[layout.begin]), as_seconds(cells[layout.end])
        tier, participant = [*cells[: layout.begin], "", ""][:2]
        yield line, file, Event(cells[layout.value], start, end, participant, tier)


def _format(column: Sequence[str]) -> str:
    """Give the key of a column of times in `_READERS`. It is empty for time codes, which count frames."""
    if ":" in column[0]:
        return "clock" if column[0].count(":") < 3 else ""
    is_whole = all(cell.isdecimal() or ("e" in cell.lower() and number(cell) >= 1000) for cell in column)
    return "ms" if is_whole else "seconds"


def _layout(rows: Sequence[list[str]], first: int) -> _Layout | None:
    """Give the layout in which the times begin at this column, if the rows bear it out."""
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
