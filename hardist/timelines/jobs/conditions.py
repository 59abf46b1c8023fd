"""`--by`: sort a study's timelines into conditions and units, and compare the conditions."""

from collections.abc import Sequence
from dataclasses import replace

from hardist.core.clips import Clip
from hardist.datasets.columns import FIRST_FILE, individuals_column
from hardist.datasets.names import natural, some, unify
from hardist.datasets.sources import whole_recording
from hardist.errors import InputError, suggest
from hardist.io.tables import fold_name
from hardist.timelines.totals.comparison import FEWEST_UNITS, compare
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import Totals

_MOST_CONDITIONS = 12
_MISSING = {"", "n/a", "#n/a", "nan", "NA"}

Described = Clip | Totals


def check_conditions(described: Sequence[Described], by: str) -> None:
    """Raise unless a column sorts these recordings into a few conditions."""
    column, known = fold_name(by), sorted({name for recording in described for name in _columns(recording)})
    if column not in known:
        hint = suggest(column, known) if known else ""
        raise InputError(
            f"--by {by}: the input has no column {by!r} with one value for each recording. {hint}".strip()
            + " Conditions are a column of a manifest, or an independent variable in BORIS."
        )
    names = sorted(set(filter(None, _conditions(described, column))), key=natural)
    if not 2 <= len(names) <= _MOST_CONDITIONS:
        raise InputError(
            f"--by {by} gives {len(names)} condition{'' if len(names) == 1 else 's'} ({some(names)}). "
            f"Choose a column that has from 2 to {_MOST_CONDITIONS} values."
        )


def compared(study: Study, by: str) -> Study:
    """Add the comparison of the conditions in a column."""
    column, notes = fold_name(by), list(study.notes)
    conditions = _conditions(study.totals, column)
    # A column called `group` often holds the treatment. Where it is what is compared, it cannot be the unit too.
    if column == "group":
        unit, groups = "individual", _individuals(study.totals, conditions)
    else:
        unit, groups = "group", [totals.columns.get("group", "") for totals in study.totals]
    group_names, recording_names = unify(groups, "group", notes=[]), _recording_names(study.totals)

    units: dict[str, dict[str, list[Totals]]] = {}
    left_out: dict[str, list[str]] = {}
    for totals, condition, group in zip(study.totals, conditions, groups, strict=True):
        if condition is None or not totals.seconds_seen:
            left_out.setdefault("nobody was seen" if condition else f"there is no {column}", []).append(totals.path)
        else:
            unit_name = group_names[group] or recording_names[totals.url]
            units.setdefault(condition, {}).setdefault(unit_name, []).append(totals)
    units = {name: units[name] for name in sorted(units, key=natural)}

    unit = unit if any(groups) else "recording"
    for reason, paths in left_out.items():
        notes.append(f"Left out of the comparison, since {reason}: {some(dict.fromkeys(paths))}.")
    if len(units) < 2:
        return replace(study, notes=[*notes, f"The recordings that could be used do not differ in {column}."])
    if small := [name for name, members in units.items() if len(members) < FEWEST_UNITS]:
        notes.append(
            f"Chance cannot be told from a real difference with fewer than {FEWEST_UNITS} {unit}s in a condition, "
            f"so there is no interval for {some(small)}."
        )
    joined = {name: {key: _chapters_summed(each) for key, each in members.items()} for name, members in units.items()}
    return replace(study, by=column, unit=unit, comparison=compare(joined), notes=notes)


def _individuals(study_totals: Sequence[Totals], conditions: Sequence[str | None]) -> list[str]:
    """Say who was filmed in each recording, if a column tells more of that than the conditions do."""
    names = dict.fromkeys(name for totals in study_totals for name in totals.columns)
    cells = {name: [totals.columns.get(name, "") for totals in study_totals] for name in names}
    finer = {
        name: each for name, each in cells.items() if len({*zip(each, conditions, strict=True)}) > len({*conditions})
    }
    name = individuals_column(finer)
    return cells[name] if name else [""] * len(study_totals)


def _whole_recording(totals: Totals) -> tuple[str, str]:
    """Give a key that the chapters of a recording share: those that a camera cut, or that an observation plays."""
    return whole_recording(totals.columns.get(FIRST_FILE) or totals.url)


def _chapters_summed(unit_totals: Sequence[Totals]) -> list[Totals]:
    """Add up the bouts and the times of the chapters of each recording."""
    summed: dict[object, Totals] = {}
    for totals in unit_totals:
        key = _whole_recording(totals), totals.person
        if earlier := summed.get(key):
            totals = replace(
                earlier,
                bouts=earlier.bouts + totals.bouts,
                seconds=earlier.seconds + totals.seconds,
                seconds_seen=earlier.seconds_seen + totals.seconds_seen,
            )
        summed[key] = totals
    return list(summed.values())


def _conditions(described: Sequence[Described], column: str) -> list[str | None]:
    """Give each recording's condition in its commonest spelling, or None if it has none."""
    cells = [_columns(recording).get(column, "") for recording in described]
    spelling = unify((cell for cell in cells if not {cell, cell.casefold()} & _MISSING), column, notes=[])
    return [spelling.get(cell) for cell in cells]


def _columns(recording: Described) -> dict[str, str]:
    return dict(recording.columns) | ({} if recording.person is None else {"person": recording.person})


def _recording_names(study_totals: Sequence[Totals]) -> dict[str, str]:
    """Name each URL's recording by the path of its first chapter, unless two manifests use one path for two files."""
    paths = {totals.url: totals.path for totals in study_totals}
    names = paths if len(set(paths.values())) == len(paths) else {url: url for url in paths}
    first_names: dict[tuple[str, str], str] = {}
    return {totals.url: first_names.setdefault(_whole_recording(totals), names[totals.url]) for totals in study_totals}
