"""A user's corrections of who is who: the table `NAME.people.csv` beside the video `NAME.mp4`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hardist.core.tracks import Tracks
from hardist.errors import ClipError, InputError, suggest
from hardist.io import tables
from hardist.vision.boxes import body_boxes, iou

_ACTIONS = ("join", "swap")
_COLUMNS = ("action", "person", "other", "time")
_SAME_PLACE = 0.2
"""The IoU from which two numbers in one frame may be one person."""
_MOST_SECONDS_APART = 1.0


class Correction(NamedTuple):
    """From `time` on, `other` is called `person`. In a swap, `person` is also called `other`."""

    action: str
    person: str
    other: str
    time: float
    """In seconds."""


def read_corrections(content: bytes, name: str) -> tuple[Correction, ...]:
    """Read a table of corrections, or raise an `InputError` that names the line.

    Examples
    --------
    >>> read_corrections(b"action,person,other,time\\nswap,1,2,1:02.5", "a.people.csv")
    (Correction(action='swap', person='1', other='2', time=62.5),)
    """
    table = tables.read_table(content, name, lambda header: set(_COLUMNS[:3]) <= set(header), ", ".join(_COLUMNS))
    if "time" not in table.header:
        raise InputError(f"{name} has no column 'time'. Add it, with the second from which each row holds.")
    tables.check_decimals(table, [table.column("time")])
    corrections = []
    for line, action, person, other, time in zip(table.lines, *map(table.column, _COLUMNS), strict=True):
        try:
            corrections.append(_correction(tables.tidy(action).casefold(), person, other, tables.tidy(time)))
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}") from None
    return tuple(corrections)


def _correction(action: str, person: str, other: str, time: str) -> Correction:
    if action not in _ACTIONS:
        raise ValueError(f"{action!r} is not an action. {suggest(action, _ACTIONS)}")
    if _number(person) == _number(other):
        raise ValueError("it names one person twice. Give two numbers.")
    if action == "swap" and not time:
        raise ValueError("a swap needs a time. Give the second from which the two have each other's numbers.")
    try:
        return Correction(action, _number(person), _number(other), tables.seconds(time) if time else 0)
    except ValueError:
        raise ValueError(f"{time!r} is not a time. Give seconds, or h:mm:ss.") from None


def _number(cell: str) -> str:
    digits = tables.tidy(cell).casefold().removeprefix("person").strip().removesuffix(".0").removesuffix(",0")
    if not digits.isdecimal():
        raise ValueError(f"{cell!r} is not a person's number. `hardist poses --video` shows the numbers.")
    return str(int(digits))


def corrected(tracks: Tracks, corrections: Sequence[Correction]) -> Tracks:
    """Apply corrections to a whole video's tracks, each to the result of those before it. Other numbers stay."""
    if not corrections:
        return tracks
    assert tracks.person is not None and tracks.clock
    clock, positions = tracks.clock, {name: position for position, name in enumerate(tracks.people)}
    for correction in corrections:
        described = f"Its table of people cannot {correction.action} {correction.person} and {correction.other}"
        if unknown := [name for name in (correction.person, correction.other) if name not in positions]:
            raise ClipError(f"{described}: nobody has the number {unknown[0]}. Correct that row")
        first, second = positions[correction.person], positions[correction.other]
        is_later = tracks.frame >= clock.nearest_frames(correction.time)
        is_first, is_second = is_later & (tracks.person == first), is_later & (tracks.person == second)
        if not (is_second.any() or (correction.action == "swap" and is_first.any())):
            raise ClipError(
                f"{described}: {correction.other} is not seen after {correction.time:g} s. Correct that row"
            )
        person = np.where(is_second, first, tracks.person)
        if correction.action == "swap":
            tracks = replace(tracks, person=np.where(is_first, second, person))
            continue
        twice, seconds_apart = _rows_of_both(tracks, np.flatnonzero(is_first), np.flatnonzero(is_second))
        if seconds_apart > _MOST_SECONDS_APART:
            raise ClipError(f"{described}: they are seen apart for {seconds_apart:.0f} s. Give a later time, or a swap")
        tracks = replace(tracks, person=person).take(np.delete(np.arange(len(person)), twice))
        if second not in person:  # Later rows may still call them by either number.
            positions = {name: first if position == second else position for name, position in positions.items()}
    remaining, person = np.unique(np.asarray(tracks.person), return_inverse=True)
    return replace(tracks, person=person, people=tuple(tracks.people[position] for position in remaining))


def _rows_of_both(tracks: Tracks, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
    """Choose a row to drop in each frame that has both, keeping joints. Also returns for how long they are apart."""
    assert tracks.fps
    _, in_first, in_second = np.intersect1d(tracks.frame[first], tracks.frame[second], return_indices=True)
    first, second, boxes = first[in_first], second[in_second], body_boxes(tracks)
    has_joints = np.isfinite(tracks.joints[first, :, 0]).any(axis=1)
    return np.where(has_joints, second, first), np.sum(iou(boxes[first], boxes[second]) < _SAME_PLACE) / tracks.fps
