"""How the swarm converged, what it kept, and which confusions that changed."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.collections import LineCollection

from hardist.core.arrays import Arrays
from hardist.methods.cso.method import CsoSettings, SwarmChoice
from hardist.methods.skeleton_input import seen_frames
from hardist.report.style import ACCENT, INK, MUTED, figure
from hardist.report.view import Panel, Scored, View

_MOST_NAMED_CLASSES = 24


def panels(view: View) -> Iterator[Panel]:
    head = view.method.head
    assert isinstance(head, SwarmChoice)
    entries = {"masks chosen inside the training clips": view.entry}
    for entry in view.entries:
        if entry.optimistic and (entry.method.name, entry.method.settings) == (head.name, head.settings):
            entries["the paper's optimistic protocol"] = entry
    states = {title: [_without_machines(load()) for load in entry.states] for title, entry in entries.items()}
    yield _convergence(states)
    yield _joints(view, head, next(iter(states.values())))
    yield _confusions(view, head, entries)


def _without_machines(state: Arrays) -> Arrays:
    return {name: array for name, array in state.items() if name not in ("weights", "nominals")}


def _convergence(states: dict[str, list[Arrays]]) -> Panel:
    drawn = figure(9, 3)
    for axes, (title, folds) in zip(drawn.subplots(1, len(states), squeeze=False)[0], states.items(), strict=True):
        for swarm, colour in (("plain", MUTED), ("improved", ACCENT)):
            histories = np.array([state[f"history/{swarm}"] for state in folds])
            axes.plot(histories.mean(axis=0), color=colour, label=f"{swarm} swarm", marker=".", markevery=[-1])
        axes.set(title=title, xlabel="iteration", ylabel="loss of the best mask")
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    caption = (
        "The mean over the folds. The loss is measured on the clips that choose the mask, so a lower curve is a better "
        "search and need not be a better model. The improved swarm tries twice as many masks in an iteration."
    )
    return Panel("Convergence", caption, drawn)


def _joints(view: View, head: SwarmChoice, folds: Sequence[Arrays]) -> Panel:
    sample = [clip.load() for clip in view.features[:: -(-len(view.features) // 12)]]
    poses = np.stack([arrays["joints"][seen_frames(arrays)[0], 0] for arrays in sample])
    points = np.median(head.normalise(poses, view.state["lengths"]), axis=0)[:, :2]
    touches = (head.part_joints()[..., None] == np.arange(len(points))).any(axis=1)
    drawn = figure(9, 4)
    masks = {"the final model's search": [view.state], "the mean of the folds' searches": folds}
    for axes, (title, states) in zip(drawn.subplots(1, 2), masks.items(), strict=True):
        kept = np.mean([state["mask"].reshape(len(touches), -1) for state in states], axis=(0, 2))
        shown = touches.any(axis=0)
        shares = 100 * kept @ touches[:, shown] / touches[:, shown].sum(axis=0)
        axes.add_collection(
            LineCollection(list(points[np.array(head.layout.bones, int).reshape(-1, 2)]), color=MUTED, zorder=1)
        )
        dots = axes.scatter(*points[shown].T, c=shares, s=110, cmap="Blues", vmin=0, vmax=100, edgecolors=INK, zorder=2)
        axes.set(title=title, aspect="equal")
        axes.margins(0.4, 0.06)
        axes.set_axis_off()
    drawn.colorbar(dots, ax=drawn.axes, label="features kept (%)", shrink=0.8)
    caption = "Each joint is shaded by the share of its features, or of those of the bone that ends at it, in the mask."
    return Panel("The chosen joints", f"{caption} {_verdict(head, view.state, folds)}", drawn)


def _verdict(head: SwarmChoice, final: Arrays, folds: Sequence[Arrays]) -> str:
    settings = head.settings[CsoSettings]
    if not settings.check:
        return "Masks were used unchecked."
    passed = sum(bool(state["evidence"] > settings.evidence) for state in folds)
    return (
        f"A mask is used if its search helps people whom it has not seen by {settings.evidence:g} standard errors. "
        f"That was so in {passed} of {len(folds)} folds. For the final model the gain was {final['evidence']:.1f}, "
        f"so it uses {'the mask' if final['evidence'] > settings.evidence else 'all features'}."
    )


def _confusions(view: View, head: SwarmChoice, entries: dict[str, Scored]) -> Panel:
    plain_name = head.name.removesuffix("-cso")
    if before := next((entry for entry in view.entries if entry.method.name == plain_name), None):
        scored = {"all features": before} | entries
        tables = {title: (view.targets[entry.clips], entry.scores) for title, entry in scored.items()}
        caption = "The held-out clips of all folds."
    else:
        targets, (whole, masked) = view.state["scored/targets"], view.state["scored/scores"]
        tables = {"all features": (targets, whole), "the final search's mask": (targets, masked)}
        caption = (
            "Inner folds of the clips that chose the mask, which flatter it. For held-out clips, run "
            f"--method {plain_name},{head.name}."
        )
    drawn = figure(9, 1.7 + 7.6 / len(tables))
    for axes, (title, (targets, scores)) in zip(
        drawn.subplots(1, len(tables), sharey=True), tables.items(), strict=True
    ):
        count = targets.shape[1]
        table = targets.T.astype(float) @ np.eye(count)[scores.argmax(axis=1)]
        shares = 100 * table / table.sum(axis=1, keepdims=True).clip(min=1)
        axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10)
        axes.set(title=f"{title}\n{100 * table.trace() / len(targets):.1f}% right", xticks=[], yticks=[])
        if count == len(view.classes) <= _MOST_NAMED_CLASSES:
            names = [name[:18] for name in view.classes]
            axes.set_xticks(range(count), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=7)
            axes.set_yticks(range(count), names, fontsize=7)
            for row, column in np.argwhere(shares >= 0.5):
                style = {"color": "white" if shares[row, column] > 35 else INK, "fontsize": min(8, 70 / count)}
                axes.text(column, row, f"{shares[row, column]:.0f}", style, ha="center", va="center")
    return Panel("Confusion before and after", f"{caption} Each row is a true class, in percent by prediction.", drawn)
