"""Parse the cells of a table of poses: numbers, times and names.

pyarrow parses a table as trackers write it. A table that it refuses, such as one with comments, short rows or a wrong
cell, goes through the tolerant reader of all other tables, which either reads it or names the faulty line.
"""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Self

import numpy as np

from hardist.errors import ClipError, InputError
from hardist.io.tables import TextTable, number, seconds, tidy

BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_BLANK_SPELLINGS = sorted({spell(word) for word in BLANK for spell in (str.lower, str.upper, str.title)})
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|\Z)")


@contextmanager
def as_clip_error() -> Iterator[None]:
    """Make a fault in the text of a table fail one clip, and not the job."""
    try:
        yield
    except (InputError, csv.Error) as error:
        raise ClipError(str(error)) from None


def line_offset(content: bytes, count: int) -> int:
    """Find the byte at which the first `count` lines end."""
    return max((line.end() for line in islice(_LINE.finditer(content), count)), default=0)


@dataclass(frozen=True)
class Cells:
    """The columns of a table that matter, each under its position in the header."""

    name: str
    header: Sequence[str]
    count: int
    """The number of rows."""
    numeric: Mapping[int, np.ndarray]
    """(rows,) float32 coordinates or scores, with NaN for blank cells."""
    textual: Mapping[int, Any]
    """A pyarrow array of strings for each of the other columns."""
    line: Callable[[int], int]
    """Gives the line of the file that a row is on."""

    @classmethod
    def of_table(cls, table: TextTable, numeric: Sequence[int], textual: Sequence[int]) -> Self:
        """Convert a table that the tolerant reader has split into cells."""
        import pyarrow as pa

        def cells(column: int) -> list[str]:
            return [row[column] for row in table.rows]

        line = table.lines.__getitem__
        _refuse_mixed_marks(table, numeric)
        with np.errstate(over="ignore"):
            numbers = {at: _numbers(cells(at), table.name, table.header[at], line).astype(np.float32) for at in numeric}
        texts = {at: pa.array(cells(at), pa.string()) for at in textual}
        return cls(table.name, table.header, len(table.rows), numbers, texts, line)

    @classmethod
    def of_plain_text(
        cls, content: bytes, head: TextTable, numeric: Sequence[int], textual: Sequence[int]
    ) -> Self | None:
        """Parse a whole file quickly, or give None unless all rows are plain. `head` is its header and first row."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        first_line = head.lines[0]
        separator = head.separator.encode()
        start = line_offset(content, first_line - 1)
        first_row = content[start : line_offset(content, first_line)]
        width = len(next(csv.reader([first_row.decode()], delimiter=head.separator)))
        if width < len(head.header):
            return None
        types = dict.fromkeys(range(len(head.header), width), pa.null())  # Rows may end in empty cells.
        types |= dict.fromkeys(numeric, pa.float32()) | dict.fromkeys(textual, pa.string())
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(content)[start:]),
                arrow_csv.ReadOptions(use_threads=False, column_names=list(map(str, range(width)))),
                arrow_csv.ParseOptions(delimiter=head.separator),
                arrow_csv.ConvertOptions(
                    column_types={str(at): kind for at, kind in types.items()},
                    include_columns=list(map(str, types)),
                    null_values=_BLANK_SPELLINGS,
                    decimal_point="," if separator != b"," and any("," in head.rows[0][at] for at in numeric) else ".",
                ),
            )
        except pa.ArrowInvalid:
            return None

        def row_lines() -> list[int]:
            return [line for line, text in enumerate(content[start:].splitlines(), first_line) if text]

        numbers = {at: table[str(at)].to_numpy() for at in numeric}
        texts = {at: table[str(at)].combine_chunks() for at in textual}
        cells = cls(head.name, head.header, len(table), numbers, texts, lambda row: row_lines()[row])
        swallows_rows = content.find(b'"', start) >= 0 and len(row_lines()) != len(table)
        return None if swallows_rows or (textual and cells._has_empty_row()) else cells

    def _has_empty_row(self) -> bool:
        rows = np.arange(self.count)
        for numbers in self.numeric.values():
            rows = rows[np.isnan(numbers[rows])]
        for column in self.textual.values():
            rows = rows[column.take(rows).to_numpy(zero_copy_only=False) == ""]
        return bool(len(rows))

    def where(self, row: int) -> str:
        """Name a row for an error message."""
        return f"{self.name}, line {self.line(int(row))}"

    def cell(self, row: int, column: int) -> str:
        return str(self.textual[column][int(row)].as_py()).strip()

    def text(self, column: int) -> list[str]:
        return [cell.strip() for cell in self.textual[column].to_pylist()]

    def stacked(self, columns: Sequence[int | None]) -> np.ndarray:
        """Put numeric columns side by side, as (rows, columns) float32. None stands for a column of NaN."""
        blank = np.full(self.count, np.nan, np.float32)
        return np.stack([blank if column is None else self.numeric[column] for column in columns], axis=1)

    def plain_numbers(self, column: int) -> np.ndarray | None:
        """Parse a textual column as (rows,) float64, or give None if any cell is no plain number."""
        with suppress(ValueError):
            return np.asarray(self.textual[column].cast("float64").to_numpy())
        return None

    def numbers(self, column: int) -> np.ndarray:
        """Parse a textual column as (rows,) float64, with NaN for blank cells."""
        plain = self.plain_numbers(column)
        return _numbers(self.text(column), self.name, self.header[column], self.line) if plain is None else plain

    def distinct(self, column: int) -> tuple[list[str], np.ndarray]:
        """List a column's values, ignoring case and spacing, and give each row's position in that list."""
        encoded = self.textual[column].dictionary_encode()
        written = [cell.strip().removesuffix(".0") for cell in encoded.dictionary.to_pylist()]
        positions: dict[str, int] = {}
        folded = (unicodedata.normalize("NFKC", tidy(cell)).casefold().rstrip(".") for cell in written)
        merged = np.array([positions.setdefault(cell, len(positions)) for cell in folded])
        return [written[first] for first in np.unique(merged, return_index=True)[1]], merged[encoded.indices.to_numpy()]

    def times(self, column: int) -> tuple[np.ndarray, bool]:
        """Parse (rows,) times, with NaN for other text, and tell whether they are clock times, now in seconds."""
        plain = self.plain_numbers(column)
        if plain is not None:
            return plain, False
        written, index = self.distinct(column)
        return np.array([_time(cell) for cell in written])[index], any(":" in cell for cell in written)


def picture_numbers(names: Sequence[str]) -> np.ndarray:
    """Read the frames of rows that are called `12`, or after a picture such as `labeled-data/video/img012.png`."""
    parts = [re.fullmatch(r"(.*?)(\d{1,15})(?:\.0|\.[a-zA-Z]+)?", name) for name in names]
    if wrong := [name for name, part in zip(names, parts, strict=True) if not part or part[1].endswith((".", ","))]:
        raise ClipError(f"A row is called {wrong[0]!r}. Give the frame's number there.")
    if len(videos := sorted({part[1] for part in parts if part})) > 1:
        raise ClipError(f"It mixes {videos[0]}* and {videos[1]}*. Give each recording a file of its own.")
    return np.array([int(part[2]) for part in parts if part])


def _numbers(cells: Sequence[str], name: str, column: str, line: Callable[[int], int]) -> np.ndarray:
    with suppress(ValueError):
        return np.array(list(map(float, cells)))
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if cell.casefold() not in BLANK:
            try:
                values[row] = number(cell)
            except ValueError:
                where = f"{name}, line {line(row)}"
                raise ClipError(f"{where}: {column} is {cell!r}. Give a plain number, or nothing.") from None
    return values


def _refuse_mixed_marks(table: TextTable, columns: Sequence[int]) -> None:
    """Refuse numbers with both points and commas, since one of the two may mark thousands."""
    examples: dict[str, str] = {}
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = [row[column] for column in columns]
        for mark in {".", ","} - set(examples):
            if mark in "".join(cells):
                examples[mark] = f"line {line} has {next(cell for cell in cells if mark in cell)!r}"
    if len(examples) > 1:
        raise ClipError(f"In {table.name}, {examples['.']} and {examples[',']}. Use one decimal mark and no other.")


def _time(cell: str) -> float:
    try:
        if ":" not in cell:
            return number(cell)
        if re.fullmatch(r"(\d+:){1,2}\d+([.,]\d*)?", cell):
            return seconds(cell)
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return np.nan
