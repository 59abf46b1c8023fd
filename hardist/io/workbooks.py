"""Excel workbooks as CSV text, so that whatever reads a table reads them too."""

import csv
import io
import warnings
import zipfile
from contextlib import closing
from datetime import time, timedelta
from itertools import islice
from typing import Any

from hardist.errors import InputError

_MOST_UNPACKED = 1 << 30


def is_workbook(content: bytes) -> bool:
    """Tell whether a table's file is an `.xlsx`, which is a ZIP archive, and not text."""
    return content.startswith(b"PK\x03\x04")


def sheets_as_csv(content: bytes, name: str, rows: int | None = None) -> dict[str, str]:
    """Convert each visible sheet that holds anything, or only its first `rows`. A line is a row of the sheet."""
    import openpyxl

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _MOST_UNPACKED:
            raise ValueError(f"it unpacks to over {_MOST_UNPACKED >> 30} GB")
        texts = {}
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles and drop-down lists.
            closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as workbook,
        ):
            for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs state a wrong size.
                text = io.StringIO()
                cells = (map(_as_text, row) for row in islice(sheet.iter_rows(), rows))
                csv.writer(text, lineterminator="\n").writerows(cells)
                texts[sheet.title] = text.getvalue()
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        raise InputError(f"{name} cannot be read as a workbook: {error}. Save it again, or as 'CSV UTF-8'.") from None
    return {title: text for title, text in texts.items() if text.strip(',\n"')}


def _as_text(cell: Any) -> str:
    """Give a cell's value as a CSV file would have it."""
    value = cell.value
    if isinstance(value, time) and "s" not in cell.number_format.lower() and not value.second:
        return f"{value:%H:%M}"  # Excel stores a typed 1:05 as an hour and five minutes, and shows it as typed.
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows: 3 for 3.0, and 0.3 for 0.1 + 0.2.
    return "" if value is None else str(value)
