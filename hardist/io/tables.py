"""Tables as people save them: any usual separator, decimal commas, titles above the header and empty rows."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hardist.errors import InputError

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50


@dataclass(frozen=True)
class TextTable:
    """Rows of trimmed text, each as long as `header`. `lines` says where in the file each row ends."""

    name: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    separator: str = ","

    def number(self, text: str) -> float:
        """The number in a cell, with a decimal point or a decimal comma. Raises `ValueError` if there is none."""
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def read_text(content: bytes, name: str) -> str:
    """The text of a file that a user typed."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None


def read_table(content: bytes, name: str, is_header: Callable[[list[str]], bool], wanted: str = "") -> TextTable:
    """The table under the first row whose folded cells satisfy `is_header`. `wanted` describes that row to the user."""
    text = read_text(content, name)
    for separator in _SEPARATORS:
        rows = _rows(text, separator, name)
        for _, (_, cells) in zip(range(_MOST_TITLE_ROWS), rows, strict=False):
            if is_header(header := [fold_name(cell) for cell in cells]):
                return _body(name, header, rows, separator)
    first = text.strip().partition("\n")[0].strip()[:80]
    found = f"It begins {first!r}." if first else "It is empty."
    raise InputError(f"{name} has no header row{wanted and ' with '}{wanted}. {found} Add one, or correct it.")


def fold_name(text: str) -> str:
    """A column's name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", tidy(text).casefold())


def tidy(text: str) -> str:
    """Text without the differences that nobody can see: kinds and runs of spaces, and ways to encode an accent."""
    text = text.encode(errors="backslashreplace").decode()  # A folder's name need not be valid text.
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def _rows(text: str, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}. Look for a quote that is not closed.") from None


def _body(name: str, header: list[str], rows: Iterator[tuple[int, list[str]]], separator: str) -> TextTable:
    while not header[-1]:
        header.pop()
    if repeated := [column for i, column in enumerate(header) if column and column in header[:i]]:
        raise InputError(f"{name} has two columns called {repeated[0]!r}. Remove or rename one.")
    table, width = TextTable(name, header, [], [], separator), len(header)
    for line, cells in rows:
        if cells[0].startswith("#") and not any(cells[1:]):
            continue
        if cells[0].casefold()[:1] == header[0][:1] and [fold_name(cell) for cell in cells[:width]] == header:
            continue  # Tables that were joined end to end repeat their header.
        if swallowed := [cell for cell in cells if _holds_a_row(cell, separator, width)]:
            first = line - swallowed[0].count("\n")
            raise InputError(f"{name}, line {first}: a quote takes in the rows after it. Close it, or remove it.")
        if any(cells[width:]):
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells under a header of {width}. "
                "Put quotes around any value that contains the separator."
            )
        table.rows.append(cells[:width] + [""] * (width - len(cells)))
        table.lines.append(line)
    return table


def _holds_a_row(cell: str, separator: str, width: int) -> bool:
    return "\n" in cell and any(line.count(separator) >= max(width - 2, 1) for line in cell.splitlines()[1:])
