"""A CSV manifest: a row for each clip, with its path, its labels and its place in the protocol."""

import math
import re
from dataclasses import replace
from difflib import get_close_matches

from hardist.core.clips import WHOLE, Clip, Dataset, Fold, Stretch
from hardist.datasets.names import SIDES, natural, some, unify
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.tables import TextTable, read_table

MOST_CLIPS = 1_000_000
MOST_BYTES = 256 << 20
COLUMNS = ("path", "label", "group", "split", "fold", "start", "end", "start_frame", "end_frame")

# Columns that would change the protocol under their right name. Passing over one would be a silent leak.
_MEANT = {
    **dict.fromkeys(("subject", "subject_id", "person", "person_id", "actor", "participant", "group_id"), "group"),
    **dict.fromkeys(("patient", "patient_id", "participant_id", "athlete", "performer", "user", "user_id"), "group"),
    **dict.fromkeys(("start_time", "start_s", "start_(s)", "start_sec", "start_seconds", "begin"), "start"),
    **dict.fromkeys(("end_time", "end_s", "end_(s)", "end_sec", "end_seconds", "stop"), "end"),
    **dict.fromkeys(("subset", "partition"), "split"),
}


def read_manifest(url: str, labelled: bool = True) -> Dataset:
    """The clips, and the folds if the columns fix them. Without `labelled`, only paths and stretches are read."""
    table, notes = _read(url, labelled), list[str]()
    cells = {name: [row[i] for row in table.rows] for i, name in enumerate(table.header) if name in COLUMNS}
    cells = {name: column for name, column in cells.items() if any(column) or name in ("path", "label")}
    if labelled:
        _check_columns(table, notes)
    else:
        cells = {name: column for name, column in cells.items() if name not in ("label", "group", "split", "fold")}
    _check_decimals(table, [cells[name] for name in ("start", "end") if name in cells])
    for name in sorted(cells.keys() & {"group", "fold"}):
        cells[name] = list(map(unify(cells[name], name, notes).__getitem__, cells[name]))
    labels = unify((label for cell in cells.get("label", []) for label in _split(cell)), "label", notes)
    multilabel = any(len(_split(cell)) > 1 for cell in cells.get("label", []))

    problems, kept, seen = [], list[tuple[Clip, dict[str, str]]](), dict[tuple[str, Stretch], tuple[int, Clip, dict]]()
    for line, values in zip(table.lines, zip(*cells.values(), strict=True), strict=True):
        row = dict(zip(cells, values, strict=True))
        try:
            clip = _clip(row, storage.parent(url), labels, multilabel, table)
            first, twin, twin_row = seen.setdefault((clip.url, clip.stretch), (line, clip, row))
            if first == line or not labelled:
                kept.append((clip, row))
            elif replace(twin, path=clip.path) == clip and all(
                twin_row.get(c) == row.get(c) for c in ("split", "fold")
            ):
                notes.append(f"Line {line} repeats line {first}, and counts once.")
            else:
                raise ValueError(f"{clip.path} is also on line {first}. Keep one row, and join its labels with '|'")
        except ValueError as error:
            problems.append(f"{table.name}, line {line}: {error}.")
    if problems:
        more = [f"... and {len(problems) - 20} more."] if len(problems) > 20 else []
        raise InputError("\n".join(problems[:20] + more))
    folds, protocol = _folds([row for _, row in kept], table.name)
    return Dataset([clip for clip, _ in kept], folds, protocol, multilabel=multilabel, notes=notes)


def _read(url: str, labelled: bool) -> TextTable:
    name, info = storage.public(url), storage.file_info(url)
    if info and info.size > MOST_BYTES:
        raise InputError(f"{name} is over {MOST_BYTES >> 20} MB, the limit for a manifest. Is it the right file?")
    content = storage.read_bytes(url)
    if content.count(b"\n") > 2 * MOST_CLIPS + 100:
        raise InputError(f"{name} has over {MOST_CLIPS:,} rows, the limit for one job. Split it.")
    needed = ["path", "label"] if labelled else ["path"]
    wanted = "the columns 'path' and 'label'" if labelled else "the column 'path'"
    table = read_table(content, name, lambda header: all(column in header for column in needed), wanted)
    if len(table.rows) > MOST_CLIPS:
        raise InputError(f"{name} has over {MOST_CLIPS:,} rows, the limit for one job. Split it.")
    if not table.rows:
        raise InputError(f"{name} lists no clips. Add a row for each under the header.")
    return table


def _check_columns(table: TextTable, notes: list[str]) -> None:
    absent = [column for column in COLUMNS if column not in table.header]
    unknown = [column for column in table.header if column and column not in COLUMNS]
    for column in unknown:
        meant = _MEANT.get(column) or next(iter(get_close_matches(column, absent, n=1, cutoff=0.86)), None)
        if meant in absent and _would_matter(table, column, meant):
            raise InputError(
                f"{table.name} has a column {column!r} but none called {meant!r}. "
                f"Rename it to {meant!r} to use it, or to {'note_' + column!r} to have it ignored."
            )
    if unknown:
        notes.append(f"The manifest's other columns are ignored: {some(unknown)}.")


def _would_matter(table: TextTable, column: str, meant: str) -> bool:
    if meant in ("start", "end"):
        return f"{meant}_frame" not in table.header
    protocol = next((table.header.index(name) for name in ("split", "fold") if name in table.header), None)
    if protocol is None or meant != "group":
        return protocol is None or meant.endswith("_frame")
    sides = {(row[table.header.index(column)].casefold(), row[protocol].casefold()) for row in table.rows}
    return len(sides) > len({person for person, _ in sides})


def _check_decimals(table: TextTable, columns: list[list[str]]) -> None:
    """A time such as 1,200 is taken for a decimal only where the file gives no reason to read it as thousands."""
    text = "".join(cell for column in columns for cell in column)
    doubtful = ("," if "." in text or table.separator == "," else "") + ("." if "," in text else "")
    for column in columns if doubtful else ():
        for line, cell in zip(table.lines, column, strict=True):
            if re.fullmatch(rf"[1-9]\d{{0,2}}[{doubtful}]\d{{3}}", cell):
                raise InputError(
                    f"{table.name}, line {line}: {cell!r} could be a decimal or thousands. "
                    "Write all times with a decimal point and no thousands separator."
                )


def _split(cell: str) -> list[str]:
    return [label.strip() for label in cell.split("|") if label.strip()]


def _clip(row: dict[str, str], folder: str, labels: dict[str, str], multilabel: bool, table: TextTable) -> Clip:
    for column, cell in row.items():
        if re.search(r"[\r\n]", cell):
            raise ValueError(f"the {column} runs over several lines. Look for a quote that is not closed")
        if re.search(r"[\0\x1b]|^#(N/A|[A-Z/0]+[!?])$", cell):
            raise ValueError(f"the {column} is {cell!r}, which a program left there by mistake. Type it again")
    for column in ("path", "group", "split", "fold"):
        if row.get(column) == "":
            raise ValueError(f"the {column} is empty. Fill it in, or remove the row")
    names = tuple(dict.fromkeys(labels[label] for label in _split(row.get("label", ""))))
    if "label" in row and not names and not multilabel:
        raise ValueError("the label is empty. Fill it in, or remove the row")
    if "split" in row:
        if SIDES.get(row["split"].casefold()) not in ("train", "test"):
            raise ValueError(f"the split is {row['split']!r}. Write 'train' or 'test'")
        row["split"] = SIDES[row["split"].casefold()]
    path = row["path"].replace("\\", "/")
    outside = not storage.is_local(path) or re.match(r"/|~/|[A-Za-z]:/", path)
    url = storage.absolute(path if outside else storage.join(folder, path))
    return Clip(storage.public(row["path"]), url, names, row.get("group"), _stretch(row, table))


def _stretch(row: dict[str, str], table: TextTable) -> Stretch:
    if row.get("start_frame") or row.get("end_frame"):
        start, end = (_frame(row.get(column, ""), column, table) for column in ("start_frame", "end_frame"))
        stretch = Stretch(start or 0, end, "frames")
    elif row.get("start") or row.get("end"):
        since, until = (_seconds(row.get(column, ""), column, table) for column in ("start", "end"))
        stretch = Stretch(since or 0, until, "seconds")
    else:
        return WHOLE
    if stretch.end is not None and stretch.end <= stretch.start:
        raise ValueError(
            f"the stretch from {stretch.start:g} to {stretch.end:g} is empty. Its end must follow its start"
        )
    return stretch


def _frame(text: str, column: str, table: TextTable) -> int | None:
    if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", text):
        raise ValueError(f"{column} is {text!r}, which may hold a thousands separator. Write it with digits only")
    value = _amount(text, table) if text else None
    if value is not None and not value.is_integer():
        raise ValueError(f"{column} is {text!r}. Give a whole number of frames from 0, or use 'start' and 'end'")
    return None if value is None else int(value)


def _seconds(text: str, column: str, table: TextTable) -> float | None:
    if not text:
        return None
    fields = [_amount(field, table) for field in re.sub(r"\s*(s|sec)$", "", text).split(":")]
    if len(fields) > 3 or math.isnan(sum(fields)) or any(field >= 60 for field in fields[1:]):
        raise ValueError(f"{column} is {text!r}. Give seconds from 0, or hh:mm:ss.s")
    return round(sum(field * 60**power for power, field in enumerate(reversed(fields))), 9)


def _amount(text: str, table: TextTable) -> float:
    """A finite number from 0, or else NaN."""
    try:
        value = table.number(text)
    except ValueError:
        return math.nan
    return value if 0 <= value < 1e12 else math.nan


def _folds(rows: list[dict[str, str]], name: str) -> tuple[list[Fold], str]:
    column = next((column for column in ("split", "fold") if column in rows[0]), None)
    if column is None:
        return [], ""
    values = [row[column] for row in rows]
    distinct = sorted(set(values), key=natural)
    if len(distinct) == 1:
        raise InputError(f"{name}: every clip has the {column} {distinct[0]!r}. Vary it, or remove the column.")
    if column == "split":
        return [Fold.holding_out("test", values)], "the manifest's training and test clips"
    return [Fold.holding_out(value, values) for value in distinct], f"the manifest's {len(distinct)} folds"
