"""Whether a round of labels helped, and whether another would: the sentences, and the learning curve's picture."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from hardist.report.wording import counted, percent

if TYPE_CHECKING:
    from hardist.report.view import Panel

_SMALL_GAIN = 0.02
_NEARLY_PERFECT = 0.98

Figures = Mapping[str, Any]


def comparison_finding(comparison: Figures, noun: str, new_classes: str) -> str:
    """Say whether the new model is better than the earlier one, which lacks the `new_classes`."""
    if not comparison["compared"]:
        return (
            f"This model cannot be compared with the earlier one here, which has seen these {noun}s or cannot read "
            "them. To compare them, give both the same new labels with “hardist evaluate”."
        )
    interval = comparison["interval"]
    if interval and interval[0] > 0:
        verdict = "This model is clearly better than the earlier one here"
    elif interval and interval[1] < 0:
        verdict = "This model is clearly worse than the earlier one here"
    else:
        verdict = "This data cannot show that this model is better or worse than the earlier one here"
    scores = f"{percent(comparison['score'])} against {percent(comparison['earlier_score'])}"
    lacking = f" The earlier one has no class {new_classes}." if new_classes else ""
    return (
        f"{verdict}. On {counted(comparison['compared'], noun)} held out from both, it scores {scores}, "
        f"{_difference(comparison['difference'], interval)}.{lacking}"
    )


def curve_finding(curve: Figures) -> str:
    """Say whether more labels would help, from the last step of the learning curve."""
    if curve["gain"] is None:
        return "There are too few labels for a learning curve. Label more."
    (before, last), interval = curve["points"][-2:], curve["interval"]
    if last["score"] >= _NEARLY_PERFECT:
        verdict = "More labels of this kind can add little"
    elif interval and interval[0] > 0:
        verdict = "More labels would probably help"
    elif interval and interval[1] < _SMALL_GAIN:
        verdict = "More labels of this kind would probably add little"
    elif curve["gain"] >= _SMALL_GAIN:
        verdict = "More labels may help, though this data cannot show it clearly"
    else:
        verdict = "There is no sign that more labels would help, though this data cannot rule it out"
    return (
        f"{verdict}. From {_amount(before)} to {_amount(last)} {curve['unit']} of training labels, the score went from "
        f"{percent(before['score'])} to {percent(last['score'])}, {_difference(curve['gain'], interval)}."
    )


def curve_panels(curve: Figures) -> Iterator["Panel"]:
    """Draw the learning curve, if it has two points."""
    from hardist.report.style import figure
    from hardist.report.view import Panel

    points = curve["points"]
    if len(points) < 2:
        return
    amounts, drawn = [point["amount"] for point in points], figure(9, 3.2)
    axes = drawn.subplots()
    axes.plot(amounts, [100 * point["score"] for point in points], marker="o")
    lows, highs = ([100 * (point["interval"] or [point["score"]] * 2)[end] for point in points] for end in (0, 1))
    axes.fill_between(amounts, lows, highs, alpha=0.15, linewidth=0)
    axes.set(xscale="log", xlabel=f"{curve['unit']} of training labels in a fold", ylabel="score (%)")
    axes.set_xticks(amounts, list(map(_amount, points)))
    axes.minorticks_off()
    caption = (
        "Each point is the best method, trained on a random part of the labels and scored on the same folds. The band "
        "is the 95% interval. A curve that still rises on the right promises more from more labels."
    )
    yield Panel("Learning curve", caption, drawn)


def _amount(point: Figures) -> str:
    return f"{point['amount']:,.0f}" if point["amount"] >= 10 else f"{point['amount']:.2g}"


def _difference(difference: float, interval: tuple[float, float] | None) -> str:
    bounds = "one group gives no interval"
    if interval:
        bounds = f"95% interval: {100 * interval[0]:+z.1f} to {100 * interval[1]:+z.1f}"
    return f"a difference of {100 * difference:+z.1f} points ({bounds})"
