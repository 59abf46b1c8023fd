"""Tables as people save them: any usual separator, decimal commas, titles above the header and empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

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
    titles: Sequence[list[str]] = ()
    """The rows above the header."""
    spelt: Sequence[str] = ()
    """The header's cells as they were written."""

    def column(self, *names: str) -> list[str]:
        """The cells of the first of these columns that the table has, or else empty ones."""
        position = next((self.header.index(name) for name in names if name in self.header), None)
        return [""] * len(self.rows) if position is None else [row[position] for row in self.rows]


def number(text: str) -> float:
    """The number in a cell, with a decimal point or a decimal comma. Raises `ValueError` if there is none."""
    return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def seconds(text: str) -> float:
    """A time in seconds or as hh:mm:ss.s, with any sign. Raises `ValueError` if the cell holds none.

    Examples
    --------
    >>> seconds("1:02,5"), seconds("3 s")
    (62.5, 3.0)
    """
    try:
        first, *rest = map(number, (re.sub(r"\s*(s|sec)$", "", text) if text.endswith(("s", "c")) else text).split(":"))
    except ValueError:
        first, rest = math.nan, []
    if len(rest) > 2 or not abs(first) < 1e12 or not all(0 <= field < 60 for field in rest):
        raise ValueError(f"{text!r} is not a time")
    total = abs(first)
    for field in rest:
        total = 60 * total + field
    return round(math.copysign(total, first), 9)


def check_decimals(table: TextTable, columns: Sequence[Sequence[str]]) -> None:
    """A time such as 1,200 is taken for a decimal only where the file gives no reason to read it as thousands."""
    text = "".join(cell for column in columns for cell in column)
    doubtful = ("," if "." in text or table.separator == "," else "") + ("." if "," in text else "")
    for column in columns if doubtful else ():
        thousands = re.compile(rf"[1-9]\d{{0,2}}[{doubtful}]\d{{3}}")
        for line, cell in zip(table.lines, column, strict=True):
            if thousands.fullmatch(cell):
                raise InputError(
                    f"{table.name}, line {line}: {cell!r} could be a decimal or thousands. "
                    "Write all times with a decimal point and no thousands separator."
                )


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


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
        rows, titles = _rows(text, separator, name), list[list[str]]()
        for _, cells in islice(rows, _MOST_TITLE_ROWS):
            if is_header(header := [fold_name(cell) for cell in cells]):
                return replace(_body(name, header, rows, separator), titles=titles, spelt=cells[: len(header)])
            titles.append(cells)
    first = text.strip().partition("\n")[0].strip()[:80]
    found = f"It begins {first!r}." if first else "It is empty."
    raise InputError(f"{name} has no header row{wanted and ' with '}{wanted}. {found} Add one, or correct it.")


def read_rows(content: bytes, name: str, is_row: Callable[[list[str]], bool]) -> list[tuple[int, list[str]]]:
    """For a table without a header: each row with its line, under the first separator that gives one like `is_row`."""
    text = read_text(content, name)
    for separator in _SEPARATORS:
        if any(is_row(cells) for _, cells in islice(_rows(text, separator, name), _MOST_TITLE_ROWS)):
            return list(_rows(text, separator, name))
    return []


def fold_name(text: str) -> str:
    """A column's name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", tidy(text)).casefold())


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
