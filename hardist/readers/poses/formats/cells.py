"""The cells of a table of poses: numbers, times and names."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np

from hardist.errors import ClipError, InputError
from hardist.io.tables import TextTable, number, tidy

BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}


@contextmanager
def as_clip_error() -> Iterator[None]:
    """A fault in the text of a table is one clip's, not the job's."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise ClipError(str(error)) from None


def numbers(table: TextTable, columns: Sequence[int]) -> np.ndarray:
    """(rows, columns), with NaN for blank cells."""
    values = np.empty((len(table.rows), len(columns)))
    marks: dict[str, str] = {}
    for index, (line, row) in enumerate(zip(table.lines, table.rows, strict=True)):
        cells = [row[column] for column in columns]
        try:
            values[index] = list(map(float, cells))
        except ValueError:
            values[index] = [_number(table, line, table.header[column], row[column]) for column in columns]
        for mark in {".", ","} - set(marks):
            if mark in "".join(cells):
                marks[mark] = f"line {line} has {next(cell for cell in cells if mark in cell)!r}"
    if len(marks) > 1:
        raise ClipError(f"In {table.name}, {marks['.']} and {marks[',']}. Use one decimal mark and no other.")
    return values


def _number(table: TextTable, line: int, column: str, cell: str) -> float:
    try:
        return np.nan if cell.casefold() in BLANK else number(cell)
    except ValueError:
        raise ClipError(f"{table.name}, line {line}: {column} is {cell!r}. Give a plain number, or nothing.") from None


def picture_numbers(names: Sequence[str]) -> np.ndarray:
    """The frames of rows that are called `12`, or after a picture such as `labeled-data/video/img012.png`."""
    parts = [re.fullmatch(r"(.*?)(\d{1,15})(?:\.0|\.[a-zA-Z]+)?", name) for name in names]
    if wrong := [name for name, part in zip(names, parts, strict=True) if not part or part[1].endswith((".", ","))]:
        raise ClipError(f"A row is called {wrong[0]!r}. Give the frame's number there.")
    if len(videos := sorted({part[1] for part in parts if part})) > 1:
        raise ClipError(f"It mixes {videos[0]}* and {videos[1]}*. Give each recording a file of its own.")
    return np.array([int(part[2]) for part in parts if part])


def distinct(table: TextTable, column: int) -> tuple[list[str], np.ndarray]:
    """A column's values as they are first written, however they are typed, and each row's position among them."""
    cells = [row[column].removesuffix(".0") for row in table.rows]
    folded = {cell: unicodedata.normalize("NFKC", tidy(cell)).casefold().rstrip(".") for cell in set(cells)}
    positions: dict[str, int] = {}
    index = np.array([positions.setdefault(folded[cell], len(positions)) for cell in cells])
    return [cells[first] for first in np.unique(index, return_index=True)[1]], index


def times(table: TextTable, column: int) -> tuple[np.ndarray, bool]:
    """(rows,) numbers, NaN for what is no time, and whether they are seconds from such as `0:01:02.5` or a date."""
    written, index = distinct(table, column)
    return np.array([_time(cell) for cell in written])[index], any(":" in cell for cell in written)


def _time(cell: str) -> float:
    try:
        if ":" not in cell:
            return number(cell)
        if re.fullmatch(r"(\d+:){1,2}\d+([.,]\d*)?", cell):
            return sum(number(part) * 60**power for power, part in enumerate(reversed(cell.split(":"))))
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return np.nan
