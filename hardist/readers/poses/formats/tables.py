"""Poses in a CSV: wide, with a row for each body in a frame, or long, with a row for each joint."""

import re
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError
from hardist.io.tables import TextTable, read_table
from hardist.readers.poses.formats import cells, clocks
from hardist.readers.poses.formats.columns import Columns, Parts, find_columns, people_side_by_side
from hardist.readers.poses.formats.files import PoseFile, check_size
from hardist.readers.poses.layouts import boneless_layout, built_in_layouts, find_joint, spelling
from hardist.readers.poses.missing import as_confidence

_WANTED = "x and y columns for each joint (nose_x, nose_y...), or the columns frame, joint, x and y"
_OWN_FILE = "Give each recording a file of its own."
_PICTURE = re.compile(r"\d+\.(png|jpe?g|bmp|tiff?|json)$", re.IGNORECASE)
_MOST_NAMES = 1000
"""Joints in a long table, with those of the face and hands that a layout may leave out."""


class _Bodies(NamedTuple):
    """Either kind of table as a row for each body, in the order of the frames."""

    points: np.ndarray
    """(bodies, J, 3 or 4) coordinates and then a score."""
    rows: np.ndarray
    """(bodies,) a row of the table that each is in."""
    names: list[str]


def load(file: PoseFile) -> Tracks:
    with cells.as_clip_error():
        table = read_table(file.read(), file.name, _is_pose_header, _WANTED)
    columns = find_columns(table.header)
    assert columns is not None
    if not table.rows:
        raise ClipError("It has a header but no rows.")
    people, person = _people(table, columns)
    clock = _clock(table, columns, person)
    joins = _joins(table, columns, clock.frame)
    read = _wide if columns.joint is None else _long
    points, rows, names = read(table, columns, clock.frame, person)
    person = None if person is None else person[rows]
    # A layout of the user's own may take the joints of both people as one body.
    if len(people) < 2 and len(names) != file.joints and (several := people_side_by_side(names)):
        owners, names, positions = several
        points = points[:, positions].reshape(-1, len(names), points.shape[-1])
        people, person, rows = tuple(owners), np.tile(np.arange(len(owners)), len(rows)), rows.repeat(len(owners))
    flat = points.shape[-1] == 3 or not np.nan_to_num(points[..., 2]).any()
    return Tracks(
        points[..., : 2 if flat else 3],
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


def _is_pose_header(header: list[str]) -> bool:
    """Whether these folded column names are those of a table of poses, and not, say, of a manifest."""
    return find_columns(header) is not None


def _wide(table: TextTable, columns: Columns, frame: np.ndarray, person: np.ndarray | None) -> _Bodies:
    joints = columns.joints
    if len({"z" in parts for parts in joints.values()}) > 1:
        flat = next(name for name, parts in joints.items() if "z" not in parts)
        raise ClipError(f"Other joints have a z column, and {flat!r} has none. Add it, or remove the others.")
    points = _points(table, list(joints.values()))
    if person is not None:
        own = np.where(person < 0, -1 - np.arange(len(person)), person)
        _refuse_repeats(table, [frame, own], points, f"this person is in this frame twice. {_OWN_FILE}")
    elif (np.diff(frame) < 0).any():
        _refuse_repeats(table, [frame], points, f"this frame came earlier. {_OWN_FILE}")
    order = np.argsort(frame, kind="stable")
    return _Bodies(points[order], order, list(joints))


def _long(table: TextTable, columns: Columns, frame: np.ndarray, person: np.ndarray | None) -> _Bodies:
    assert columns.joint is not None
    points = _points(table, list(columns.joints.values()))[:, 0]
    written, index = cells.distinct(table, columns.joint)
    names: dict[str, str] = {}
    for name in filter(spelling, written):
        names.setdefault(spelling(name), name)
    if not 0 < len(names) <= _MOST_NAMES:
        raise ClipError(f"Its column {table.header[columns.joint]} has {len(names):,} values. It must name the joint.")
    positions = {name: position for position, name in enumerate(names)}
    joint = np.array([positions.get(spelling(name), -1) for name in written])[index]
    if len(nameless := np.flatnonzero((joint < 0) & np.isfinite(points[:, 0]))):
        raise ClipError(f"{table.name}, line {table.lines[nameless[0]]}: it does not say which joint it is.")
    who = np.zeros_like(frame) if person is None else person
    remedy = (
        _OWN_FILE if person is not None else f"If there are several people, add a column called person. {_OWN_FILE}"
    )
    _refuse_repeats(table, [frame, who, joint], points, f"this joint is in this frame twice. {remedy}")
    _, rows, body = np.unique(frame * (who.max() + 2) + who, return_index=True, return_inverse=True)
    check_size(len(rows) * len(names) * points.shape[-1])
    _refuse_misspellings(table, list(names.values()), body, joint)
    bodies = np.full((len(rows), len(names), points.shape[-1]), np.nan)
    bodies[body[joint >= 0], joint[joint >= 0]] = points[joint >= 0]
    return _Bodies(bodies, rows, list(names.values()))


def _refuse_misspellings(table: TextTable, names: list[str], body: np.ndarray, joint: np.ndarray) -> None:
    """A strange name in a few rows is a slip of the hand if it fills the gaps of a usual one."""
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
            line = table.lines[int(np.argmax(joint == rare))]
            raise ClipError(f"{table.name}, line {line}: few rows have the joint {names[rare]!r}. Is it {near[0]!r}?")


def _points(table: TextTable, joints: list[Parts]) -> np.ndarray:
    """(rows, joints, 3 or 4) the coordinates, and then the score or NaN."""
    coordinates = [parts[axis] for parts in joints for axis in "xyz" if axis in parts]
    points = cells.numbers(table, coordinates).reshape(len(table.rows), len(joints), -1)
    scores = np.full((*points.shape[:2], 1), np.nan)
    scored = [joint for joint, parts in enumerate(joints) if "score" in parts]
    scores[:, scored, 0] = cells.numbers(table, [joints[joint]["score"] for joint in scored]) if scored else np.nan
    return np.concatenate([points, scores], axis=-1)


def _people(table: TextTable, columns: Columns) -> tuple[tuple[str, ...], np.ndarray | None]:
    """The people's names, and each row's position among them, which is -1 if it names no one."""
    for column in (columns.track, columns.person, columns.bare_id):
        if column is None:
            continue
        written, index = cells.distinct(table, column)
        # A column called id may also count the rows or the frames.
        if column == columns.bare_id and (2 * len(written) > len(index) or columns.frame is columns.time is None):
            continue
        people = sorted((name for name in written if name.casefold() not in {*cells.BLANK, "-1"}), key=_natural)
        if people:
            positions = {name: position for position, name in enumerate(people)}
            return tuple(people), np.array([positions.get(name, -1) for name in written])[index]
    return (), None


def _natural(name: str) -> tuple[int, str]:
    return len(name), name


def _clock(table: TextTable, columns: Columns, person: np.ndarray | None) -> clocks.FileClock:
    frame = None if columns.frame is None else _frame_numbers(table, columns.frame)
    if columns.time is not None:
        times, in_seconds = cells.times(table, columns.time)
        unit = 1.0 if in_seconds else columns.time_unit
        for row in np.flatnonzero(~np.isfinite(times)):
            cell = table.rows[row][columns.time]
            # Beside frame numbers, a blank or a date in some local form does no harm.
            if frame is None or not (cell.casefold() in cells.BLANK or ":" in cell):
                raise ClipError(f"{table.name}, line {table.lines[row]}: the time is {cell!r}. Give a plain number.")
        if frame is not None:
            return clocks.from_frames_and_times(frame, times, unit)
        return clocks.from_times(times, unit, person)
    if frame is None and columns.joint is not None:
        raise ClipError("It has a row for each joint, but no column called frame or time. Add one.")
    if frame is None and person is not None and person.any():
        raise ClipError("It has several people, but no column called frame or time. Add one.")
    return clocks.FileClock(np.arange(len(table.rows)) if frame is None else frame)


def _frame_numbers(table: TextTable, column: int) -> np.ndarray:
    if _PICTURE.search(table.rows[0][column]):
        return clocks.own_frames(cells.picture_numbers([row[column] for row in table.rows]))
    numbers = cells.numbers(table, [column])[:, 0]
    if len(wrong := np.flatnonzero(~np.isfinite(numbers) | (numbers != np.round(numbers)))):
        line, cell = table.lines[wrong[0]], table.rows[wrong[0]][column]
        raise ClipError(f"{table.name}, line {line}: the frame is {cell!r}. Give a whole number.")
    return clocks.own_frames(numbers)


def _joins(table: TextTable, columns: Columns, frame: np.ndarray) -> tuple[int, ...]:
    """The frames at which a column such as `video` changes. Recordings that share frames cannot be told apart."""
    joins: set[int] = set()
    for column in columns.recordings:
        written, index = cells.distinct(table, column)
        # The pictures of one recording differ only in their last number.
        stems = [_PICTURE.sub("", name.casefold()) for name in written]
        recording = np.unique(stems, return_inverse=True)[1][index]
        named = np.array([bool(name) for name in written])[index]
        spans: dict[int, tuple[int, int]] = {}
        for number, at in zip(recording[named].tolist(), frame[named].tolist(), strict=True):
            first, last = spans.get(number, (at, at))
            spans[number] = min(first, at), max(last, at)
        if len(spans) < 2 or len(spans) == len(np.unique(frame)) == len(set(spans.values())) > 2:
            continue  # One recording, or a column that counts the frames.
        firsts, lasts = np.transpose(sorted(spans.values()))
        if (firsts[1:] <= lasts[:-1]).any():
            raise ClipError(f"Its column {table.header[column]} names {len(spans):,} recordings. {_OWN_FILE}")
        joins.update(firsts[1:].tolist())
    return tuple(sorted(joins))


def _refuse_repeats(table: TextTable, keys: list[np.ndarray], points: np.ndarray, problem: str) -> None:
    """Rows with the same keys must have the same points."""
    _, first, index = np.unique(np.stack(keys, axis=1), axis=0, return_index=True, return_inverse=True)
    flat = np.nan_to_num(points.reshape(len(points), -1))
    if len(differing := np.flatnonzero((flat != flat[first[index.ravel()]]).any(axis=1))):
        raise ClipError(f"{table.name}, line {table.lines[differing[0]]}: {problem}")
