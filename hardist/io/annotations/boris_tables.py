"""BORIS's exports as CSV or TSV: a row for each key press ("tabular events") or for each bout ("aggregated").

Up to version 7 a table names one media file in each row, and tabular events have the observation's facts above the
header. From version 8 every row has them all, with the files of each player under `Source`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardist.errors import InputError
from hardist.io import storage
from hardist.io.annotations.boris import Press, modifiers_in, paired, poses_in
from hardist.io.annotations.observation import Annotations, Event, Media, Observation, View
from hardist.io.tables import HEAD_BYTES, TextTable, check_decimals, fold_name, read_rows, read_table, seconds
from hardist.io.workbooks import is_workbook, sheets_as_csv

_NO_FILE = ("", "na", "not found", "live")
_BARE_ROW = re.compile(r'[,;\t]"?(STATE|POINT)"?([,;\t]"?\d[\d.,:]*"?){2}')
_LEAST_CELLS = 7
"""Of a bare row. Fewer, above the first event, are a title."""
_MEDIA = ("media_file_name", "media_file_path", "media_file")
_VARIABLE = "variable: "

Row = dict[str, str]


def recognises(head: str) -> bool:
    text = fold_name(head)
    return bool(_BARE_ROW.search(head) or ("behavio" in text and re.search("observation_id|media_file_path", text)))


def read(content: bytes, url: str) -> Annotations:
    name = storage.public(url)
    sheets = [content]
    if is_workbook(content):  # It has a sheet for each observation.
        sheets = [text.encode() for text in sheets_as_csv(content, name).values() if recognises(text[:HEAD_BYTES])]
    return Annotations([observation for sheet in sheets for observation in _observations(_table(sheet, name))])


def _observations(table: TextTable) -> Iterator[Observation]:
    check_decimals(replace(table, separator=""), [table.column(name) for name in ("time", "start_(s)", "stop_(s)")])
    above = _facts_above(table.titles)
    by_observation: dict[str, list[tuple[int, Row]]] = {}
    for line, cells in zip(table.lines, table.rows, strict=True):
        row = above | {name.replace("behaviour", "behavior"): c for name, c in zip(table.header, cells, strict=True)}
        row["media"] = next((row[name] for name in _MEDIA if name in row), "")
        row["modifiers"] = "|".join(cell for name, cell in row.items() if name.startswith("modifier"))
        by_observation.setdefault(row.get("observation_id") or row["media"], []).append((line, row))
    for title, numbered in by_observation.items():
        rows = [row for _, row in numbered]
        events = _events(numbered, table.name)
        views = _views(rows, table.titles)
        variables = {name.removeprefix(_VARIABLE): cell for name, cell in rows[0].items() if name.startswith(_VARIABLE)}
        total = _figure(rows[0].get("total_length", "")) if "source" not in rows[0] else None
        yield Observation(title, views, events, total=total, variables=variables)


def _with_variables_marked(header: list[str]) -> list[str]:
    """Mark the independent variables, which stand between the FPS and the subject, and may be called anything."""
    rate = next((i for i, name in enumerate(header) if name in ("fps", "fps_(frame/s)")), len(header))
    subject = max((i for i, name in enumerate(header) if name == "subject"), default=0)
    return [_VARIABLE + name if rate < i < subject else name for i, name in enumerate(header)]


def _facts_above(titles: Sequence[list[str]]) -> Row:
    """Read the rows above version 7's header, which end with the independent variables."""
    facts = {}
    prefix = ""
    for name, value, *_ in ([*cells, ""] for cells in titles):
        if [fold_name(name), fold_name(value)] == ["variable", "value"]:
            prefix = _VARIABLE
        else:
            facts[prefix + fold_name(name)] = value
    return facts


def _is_header(header: list[str]) -> bool:
    return bool({"behavior", "behaviour"} & {*header}) and ("time" in header or {"start_(s)", "stop_(s)"} <= {*header})


def _table(content: bytes, name: str) -> TextTable:
    """Read the table. Where aggregated events have no header, the cells are found around STATE or POINT."""
    bare = [] if re.search(rb"(?i)behaviou?r\b", content[:8192]) else read_rows(content, name, _is_bare_row)
    if not bare:
        wanted = "the column 'Behavior', and 'Time' or 'Start (s)' and 'Stop (s)'"
        return read_table(content, name, _is_header, wanted, rename=_with_variables_marked)
    header = ["observation_id", "media_file", "total_length", "fps", "subject", "behavior", "category", "modifiers"]
    table = TextTable(name, [*header, "behavior_type", "start_(s)", "stop_(s)"], [], [])
    for line, cells in bare:
        kind = next((i for i, cell in enumerate(cells) if cell.upper() in ("STATE", "POINT")), 0)
        media = next((i for i, cell in enumerate(cells[:kind]) if re.search(r"\.[A-Za-z]\w{1,3}$|^LIVE$", cell)), 0)
        if not media or kind < media + 7 or len(cells) < kind + 3:
            if table.rows or sum(map(bool, cells)) >= _LEAST_CELLS:
                raise InputError(f"{name}, line {line}: this is no aggregated event. Export the events again.")
            continue
        table.rows.append([cells[0], *cells[media : media + 3], *cells[kind - 4 : kind + 3]])
        table.lines.append(line)
    return table


def _is_bare_row(cells: list[str]) -> bool:
    return "STATE" in cells or "POINT" in cells


def _events(numbered: Sequence[tuple[int, Row]], name: str) -> list[Event]:
    events, presses = [], []
    for line, row in numbered:
        subject = "" if fold_name(row.get("subject", "")) == "no_focal_subject" else row.get("subject", "")
        kinds = [row.get(column, "").upper() for column in ("status", "behavior_type")]
        kind = next((kind for kind in reversed(kinds) if kind in ("START", "STOP", "POINT")), "")
        try:
            if not row["behavior"]:
                raise ValueError("the behavior is empty")
            if "start_(s)" in row:
                start = seconds(row["start_(s)"])
                end = start if kind == "POINT" else seconds(row["stop_(s)"])
                if end < start:
                    raise ValueError(f"it stops at {end:g} s, before its start at {start:g} s")
                events.append(Event(row["behavior"], start, end, subject, modifiers=modifiers_in(row["modifiers"])))
            elif kind:
                presses.append(Press(seconds(row["time"]), subject, row["behavior"], row["modifiers"], kind))
            else:
                raise ValueError("it is not marked as START, STOP or POINT")
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}. Correct it in BORIS, and export again.") from None
    return events + paired(presses)


def _views(rows: Sequence[Row], titles: Sequence[list[str]]) -> list[View]:
    first = rows[0]
    start = seconds(first.get("time_offset_(s)") or "0")
    if re.match("live|from", first.get("observation_type", ""), re.IGNORECASE):
        return []
    rates = first.get("fps_(frame/s)", first.get("fps", "")).split("|")[0].split(";")
    lengths = first.get("media_duration_(s)", "").split("|")[0].split(";")
    # A table does not say by how much the other players are delayed, so only the first is of use.
    if first.get("source", "").casefold() not in _NO_FILE:
        names = re.sub(r"(?i)^player #\d+: ?", "", re.split(r"(?i)[| ]player #", first["source"])[0]).split(";")
    elif not (names := _listed_above(titles)):
        in_order = sorted(rows, key=lambda row: seconds(row.get("start_(s)") or row["time"]))
        names = list(dict.fromkeys(row["media"] for row in in_order))
    names = [name.strip() for name in names if name.strip().casefold() not in _NO_FILE]
    rates, lengths = (cells if len(cells) == len(names) else [""] * len(names) for cells in (rates, lengths))
    rate_of = {row["media"]: row.get("fps", "") for row in rows}
    poses = poses_in(first.get("description", "")) if len(names) == 1 else ()
    files = [
        Media(name, _figure(length), _figure(rate or rate_of.get(name, "")), poses)
        for name, length, rate in zip(names, lengths, rates, strict=True)
    ]
    return [View(files, start)] if files else []


def _listed_above(titles: Sequence[list[str]]) -> list[str]:
    return [cells[1] for cells in titles if fold_name(cells[0]) == "player_#1" and len(cells) > 1]


def _figure(cell: str) -> float | None:
    try:
        return seconds(cell) or None
    except ValueError:
        return None
