"""Refuse a manifest in which a column that is not understood would change the result."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from difflib import get_close_matches
from itertools import pairwise

from hardist.core.clips import Stretch
from hardist.datasets.bouts import overlapping_pairs
from hardist.datasets.manifest_times import TIME_RANGE
from hardist.datasets.names import GROUP_NAMES, SCORER, SIDES, some
from hardist.errors import InputError
from hardist.io.tables import TextTable, seconds

# Columns that would change the protocol under their right name. Passing over one would be a silent leak.
_MEANT = {
    **dict.fromkeys(GROUP_NAMES, "group"),
    **dict.fromkeys(("subset", "partition", "is_train", "is_test"), "split"),
}
_MOMENT = re.compile(r"(\w+_)?(time(stamp)?|frame|second|sec|t)(_(\(\w+\)|s|ms|sec|id|idx|index|number))?")
_CLOCK_TIME = re.compile(r"\d+(:\d\d){1,3}([.,;]\d+)?|\d+ ?m(in)? ?[\d.]+ ?s")
_NAME_THE_TIMES = "Call the columns 'start' and 'end' (seconds), or 'start_frame' and 'end_frame'"


def check_names(table: TextTable, unknown: Sequence[str], absent: Sequence[str]) -> None:
    """Refuse an `unknown` column that seems to be a second label, or one of the `absent` columns by another name."""
    for column in unknown:
        if re.fullmatch(r"label_?\d|second(ary)?_label", column) and any(table.column(column)):
            raise InputError(
                f"{table.name} has the column {column!r} beside 'label'. Join a clip's labels with '|' in 'label', or "
                f"rename it to {'note_' + column!r} to have it ignored."
            )
        meant = _meant(table, column, absent)
        if meant and meant in absent and _would_matter(table, column, meant):
            raise InputError(
                f"{table.name} has a column {column!r} but none called {meant!r}. "
                f"Rename it to {meant!r} to use it, or to {'note_' + column!r} to have it ignored."
            )


def _meant(table: TextTable, column: str, absent: Sequence[str]) -> str | None:
    """Give the column that an unknown one seems to stand for, by its name or by what it holds."""
    sides = {SIDES.get(cell.casefold()) for cell in set(table.column(column))}
    if len(sides) > 1 and None not in sides:
        return "split"
    return _MEANT.get(column) or next(iter(get_close_matches(column, absent, n=1, cutoff=0.86)), None)


def _would_matter(table: TextTable, column: str, meant: str) -> bool:
    if not {"split", "fold"} & {*table.header}:
        return True
    people, sides = (map(str.casefold, cells) for cells in (table.column(column), table.column("split", "fold")))
    places = set(zip(people, sides, strict=True))
    return meant == "group" and len(places) > len({person for person, _ in places})


def check_untimed(table: TextTable, unknown: Sequence[str], recordings: Sequence[Hashable], is_timeline: bool) -> None:
    """Refuse a table without known times whose rows seem to be parts of files. Each would be taken for the whole."""
    numbers = {name: values for name in unknown if (values := _as_times(table.column(name)))}
    ranges = [name for name in unknown if all(map(TIME_RANGE.fullmatch, table.column(name)))]
    count = len(set(recordings))
    if varying := [
        name for name in (*numbers, *ranges) if len({*zip(recordings, table.column(name), strict=True)}) > count
    ]:
        raise InputError(
            f"{table.name} has several rows for one file, which differ in {some(map(repr, varying), 3)}, but no start "
            f"and end that hardist knows. {_NAME_THE_TIMES}, with a row for each bout."
        )
    if not is_timeline:
        return
    clock_times = [name for name in unknown if any(map(_CLOCK_TIME.fullmatch, table.column(name)))]
    if timed := [*ranges, *filter(_MOMENT.fullmatch, numbers), *clock_times]:
        raise InputError(
            f"{table.name}: {timed[0]!r} could say when each bout happens. Give it a start and an end. "
            f"{_NAME_THE_TIMES}. If each label lasts for its whole file, rename it to {'note_' + timed[0]!r}."
        )
    for first, second in pairwise(numbers):
        if all(start < end for start, end in zip(numbers[first], numbers[second], strict=True)):
            raise InputError(
                f"{table.name}: {first!r} and {second!r} could be the start and the end of each bout. "
                f"{_NAME_THE_TIMES}, or put 'note_' before their names if each label lasts for its whole file."
            )


def _as_times(cells: Sequence[str]) -> list[float]:
    """Read a column of numbers or times, leaving it empty if it holds anything else. An empty cell counts as -1."""
    try:
        return [seconds(cell) if cell else -1 for cell in cells] if any(cells) else []
    except ValueError:
        return []


def check_one_scorer(
    table: TextTable, unknown: Sequence[str], bouts: Sequence[tuple[Hashable, Stretch]], is_timeline: bool
) -> None:
    """Refuse rows in which several people scored the same time. Their union is longer than what any of them saw.

    `bouts` has, for each row, its recording with its action, and its stretch.
    """
    suspects = [name for name in unknown if is_timeline or SCORER.search(name)]
    pairs = overlapping_pairs([((key, at.unit), at.start, at.stop) for key, at in bouts]) if suspects else []
    for name in sorted(suspects, key=lambda name: not SCORER.search(name)):
        cells = [cell.casefold() for cell in table.column(name)]
        across = [(first, second) for first, second in pairs if cells[first] != cells[second]]
        is_scorer = bool(across and SCORER.search(name))
        if is_scorer or (across == pairs and _explains_overlaps(cells, len(pairs))):
            lines = sorted(table.lines[row] for row in across[0])
            raise InputError(
                f"{table.name}, lines {lines[0]} and {lines[1]}: the same bout is there for several values of "
                f"{name!r}, as from several scorers. Keep one scorer's rows. To measure their agreement, save a table "
                "for each, and give two to `hardist evaluate`. If the column names tracks, call it 'person'; to join "
                f"the bouts, call it {'note_' + name!r}."
            )


def _explains_overlaps(cells: Sequence[str], overlaps: int) -> bool:
    """Tell whether many rows overlap, and a column has a few values that recur, unlike a row number or a remark."""
    sizes = Counter(cells)
    return overlaps >= max(len(cells) / 4, 2) and len(sizes) <= min(len(cells) / 2, 20) and "" not in sizes
