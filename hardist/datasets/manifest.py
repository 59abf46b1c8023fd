"""A CSV manifest: a row for each clip, with its path, its labels and its place in the protocol."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from hardist.core.clips import WHOLE, Clip, Dataset, Fold, Stretch
from hardist.datasets.bouts import as_bouts, is_action
from hardist.datasets.columns import recording_columns
from hardist.datasets.folders import kind_of
from hardist.datasets.label_lists import split_labels
from hardist.datasets.manifest_table import read_manifest_table
from hardist.datasets.manifest_times import TimeColumns, time_columns
from hardist.datasets.media import ManifestPaths
from hardist.datasets.names import SIDES, natural, some, some_lines, split_fold, unify
from hardist.datasets.people import settle_people
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.tables import TextTable, number, unguarded

COLUMNS = ("path", "label", "group", "split", "fold", "person")
_OWN_OUTPUT = re.compile(r"score(:.*)?|probability|predicted|familiar|x|y|width|height|method|query|remark")
_RATE_NAMES = ("fps", "frame_rate", "framerate")
_SLIP = re.compile(r"[\r\n\0\x1b]|^#(N/A|[A-Z/0]+[!?])$")
_MOST_PROBLEMS = 20

# Columns that would change the protocol under their right name. Passing over one would be a silent leak.
_MEANT = {
    **dict.fromkeys(("subject", "subject_id", "person_id", "actor", "participant", "group_id"), "group"),
    **dict.fromkeys(("patient", "patient_id", "participant_id", "athlete", "performer", "user", "user_id"), "group"),
    **dict.fromkeys(("subj", "subj_id", "actor_id", "animal_id", "mouse_id"), "group"),
    **dict.fromkeys(("subset", "partition", "is_train", "is_test"), "split"),
}


class _Row(NamedTuple):
    line: int
    clip: Clip
    side: str
    """Its split, or else its fold."""


def read_manifest(url: str, labelled: bool = True, *, media: str | None = None, task: str | None = None) -> Dataset:
    """The clips, and the folds if the columns fix them.

    Parameters
    ----------
    url : str
    labelled : bool
        If not, only paths, stretches and people are read.
    media : str, optional
        The URL of a folder in which the files are found by name.
    task : {"classify", "segment"}, optional
        Left out, it is "segment" for the output of `hardist segment`.
    """
    dataset = Dataset([])
    table = read_manifest_table(url, labelled, dataset.reading)
    times = time_columns(table)
    dataset.reading += times.reading
    is_guessed = "predicted" in table.spelt and "predicted" not in table.header
    is_timeline = is_guessed and len(times.names) == 4
    dataset.task = "segment" if task == "segment" or (task is None and is_timeline) else "classify"

    wanted = COLUMNS if labelled else ("path", "person")
    cells = {name: list(map(unguarded, table.column(name))) for name in wanted if name in table.header}
    cells = {name: column for name, column in cells.items() if any(column) or name in ("path", "label")}
    if labelled:
        _check_columns(table, times, is_guessed, dataset.notes)
    for name in sorted(cells.keys() & {"group", "fold", "person"}):
        cells[name] = list(map(unify(cells[name], name, dataset.notes).__getitem__, cells[name]))
    settle_people(cells, table, dataset.reading)
    is_output = bool({"predicted", "probability", "query"} & {*table.spelt})
    paths = ManifestPaths(url, cells["path"], media, is_output)

    labels = _labels(cells.get("label", []), table.name, dataset.notes)
    dataset.multilabel = dataset.task != "segment" and any(len(own) > 1 for own in labels.values())
    may_be_empty = not labelled or dataset.multilabel or is_guessed
    rows = _rows(table, cells, times, paths, labels, may_be_empty, dataset)
    rows = _with_columns(rows, table, times, is_output)
    if labelled:
        rows = _for_task(rows, dataset, is_guessed, table.name)
        dataset.folds, dataset.protocol = _folds([row.side for row in rows], cells, table.name)
    dataset.clips = [row.clip for row in rows]
    return dataset


def _with_columns(rows: list[_Row], table: TextTable, times: TimeColumns, is_output: bool) -> list[_Row]:
    """Give each clip the columns that describe its recording, and a pose file the frame rate among them."""
    taken = {"", "path", "label", "split", "fold", "person", *times.names}
    names = [name for name in table.header if name not in taken and not (is_output and _OWN_OUTPUT.fullmatch(name))]
    if not names:
        return rows
    by_line = dict(zip(table.lines, table.rows, strict=True))
    cells = {name: [unguarded(by_line[row.line][table.header.index(name)]) for row in rows] for name in names}
    columns = recording_columns([(row.clip.url, row.clip.person) for row in rows], cells)

    def described(row: _Row) -> _Row:
        clip = replace(row.clip, columns=columns[row.clip.url, row.clip.person])
        rate = next((value for name, value in clip.columns if name in _RATE_NAMES), "")
        if rate and kind_of(clip.url) == "skeleton":
            clip = replace(clip, fps=_frame_rate(rate, f"{table.name}, line {row.line}"))
        return row._replace(clip=clip)

    return list(map(described, rows))


def _frame_rate(cell: str, place: str) -> float:
    with suppress(ValueError):
        if 0 < (rate := number(cell)) < math.inf:
            return rate
    raise InputError(f"{place}: the frame rate is {cell!r}. Give a number of frames a second, or empty the cell.")


def _check_columns(table: TextTable, times: TimeColumns, is_guessed: bool, notes: list[str]) -> None:
    absent = [column for column in COLUMNS if column not in table.header and column != "person"]
    unknown = [column for column in table.header if column and column not in (*COLUMNS, *times.names)]
    for column in unknown:
        if re.fullmatch(r"label_?\d|second(ary)?_label", column) and any(table.column(column)):
            raise InputError(
                f"{table.name} has the column {column!r} beside 'label'. Join a clip's labels with '|' in 'label', or "
                f"rename it to {'note_' + column!r} to have it ignored."
            )
        meant = _meant(table, column, absent)
        if meant in absent and _would_matter(table, column, meant):
            raise InputError(
                f"{table.name} has a column {column!r} but none called {meant!r}. "
                f"Rename it to {meant!r} to use it, or to {'note_' + column!r} to have it ignored."
            )
    if is_guessed and len(methods := set(table.column("method"))) > 1:
        raise InputError(f"{table.name} holds the answers of {some(sorted(methods))}. Keep the rows of one method.")
    is_used = {*_RATE_NAMES, *filter(_OWN_OUTPUT.fullmatch, unknown if is_guessed else ())}
    if others := [column for column in unknown if column not in is_used]:
        notes.append(f"The manifest's other columns change no score: {some(others)}.")


def _meant(table: TextTable, column: str, absent: list[str]) -> str | None:
    """The column that an unknown one seems to stand for, by its name or by what it holds."""
    if column.startswith("note_"):
        return None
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


def _labels(cells: Sequence[str], name: str, notes: list[str]) -> dict[str, tuple[str, ...]]:
    """For each distinct cell, its labels in their commonest spelling."""
    lists = split_labels(cells, name, notes)
    spelling = unify((label for cell in cells for label in lists[cell]), "label", notes)
    return {cell: tuple(dict.fromkeys(spelling[label] for label in own)) for cell, own in lists.items()}


def _rows(
    table: TextTable,
    cells: dict[str, list[str]],
    times: TimeColumns,
    paths: ManifestPaths,
    labels: dict[str, tuple[str, ...]],
    may_be_empty: bool,
    dataset: Dataset,
) -> list[_Row]:
    problems, rows, seen = [], list[_Row](), dict[object, _Row]()
    is_timed = bool(times.names)
    for line, whole_row, values in zip(table.lines, table.rows, zip(*cells.values(), strict=True), strict=True):
        own = dict(zip(cells, values, strict=True))
        try:
            _check_cells(own)
            stretch: Stretch = times(whole_row) if is_timed else WHOLE
            names = labels.get(own.get("label", ""), ())
            if not names and not may_be_empty and not (dataset.task == "segment" and is_timed and stretch == WHOLE):
                raise ValueError("the label is empty. Fill it in, or remove the row")
            person = own.get("person") or None
            clip = Clip(storage.public(own["path"]), paths.url(own["path"]), names, own.get("group"), stretch, person)
            row = _Row(line, clip, SIDES[own["split"].casefold()] if "split" in own else own.get("fold", ""))
            # On a timeline two actions may take up the very same stretch.
            key = storage.unsigned(clip.url), stretch, person, names if dataset.task == "segment" else ()
            twin = seen.setdefault(key, row) if "label" in own else row
            if twin is row:
                rows.append(row)
            elif replace(twin.clip, path=clip.path, url=clip.url) == clip and twin.side == row.side:
                dataset.notes.append(f"Line {line} repeats line {twin.line}, and counts once.")
            else:
                raise ValueError(f"{clip.path} is also on line {twin.line}. Keep one row, and join its labels with '|'")
        except ValueError as error:
            problems.append(f"{table.name}, line {line}: {error}.")
    if problems:
        raise InputError(some_lines(problems, _MOST_PROBLEMS))
    return rows


def _check_cells(row: dict[str, str]) -> None:
    for column, cell in row.items():
        if not cell and column not in ("label", "person"):
            raise ValueError(f"the {column} is empty. Fill it in, or remove the row")
        if _SLIP.search(cell):
            if re.search(r"[\r\n]", cell):
                raise ValueError(f"the {column} runs over several lines. Look for a quote that is not closed")
            raise ValueError(f"the {column} is {cell!r}, which a program left there by mistake. Type it again")
    if "split" in row and row["split"].casefold() not in SIDES:
        raise ValueError(f"the split is {row['split']!r}. Write 'train', 'val' or 'test'")


def _for_task(rows: list[_Row], dataset: Dataset, is_guessed: bool, name: str) -> list[_Row]:
    if dataset.task == "segment":
        bouts, dataset.annotated = as_bouts([row.clip for row in rows])
        return [rows[position]._replace(clip=clip) for position, clip in bouts]
    if dataset.multilabel or not is_guessed:
        return rows
    kept = [row for row in rows if is_action(row.clip)]
    if not kept:
        raise InputError(f"{name}: no clip has a label. Fill in the column 'predicted'.")
    if len(kept) < len(rows):
        dataset.notes.append(f"{len(rows) - len(kept)} clips for which nothing was predicted are left out.")
    return kept


def _folds(sides: list[str], cells: dict[str, list[str]], name: str) -> tuple[list[Fold], str]:
    column = next((column for column in ("split", "fold") if column in cells), None)
    if column is None:
        return [], ""
    distinct = sorted(set(sides), key=natural)
    if len(distinct) == 1:
        raise InputError(f"{name}: every clip has the {column} {distinct[0]!r}. Vary it, or remove the column.")
    if column == "fold":
        return [Fold.holding_out(value, sides) for value in distinct], f"the manifest's {len(distinct)} folds"
    if "train" not in distinct:
        raise InputError(f"{name}: no clip has the split 'train'. Mark those to train on, or remove the column.")
    fold, words = split_fold(sides)
    return [fold], f"the manifest's {words} clips"
