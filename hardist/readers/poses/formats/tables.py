"""Read poses from a table: wide, with a row for each body in a frame, or long, with a row for each joint."""

import re
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError, InputError
from hardist.io.tables import TextTable, read_table
from hardist.io.workbooks import is_workbook
from hardist.readers.poses.formats.cells import Cells, as_clip_error, line_offset
from hardist.readers.poses.formats.columns import Columns, find_columns, people_side_by_side
from hardist.readers.poses.formats.files import PoseFile, check_size
from hardist.readers.poses.formats.rows import OWN_FILE, index_rows
from hardist.readers.poses.layouts import boneless_layout, built_in_layouts, find_joint, spelling
from hardist.readers.poses.missing import as_confidence

_WANTED = "x and y columns for each joint (nose_x, nose_y...), or the columns frame, joint, x and y"
_MOST_NAMES = 1000
"""Joints in a long table, with those of the face and hands that a layout may leave out."""
_EMPTY_ROW = re.compile(rb"\n(?=[,;\t]+\r?\n)")
_HEAD_LINES = (2, 100)
"""Lines in which the header and one row are looked for: first with no title above them, and then with one."""


class _Bodies(NamedTuple):
    """Either kind of table as a row for each body, in the order of the frames."""

    points: np.ndarray
    """(bodies, J, 3 or 4) coordinates and then a score."""
    rows: np.ndarray
    """(bodies,) a row of the table that each is in."""
    names: list[str]


def load(file: PoseFile) -> Tracks:
    """Read a wide or a long table."""
    cells, columns = read_cells(file.read(), file.name)
    people, person, clock, joins, _ = index_rows(cells, columns)
    if file.is_excerpt:
        is_in_order = columns.frame is not None and not joins and not (np.diff(clock.frame) < 0).any()
        if not is_in_order or columns.joint is not None or len(people) == 1:
            raise ClipError("An excerpt does not show this table's length, joints or people.")
    read = _wide if columns.joint is None else _long
    points, rows, names = read(cells, columns, clock.frame, person)
    person = None if person is None else person[rows]
    # A layout of the user's own may take the joints of both people as one body.
    if len(people) < 2 and len(names) != file.joints and (several := people_side_by_side(names)):
        owners, names, positions = several
        points = points[:, positions].reshape(-1, len(names), points.shape[-1])
        people = tuple(owners)
        person = np.tile(np.arange(len(owners)), len(rows))
        rows = rows.repeat(len(owners))
    has_depth = points.shape[-1] == 4 and bool((np.abs(points[..., 2]) > 0).any())
    return Tracks(
        np.ascontiguousarray(points[..., : 3 if has_depth else 2]),
        clock.frame[rows],
        int(clock.frame.max()) + 1,
        person,
        people,
        as_confidence(points[..., -1]),
        tuple(names),
        clock.fps,
        clock.times,
        tracked=columns.track is not None,
        joins=joins,
    )


def read_head(content: bytes, name: str) -> TextTable | None:
    """Read a table of poses up to its first rows, or give None if the text does not begin like one."""
    for count in _HEAD_LINES:
        with suppress(InputError):
            head = read_table(content[: line_offset(content, count)], name, _is_pose_header)
            if head.rows:
                return head
    return None


def read_cells(content: bytes, name: str) -> tuple[Cells, Columns]:
    """Parse a table of poses, and say which of its columns is which."""
    head = None if is_workbook(content) else read_head(content, name)
    columns = find_columns(tuple(head.header)) if head else None
    if head and columns and not columns.textual:
        # Only the rows count the frames, so a row of empty cells is a frame in which nobody was found.
        content = _EMPTY_ROW.sub(b"\nnan", content)
        head = read_head(content, name)
    if head and columns and (cells := Cells.of_plain_text(content, head, columns.numeric, columns.textual)):
        return cells, columns
    with as_clip_error():
        table = read_table(content, name, _is_pose_header, _WANTED)
    if not table.rows:
        raise ClipError("It has a header but no rows.")
    columns = find_columns(tuple(table.header))
    assert columns is not None
    return Cells.of_table(table, columns.numeric, columns.textual), columns


def _is_pose_header(header: list[str]) -> bool:
    return find_columns(tuple(header)) is not None


def _wide(cells: Cells, columns: Columns, frame: np.ndarray, person: np.ndarray | None) -> _Bodies:
    joints = columns.joints
    if len({"z" in parts for parts in joints.values()}) > 1:
        flat = next(name for name, parts in joints.items() if "z" not in parts)
        raise ClipError(f"Other joints have a z column, and {flat!r} has none. Add it, or remove the others.")
    points = _points(cells, columns)
    is_sorted = not (np.diff(frame) < 0).any()
    if person is not None:
        keys = np.where(person < 0, -1 - np.arange(len(person)), frame * (person.max() + 1) + person)
        _refuse_repeats(cells, keys, points, f"this person is in this frame twice. {OWN_FILE}")
    elif not is_sorted:
        _refuse_repeats(cells, frame, points, f"this frame came earlier. {OWN_FILE}")
    order = np.argsort(frame, kind="stable")
    return _Bodies(points if is_sorted else points[order], order, list(joints))


def _long(cells: Cells, columns: Columns, frame: np.ndarray, person: np.ndarray | None) -> _Bodies:
    points = _points(cells, columns)[:, 0]
    names, joint = _joints_of_rows(cells, columns)
    nameless = np.flatnonzero((joint < 0) & np.isfinite(points[:, 0]))
    if len(nameless):
        raise ClipError(f"{cells.where(nameless[0])}: it does not say which joint it is.")
    remedy = OWN_FILE if person is not None else f"If there are several people, add a column called person. {OWN_FILE}"
    body_keys = frame if person is None else frame * (person.max() + 2) + person
    joint_keys = body_keys * (len(names) + 1) + joint
    _refuse_repeats(cells, joint_keys, points, f"this joint is in this frame twice. {remedy}")
    _, rows, body = np.unique(body_keys, return_index=True, return_inverse=True)
    check_size(len(rows) * len(names) * points.shape[-1])
    _refuse_misspellings(cells, names, body, joint)
    bodies = np.full((len(rows), len(names), points.shape[-1]), np.nan, np.float32)
    bodies[body[joint >= 0], joint[joint >= 0]] = points[joint >= 0]
    return _Bodies(bodies, rows, names)


def _joints_of_rows(cells: Cells, columns: Columns) -> tuple[list[str], np.ndarray]:
    """List the joints of a long table, and give each row's position among them, or -1."""
    assert columns.joint is not None
    written, index = cells.distinct(columns.joint)
    if columns.joint_set is not None:
        sets, set_index = cells.distinct(columns.joint_set)
        if len(sets) > 1 and "pose" in map(str.casefold, sets):  # Body, face and hands each count from 0.
            pairs, index = np.unique(set_index * len(written) + index, return_inverse=True)
            written = [f"{sets[pair // len(written)]}_{written[pair % len(written)]}" for pair in pairs]
    names: dict[str, str] = {}
    for name in filter(spelling, written):
        names.setdefault(spelling(name), name)
    if not 0 < len(names) <= _MOST_NAMES:
        raise ClipError(f"Its column {cells.header[columns.joint]} has {len(names):,} values. It must name the joint.")
    positions = {name: position for position, name in enumerate(names)}
    return list(names.values()), np.array([positions.get(spelling(name), -1) for name in written])[index]


def _refuse_misspellings(cells: Cells, names: list[str], body: np.ndarray, joint: np.ndarray) -> None:
    """Refuse a strange name in a few rows that fills the gaps of a usual one, since it is a typing error."""
    present = np.zeros((body.max() + 1, len(names) + 1), dtype=bool)
    present[body, joint] = True
    present = present[:, :-1][present[:, :-1].any(axis=1)]
    usual = 2 * present.sum(axis=0) > len(present)
    for rare in np.flatnonzero(~usual):
        if any(find_joint(names[rare], layout.joints) is not None for layout in built_in_layouts().values()):
            continue
        absent = np.flatnonzero(usual & ~present[present[:, rare]].any(axis=0))
        meant = [names[other] for other in absent if boneless_layout([names[rare], names[other]]).mirror == (0, 1)]
        filling = [name for name in meant if (present[:, rare] | present[:, names.index(name)]).all()]
        if near := get_close_matches(names[rare], meant, 1, 0.75) or filling:
            where = cells.where(int(np.argmax(joint == rare)))
            raise ClipError(f"{where}: few rows have the joint {names[rare]!r}. Is it {near[0]!r}?")


def _points(cells: Cells, columns: Columns) -> np.ndarray:
    """Gather (rows, joints, 3 or 4) coordinates, followed by the score or NaN."""
    joints = list(columns.joints.values())
    wanted = ("x", "y", "z", "score") if "z" in joints[0] else ("x", "y", "score")
    points = cells.stacked([parts.get(part) for parts in joints for part in wanted])
    return points.reshape(cells.count, len(joints), len(wanted))


def _refuse_repeats(cells: Cells, keys: np.ndarray, points: np.ndarray, problem: str) -> None:
    """Refuse rows that have the same key and different points."""
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    earlier, later = order[repeats], order[repeats + 1]
    differs = np.nan_to_num(points[earlier]) != np.nan_to_num(points[later])
    differing = later[differs.any(axis=tuple(range(1, points.ndim)))]
    if len(differing):
        raise ClipError(f"{cells.where(differing.min())}: {problem}")
