"""How the swarm converged, what it kept, and which confusions that changed."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hardist.core.arrays import Arrays
from hardist.core.pool import Pool
from hardist.methods.base import Training
from hardist.methods.cso.joints_panel import accuracy_by_joints
from hardist.methods.cso.method import SwarmChoice
from hardist.methods.skeleton_input import seen_frames
from hardist.report.style import INK, MUTED, figure
from hardist.report.view import Panel, Scored, View

_MOST_NAMED_CLASSES = 24


def panels(view: View) -> Iterator[Panel]:
    head = view.method.head
    assert isinstance(head, SwarmChoice)
    entries = {"chosen inside the training clips": view.entry}
    for entry in view.entries:
        if entry.optimistic and (entry.method.name, entry.method.settings) == (head.name, head.settings):
            entries["the paper's optimistic protocol"] = entry
    yield _convergence(view)
    folds = [_without_classifiers(load()) for load in view.entry.states]
    if head.cso.joints:
        yield _chosen_joints(view, head, folds)
        yield accuracy_by_joints(view, head)
    else:
        yield _masked_joints(view, head, folds)
        yield _confusions(view, head, entries)


def _without_classifiers(state: Arrays) -> Arrays:
    return {name: array for name, array in state.items() if name not in ("weights", "nominals")}


def _convergence(view: View) -> Panel:
    """Plot the convergence of each entry of the run that uses this method."""
    entries = [entry for entry in view.entries if entry.method.name == view.method.name] or [view.entry]
    sides = sorted({entry.optimistic for entry in entries})
    drawn = figure(9, 3)
    for axes, optimistic in zip(drawn.subplots(1, len(sides), squeeze=False)[0], sides, strict=True):
        for entry in (entry for entry in entries if entry.optimistic == optimistic):
            history = np.mean([load()["history"] for load in entry.states], axis=0)
            axes.plot(history, label=entry.label.partition(" (")[0], marker=".", markevery=[-1])
        title = "the paper's optimistic protocol" if optimistic else "chosen inside the training clips"
        axes.set(title=title, xlabel="iteration", ylabel="loss of the best bird")
        axes.locator_params(axis="x", integer=True)
        axes.legend()
    caption = (
        "The mean over the folds. The loss is measured on the clips that choose, so a lower curve is a better search "
        "and need not be a better model. An iteration of the improved swarm tries twice as much as a plain one."
    )
    return Panel("Convergence", caption, drawn)


def _chosen_joints(view: View, head: SwarmChoice, folds: Sequence[Arrays]) -> Panel:
    every = np.arange(len(head.layout.joints))
    final, *others = (np.isin(every, state["joints"]) for state in [view.state, *folds])
    shares = {"the final model": final, "the mean of the folds": np.mean(others, axis=0)}
    names = ", ".join(head.layout.joints[joint] for joint in view.state["joints"])
    return Panel("The chosen joints", f"The model needs only these: {names}.", _body(view, head, shares, "chosen"))


def _masked_joints(view: View, head: SwarmChoice, folds: Sequence[Arrays]) -> Panel:
    touches = (head.part_joints()[..., None] == np.arange(len(head.layout.joints))).any(axis=1)

    def kept(states: Sequence[Arrays]) -> np.ndarray:
        by_part = np.mean([state["mask"].reshape(len(touches), -1) for state in states], axis=(0, 2))
        return np.asarray(by_part @ touches / np.where(touches.any(axis=0), touches.sum(axis=0), np.nan))

    shares = {"the final model's search": kept([view.state]), "the mean of the folds' searches": kept(folds)}
    caption = "Each joint is shaded by the share of its features, or of those of the bone that ends at it, in the mask."
    drawn = _body(view, head, shares, "features kept")
    return Panel("The chosen joints", f"{caption} {_verdict(head, view.state, folds)}", drawn)


def _body(view: View, head: SwarmChoice, shares: Mapping[str, np.ndarray], meaning: str) -> Figure:
    """Draw a typical pose under each title, with its joints shaded by their shares. Joints with NaN are left out."""
    sample = [clip.load() for clip in view.features[:: -(-len(view.features) // 12)]]
    poses = np.stack([clip["joints"][seen_frames(clip)[0], 0] for clip in sample if len(clip.time)])
    lengths = head.reference_lengths(Pool(), Training(view.features, view.targets, np.arange(len(view.targets))))
    points = np.median(head.normalise(poses, lengths), axis=0)[:, :2]
    bones = points[np.array(head.layout.bones, int).reshape(-1, 2)]
    drawn = figure(9, 4)
    for axes, (title, share) in zip(drawn.subplots(1, len(shares)), shares.items(), strict=True):
        axes.add_collection(LineCollection(list(bones), color=MUTED, zorder=1))
        dots = axes.scatter(*points.T, c=100 * share, s=110, cmap="Blues", vmin=0, vmax=100, edgecolors=INK, zorder=2)
        axes.set(title=title, aspect="equal")
        axes.margins(0.4, 0.06)
        axes.set_axis_off()
    drawn.colorbar(dots, ax=drawn.axes, label=f"{meaning} (%)", shrink=0.8)
    return drawn


def _verdict(head: SwarmChoice, final: Arrays, folds: Sequence[Arrays]) -> str:
    settings = head.cso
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
