"""`--by`: sort a study's timelines into conditions and units, and compare the conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hardist.datasets.names import natural, some, unify
from hardist.errors import InputError, suggest
from hardist.io.tables import fold_name
from hardist.timelines.totals.comparison import FEWEST_UNITS, compare
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import Totals

_MOST_CONDITIONS = 12
_MISSING = {"", "n/a", "#n/a", "nan", "NA"}


def conditions_of(described: Sequence[Mapping[str, str]], by: str) -> list[str | None]:
    """Give each recording's condition from its columns, or None if it has none. Raise if nothing can be compared."""
    column, known = fold_name(by), sorted({name for columns in described for name in columns})
    if column not in known:
        hint = suggest(column, known) if known else "It has no such column at all."
        raise InputError(
            f"--by {by}: the input has no column {by!r} with one value for each recording. {hint} "
            "Conditions are a column of a manifest, or an independent variable in BORIS."
        )
    cells = [columns.get(column, "") for columns in described]
    spelling = unify((cell for cell in cells if not {cell, cell.casefold()} & _MISSING), column, notes=[])
    names = sorted(set(spelling.values()), key=natural)
    if not 2 <= len(names) <= _MOST_CONDITIONS:
        raise InputError(
            f"--by {by} gives {len(names)} condition{'' if len(names) == 1 else 's'} ({some(names)}). "
            f"Choose a column that has from 2 to {_MOST_CONDITIONS} values."
        )
    return [spelling.get(cell) for cell in cells]


def compared(study: Study, by: str, related: Sequence[Sequence[str]] = ()) -> Study:
    """Add the comparison of the conditions in a column. Each set of `related` files, by URL, is one recording."""
    column, notes = fold_name(by), list(study.notes)
    conditions = conditions_of([_with_person(totals) for totals in study.totals], by)
    # A column called `group` often holds the treatment. Where it is what is compared, it cannot be the unit too.
    groups = ["" if column == "group" else totals.columns.get("group", "") for totals in study.totals]
    group_names, recording_names = unify(groups, "group", notes=[]), _recording_names(study.totals, related)

    units: dict[str, dict[str, list[Totals]]] = {name: {} for name in sorted(filter(None, conditions), key=natural)}
    left_out = []
    for totals, condition, group in zip(study.totals, conditions, groups, strict=True):
        if condition is None:
            left_out.append(totals.path)
        else:
            units[condition].setdefault(group_names[group] or recording_names[totals.url], []).append(totals)

    unit = "group" if any(groups) else "recording"
    if left_out:
        notes.append(f"These have no {column}, and are left out of the comparison: {some(dict.fromkeys(left_out))}.")
    if small := [name for name, members in units.items() if len(members) < FEWEST_UNITS]:
        notes.append(
            f"Chance cannot be told from a real difference with fewer than {FEWEST_UNITS} {unit}s in a condition, "
            f"so there is no interval for {some(small)}."
        )
    return replace(study, by=column, unit=unit, comparison=compare(units), notes=notes)


def _with_person(totals: Totals) -> Mapping[str, str]:
    return totals.columns if totals.person is None else {**totals.columns, "person": totals.person}


def _recording_names(study_totals: Sequence[Totals], related: Sequence[Sequence[str]]) -> dict[str, str]:
    """Name each URL's recording by its path, unless two manifests have the same path for different files."""
    paths = {totals.url: totals.path for totals in study_totals}
    names = paths if len(set(paths.values())) == len(paths) else {url: url for url in paths}
    for urls in related:
        present = [url for url in urls if url in names]
        names |= dict.fromkeys(present, names[present[0]])
    return names
