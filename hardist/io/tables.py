"""Tables as people save them: any usual separator, decimal commas, titles above the header and empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.workbooks import is_workbook, sheets_as_csv

MOST_BYTES = 256 << 20
"""Of a manifest or an annotation file."""
HEAD_BYTES = 1 << 16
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
        """Give the cells of the first of these columns that the table has, or else empty ones."""
        position = next((self.header.index(name) for name in names if name in self.header), None)
        return [""] * len(self.rows) if position is None else [row[position] for row in self.rows]


def number(text: str) -> float:
    """Read the number in a cell, with a decimal point or a decimal comma. Raises `ValueError` if there is none."""
    return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def seconds(text: str) -> float:
    """Read a time in seconds or as hh:mm:ss.s, with any sign. Raises `ValueError` if the cell holds none.

    Examples
    --------
    >>> seconds("1:02,5"), seconds("3 s")
    (62.5, 3.0)
    """
    try:
        first, *rest = map(number, (re.sub(r"\s*(s|sec)$", "", text) if text.endswith(("s", "c")) else text).split(":"))
    except ValueError:
        first = math.nan
        rest = []
    if len(rest) > 2 or not abs(first) < 1e12 or not all(0 <= field < 60 for field in rest):
        raise ValueError(f"{text!r} is not a time")
    total = abs(first)
    for field in rest:
        total = 60 * total + field
    return round(math.copysign(total, first), 9)


def check_decimals(table: TextTable, columns: Sequence[Sequence[str]]) -> None:
    """Refuse a time such as 1,200 where the file gives reason to read it as thousands, and not as a decimal."""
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
    """Remove the apostrophe that keeps a spreadsheet from running it as a formula."""
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def read_text(content: bytes, name: str) -> str:
    """Decode a file that a user typed."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None


def table_text(content: bytes, name: str) -> str:
    """Give the text of a table's file. A workbook's first sheet is converted to CSV."""
    return next(iter(_sheets(content, name).values()))


def first_lines(content: bytes, name: str) -> bytes:
    """Give enough of a table's file to tell what it holds, without converting all of a workbook."""
    if is_workbook(content):
        return "".join(sheets_as_csv(content, name, _MOST_TITLE_ROWS).values()).encode()
    return content[:HEAD_BYTES]


def first_bytes(url: str) -> bytes:
    """Read enough of a file to tell its format. A workbook's first rows come as CSV."""
    info = storage.file_info(url)
    if not info or info.size > MOST_BYTES:
        return b""
    is_whole = info.size <= HEAD_BYTES or storage.is_web(url) or url.lower().endswith(".xlsx")
    try:
        return first_lines(storage.read_bytes(url, None if is_whole else (0, HEAD_BYTES)), storage.public(url))
    except (OSError, InputError):
        return b""  # Whatever reads the file next says what is wrong with it.


def has_column(head: bytes, *names: str) -> bool:
    """Tell whether a cell in the first lines of a table is one of these folded names."""
    name = "|".join(names).replace("_", "[ _-]")
    text = head[:2048].decode("utf-8-sig", errors="replace")
    return bool(re.search(rf'(?im)^([^\n{{]*[,;\t|\r])?[ "]*({name})[ "]*([,;\t|\r]|$)', text))


def read_table(
    content: bytes,
    name: str,
    is_header: Callable[[list[str]], bool],
    wanted: str = "",
    rename: Callable[[list[str]], list[str]] = list,
) -> TextTable:
    """Read the table under the first row whose folded cells satisfy `is_header`, from text or from a workbook.

    `wanted` describes that row to the user, and `rename` may change its names before they are checked.
    """
    sheets = _sheets(content, name)
    tables = {title: table for title, text in sheets.items() if (table := _find_table(text, name, is_header, rename))}
    if len(tables) > 1:
        first, second, *_ = tables
        raise InputError(f"{name} has such a table on the sheets {first!r} and {second!r}. Save each as its own file.")
    if tables:
        return tables.popitem()[1]
    first = next(iter(sheets.values())).strip().partition("\n")[0].strip()[:80]
    found = f"It begins {first!r}." if first else "It is empty."
    raise InputError(f"{name} has no header row{wanted and ' with '}{wanted}. {found} Add one, or correct it.")


def read_rows(content: bytes, name: str, is_row: Callable[[list[str]], bool]) -> list[tuple[int, list[str]]]:
    """Read a table without a header: each row with its line, under the first separator that gives an `is_row`."""
    text = table_text(content, name)
    for separator in _SEPARATORS:
        if any(is_row(cells) for _, cells in islice(_rows(text, separator, name), _MOST_TITLE_ROWS)):
            return list(_rows(text, separator, name))
    return []


def _sheets(content: bytes, name: str) -> dict[str, str]:
    return (sheets_as_csv(content, name) or {"": ""}) if is_workbook(content) else {"": read_text(content, name)}


def _find_table(
    text: str, name: str, is_header: Callable[[list[str]], bool], rename: Callable[[list[str]], list[str]]
) -> TextTable | None:
    for separator in _SEPARATORS:
        rows, titles = _rows(text, separator, name), list[list[str]]()
        for _, cells in islice(rows, _MOST_TITLE_ROWS):
            if is_header(header := [fold_name(cell) for cell in cells]):
                table = _body(name, header, rename, rows, separator)
                return replace(table, titles=titles, spelt=cells[: len(table.header)])
            titles.append(cells)
    return None


def fold_name(text: str) -> str:
    """Put a column's name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", tidy(text)).casefold())


def tidy(text: str) -> str:
    """Remove the differences that nobody can see: kinds and runs of spaces, and ways to encode an accent."""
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


def _body(
    name: str,
    header: list[str],
    rename: Callable[[list[str]], list[str]],
    rows: Iterator[tuple[int, list[str]]],
    separator: str,
) -> TextTable:
    while not header[-1]:
        header.pop()
    names = rename(header)
    if repeated := [column for column, count in Counter(names).items() if column and count > 1]:
        raise InputError(f"{name} has two columns called {repeated[0]!r}. Remove or rename one.")
    table, width = TextTable(name, names, [], [], separator), len(header)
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
