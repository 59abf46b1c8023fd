"""The plain sentences that open the page of a run or an evaluation.

They say how good the model is against guessing, whether the best method is clearly better, what is most confused or
miscounted, and what to do next.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hardist.report.wording import counted, listed
from hardist.results import round_findings

_GOOD = 0.9
"""From this score on, the advice is to use the model."""
_WIDE_INTERVAL = 0.25
_NOTABLE_MISCOUNT = 0.1
_NOTABLE_CONFUSION = 0.05
_RATERS_NEXT = (
    "Next: watch the largest disagreements below, and agree on how to label them. There, “found” stands for the labels "
    "that you gave first, and “labelled” for those that you gave second."
)

Figures = Mapping[str, Any]


def score_findings(metrics: Figures) -> list[str]:
    """Sum up the content of metrics.json, which also has the page's `pictures`."""
    best = metrics["methods"][metrics["best"]]
    drawn = metrics["pictures"].get(f"entry:{metrics['best']}", {})
    if metrics.get("raters"):
        return [
            _raters_agreement(best),
            *_miscounts(best, raters=True),
            *_confused_time(drawn, raters=True),
            _RATERS_NEXT,
        ]
    if metrics["task"] == "segment":
        chance = drawn.get("chance")
        quality = _timeline_quality(metrics, best, chance)
        mistakes = [*_miscounts(best, raters=False), *_confused_time(drawn, raters=False)]
    else:
        chance, quality = _clip_quality(metrics, best)
        mistakes = list(_confused_clips(best) if "balanced_accuracy" in metrics["measures"] else _weakest_class(best))
    quality = f"{quality} {_against_guessing(best, chance)}".strip()
    return [quality, *round_findings(metrics), *_rivals(metrics), *mistakes, _next_step(metrics, best, chance)]


def _setting(metrics: Figures, noun: str) -> str:
    return f"On {noun} that it had not seen" if metrics["command"] == "run" else f"On these {noun}"


def _clip_quality(metrics: Figures, best: Figures) -> tuple[float | None, str]:
    """Give the score that guessing would get, and the sentences on how good the model is."""
    held = {name: figures["clips"] for name, figures in best["classes"].items() if figures["clips"]}
    scored = sum(fold["test"] for fold in metrics["folds"].values())
    opening = f"{_setting(metrics, 'clips')}, the model"
    if next(iter(metrics["measures"])) == "mean_average_precision":
        chance = min(float(np.mean(list(held.values()))) / scored, 1)
        return chance, (
            f"{opening} scores {best['score']:.0%} for putting each class's clips ahead of the others (mAP), and gets "
            f"every label right in {best['accuracy']:.0%} of the clips. A random order would score about {chance:.0%}."
        )
    right = f"{opening} gave the right answer {best['score']:.0%} of the time."
    if "balanced_accuracy" not in metrics["measures"]:
        return None, right
    commonest = max(held, key=held.__getitem__)
    chance = held[commonest] / sum(held.values())
    return chance, f"{right} Always guessing “{commonest}” would be right {chance:.0%} of the time."


def _timeline_quality(metrics: Figures, best: Figures, chance: float | None) -> str:
    sentences = [f"{_setting(metrics, 'recordings')}, the model found nothing, and nothing was labelled."]
    if best.get("recall") is not None:
        sentences = [
            f"{_setting(metrics, 'recordings')}, the model noticed {best['recall']:.0%} of the labelled bouts "
            "(unbroken spells of an action)."
        ]
    elif best.get("precision") is not None:
        sentences = ["These recordings have no labelled bout."]
    if best.get("precision") is not None:
        alarms = _false_alarms(best["false_alarms_per_hour"])
        sentences.append(f"Of the bouts that it reported, {best['precision']:.0%} were real, which makes {alarms}.")
    sentences.append(
        f"The score of {best['score']:.0%} also asks that a bout starts and ends in about the right place."
    )
    if chance is not None:
        sentences.append(f"The same bouts, put at other times, would score {chance:.0%}.")
    return " ".join(sentences)


def _false_alarms(per_hour: float) -> str:
    """Word a rate of false alarms. A low one must not be rounded to none.

    Examples
    --------
    >>> _false_alarms(0), _false_alarms(0.2), _false_alarms(1.2)
    ('no false alarms', 'about one false alarm in 5 hours', 'about 1 false alarm an hour')
    """
    if per_hour > 2 / 3:
        return f"about {counted(round(per_hour), 'false alarm')} an hour"
    return f"about one false alarm in {counted(round(1 / per_hour), 'hour')}" if per_hour else "no false alarms"


def _raters_agreement(best: Figures) -> str:
    agreement = f"The two sets of labels score {best['score']:.0%} against each other, where 100% is every bout alike."
    if best.get("kappa") is None:
        return agreement
    return f"{agreement} Frame by frame, Cohen's kappa is {best['kappa']:.2f}, where 0 is chance and 1 is perfect."


def _beats_guessing(best: Figures, chance: float | None) -> bool:
    return chance is None or (best["interval"] or [best["score"]])[0] > chance


def _against_guessing(best: Figures, chance: float | None) -> str:
    if chance is None:
        return ""
    if not _beats_guessing(best, chance):
        return "So it is not clearly better than guessing."
    return "So it is clearly better than guessing." if best["interval"] else ""


def _rivals(metrics: Figures) -> Iterator[str]:
    best = metrics["best"]
    intervals = {
        label: figures["against_best"]["interval"]
        for label, figures in metrics["methods"].items()
        if label != best and not figures["optimistic"]
    }
    level = [label for label, interval in intervals.items() if interval is None or interval[1] >= 0]
    behind = [label for label in intervals if label not in level]
    if level:
        clearly = f" It is clearly better than {listed(behind)}." if behind else ""
        doubt = f"this data cannot show that it is really better than {listed(level)}"
        yield f"The method {best} comes first, but {doubt}.{clearly}"
    elif behind:
        yield f"The method {best} is clearly better than {listed(behind)}."


def _largest_confusion(matrix: Sequence[Sequence[float]]) -> tuple[int, int]:
    wrong = np.array(matrix, float)
    np.fill_diagonal(wrong, -1)
    row, column = np.unravel_index(wrong.argmax(), wrong.shape)
    return int(row), int(column)


def _weakest_class(best: Figures) -> Iterator[str]:
    """Name the worst class.

    With several labels, two classes in a cell of the confusion matrix need not be a mistake.
    """
    scores = {name: figures["average_precision"] for name, figures in best["classes"].items() if figures["clips"]}
    imperfect = {name: score for name, score in scores.items() if score is not None and score < 1}
    if imperfect:
        yield f"The model does worst on “{min(imperfect, key=imperfect.__getitem__)}”."


def _confused_clips(best: Figures) -> Iterator[str]:
    names = list(best["classes"])
    classes = best["classes"]
    row, column = _largest_confusion(best["confusion"])
    if row != column and (count := best["confusion"][row][column]):
        how_often = f"{counted(count, 'time')} in {classes[names[row]]['clips']}"
        yield f"The model's commonest mistake is to take “{names[row]}” for “{names[column]}”: {how_often}."


def _miscounts(best: Figures, raters: bool) -> Iterator[str]:
    classes = {name: figures for name, figures in best.get("classes", {}).items() if figures["labelled"]}
    if not classes:
        return
    errors = {name: abs(figures["found"] / figures["labelled"] - 1) for name, figures in classes.items()}
    worst = max(errors, key=errors.__getitem__)
    found, labelled = classes[worst]["found"], classes[worst]["labelled"]
    if errors[worst] < _NOTABLE_MISCOUNT:
        yield f"Over all recordings, every action's count is off by less than {_NOTABLE_MISCOUNT:.0%}."
    elif raters:
        yield f"The counts differ most for “{worst}”: {counted(found, 'bout')} against {labelled:,}."
    else:
        yield f"The model miscounts “{worst}” most: {counted(found, 'bout')} where the labels have {labelled:,}."


def _confused_time(drawn: Figures, raters: bool) -> Iterator[str]:
    if "confusion" not in drawn:
        return
    names, seconds = drawn["confusion"]["names"], drawn["confusion"]["seconds"]
    shares = [[cell / (sum(cells) or 1) for cell in cells[:-1]] for cells in seconds[:-1]]
    row, column = _largest_confusion(shares)
    if row != column and (share := shares[row][column]) >= _NOTABLE_CONFUSION:
        subject = "The other labels call it" if raters else "The model takes it for"
        yield f"“{names[row]}” is confused most. {subject} “{names[column]}” for {share:.0%} of its time."


def _next_step(metrics: Figures, best: Figures, chance: float | None) -> str:
    timelines = metrics["task"] == "segment"
    apply, noun = ("segment", "recordings") if timelines else ("predict", "clips")
    if not _beats_guessing(best, chance):
        return (
            f"Next: do not rely on it yet. Check in the mistakes below that the labels fit the {noun}, and label more "
            "of every action."
        )
    if count := len(best.get("doubtful_labels", [])):
        return f"Next: watch the {counted(count, 'clip')} under “Labels that look wrong”. Correct any slip, and rerun."
    if best["interval"] is None or best["interval"][1] - best["interval"][0] > _WIDE_INTERVAL:
        return f"Next: label {noun} of more people or animals. With so few, the score could be far off for new ones."
    if best["score"] >= _GOOD:
        return f"Next: use it on new {noun} with “hardist {apply}”."
    return (
        f"Next: watch the mistakes below. If you can live with them, use it on new {noun} with “hardist {apply}”. "
        "To improve it, “hardist suggest” picks what is most worth labelling."
    )
