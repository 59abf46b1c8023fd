"""A manifest: a table with a row for each clip, with its path, its labels and its place in the protocol."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from hardist.core.clips import WHOLE, Clip, Dataset, Fold
from hardist.datasets.bouts import as_bouts, is_mark
from hardist.datasets.columns import individuals_column, recording_columns
from hardist.datasets.folders import kind_of
from hardist.datasets.label_lists import split_labels
from hardist.datasets.manifest_checks import check_names, check_one_scorer, check_untimed
from hardist.datasets.manifest_table import read_manifest_table
from hardist.datasets.manifest_times import TimeColumns, join_time_fields, time_columns
from hardist.datasets.media import ManifestPaths
from hardist.datasets.names import SIDES, natural, some, some_lines, split_fold, unified, unify
from hardist.datasets.people import resolve_people
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.observation import ANNOTATED
from hardist.io.tables import TextTable, number, unguarded

COLUMNS = ("path", "label", "group", "split", "fold", "person")
OTHER_COLUMNS = "The manifest's other columns change no score"
_OUTPUT_COLUMNS = re.compile(r"score(:.*)?|probability|predicted|familiar|x|y|width|height|method|query|remark")
RATE_NAMES = ("fps", "frame_rate", "framerate")
_SLIP = re.compile(r"[\r\n\0\x1b]|^#(N/A|[A-Z/0]+[!?])$")
_MOST_PROBLEMS = 20


class _Row(NamedTuple):
    line: int
    clip: Clip
    side: str
    """Its split, or else its fold."""


def read_manifest(url: str, labelled: bool = True, *, media: str | None = None, task: str | None = None) -> Dataset:
    """Read the clips, and the folds if the columns fix them.

    Parameters
    ----------
    url : str
    labelled : bool
        If not, labels and folds are not read, and the rows that mark annotated parts are clips like the others.
    media : str, optional
        The URL of a folder in which the files are found by name.
    task : {"classify", "segment"}, optional
        Left out, it is "segment" for the output of `hardist segment`, and for a table that marks annotated parts.
    """
    dataset = Dataset([])
    table = join_time_fields(read_manifest_table(url, labelled, dataset.reading), dataset.reading)
    times = time_columns(table)
    dataset.reading += times.reading
    cells = _known_cells(table, labelled, dataset)
    labels = _labels(cells.get("label", []), table.name, dataset.notes)

    is_output = bool({"predicted", "probability", "query"} & {*table.spelt})
    is_predicted = "predicted" in table.spelt and "predicted" not in table.header
    has_marks = any(map(is_mark, labels.values()))
    is_segments = is_predicted and (len(times.names) == 4 or (bool(times.names) and "score" in table.header))
    is_timeline = task == "segment" or (task is None and (has_marks or is_segments))
    dataset.task = "segment" if is_timeline else "classify"
    dataset.multilabel = not is_timeline and any(len(names) > 1 for names in labels.values())

    others = [name for name in table.header if name not in ("", *COLUMNS, *times.names)]
    others = [name for name in others if not (is_output and _OUTPUT_COLUMNS.fullmatch(name))]
    unknown = [name for name in others if not name.startswith("note_") and name not in RATE_NAMES]
    if labelled:
        check_names(table, unknown, [name for name in COLUMNS if name not in table.header and name != "person"])
    if labelled and is_predicted and len(methods := set(table.column("method"))) > 1:
        raise InputError(f"{table.name} holds the answers of {some(sorted(methods))}. Keep the rows of one method.")
    if labelled and unknown:
        dataset.notes.append(f"{OTHER_COLUMNS}: {some(unknown)}.")

    paths = ManifestPaths(url, cells["path"], media, is_output)
    may_be_empty = not labelled or dataset.multilabel or is_predicted
    rows = _parse_rows(table, cells, times, paths, labels, may_be_empty, is_timeline)
    rows = _with_columns(rows, table, others, cells.get("group"))
    if labelled:
        if not times.names:
            check_untimed(table, unknown, [row.clip.recording for row in rows], is_timeline)
        bouts = [((row.clip.recording, row.clip.labels), row.clip.stretch) for row in rows]
        check_one_scorer(table, unknown, bouts, is_timeline)
        if is_timeline and not has_marks and _is_suggestions(table):
            rows += [row._replace(clip=replace(row.clip, labels=(ANNOTATED,))) for row in rows]
        rows = _as_bouts(rows, table, dataset) if is_timeline else _as_clips(rows, table, dataset, is_predicted)
        dataset.folds, dataset.protocol = _folds([row.side for row in rows], cells, table.name)
    elif "label" in table.header:
        for row, label in zip(rows, table.column("label"), strict=True):
            if is_mark([label]):
                dataset.annotated_parts.setdefault(row.clip.recording, []).append(row.clip.stretch)
    dataset.clips = [row.clip for row in rows]
    if is_output and "predicted" not in table.header:
        dataset.model_labelled = {clip.url for clip in dataset.clips}
    return dataset


def _is_suggestions(table: TextTable) -> bool:
    """Tell whether `suggest` wrote the table. Only the stretches that it lists were watched."""
    return "probability" in table.header and not {"predicted", "score"} & {*table.spelt}


def _known_cells(table: TextTable, labelled: bool, dataset: Dataset) -> dict[str, list[str]]:
    """Give the cells of each of hardist's own columns that is in use, with one spelling for each name."""
    wanted = COLUMNS if labelled else ("path", "person")
    cells = {name: list(map(unguarded, table.column(name))) for name in wanted if name in table.header}
    cells = {name: column for name, column in cells.items() if any(column) or name in ("path", "label")}
    for name in sorted(cells.keys() & {"group", "fold", "person"}):
        cells[name] = unified(cells[name], name, dataset.notes)
    resolve_people(cells, table, dataset.reading)
    return cells


def _labels(cells: Sequence[str], name: str, notes: list[str]) -> dict[str, tuple[str, ...]]:
    """Give the labels in each distinct cell, in their commonest spelling."""
    lists = split_labels(cells, name, notes)
    spelling = unify((label for cell in cells for label in lists[cell]), "label", notes)
    return {cell: tuple(dict.fromkeys(spelling[label] for label in labels)) for cell, labels in lists.items()}


def _parse_rows(
    table: TextTable,
    cells: dict[str, list[str]],
    times: TimeColumns,
    paths: ManifestPaths,
    labels: dict[str, tuple[str, ...]],
    may_be_empty: bool,
    is_timeline: bool,
) -> list[_Row]:
    """Make a clip of every row of the table, or raise an error that lists the rows that are wrong."""
    problems, rows = [], []
    is_timed = bool(times.names)
    for line, all_cells, values in zip(table.lines, table.rows, zip(*cells.values(), strict=True), strict=True):
        row = dict(zip(cells, values, strict=True))
        try:
            _check_cells(row)
            stretch = times(all_cells) if is_timed else WHOLE
            names = labels.get(row.get("label", ""), ())
            if not names and not may_be_empty and not (is_timeline and is_timed and stretch == WHOLE):
                raise ValueError("the label is empty. Fill it in, or remove the row")
            person = row.get("person") or None
            clip = Clip(storage.public(row["path"]), paths.url(row["path"]), names, row.get("group"), stretch, person)
            rows.append(_Row(line, clip, SIDES[row["split"].casefold()] if "split" in row else row.get("fold", "")))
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


def _with_columns(rows: list[_Row], table: TextTable, others: Sequence[str], groups: list[str] | None) -> list[_Row]:
    """Give each clip its group and the `others` that describe its recording, and a pose file its frame rate."""
    cells = {name: list(map(unguarded, table.column(name))) for name in table.header if name in ("group", *others)}
    if groups:
        cells["group"] = groups
    elif individuals := individuals_column(cells):  # Totals count an animal once, however often it was filmed.
        cells.setdefault("group", cells[individuals])
    if not cells:
        return rows
    columns = recording_columns([row.clip.recording for row in rows], cells)

    def described(row: _Row) -> _Row:
        clip = replace(row.clip, columns=columns[row.clip.recording])
        rate = next((value for name, value in clip.columns if name in RATE_NAMES), "")
        if rate and kind_of(clip.url) == "skeleton":
            clip = replace(clip, fps=_frame_rate(rate, f"{table.name}, line {row.line}"))
        return row._replace(clip=clip)

    return list(map(described, rows))


def _frame_rate(cell: str, place: str) -> float:
    with suppress(ValueError):
        rate = number(cell)
        if 0 < rate < math.inf:
            return rate
    raise InputError(f"{place}: the frame rate is {cell!r}. Give a number of frames a second, or empty the cell.")


def _as_bouts(rows: list[_Row], table: TextTable, dataset: Dataset) -> list[_Row]:
    rows = _without_repeats(rows, table.name, dataset)
    bouts, dataset.annotated_parts = as_bouts([row.clip for row in rows])
    rows = [rows[position]._replace(clip=clip) for position, clip in bouts]
    _check_bouts_are_timed(rows, table.name)
    return rows


def _check_bouts_are_timed(rows: Sequence[_Row], name: str) -> None:
    """Refuse empty times that cannot stand for the file's own start and end, since its other rows contradict that."""
    untimed = Counter(row.clip.recording for row in rows if row.clip.stretch == WHOLE)
    last_starts: dict[object, float] = {}
    for clip in sorted((row.clip for row in rows), key=lambda clip: clip.stretch.start):
        last_starts[clip.recording, clip.labels] = clip.stretch.start
    for line, clip, _ in rows:
        if clip.stretch == WHOLE and untimed[clip.recording] > 1:
            raise InputError(
                f"{name}, line {line}: {clip.path} has several labels but no times, so each would last for the whole "
                "file. Give each a 'start' and an 'end', in seconds."
            )
        if clip.stretch.end is None and clip.stretch.start < last_starts[clip.recording, clip.labels]:
            raise InputError(
                f"{name}, line {line}: the end is empty, which stands for the end of the file, but "
                f"{clip.labels[0]!r} starts again later in {clip.path}. Fill in its times."
            )


def _as_clips(rows: list[_Row], table: TextTable, dataset: Dataset, is_predicted: bool) -> list[_Row]:
    rows = _without_repeats([row for row in rows if not is_mark(row.clip.labels)], table.name, dataset)
    kept = [row for row in rows if row.clip.labels or dataset.multilabel]
    if not kept:
        raise InputError(f"{table.name}: no clip has a label. Fill in {'predicted' if is_predicted else 'label'!r}.")
    if len(kept) < len(rows):
        dataset.notes.append(f"{len(rows) - len(kept)} clips for which nothing was predicted are left out.")
    return kept


def _without_repeats(rows: Sequence[_Row], name: str, dataset: Dataset) -> list[_Row]:
    """Drop rows that repeat another, and refuse those that contradict one."""
    problems = []
    first_rows = dict[object, _Row]()
    for row in rows:
        clip = row.clip
        actions = clip.labels if dataset.task == "segment" else ()  # Two actions may take up the very same stretch.
        first = first_rows.setdefault((storage.unsigned(clip.url), clip.stretch, clip.person, actions), row)
        if first is row:
            continue
        if replace(first.clip, path=clip.path, url=clip.url) == clip and first.side == row.side:
            dataset.notes.append(f"Line {row.line} repeats line {first.line}, and counts once.")
        else:
            problems.append(
                f"{name}, line {row.line}: {clip.path} is also on line {first.line}. Give each row its own 'start' "
                "and 'end', or keep one row and join its labels with '|'."
            )
    if problems:
        raise InputError(some_lines(problems, _MOST_PROBLEMS))
    return list(first_rows.values())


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
