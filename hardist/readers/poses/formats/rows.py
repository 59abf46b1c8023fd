"""Work out whom each row of a table of poses shows, in which frame, and in which recording."""

import re
from typing import NamedTuple

import numpy as np

from hardist.errors import ClipError
from hardist.readers.poses.formats import clocks
from hardist.readers.poses.formats.cells import BLANK, Cells, picture_numbers
from hardist.readers.poses.formats.columns import Columns
from hardist.readers.poses.geometry import distance_in_bodies
from hardist.readers.poses.missing import without_placeholders

OWN_FILE = "Give each recording a file of its own."
_SAME_BODY = 0.1
"""The share of its size that a body typically moves, at most, from one frame to the next."""
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}
_PICTURE = re.compile(r"\d+\.(png|jpe?g|bmp|tiff?|json)$", re.IGNORECASE)


class Rows(NamedTuple):
    people: tuple[str, ...]
    person: np.ndarray | None
    """(rows,) positions in `people`, or -1 where a row names no one."""
    clock: clocks.FileClock
    joins: tuple[int, ...]
    """The frames at which another recording begins."""
    group_column: int | None = None
    """In a table of many labelled takes, the column that says who was filmed, or else in which recording."""


def index_rows(cells: Cells, columns: Columns) -> Rows:
    """Give each row its person and its frame."""
    if columns.label is not None and len(cells.distinct(columns.label)[0]) > 1:
        return _labelled_takes(cells, columns)
    people, person = _people(cells, columns, [columns.track, columns.person, columns.bare_id])
    clock = _clock(cells, columns, person)
    return Rows(people, person, clock, _joins(cells, columns.recordings, clock.frame))


def _labelled_takes(cells: Cells, columns: Columns) -> Rows:
    """Index a table with several labels. It may hold many takes that each count from 0: those are put end to end."""
    stamps = _stamps(cells, columns)
    steps = np.diff(stamps)
    recordings = [column for column in columns.recordings if _recording_numbers(cells, column).any()]
    identities = [columns.track, columns.person, columns.bare_id]
    # Subjects who never share a frame were filmed one after another.
    if columns.subject is not None and not np.diff(cells.distinct(columns.subject)[1])[steps == 0].any():
        recordings.insert(0, columns.subject)
        identities = [column for column in identities if column != columns.subject]
    people, person = _people(cells, columns, identities)
    group_column = recordings[0] if recordings else None

    begins = np.zeros(len(steps), bool)
    for column in recordings:
        begins |= np.diff(_recording_numbers(cells, column)) != 0
    if len(people) < 2 and columns.joint is None:  # Otherwise the rows may be sorted by person or by joint.
        begins |= steps < 0
    if not (steps[begins] <= 0).any() or begins.mean() > 0.25:
        clock = _clock(cells, columns, person)
        return Rows(people, person, clock, _joins(cells, recordings, clock.frame), group_column)

    frames, starts = [], [0]
    for take in np.split(stamps, np.flatnonzero(begins) + 1):
        within = np.unique(take, return_inverse=True)[1] if columns.frame is None else take - take.min()
        frames.append(starts[-1] + within)
        starts.append(int(frames[-1].max()) + 1)
    clock = clocks.FileClock(clocks.own_frames(np.concatenate(frames)))
    return Rows(people, person, clock, tuple(starts[1:-1]), group_column)


def _stamps(cells: Cells, columns: Columns) -> np.ndarray:
    """Give (rows,) numbers that rise within a recording: the frames, or else the times, or else the rows' positions."""
    if columns.frame is not None:
        return _frame_numbers(cells, columns.frame)
    return np.arange(cells.count) if columns.time is None else _times(cells, columns.time, required=True)[0]


def _people(cells: Cells, columns: Columns, candidates: list[int | None]) -> tuple[tuple[str, ...], np.ndarray | None]:
    """Read the names in the first of these columns that has any, and each row's position among them."""
    for column in candidates:
        if column is None:
            continue
        written, index = cells.distinct(column)
        # A column called id may also count the rows or the frames.
        if column == columns.bare_id and (2 * len(written) > len(index) or columns.frame is columns.time is None):
            continue
        if totals := [position for position, name in enumerate(written) if name.casefold() in _SUMMARIES]:
            raise ClipError(f"{cells.where(int(np.argmax(index == totals[0])))}: it sums up other rows. Remove it.")
        names = [name for name in written if name.casefold() not in {*BLANK, "-1"}]
        if people := sorted(names, key=lambda name: (len(name), name)):
            positions = {name: position for position, name in enumerate(people)}
            return tuple(people), np.array([positions.get(name, -1) for name in written])[index]
    return (), None


def _clock(cells: Cells, columns: Columns, person: np.ndarray | None) -> clocks.FileClock:
    frame = None if columns.frame is None else _frame_numbers(cells, columns.frame)
    if columns.time is not None:
        times, in_seconds = _times(cells, columns.time, required=frame is None)
        unit = 1.0 if in_seconds else columns.time_unit
        if frame is None and person is None and _has_coarse_times(cells, columns, times):
            frame = np.arange(cells.count)
        if frame is not None:
            return clocks.from_frames_and_times(frame, times, unit)
        return clocks.from_times(times, unit, person)
    if frame is None and columns.joint is not None:
        raise ClipError("It has a row for each joint, but no column called frame or time. Add one.")
    if frame is None and person is not None and person.any():
        raise ClipError("It has several people, but no column called frame or time. Add one.")
    return clocks.FileClock(np.arange(cells.count) if frame is None else frame)


def _has_coarse_times(cells: Cells, columns: Columns, times: np.ndarray) -> bool:
    """Tell whether rows that share a time are one body under rounded time stamps, and not several people."""
    steps = np.diff(times)
    repeats = np.flatnonzero(steps == 0)
    if columns.joint is not None or not len(repeats) or (steps < 0).any():
        return False
    points = cells.stacked([parts[axis] for parts in columns.joints.values() for axis in "xy"])
    poses = without_placeholders(points.reshape(cells.count, -1, 2))
    return bool(np.median(distance_in_bodies(poses[repeats], poses[repeats + 1])) < _SAME_BODY)


def _times(cells: Cells, column: int, *, required: bool) -> tuple[np.ndarray, bool]:
    times, in_seconds = cells.times(column)
    for row in np.flatnonzero(~np.isfinite(times)).tolist():
        cell = cells.cell(row, column)
        # Beside frame numbers, a blank or a date in some local form does no harm.
        if required or not (cell.casefold() in BLANK or ":" in cell):
            raise ClipError(f"{cells.where(row)}: the time is {cell!r}. Give a plain number.")
    return times, in_seconds


def _frame_numbers(cells: Cells, column: int) -> np.ndarray:
    if _PICTURE.search(cells.cell(0, column)):
        return clocks.own_frames(picture_numbers(cells.text(column)))
    numbers = cells.numbers(column)
    wrong = np.flatnonzero(~np.isfinite(numbers) | (numbers != np.round(numbers)))
    if len(wrong):
        raise ClipError(f"{cells.where(wrong[0])}: the frame is {cells.cell(wrong[0], column)!r}. Give a whole number.")
    return clocks.own_frames(numbers)


def _recording_numbers(cells: Cells, column: int) -> np.ndarray:
    """Number the recordings that a column such as `video` names, with -1 for a blank cell."""
    written, index = cells.distinct(column)
    # The pictures of one recording differ only in their last number.
    stems = [_PICTURE.sub("", name.casefold()) for name in written]
    numbers = np.where([bool(name) for name in written], np.unique(stems, return_inverse=True)[1], -1)
    return np.asarray(numbers[index])


def _joins(cells: Cells, columns: list[int], frame: np.ndarray) -> tuple[int, ...]:
    """Find the frames at which a column such as `video` changes. Recordings that share frames are refused."""
    joins: set[int] = set()
    for column in columns:
        recording = _recording_numbers(cells, column)
        named = np.flatnonzero(recording >= 0)
        named = named[np.argsort(recording[named], kind="stable")]
        starts = np.flatnonzero(np.diff(recording[named], prepend=-1))
        if len(starts) < 2:
            continue
        firsts, lasts = np.minimum.reduceat(frame[named], starts), np.maximum.reduceat(frame[named], starts)
        if len(starts) == len(np.unique(frame)) == len(np.unique(firsts)) > 2:
            continue  # The column counts the frames.
        order = np.argsort(firsts)
        if (firsts[order[1:]] <= lasts[order[:-1]]).any():
            raise ClipError(f"Its column {cells.header[column]} names {len(starts):,} recordings. {OWN_FILE}")
        joins.update(firsts[order[1:]].tolist())
    return tuple(sorted(joins))
