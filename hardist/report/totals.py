"""A study's totals and comparison as a page shows them: plain sentences, tables, and a dot for each unit."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hardist.io.storage import public
from hardist.report.page import render
from hardist.report.wording import counted, duration, listed, percent
from hardist.timelines.totals.comparison import MEASURES, RATES, Comparison, Difference
from hardist.timelines.totals.intervals import is_mostly_unfamiliar
from hardist.timelines.totals.study import Study
from hardist.timelines.totals.sums import Totals

_TITLES = {
    "bouts": "Number of bouts",
    "seconds": "Total time",
    "bouts_per_minute": "Bouts a minute",
    "share": "Share of the time",
    "mean_seconds": "Mean bout length",
}
_MOST_NAMED = 4
"""Actions or differences in the opening sentences."""
_MOST_ROWS = 600
"""In the table of each recording's totals."""
_MOST_NAMED_DOTS = 150
"""In one plot. More are drawn smaller, and without their names."""
_NOTABLE = 0.1
"""The least bias, unfamiliar share or difference in length that the opening sentences mention."""
_GOLDEN_RATIO = 0.618034


def totals_page(study: Study, subject: str, table_format: str, failures: Sequence[tuple[str, str]]) -> str:
    """Render a page of the totals and the comparison alone."""
    content = {"study": totals_content(study), "subject": public(subject), "format": table_format}
    return render("totals.html", content, failures)


def totals_content(study: Study) -> dict[str, Any]:
    """Gather what the macros of totals_parts.html show."""
    bouts, seconds = study.summed("bouts"), study.summed("seconds")
    bounds = {measure: study.summed_interval(measure) for measure in ("bouts", "seconds")}
    first = study.totals[: _MOST_ROWS // max(len(study.actions), 1)]
    return {
        "findings": findings(study),
        "bouts": int(bouts.sum()),
        "seconds_seen": study.seconds_seen,
        "recordings": study.recordings,
        "timelines": len(study.totals),
        "people": _people(study),
        "from_model": study.from_model,
        "has_intervals": any(np.isfinite(totals.intervals.get("bouts", ())).any() for totals in study.totals),
        "summed": _rows(study.actions, bouts, seconds, bounds, study.seconds_seen),
        "listed": [{"name": _name(totals), "rows": _timeline_rows(totals)} for totals in first],
        "comparison": study.comparison and _comparison_content(study, study.comparison),
    }


def findings(study: Study) -> list[str]:
    """Say what the study found, for someone who knows no statistics."""
    sentences = [_overview(study), *_model_findings(study)]
    if study.comparison:
        sentences += _comparison_findings(study, study.comparison)
    return [public(sentence) for sentence in (*sentences, *study.notes)]


def _people(study: Study) -> int:
    return sum(totals.person is not None for totals in study.totals)


def _overview(study: Study) -> str:
    bouts, seconds = study.summed("bouts"), study.summed("seconds")
    people = f" of {counted(count, 'person', 'people')}" if (count := _people(study)) else ""
    extent = f"{counted(study.recordings, 'recording')}{people}, {duration(study.seconds_seen)} in all"
    if not bouts.any():
        return f"No action was {'found' if study.from_model else 'labelled'} in {extent}."
    most = int(seconds.argmax())
    verb = "the model found" if study.from_model else "the labels have"
    return (
        f"In {extent}, {verb} {counted(int(bouts.sum()), 'bout')} (unbroken spells of an action). "
        f"Of the actions, “{study.actions[most]}” takes longest: {percent(seconds[most] / study.seconds_seen)} of "
        "the time."
    )


def _model_findings(study: Study) -> list[str]:
    biases = [
        (model.found_total / model.labelled_total - 1, action, measure)
        for action, models in study.errors.items()
        for measure, model in models.items()
    ]
    notable = sorted((bias for bias in biases if abs(bias[0]) >= _NOTABLE), key=lambda bias: -abs(bias[0]))
    sentences = []
    if notable and study.from_model:
        words = {"bouts": ("fewer bouts of", "more bouts of"), "seconds": ("less time in", "more time in")}
        parts = [f"{abs(bias):.0%} {words[measure][bias > 0]} “{action}”" for bias, action, measure in notable]
        worst = listed(parts[:_MOST_NAMED])
        sentences.append(
            f"On labelled recordings that it had not seen, the model found {worst} than the person who "
            "labelled them. The ranges under Totals correct for that."
        )

    unfamiliar = sum(totals.seconds_unfamiliar or 0 for totals in study.totals)
    foreign = [_name(totals) for totals in study.totals if is_mostly_unfamiliar(totals)]
    if foreign:
        sentences.append(
            f"Most of {listed(foreign)} is unlike the footage that the model was trained on, so those totals may be "
            "far off and have no range. Watch that footage before you use them."
        )
    elif unfamiliar > _NOTABLE * study.seconds_seen:
        sentences.append(
            f"{unfamiliar / study.seconds_seen:.0%} of the time was unlike the footage that the model was trained on."
        )
    return sentences


def _comparison_findings(study: Study, comparison: Comparison) -> list[str]:
    seen = comparison.mean_seconds_seen.values()
    lengths_differ = max(seen) > (1 + _NOTABLE) * min(seen)
    # A total and its rate say much the same, so only one of them is told.
    told: dict[tuple[str, ...], Difference] = {}
    for row in comparison.rows:
        if row.is_clear and not (lengths_differ and row.measure in RATES.values()):
            told.setdefault((row.action, row.first, row.second, RATES.get(row.measure, row.measure)), row)
    clear = list(told.values())

    sentences = [
        f"{_TITLES[row.measure]} of “{row.action}”: {_difference_in_words(row)}" for row in clear[:_MOST_NAMED]
    ]
    if len(clear) > _MOST_NAMED:
        sentences.append(f"The comparison below has {counted(len(clear) - _MOST_NAMED, 'more clear difference')}.")
    if not clear and any(row.low is not None for row in comparison.rows):
        sentences.append(
            f"Nothing differs clearly by {study.by} ({listed(list(comparison.conditions))}). That does not show that "
            f"they are the same: more {study.unit}s could reveal a smaller difference."
        )
    if lengths_differ:
        sentences.append(
            f"The conditions were watched for different times, from {duration(min(seen))} to {duration(max(seen))} a "
            "recording. Go by bouts a minute and the share of the time, and not by the totals."
        )
    if study.from_model:
        sentences.append(
            "The comparison uses the model's totals. An error that differs between the conditions, as from other "
            "lighting or a changed gait, is not covered: check a few labelled recordings of each."
        )
    return sentences


def _difference_in_words(row: Difference) -> str:
    if row.difference is None:
        return f"There is nothing to compare between “{row.first}” and “{row.second}”."
    sizes = [abs(value) for value in (row.difference, row.low or 0, row.high or 0)]
    (size, low, high), unit = _amounts(row.measure, sizes)
    unit = " percentage points" if unit == "%" else unit
    direction = "higher" if row.difference > 0 else "lower"
    relation = f"{size}{unit} {direction} than" if size.strip("0.") else "about level with"
    observed = f"“{row.second}” is {relation} “{row.first}”."
    if row.low is None:
        return f"{observed} The data cannot say whether that is chance."
    if row.is_clear:
        near, far = (low, high) if row.difference > 0 else (high, low)
        return f"{observed} That is a clear difference, and its true size is likely between {near} and {far}{unit}."
    return f"{observed} That is no clear difference: in truth it may be from {low}{unit} lower to {high} higher."


def _shown_rows(comparison: Comparison) -> list[Difference]:
    return [row for row in comparison.rows if not (comparison.equal_lengths and row.measure in RATES)]


def _comparison_content(study: Study, comparison: Comparison) -> dict[str, Any]:
    by_plot: dict[str, dict[str, list[Difference]]] = {action: {} for action in study.actions}
    for row in _shown_rows(comparison):
        by_plot[row.action].setdefault(row.measure, []).append(row)
    happens = study.summed("bouts") > 0
    return {
        "by": study.by,
        "unit": study.unit,
        "paired": any(row.paired for row in comparison.rows),
        "unmatched": any(row.paired and not _is_complete(row, comparison) for row in comparison.rows),
        "actions": [
            {"name": action, "label": label, "plots": [_plot(comparison, label, rows) for rows in plots.values()]}
            for label, (action, plots) in enumerate(by_plot.items())
            if happens[label]
        ],
    }


def _is_complete(row: Difference, comparison: Comparison) -> bool:
    return row.units_first == len(comparison.conditions[row.first]) == len(comparison.conditions[row.second])


def _plot(comparison: Comparison, label: int, rows: Sequence[Difference]) -> dict[str, Any]:
    """Lay out one action's measure, with a lane for each condition. Places run from 0 to 1, along and across a lane."""
    measure = rows[0].measure
    cell = label, MEASURES.index(measure)
    lanes = {
        condition: {unit: float(values[cell]) for unit, values in units.items() if not math.isnan(values[cell])}
        for condition, units in comparison.conditions.items()
    }
    everything = [value for lane in lanes.values() for value in lane.values()]
    most = max(everything, default=0) or 1
    named = len(everything) <= _MOST_NAMED_DOTS

    def lane_content(condition: str, lane: dict[str, float]) -> dict[str, Any]:
        dots = {
            unit: (value / most, (0.5 + position * _GOLDEN_RATIO) % 1, f"{public(unit)}: {_amount(measure, value)}")
            for position, (unit, value) in enumerate(lane.items())
        }
        mean = sum(lane.values()) / max(len(lane), 1)
        return {"name": condition, "dots": dots, "mean": mean / most, "mean_text": _amount(measure, mean)}

    paired = {(row.first, row.second) for row in rows if row.paired}
    contents = [lane_content(condition, lane) for condition, lane in lanes.items()]
    for earlier, lane in zip([None, *contents], contents, strict=False):
        lane["joined_to"] = earlier["dots"] if named and earlier and (earlier["name"], lane["name"]) in paired else {}
    said = [row for row in rows if row.is_clear or len(rows) <= 3]
    return {
        "title": _TITLES[measure],
        "most": _amount(measure, most),
        "named": named,
        "lanes": contents,
        "is_clear": any(row.is_clear for row in rows),
        "sentences": [_difference_in_words(row) for row in said] or ["No two conditions differ clearly."],
    }


def _timeline_rows(totals: Totals) -> list[dict[str, Any]]:
    return _rows(totals.actions, totals.bouts, totals.seconds, totals.intervals, totals.seconds_seen)


def _rows(
    actions: Sequence[str],
    bouts: np.ndarray,
    seconds: np.ndarray,
    bounds: Mapping[str, np.ndarray],
    seconds_seen: float,
) -> list[dict[str, Any]]:
    def range_text(measure: str, label: int, worded: Callable[[float], str]) -> str:
        if measure not in bounds or np.isnan(bounds[measure][label]).any():
            return ""
        return " to ".join(dict.fromkeys(map(worded, bounds[measure][label])))

    return [
        {
            "action": action,
            "bouts": f"{bouts[label]:,.0f}",
            "bouts_range": range_text("bouts", label, "{:,.0f}".format),
            "seconds": seconds[label],
            "seconds_range": range_text("seconds", label, duration),
            "mean_seconds": seconds[label] / bouts[label] if bouts[label] else None,
            "share": seconds[label] / (seconds_seen or 1),
        }
        for label, action in enumerate(actions)
    ]


def _amounts(measure: str, values: Sequence[float]) -> tuple[list[str], str]:
    """Word some values of a measure in one unit, and give that unit."""
    factor, unit = 1.0, ""
    if measure == "share":
        factor, unit = 100, "%"
    elif measure in ("seconds", "mean_seconds"):
        factor, unit = (1 / 60, " min") if max(values) >= 600 else (1, " s")
    largest = factor * max(values)
    decimals = 0 if largest >= 100 else 1 if largest >= 2 else 2
    return [f"{factor * value:,.{decimals}f}" for value in values], unit


def _amount(measure: str, value: float) -> str:
    (number,), unit = _amounts(measure, [value])
    return number + unit


def _name(totals: Totals) -> str:
    return public(totals.path) + ("" if totals.person is None else f" · person {totals.person}")
