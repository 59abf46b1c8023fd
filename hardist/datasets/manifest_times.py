"""The columns of a manifest that say when a clip starts and ends, under the names that people give them."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from hardist.core.clips import WHOLE, Stretch
from hardist.errors import InputError
from hardist.io.tables import TextTable, check_decimals, number, seconds

_STANDARD_NAMES = {"start", "end", "start_frame", "end_frame"}
_ROLES = {
    **dict.fromkeys(("start", "starting", "begin", "beginning", "onset", "first", "from", "in"), "start"),
    **dict.fromkeys(("end", "ending", "stop", "finish", "offset", "until", "last", "to", "out"), "end"),
    **dict.fromkeys(("duration", "dur", "length", "len", "num", "n", "count"), "duration"),
    # Spanish, Portuguese, French, Italian, German, Dutch, Russian, Chinese and Japanese, without their accents.
    **dict.fromkeys(("inicio", "debut", "inizio", "anfang", "beginn", "начало", "开始", "開始"), "start"),
    **dict.fromkeys(("fin", "fim", "fine", "ende", "einde", "eind", "конец", "结束", "終了"), "end"),
    **dict.fromkeys(("duracion", "duracao", "duree", "durata", "dauer", "duur"), "duration"),
    **dict.fromkeys(("initial", "inicial", "von", "desde"), "start"),
    **dict.fromkeys(("final", "bis", "hasta"), "end"),
}
_UNITS = {
    **dict.fromkeys(("frames", "frame", "f"), "frames"),
    **dict.fromkeys(("seconds", "second", "secs", "sec", "s", "hhmmss"), "seconds"),
    **dict.fromkeys(("mmss", "minsec", "minutesseconds"), "mm:ss"),
    **dict.fromkeys(("milliseconds", "millis", "msec", "ms"), "ms"),
    **dict.fromkeys(("minutes", "minute", "mins", "min"), "minutes"),
    **dict.fromkeys(("hours", "hour", "hrs", "hr"), "hours"),
    **dict.fromkeys(("timestamp", "timecode", "time", "ts", "t"), "time"),
    **dict.fromkeys(("tiempo", "tempo", "temps", "zeit", "tijd", "время", "时间", "時間"), "time"),
}
_IN_SECONDS = {"seconds": 1, "ms": 0.001, "minutes": 60, "hours": 3600}
_WEAK_PAIRS = ({"from", "to"}, {"in", "out"}, {"von", "bis"}, {"desde", "hasta"})
_WEAK = {"first", "last", "initial", "inicial", "final", "num", "n", "count"}.union(*_WEAK_PAIRS)
"""Words that are about time only beside a unit, or as one of a pair."""
_UNIT = f"(?:in)?({'|'.join(_UNITS)})?"
_NAME = re.compile(
    rf"(?:clip|segment|seg|action|event|bout|label)?{_UNIT}?(?:de)?({'|'.join(_ROLES)}){_UNIT}{_UNIT}"
    r"(index|idx|number|no)?"
)
_FIELD = re.compile(r"(.+_)\(?(?:(hh?|hor\w+|std)|(mm?|min\w*)|ss?|se[cgk]\w*)\)?")
"""One of the columns over which a time is spread. The groups are its prefix, and a word for hours or for minutes."""
_SOUNDS_TIMED = re.compile(
    r"(?<![a-z])(start(pos|point|ed)?|beg(in)?|onset|t0|t1|(t|time|frame)_?min|min_?(time|frame))(?![a-z])"
)
_NAMES_A_RANGE = re.compile(r"(time|frame|segment|interval|span|range|timestamp)s?(_range)?")
TIME_RANGE = re.compile(r"[\[(]?\d[\d:.]*\s*(-|\u2013|to|,\s|\s|,(?=.*[\])]))\s*\d[\d:.]*[\])]?")


class _Column(NamedTuple):
    name: str
    position: int
    word: str
    unit: str
    """Empty if the name does not say."""

    @property
    def role(self) -> str:
        return _ROLES[self.word]


class _Pair(NamedTuple):
    """The columns that give a stretch in one unit."""

    start: _Column | None
    end: _Column | None


@dataclass(frozen=True)
class TimeColumns:
    """How each row's stretch is read. Call it with a row's cells; it raises `ValueError` for one that is wrong."""

    frames: _Pair
    seconds: _Pair

    @property
    def names(self) -> list[str]:
        return [column.name for column in (*self.frames, *self.seconds) if column]

    @property
    def reading(self) -> list[str]:
        """What was made of the columns that are not under hardist's own names."""
        return [
            f"The column {c.name!r} is read as each stretch's {c.role}, in {c.unit}"
            + (", that frame included." if c.word == "last" and c.unit == "frames" else ".")
            for c in (*self.frames, *self.seconds)
            if c and c.name not in _STANDARD_NAMES
        ]

    def __call__(self, cells: list[str]) -> Stretch:
        frames, times = _edges(self.frames, cells, _frame), _edges(self.seconds, cells, _seconds)
        if frames == (None, None):
            return WHOLE if times == (None, None) else _stretch(*times, "seconds")
        for edge, frame, time in zip(("start", "end"), frames, times, strict=True):
            if frame is None and time:
                raise ValueError(f"the {edge} is given in seconds only, and the rest in frames. Use one unit for both")
        return _stretch(*frames, "frames", None if times == (None, None) else times)


def join_time_fields(table: TextTable, reading: list[str]) -> TextTable:
    """Make one column of seconds from a time that is spread over several, such as `start_min` and `start_sec`."""
    if {"start", "end"} <= {*table.header}:
        return table
    columns = _timed_columns(table.header)
    for role in ("start", "end", "duration"):
        fields = [c for unit in ("hours", "minutes", "seconds") for c in columns if (c.role, c.unit) == (role, unit)]
        if len(fields) < 2 or len({field.unit for field in fields}) < len(fields):
            continue
        times = [_joined_time(fields, cells) for cells in table.rows]
        if None not in times:
            reading.append(f"The columns {', '.join(repr(field.name) for field in fields)} add up to the {role}.")
            fields[-1] = fields[-1]._replace(unit="seconds")
        elif all(_is_one_time(fields, cells) for cells in table.rows):
            times = [cells[fields[-1].position] for cells in table.rows]
        else:
            names = " and ".join(repr(field.name) for field in fields)
            raise InputError(
                f"{table.name}, line {table.lines[times.index(None)]}: {names} are neither the parts of one time nor "
                f"the same time twice. Write it in one column {role!r}, in seconds or as mm:ss."
            )
        header = list(table.header)
        rows = [list(cells) for cells in table.rows]
        for field in fields[:-1]:
            header[field.position] = ""
        header[fields[-1].position] = role if fields[-1].unit == "seconds" else fields[-1].name
        for cells, time in zip(rows, times, strict=True):
            cells[fields[-1].position] = time or ""
        table = replace(table, header=header, rows=rows)
    return table


def _joined_time(fields: list[_Column], cells: list[str]) -> str | None:
    """Add up hours, minutes and seconds. Give None unless they could be the fields of hh:mm:ss.s."""
    texts = [cells[field.position] for field in fields]
    try:
        values = [number(text or "0") for text in texts]
    except ValueError:
        return None
    if not all(value.is_integer() for value in values[:-1]) or not all(0 <= value < 60 for value in values[1:]):
        return None
    total = sum(value * _IN_SECONDS[field.unit] for value, field in zip(values, fields, strict=True))
    return f"{total:.15g}" if any(texts) else ""


def _is_one_time(fields: list[_Column], cells: list[str]) -> bool:
    """Tell whether a row gives the same time in each unit, but for rounding to a tenth."""
    try:
        *coarse, finest = (_seconds(cells[field.position] or "0", field) for field in fields)
    except ValueError:
        return False
    pairs = zip(coarse, fields, strict=False)
    return all(abs(time - finest) <= 0.05 * _IN_SECONDS[field.unit] for time, field in pairs)


def time_columns(table: TextTable) -> TimeColumns:
    """Find the columns. A start without an end that can be told is an error, and never "to the end of the file"."""
    columns = _timed_columns(table.header)
    standard = [column for column in columns if column.name in _STANDARD_NAMES]
    if {"start", "end"} <= {*table.header} or {"start_frame", "end_frame"} <= {*table.header}:
        _check_empty_ends(table, columns)
        columns = standard
    starts = [column for column in columns if column.role == "start"]
    if not starts:
        _check_no_start(table, columns)
        columns = standard
    columns = [_with_unit(column, starts) for column in columns]
    pairs = [_pair([c for c in columns if (c.unit == "frames") == in_frames], table) for in_frames in (True, False)]
    complete = [pair for pair in pairs if pair.start and pair.end]
    for start, end in pairs:
        if start and not end and not complete and any(table.column(start.name)):
            wanted = "end_frame" if start.unit == "frames" else "end"
            others = ", ".join(repr(name) for name in table.header if name not in ("", "path", "label", start.name))
            raise InputError(
                f"{table.name} has the column {start.name!r}, but none that says where each stretch ends, in the same "
                f"unit. Add the column {wanted!r}{others and f', or give that name to one of {others}'}. "
                f"An empty cell in it stands for the end of the file. If {start.name!r} is no time in the recording, "
                f"rename it to {'note_' + start.name!r}."
            )
    if pairs[1].start and not pairs[0].start and (units := _other_units(table)):
        raise InputError(
            f"{table.name} has the unit {units[0]!r} in a column of its own. Put it in the names of the columns, as in "
            "'start_frame' or 'start_ms', and remove that column."
        )
    check_decimals(table, [table.column(column.name) for column in pairs[1] if column])
    return TimeColumns(*pairs)


def _timed_columns(header: list[str]) -> list[_Column]:
    return [column for position, name in enumerate(header) if (column := _time_column(name, position, header))]


def _time_column(name: str, position: int, header: list[str]) -> _Column | None:
    """Read a column's role and unit from its name. Give None if it is not about time."""
    if not (match := _NAME.fullmatch(re.sub(r"[\W_]", "", unicodedata.normalize("NFD", _spelt_out(name, header))))):
        return None
    word = match[2]
    units = {_UNITS[unit] for unit in (match[1], match[3], match[4]) if unit}
    is_paired = any(name in pair and pair <= {*header} for pair in _WEAK_PAIRS)
    has_unit = bool(units) and (len(match[0]) > len(word) + 3 or "_" in name)
    if word in _WEAK and not is_paired and not has_unit:
        return None
    if len(units - {"time"}) > 1:  # Such as `start (min:s)`.
        return _Column(name, position, word, "mm:ss") if units == {"minutes", "seconds"} else None
    unstated = "seconds" if units or name in _STANDARD_NAMES else "frames" if match[5] else ""
    return _Column(name, position, word, min(units - {"time"}, default=unstated))


def _spelt_out(name: str, header: list[str]) -> str:
    """Write `start_m` as `start_min` if it stands beside `start_s`. Alone, it could be metres."""
    field = _FIELD.fullmatch(name)
    if not field or sum(other[1] == field[1] for other in filter(None, map(_FIELD.fullmatch, header))) < 2:
        return name
    return field[1] + ("hour" if field[2] else "min" if field[3] else "sec")


def _check_no_start(table: TextTable, columns: list[_Column]) -> None:
    """Refuse columns that seem to give stretches, in a table with no start. A duration alone describes the file."""
    ends = [column.name for column in columns if column.role == "end" and column.name not in _STANDARD_NAMES]
    unknown = [name for name in table.header if _SOUNDS_TIMED.search(name) and not re.search("date|^note_", name)]
    doubtful = [name for name in unknown + ends if any(re.match(r"\d", cell) for cell in table.column(name))]
    ranges = filter(_NAMES_A_RANGE.fullmatch, table.header)
    doubtful += [name for name in ranges if any(map(TIME_RANGE.fullmatch, table.column(name)))]
    if doubtful:
        raise InputError(
            f"{table.name} has a column {doubtful[0]!r}, but none that surely starts a stretch. Name the columns "
            f"'start' and 'end' (seconds) or 'start_frame' and 'end_frame', or {'note_' + doubtful[0]!r} to ignore it."
        )


def _check_empty_ends(table: TextTable, columns: list[_Column]) -> None:
    """Refuse an empty end, which means the end of the file, in a row where another column gives one."""
    standard_ends = [column for column in columns if column.name in ("end", "end_frame")]
    others = [column for column in columns if column.role != "start" and column not in standard_ends]
    standard_starts = [column for column in columns if column.name in ("start", "start_frame")]
    for line, cells in zip(table.lines, table.rows, strict=True) if others else ():
        is_open = any(cells[c.position] for c in standard_starts) and not any(cells[c.position] for c in standard_ends)
        if is_open and (filled := [column.name for column in others if cells[column.position]]):
            raise InputError(
                f"{table.name}, line {line}: the end is empty, but {filled[0]!r} is not. Fill in the end, or rename "
                f"that column to {'note_' + filled[0]!r} if the stretch runs to the end of the file."
            )


def _other_units(table: TextTable) -> list[str]:
    """List the units of time, apart from seconds, that a column such as `unit` holds."""
    cells = {cell.casefold() for cell in table.column("unit", "units", "time_unit")}
    return sorted(cell for cell in cells if _UNITS.get(cell) in ("frames", "ms", "minutes", "hours"))


def _with_unit(column: _Column, starts: list[_Column]) -> _Column:
    """Give an end that names no unit that of the start. A duration that names none is in seconds."""
    if column.unit or column.role == "start":
        return column._replace(unit=column.unit or "seconds")
    units = {start.unit or "seconds" for start in starts}
    if len(units) > 1 or (column.role == "duration" and "frames" in units):
        return column._replace(unit="seconds")
    return column._replace(unit=units.pop())


def _pair(columns: list[_Column], table: TextTable) -> _Pair:
    def only(role: str) -> _Column | None:
        found = [column for column in columns if column.role == role]
        found = [column for column in found if any(table.column(column.name))] or found[:1]
        found = [column for column in found if column.name in _STANDARD_NAMES] or found
        found = [column for column in found if column.word != "offset"] or found
        if len(found) > 1:
            raise InputError(
                f"{table.name}: both {found[0].name!r} and {found[1].name!r} could be the {role} of a stretch. "
                f"Remove one, or rename it to {'note_' + found[1].name!r}."
            )
        return next(iter(found), None)

    start, end = only("start"), only("end")
    if start and (not end or not any(table.column(end.name))):
        end = only("duration") or end
    return _Pair(start, end)


def _edges(pair: _Pair, cells: list[str], read: Callable[[str, _Column], float]) -> tuple[float | None, float | None]:
    start = read(cells[pair.start.position], pair.start) if pair.start and cells[pair.start.position] else None
    if not pair.end or not cells[pair.end.position]:
        return start, None
    end = read(cells[pair.end.position], pair.end)
    if pair.end.role == "duration":
        return start, None if start is None else round(start + end, 9)
    return start, end + (pair.end.word == "last" and pair.end.unit == "frames")


def _stretch(
    start: float | None,
    end: float | None,
    unit: Literal["seconds", "frames"],
    times: tuple[float | None, float | None] | None = None,
) -> Stretch:
    if end is not None and end <= (start or 0):
        raise ValueError(f"the stretch from {start or 0:g} to {end:g} is empty. Its end must follow its start")
    return Stretch(start or 0, end, unit, times)


def _frame(text: str, column: _Column) -> int:
    if text.isdecimal() and len(text) < 13:
        return int(text)
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
        raise ValueError(f"{column.name} is {text!r}, which may hold a thousands separator. Write it with digits only")
    try:
        value = number(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e12 or not value.is_integer():
        raise ValueError(f"{column.name} is {text!r}. Give a whole number of frames from 0, or use 'start' and 'end'")
    return int(value)


def _seconds(text: str, column: _Column) -> float:
    if column.unit == "mm:ss" and ":" not in text and text != "0":
        raise ValueError(f"{column.name} is {text!r}. Put a colon between the minutes and the seconds")
    try:
        value = seconds(text) * (1 if ":" in text else _IN_SECONDS.get(column.unit, 1))
    except ValueError:
        value = -1
    if value < 0:
        raise ValueError(f"{column.name} is {text!r}. Give {column.unit} from 0 as a plain number, or hh:mm:ss.s")
    return round(value, 9)
