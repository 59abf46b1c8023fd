"""The pictures of a run on timelines: what was labelled above what was found, and the totals of each action."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Patch

from hardist.evaluation.segment_scores import frame_labels
from hardist.report.pictures import embedded, sweep
from hardist.report.style import ACCENT, MUTED, PALETTE, figure
from hardist.report.view import Panel

_MOST_ENTRIES, _MOST_TRACKS, _MOST_CLASSES, _LONGEST_NAME = 4, 20, 40, 32


class Track(NamedTuple):
    """A recording: the time of each frame and of its end, and two (n, 3) timelines in those frames."""

    name: str
    times: np.ndarray
    truth: np.ndarray
    found: np.ndarray

    @property
    def accuracy(self) -> float:
        frames = len(self.times) - 1
        return float(np.mean(frame_labels(self.truth, frames) == frame_labels(self.found, frames)))


def draw_timelines(
    methods: Mapping[str, dict[str, Any]], tracks_of: Callable[[str], Sequence[Track]], classes: Sequence[str]
) -> dict[str, Any]:
    """Panels, as JSON, for the best entries. `methods` is as in metrics.json."""

    def panels(label: str) -> Iterator[Panel]:
        yield timelines(tracks_of(label), classes)
        yield totals(methods[label]["classes"])

    entries = {f"entry:{label}": {"panels": embedded(panels(label))} for label in list(methods)[:_MOST_ENTRIES]}
    return {"overview": embedded(sweep(methods)), **entries}


def timelines(tracks: Sequence[Track], classes: Sequence[str]) -> Panel:
    ranking = sorted({track.name: track for track in reversed(tracks)}.values(), key=lambda track: -track.accuracy)
    shown = [ranking[i] for i in np.linspace(0, len(ranking) - 1, min(len(ranking), _MOST_TRACKS)).round().astype(int)]
    many = [*colormaps["tab20"](range(20)), *colormaps["tab20b"](range(20))]
    colours = PALETTE if len(classes) <= len(PALETTE) else many
    used = np.unique(np.concatenate([timeline[:, 2] for t in shown for timeline in (t.truth, t.found)]))
    colour = {label: colours[number % len(colours)] for number, label in enumerate(used)}
    named = used[:_MOST_CLASSES]

    drawn = figure(9, 0.7 + 0.36 * len(shown) + 0.2 * -(-len(named) // 5))
    axes = drawn.subplots()
    for row, track in enumerate(shown):
        for top, timeline in (row - 0.36, track.truth), (row + 0.02, track.found):
            starts, ends = track.times[timeline[:, :2]].T
            axes.broken_barh([(0, track.times[-1])], (top, 0.34), color="#eef1f5", linewidth=0)
            spans, fills = list(zip(starts, ends - starts, strict=True)), [colour[label] for label in timeline[:, 2]]
            axes.broken_barh(spans, (top, 0.34), facecolors=fills, linewidth=0)
    axes.set_yticks(range(len(shown)), [f"{_short(t.name)}  {t.accuracy:.0%}" for t in shown])
    axes.set(xlabel="seconds", xlim=(0, max(track.times[-1] for track in shown)), ylim=(len(shown) - 0.5, -0.5))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    keys = [Patch(color=colour[label]) for label in named]
    drawn.legend(keys, [_short(classes[label], 22) for label in named], loc="outside upper center", ncols=5)
    some = f"{len(shown)} of {len(ranking)} held-out recordings"
    caption = f"{some}, from the best frame accuracy to the worst. The labels lie above what was found."
    return Panel("Timelines", caption, drawn)


def totals(by_class: Mapping[str, Mapping[str, float]]) -> Panel:
    names = sorted(by_class, key=lambda name: -by_class[name]["labelled_seconds"])[:_MOST_CLASSES]
    drawn, rows = figure(9, 0.9 + 0.34 * len(names)), np.arange(len(names))
    counts, times = drawn.subplots(1, 2, sharey=True)
    for axes, suffix, title, style in (counts, "", "Count", "%d"), (times, "_seconds", "Total time", "%.1f s"):
        for side, shift, colour in ("labelled", -0.2, MUTED), ("found", 0.2, ACCENT):
            bars = axes.barh(rows + shift, [by_class[name][side + suffix] for name in names], 0.38, color=colour)
            axes.bar_label(bars, fmt=style, padding=3, fontsize=8)
        axes.set(title=title, xticks=[], xmargin=0.15)
        axes.spines["bottom"].set_visible(False)
    counts.set_yticks(rows, map(_short, names))
    counts.set_ylim(len(names) - 0.5, -0.5)
    drawn.legend(counts.containers, ["labelled", "found"], loc="outside upper right", ncols=2)
    caption = "Sums over the held-out recordings of all folds. Every action's figures are in metrics.json."
    return Panel("Each action", caption, drawn)


def _short(name: str, most: int = _LONGEST_NAME) -> str:
    return name if len(name) <= most else f"…{name[1 - most :]}"
