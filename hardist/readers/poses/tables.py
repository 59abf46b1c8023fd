"""Poses in a CSV: wide, with a row for each body in a frame, or long, with a row for each joint."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardist.errors import ClipError, InputError
from hardist.io.tables import TextTable, read_table
from hardist.readers.poses.bodies import MOST_FRAMES, Bodies
from hardist.readers.poses.layouts import MOST_JOINTS, Layout, built_in_layouts, find_joint, spelling

_NUMBERED = "(?:_?(?:id|idx|index|no|nr|num|number))?"
_FRAME = f"(?:frames?|image){_NUMBERED}"
_TIME = "t|(?:frame_?)?time(?:_?stamp)?(?:_?(?:s|sec|seconds|ms|us))?|seconds"
_PERSON = f"(?:person|body|track|tracking|individual|instance|skeleton){_NUMBERED}"
_JOINT = f"(?:joint|landmark|lm|key_?point|kp|body_?part|part|node|point|marker)(?:_?name|{_NUMBERED})|name"
_SCORE = "score|confidence|conf|c|visibility|vis|v|likelihood|probability|prob"
_BLANK = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_WANTED = "x and y columns for each joint (nose_x, nose_y...), or the columns frame, joint, x and y"

_NAMED_ENOUGH = 0.8
"""The share of a layout's joints that a table must name for the rest to count as never found."""
_MOST_NAMES = 1000
"""Joints in a long table, with those of the face and hands that a layout may leave out."""
_MOST_POINTS = 2**25
"""Bodies times joints. A long table may leave nearly all of them out, so its size is no bound."""


def read_pose_table(content: bytes, name: str, layout: Layout | None) -> Bodies:
    """The bodies in a table. Named joints are put in the order of `layout`, or of the built-in one that they fit."""
    try:
        table = read_table(content, name, is_pose_header, _WANTED)
    except InputError as error:
        raise ClipError(str(error)) from None
    if not table.rows:
        raise ClipError("It has a header but no rows.")
    columns = _plain(table.header)
    frame = _frames(table, columns)
    person_column = _find(columns, _PERSON)
    person = None if person_column is None else _distinct(table, person_column)[1]
    wide = _wide_columns(columns)
    rows = _wide(table, wide, frame, person) if len(wide) > 1 else _long(table, columns, frame, person)
    places, count, fitted = _places(rows.names, layout)
    if len(rows.frame) * count > _MOST_POINTS:
        raise ClipError(f"It has {len(rows.frame):,} poses of {count} joints, which is too many. Cut it into parts.")
    joints = np.full((len(rows.frame), count, rows.points.shape[-1]), np.nan, dtype=np.float32)
    used = (rows.joint >= 0) & (places[rows.joint] >= 0)
    for joint in np.flatnonzero(places < 0):
        # A further joint that the layout lacks comes in most frames. One that seldom does is a misspelling.
        if 2 * len(stray := np.flatnonzero(rows.joint == joint)) < len(rows.frame):
            raise ClipError(f"{name}, line {table.lines[stray[0]]}: the layout has no joint {rows.names[joint]!r}.")
    joints[rows.body[used], places[rows.joint[used]]] = rows.points[used]
    return Bodies(joints, rows.frame, int(rows.frame[-1]) + 1, rows.person, fitted)


def is_pose_header(header: list[str]) -> bool:
    """Whether these folded column names are those of a table of poses, and not, say, of a manifest."""
    columns = _plain(header)
    return len(_wide_columns(columns)) > 1 or ({"x", "y"} <= set(columns) and _joint_column(columns) is not None)


@dataclass(frozen=True)
class _Points:
    """Either kind of table: each point's `body` and `joint` (-1 for none), and each body's `frame` and `person`."""

    points: np.ndarray
    body: np.ndarray
    joint: np.ndarray
    names: list[str]
    frame: np.ndarray
    person: np.ndarray | None


def _wide(
    table: TextTable, joints: dict[str, dict[str, int]], frame: np.ndarray | None, person: np.ndarray | None
) -> _Points:
    if len({"z" in parts for parts in joints.values()}) > 1:
        flat = next(name for name, parts in joints.items() if "z" not in parts)
        raise ClipError(f"Other joints have a z column, and {flat!r} has none. Add it, or remove the others.")
    points = _points(table, list(joints.values()))
    if frame is None:
        if person is not None and person.any():
            raise ClipError("It has several people, but no column called frame or time. Add one.")
        frame = np.arange(len(points))
    elif person is not None:
        _refuse_repeats(table, [frame, person], points, "this person is in this frame twice. Remove one row.")
    elif (np.diff(frame) < 0).any():
        _refuse_repeats(table, [frame], points, "this frame came earlier. Give each recording a file of its own.")
    order = np.argsort(frame, kind="stable")
    body, joint = np.divmod(np.arange(len(points) * len(joints)), len(joints))
    flat_points = points[order].reshape(len(body), -1)
    return _Points(flat_points, body, joint, list(joints), frame[order], None if person is None else person[order])


def _long(table: TextTable, columns: list[str], frame: np.ndarray | None, person: np.ndarray | None) -> _Points:
    joint_column = _joint_column(columns)
    if frame is None or joint_column is None:
        raise ClipError("It has a row for each joint, but no column called frame or time. Add one.")
    parts = {part: _find(columns, _SCORE if part == "score" else part) for part in ("x", "y", "z", "score")}
    points = _points(table, [{part: column for part, column in parts.items() if column is not None}])[:, 0]
    written, index = _distinct(table, joint_column)
    names = list(dict.fromkeys(filter(None, map(spelling, written))))
    if not 0 < len(names) <= _MOST_NAMES:
        raise ClipError(f"Its column {table.header[joint_column]} has {len(names):,} values. It must name the joint.")
    joint = np.array([names.index(name) if name else -1 for name in map(spelling, written)])[index]
    if len(nameless := np.flatnonzero((joint < 0) & np.isfinite(points[:, 0]))):
        raise ClipError(f"{table.name}, line {table.lines[nameless[0]]}: it does not say which joint it is.")
    who = np.zeros_like(frame) if person is None else person
    remedy = "Remove one row." if person is not None else "If there are several people, add a column called person."
    _refuse_repeats(table, [frame, who, joint], points, f"this joint is in this frame twice. {remedy}")
    bodies, body = np.unique(np.stack([frame, who], axis=1), axis=0, return_inverse=True)
    return _Points(points, body.ravel(), joint, names, bodies[:, 0], None if person is None else bodies[:, 1])


# Columns


def _plain(header: list[str]) -> list[str]:
    """Names without units in brackets, and with underscores for all other marks."""
    without_units = (re.sub(r"[(\[][a-z]{1,7}[)\]]$", "", name) if len(name) > 3 else name for name in header)
    return [re.sub(r"[\W_]+", "_", name).strip("_") for name in without_units]


def _find(columns: list[str], pattern: str) -> int | None:
    return next((position for position, name in enumerate(columns) if re.fullmatch(pattern, name)), None)


def _joint_column(columns: list[str]) -> int | None:
    named = _find(columns, _JOINT)
    return _find(columns, "id") if named is None else named


def _wide_columns(columns: list[str]) -> dict[str, dict[str, int]]:
    """For each joint, the columns of its x, y and maybe z and score, whether they are named `nose_x` or `x_nose`."""
    part = f"(?P<part>x|y|z|{_SCORE})"
    styles = []
    for pattern in (f"(?P<joint>.+?)_?{part}", f"{part}_?(?P<joint>.+)"):
        joints: dict[str, dict[str, int]] = {}
        for position, name in enumerate(columns):
            if match := re.fullmatch(pattern, name):
                kind = match["part"] if match["part"] in "xyz" else "score"
                joints.setdefault(match["joint"], {})[kind] = position
        styles.append({name: parts for name, parts in joints.items() if {"x", "y"} <= set(parts)})
    return max(styles, key=len)


# Cells


def _numbers(table: TextTable, columns: Sequence[int]) -> np.ndarray:
    """(rows, columns), with NaN for blank cells."""
    numbers = np.empty((len(table.rows), len(columns)))
    marks: dict[str, str] = {}
    for index, (line, row) in enumerate(zip(table.lines, table.rows, strict=True)):
        cells = [row[column] for column in columns]
        try:
            numbers[index] = list(map(float, cells))
        except ValueError:
            numbers[index] = [_number(table, line, table.header[column], row[column]) for column in columns]
        for mark in {".", ","} - set(marks):
            if mark in "".join(cells):
                marks[mark] = f"line {line} has {next(cell for cell in cells if mark in cell)!r}"
    if len(marks) > 1:
        raise ClipError(f"In {table.name}, {marks['.']} and {marks[',']}. Use one decimal mark and no other.")
    return numbers


def _number(table: TextTable, line: int, column: str, cell: str) -> float:
    try:
        return np.nan if cell.casefold() in _BLANK else table.number(cell)
    except ValueError:
        raise ClipError(f"{table.name}, line {line}: {column} is {cell!r}. Give a plain number, or nothing.") from None


def _points(table: TextTable, joints: list[dict[str, int]]) -> np.ndarray:
    """(rows, joints, 2 or 3), with NaN where a joint's score is 0."""
    coordinates = [parts[axis] for parts in joints for axis in "xyz" if axis in parts]
    points = _numbers(table, coordinates).reshape(len(table.rows), len(joints), -1)
    if all("score" in parts for parts in joints):
        lost = _numbers(table, [parts["score"] for parts in joints]) == 0
        if not lost.all():  # Some exporters write the column and never fill it.
            points[lost] = np.nan
    return points[..., :2] if not np.nan_to_num(points[..., 2:]).any() else points


def _distinct(table: TextTable, column: int) -> tuple[list[str], np.ndarray]:
    """A column's values in the order in which they first come, and each row's position among them."""
    positions: dict[str, int] = {}
    values = (row[column].casefold().removesuffix(".0") for row in table.rows)
    index = np.array([positions.setdefault(value, len(positions)) for value in values])
    return list(positions), index


def _frames(table: TextTable, columns: list[str]) -> np.ndarray | None:
    """Each row's frame from 0. Frame numbers may have gaps; times only give the order."""
    if (column := _find(columns, _FRAME)) is None:
        if (column := _find(columns, _TIME)) is None:
            return None
        times, index = _distinct(table, column)
        try:
            return np.unique([table.number(time) for time in times], return_inverse=True)[1][index]
        except ValueError:
            return index
    numbers = _numbers(table, [column])[:, 0]
    if len(wrong := np.flatnonzero(~np.isfinite(numbers) | (numbers != np.round(numbers)))):
        line, cell = table.lines[wrong[0]], table.rows[wrong[0]][column]
        raise ClipError(f"{table.name}, line {line}: the frame is {cell!r}. Give a whole number.")
    if np.ptp(numbers) >= MOST_FRAMES:
        raise ClipError(f"Its frame numbers span more than {MOST_FRAMES:,}. If they are times, call the column time.")
    return (numbers - numbers.min()).astype(int)


def _refuse_repeats(table: TextTable, keys: list[np.ndarray], points: np.ndarray, problem: str) -> None:
    """Rows with the same keys must have the same points."""
    _, first, index = np.unique(np.stack(keys, axis=1), axis=0, return_index=True, return_inverse=True)
    flat = np.nan_to_num(points.reshape(len(points), -1))
    if len(differing := np.flatnonzero((flat != flat[first[index.ravel()]]).any(axis=1))):
        raise ClipError(f"{table.name}, line {table.lines[differing[0]]}: {problem}")


# Joints


def _places(names: list[str], layout: Layout | None) -> tuple[np.ndarray, int, str | None]:
    """Each name's place among the joints or else -1, their number, and the built-in layout that the names show."""
    candidates = [layout] if layout else list(built_in_layouts().values())
    named = [(np.array([_place(name, each) for name in names]), each) for each in candidates]
    places, best = max(named, key=lambda pair: ((pair[0] >= 0).sum(), (pair[0] == np.arange(len(names))).sum()))
    known = places[places >= 0]
    if len(set(known)) < len(known):
        raise ClipError(f"It has the joint {best.joints[np.bincount(known).argmax()]} under two names. Use one.")
    if len(known) == best.stored or (len(known) == len(names) and len(known) >= _NAMED_ENOUGH * best.stored):
        return places, best.stored, None if layout else best.name
    if (numbers := _joint_numbers(names)) is not None:
        from_one = numbers.min() > 0 and any(numbers.max() == each.stored for each in candidates)
        return numbers - from_one, int(numbers.max()) + 1 - from_one, None
    # Other names are taken in the file's order, unless those that are known show that to be wrong.
    same_size = [(found, each) for found, each in named if each.stored == len(names)]
    if same_size and all(((found >= 0) & (found != np.arange(len(names)))).any() for found, _ in same_size):
        found, each = same_size[0]
        raise ClipError(
            f"Its joints are not in the order of {each.name}, which has no joint {names[found.argmin()]!r}. "
            "Rename them, or set skeleton.layout to a TOML file with their names."
        )
    return np.arange(len(names)), len(names), None


def _place(name: str, layout: Layout) -> int:
    position = find_joint(name, layout.joints[: layout.stored])
    return -1 if position is None else position


def _joint_numbers(names: list[str]) -> np.ndarray | None:
    """The numbers in names such as `L0`, `L1`..., if they have nothing else to tell them apart."""
    pieces = [re.split(r"(\d{1,4})", name) for name in names]
    if {len(piece) for piece in pieces} != {3} or len({(piece[0], piece[2]) for piece in pieces}) > 1:
        return None
    numbers = np.array([int(piece[1]) for piece in pieces])
    return numbers if numbers.max() <= MOST_JOINTS and len(set(numbers)) == len(numbers) else None
