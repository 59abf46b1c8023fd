"""The figures of a run, as JSON for the page."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hardist.core.arrays import part
from hardist.methods.base import Method
from hardist.methods.fusion import FusionHead, PartHandle
from hardist.report.style import data_uri, figure, styled
from hardist.report.view import Panel, View

_MOST_ILLUSTRATED = 4


def illustrated(methods: Mapping[str, dict[str, Any]]) -> list[str]:
    """Pick the entries that get loops and panels: each method's best honest one. `methods` is as in metrics.json."""
    leading: dict[str, str] = {}
    for label, figures in methods.items():
        if not figures["optimistic"]:
            leading.setdefault(figures["method"], label)
    return list(leading.values())[:_MOST_ILLUSTRATED]


def embedded(panels: Iterable[Panel]) -> list[dict[str, str]]:
    """Turn panels into JSON. Give a generator, so that its figures are made in the report's style."""
    with styled():
        return [{"title": title, "caption": caption, "image": data_uri(drawn)} for title, caption, drawn in panels]


def method_panels(view: View) -> Iterable[Panel]:
    """Yield the panels that the method's own components draw."""
    method = view.method
    if isinstance(method.head, FusionHead):
        for name, head in method.head.heads.items():
            states = [lambda load=load, name=name: part(load(), name) for load in view.entry.states]
            entry = replace(view.entry, method=Method(method.kind, {name: method.inputs[name]}, head), states=states)
            features = [PartHandle(clip, name) for clip in view.features]
            yield from method_panels(replace(view, entry=entry, state=part(view.state, name), features=features))
    else:
        for component in dict.fromkeys([*method.inputs.values(), method.head]):
            yield from component.panels(view)


def sweep(methods: Mapping[str, dict[str, Any]]) -> Iterable[Panel]:
    lines: dict[str, list[tuple[Any, float]]] = {}
    for figures in methods.values():
        if figures["varied"]:
            *others, (across, value) = figures["varied"].items()
            name = ", ".join(f"{key} = {setting}" for key, setting in others)
            lines.setdefault(name, []).append(
                (value if isinstance(value, int | float) else str(value), figures["score"])
            )
    if not lines:
        return
    drawn = figure(9, 3.6)
    axes = drawn.subplots()
    for name, points in sorted(lines.items()):
        values, scores = zip(*sorted(points, key=lambda point: (isinstance(point[0], str), point[0])), strict=True)
        axes.plot(values, [100 * score for score in scores], marker="o", label=name)
    axes.set(xlabel=across, ylabel="score (%)")
    if len(lines) > 1:
        drawn.legend(loc="outside right upper")
    yield Panel("The sweep", "Each point is scored on the same folds.", drawn)
