"""Read DeepLabCut's tables, as CSV or as pandas' HDF5: a column for each individual, body part and coordinate."""

import csv
import io
import pickletools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.io.tables import TextTable, read_text, table_text, tidy
from hardist.io.workbooks import is_workbook
from hardist.readers.poses.formats import hdf5
from hardist.readers.poses.formats.cells import Cells, as_clip_error, line_offset, picture_numbers
from hardist.readers.poses.formats.clocks import own_frames
from hardist.readers.poses.formats.files import PoseFile, check_size
from hardist.readers.poses.missing import as_confidence

Column = tuple[str, ...]
"""The scorer, the individual if there are several, the body part, and x, y, z or likelihood."""
Gather = Callable[[Sequence[int | None]], np.ndarray]
"""Gives the columns at these positions as (frames, columns) float32, with NaN for None."""

_NOT_DEEPLABCUT = "Its columns are not DeepLabCut's: scorer, bodyparts and coords, with or without individuals."
_WRONG_HEADER = "Its header is not whole. The rows of DeepLabCut's begin with scorer, bodyparts and coords."
_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_COORDS = ("x", "y", "z", "likelihood")
_SCENERY = "single"
"""The individual that holds the points which belong to no animal, such as the corners of the cage."""


def load_csv(file: PoseFile) -> Tracks | None:
    """Read DeepLabCut's CSV, or give None for another table."""
    content = file.read()
    if is_workbook(content):
        content = _sheet_as_csv(content, file.name)
    if not (level := re.search(rb'(?i)bodyparts[" ]*([,;\t|])[^\r\n]*[\r\n]\W*coords\b', content[: 2**20])):
        if re.search(rb"(?im)^.*([,;\t]x[,;\t]y[,;\t]likelihood){2}", content[:4096]):
            raise ClipError(_WRONG_HEADER)
        return None
    separator = level[1].decode()
    head_lines = len(content[: level.end()].splitlines()) + 2  # With a row of data, and a blank line before it.
    columns, used, head = _split_cells(content[: line_offset(content, head_lines)], file.name, separator)
    cells = Cells.of_plain_text(content, head, used, range(used[0])) if head.rows and used else None
    if cells is None:
        columns, used, table = _split_cells(content, file.name, separator)
        if not table.rows or not used:
            raise ClipError("It has a header but no rows.")
        cells = Cells.of_table(table, used, range(used[0]))

    def gather(positions: Sequence[int | None]) -> np.ndarray:
        return cells.stacked([None if position is None else used[position] for position in positions])

    return _tracks(columns, gather, _frame_numbers(cells, used[0]))


def _sheet_as_csv(workbook: bytes, name: str) -> bytes:
    """Convert a workbook to rows of equal length. Its own rows end at their last cell that is filled in."""
    with as_clip_error():
        lines = table_text(workbook, name).splitlines()
    commas = max((line.count(",") for line in lines), default=0)
    return "\n".join(line + "," * (commas - line.count(",")) for line in lines).encode()


def _split_cells(content: bytes, name: str, separator: str) -> tuple[list[Column], list[int], TextTable]:
    """Split the text into the columns of coordinates, their positions, and the rows under the header."""
    with as_clip_error():
        reader = csv.reader(io.StringIO(read_text(content, name), newline=""), delimiter=separator)
        rows = [(reader.line_num, row) for written in reader if any(row := [cell.strip() for cell in written])]
    kinds = [row[0].casefold() for _, row in rows]
    if "coords" not in kinds:
        raise ClipError(_WRONG_HEADER)
    start = kinds.index("coords") + 1
    header_rows = [numbered for numbered, kind in zip(rows[:start], kinds, strict=False) if kind in _LEVELS[1:]]
    levels = [row for _, row in header_rows]
    width = len(levels[-1])
    used = [position for position, coordinate in enumerate(levels[-1]) if coordinate.casefold() in _COORDS]
    body = [(line, row) for (line, row), kind in zip(rows[start:], kinds[start:], strict=True) if kind not in _LEVELS]
    body = [(line, row) for line, row in body if not row[0].startswith("#")]
    for line, row in header_rows + body:
        if len(row) <= max(used, default=0) or any(row[width:]):
            raise ClipError(f"{name}, line {line}: {len(row)} cells, and not {width}. Is it cut short?")
    # In a spreadsheet, a name stands only in the first of its merged cells.
    for row in levels:
        for position in used:
            row[position] = row[position] or row[position - 1]
    columns = [("", *(row[position] for row in levels)) for position in used]
    titles = {position: " ".join(column[1:]) for position, column in zip(used, columns, strict=True)}
    header = [titles.get(position, "") for position in range(width)]
    return columns, used, TextTable(name, header, [row for _, row in body], [line for line, _ in body], separator)


def _frame_numbers(cells: Cells, index_columns: int) -> np.ndarray:
    """Read the first columns, which hold a frame's number, or the parts of its picture's path."""
    numbers = cells.plain_numbers(0) if index_columns == 1 else None
    if numbers is not None and (np.abs(numbers) < 1e15).all() and (numbers == np.round(numbers)).all():
        return numbers.astype(np.int64)
    return picture_numbers(["/".join(parts) for parts in zip(*map(cells.text, range(index_columns)), strict=True)])


def load_hdf5(file: PoseFile) -> Tracks | None:
    """Read a table that pandas saved, or give None for another HDF5 file."""
    with hdf5.opened(file) as root:
        groups = [group for name in root if (group := hdf5.member(root, name)) and "pandas_type" in group.attrs]
        if not groups:
            return None
        if len(groups) > 1:
            raise ClipError(f"It holds {len(groups)} tables. Give each recording a file of its own.")
        read = _appendable if hdf5.member(groups[0], "table") is not None else _fixed
        columns, values, index = read(groups[0])
        if not len(index):
            raise ClipError("It has no frames.")
        if len(columns) != values.shape[1]:
            raise ClipError(_NOT_DEEPLABCUT)
        numbers = index if index.dtype.kind == "i" else picture_numbers([*map(hdf5.text, index)])
        return _tracks(columns, partial(_gather, values), numbers)


def _gather(values: np.ndarray, positions: Sequence[int | None]) -> np.ndarray:
    gathered = values.take([position or 0 for position in positions], axis=1)
    gathered[:, [position is None for position in positions]] = np.nan
    return gathered


def _appendable(group: Any) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """Read the columns, values and index of pandas' table format, in which DeepLabCut saves its predictions."""
    table = hdf5.array(group, "table")
    blocks = [name for name in table.dtype.names or () if name.startswith("values_block")]
    columns = [column for block in blocks for column in _tuples_in(group["table"].attrs[f"{block}_kind"])]
    return columns, np.hstack([table[block] for block in blocks], dtype=np.float32), table["index"]


def _fixed(group: Any) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """Read the same of pandas' fixed format, which `to_hdf` writes by default."""

    def entries(key: str) -> list[Column]:
        count = int(group.attrs[f"{key}_nlevels"])
        levels = [hdf5.array(group, f"{key}_level{n}")[hdf5.array(group, f"{key}_label{n}")] for n in range(count)]
        return [tuple(map(hdf5.text, entry)) for entry in zip(*levels, strict=True)]

    blocks = range(int(group.attrs["nblocks"]))
    columns = [column for block in blocks for column in entries(f"block{block}_items")]
    values = np.hstack([hdf5.array(group, f"block{block}_values") for block in blocks], dtype=np.float32)
    plain = hdf5.member(group, "axis1") is not None
    return columns, values, hdf5.array(group, "axis1") if plain else np.array([*map("/".join, entries("axis1"))])


def _tuples_in(pickled: bytes) -> list[Column]:
    """Extract the tuples of text from a pickled list. Its instructions are only parsed: nothing is unpickled."""
    tuples: list[Column] = []
    words: list[str] = []
    memo: dict[Any, str] = {}
    for opcode, argument, _ in pickletools.genops(bytes(pickled)):
        match opcode.name:
            case "UNICODE" | "STRING" | "INT":
                words.append(str(argument))
            case "GET":
                words.append(memo[argument])
            case "PUT" if words:
                memo[argument] = words[-1]
            case "TUPLE":
                tuples.append(tuple(words))
                words = []
            case "MARK" | "LIST" | "APPEND" | "PUT" | "STOP":
                pass
            case _:
                raise ClipError("Its column names are pickled objects, which hardist does not load. Give the CSV.")
    return tuples


def _tracks(columns: Sequence[Column], gather: Gather, numbers: np.ndarray) -> Tracks:
    """Arrange the columns by individual and body part. `numbers` are the rows' frames."""
    if {len(column) for column in columns} not in ({3}, {4}):
        raise ClipError(_NOT_DEEPLABCUT)
    keys = [
        (tidy(column[1]) if len(column) == 4 else "0", tidy(column[-2]), column[-1].casefold()) for column in columns
    ]
    positions = {key: position for position, key in enumerate(keys)}
    if len(positions) < len(keys):
        raise ClipError("It has a body part's coordinates twice, as from two scorers. Keep those of one.")
    people = [name for name in dict.fromkeys(key[0] for key in keys) if name != _SCENERY] or [_SCENERY]
    names = list(dict.fromkeys(part for who, part, _ in keys if who in people))
    if lacking := sorted({(who, part, axis) for who, part, _ in keys for axis in "xy"} - set(keys)):
        raise ClipError(f"The body part {lacking[0][1]!r} has no {lacking[0][2]}. Add that column, or mend its name.")
    axes = "xyz" if any(coordinate == "z" for _, _, coordinate in keys) else "xy"
    check_size(len(numbers) * len(people) * len(names) * (len(axes) + 1))

    points = gather([positions.get((who, part, axis)) for who in people for part in names for axis in axes])
    scores = gather([positions.get((who, part, "likelihood")) for who in people for part in names])
    if not (np.diff(numbers) > 0).all():
        numbers, order, repeats = np.unique(numbers, return_index=True, return_counts=True)
        if repeats.max() > 1:
            raise ClipError(f"It has frame {numbers[repeats.argmax()]} twice. Give each recording a file of its own.")
        points, scores = points[order], scores[order]
    frame = own_frames(numbers)
    points = points.reshape(len(frame), len(people), len(names), len(axes))
    tracks = Tracks.of_array(points, joint_names=names, up=None if "z" in axes else "-y")
    confidence = as_confidence(scores.reshape(-1, len(names)))
    return replace(
        tracks, frame=frame[tracks.frame], frames=int(frame[-1]) + 1, people=tuple(people), confidence=confidence
    )
