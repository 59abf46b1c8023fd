"""DeepLabCut's tables, as CSV or as pandas' HDF5: a column for each individual, body part and coordinate."""

import csv
import io
import pickletools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.io.tables import TextTable, read_text, tidy
from hardist.readers.poses.formats import cells, hdf5
from hardist.readers.poses.formats.clocks import own_frames
from hardist.readers.poses.formats.files import PoseFile, check_size
from hardist.readers.poses.missing import as_confidence

Column = tuple[str, ...]
"""The scorer, the individual if there are several, the body part, and x, y, z or likelihood."""

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")
_COORDS = ("x", "y", "z", "likelihood")
_SCENERY = "single"
"""The individual that holds the points which belong to no animal, such as the corners of the cage."""


def load_csv(file: PoseFile) -> Tracks | None:
    content = file.read()
    if not (level := re.search(rb'(?i)bodyparts[" ]*([,;\t|])[^\r\n]*[\r\n]\W*coords\b', content[: 2**20])):
        return None
    separator = level[1].decode()
    with cells.as_clip_error():
        reader = csv.reader(io.StringIO(read_text(content, file.name), newline=""), delimiter=separator)
        rows = [(reader.line_num, row) for written in reader if any(row := [cell.strip() for cell in written])]
    kinds = [row[0].casefold() for _, row in rows]
    if "coords" not in kinds:
        return None
    start = kinds.index("coords") + 1
    levels = [row for (_, row), kind in zip(rows[:start], kinds, strict=False) if kind in _LEVELS[1:]]
    used = [position for position, coordinate in enumerate(levels[-1]) if coordinate.casefold() in _COORDS]
    body = [(line, row) for (line, row), kind in zip(rows[start:], kinds[start:], strict=True) if kind not in _LEVELS]
    body = [(line, row) for line, row in body if not row[0].startswith("#")]
    if not body or not used:
        raise ClipError("It has a header but no rows.")
    for line, row in rows[start - len(levels) : start] + body:
        if len(row) <= used[-1] or any(row[len(levels[-1]) :]):
            raise ClipError(f"{file.name}, line {line}: {len(row)} cells, and not {len(levels[-1])}. Is it cut short?")
    columns = [("", *(row[position] for row in levels)) for position in used]
    header = [""] * used[0] + [" ".join(column[1:]) for column in columns]
    table = TextTable(file.name, header, [row for _, row in body], [line for line, _ in body], separator)
    index = ["/".join(row[: used[0]]) for row in table.rows]
    return _tracks(columns, cells.numbers(table, used), cells.picture_numbers(index))


def load_hdf5(file: PoseFile) -> Tracks | None:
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
        numbers = index if index.dtype.kind == "i" else cells.picture_numbers([*map(hdf5.text, index)])
        return _tracks(columns, values, numbers)


def _appendable(group: Any) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """The columns, values and index of pandas' table format, in which DeepLabCut saves its predictions."""
    table = hdf5.array(group, "table")
    blocks = [name for name in table.dtype.names or () if name.startswith("values_block")]
    columns = [column for block in blocks for column in _tuples_in(group["table"].attrs[f"{block}_kind"])]
    return columns, np.hstack([table[block] for block in blocks]), table["index"]


def _fixed(group: Any) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """The same of pandas' fixed format, which `to_hdf` writes by default."""

    def entries(key: str) -> list[Column]:
        count = int(group.attrs[f"{key}_nlevels"])
        levels = [hdf5.array(group, f"{key}_level{n}")[hdf5.array(group, f"{key}_label{n}")] for n in range(count)]
        return [tuple(map(hdf5.text, entry)) for entry in zip(*levels, strict=True)]

    blocks = range(int(group.attrs["nblocks"]))
    columns = [column for block in blocks for column in entries(f"block{block}_items")]
    values = np.hstack([hdf5.array(group, f"block{block}_values") for block in blocks])
    plain = hdf5.member(group, "axis1") is not None
    return columns, values, hdf5.array(group, "axis1") if plain else np.array([*map("/".join, entries("axis1"))])


def _tuples_in(pickled: bytes) -> list[Column]:
    """The tuples of text in a pickled list of them. Its instructions are only parsed: nothing is unpickled."""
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


def _tracks(columns: Sequence[Column], values: np.ndarray, numbers: np.ndarray) -> Tracks:
    """From (frames, columns) values."""
    if len(columns) != values.shape[1] or {len(column) for column in columns} not in ({3}, {4}):
        raise ClipError("Its columns are not DeepLabCut's: scorer, bodyparts and coords, with or without individuals.")
    distinct, order, repeats = np.unique(numbers, return_index=True, return_counts=True)
    if repeats.max() > 1:
        raise ClipError(f"It has frame {distinct[repeats.argmax()]} twice. Give each recording a file of its own.")
    keys = [(tidy(own[1]) if len(own) == 4 else "0", tidy(own[-2]), own[-1].casefold()) for own in columns]
    if len(set(keys)) < len(keys):
        raise ClipError("It has a body part's coordinates twice, as from two scorers. Keep those of one.")
    people = [name for name in dict.fromkeys(key[0] for key in keys) if name != _SCENERY] or [_SCENERY]
    names = list(dict.fromkeys(part for who, part, _ in keys if who in people))
    if lacking := sorted({(who, part, axis) for who, part, _ in keys for axis in "xy"} - set(keys)):
        raise ClipError(f"The body part {lacking[0][1]!r} has no {lacking[0][2]}. Add that column, or mend its name.")
    has_depth = any(coordinate == "z" for _, _, coordinate in keys)
    coordinates = ["x", "y", *(["z"] if has_depth else []), "likelihood"]

    check_size(len(values) * len(people) * len(names) * len(coordinates))
    points = np.full((len(values), len(people), len(names), len(coordinates)), np.nan, dtype=np.float32)
    for position, (who, part, coordinate) in enumerate(keys):
        if who in people and coordinate in coordinates:
            points[:, people.index(who), names.index(part), coordinates.index(coordinate)] = values[order, position]
    frame = own_frames(distinct)
    tracks = Tracks.of_array(points[..., :-1], joint_names=names, up=None if has_depth else "-y")
    confidence = as_confidence(points[..., -1].reshape(-1, len(names)))
    return replace(
        tracks, frame=frame[tracks.frame], frames=int(frame[-1]) + 1, people=tuple(people), confidence=confidence
    )
