"""The first layer's filters by subspace, and their tuning curves."""

from collections.abc import Iterator

import numpy as np

from hardist.methods.isa.method import FRAMES, IsaSettings
from hardist.methods.isa.tuning import Curve, tuning_curves
from hardist.report.style import ACCENT, MUTED, figure
from hardist.report.view import Panel, View

SHOWN = 12
UNITS = {"frequency": "cycles a pixel", "orientation": "degrees", "phase": "degrees"}


def panels(view: View) -> Iterator[Panel]:
    side = view.method.settings[IsaSettings].block
    flat = view.state["layer1/filters"]
    subspaces = flat.swapaxes(0, 1).reshape(-1, len(flat), FRAMES, side, side)
    shown = dict(enumerate(subspaces[:SHOWN], 1))
    yield _filters(shown)
    tuned = sorted(((n, tuning_curves(f)) for n, f in shown.items()), key=lambda item: item[1]["phase"].variation)
    yield _tuning(dict([tuned[0], tuned[len(tuned) // 2], tuned[-1]]))


def _filters(subspaces: dict[int, np.ndarray]) -> Panel:
    size = len(next(iter(subspaces.values())))
    rows = -(-len(subspaces) // 3)
    drawn = figure(9, rows * (0.3 + 0.3 * size))
    for place, (number, filters) in enumerate(subspaces.items(), 1):
        framed = np.pad(filters, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
        axes = drawn.add_subplot(rows, 3, place)
        limit = np.abs(filters).max()
        axes.imshow(np.vstack([np.hstack(frames) for frames in framed]), cmap="gray", vmin=-limit, vmax=limit)
        axes.set_title(f"subspace {number}")
        axes.set_axis_off()
    caption = "Some subspaces of the first layer, in no special order. Each row is one filter, frame by frame."
    return Panel("Learnt filters", caption, drawn)


def _tuning(subspaces: dict[int, dict[str, Curve]]) -> Panel:
    drawn = figure(9, 0.5 + 1.5 * len(subspaces))
    grid = drawn.subplots(len(subspaces), len(UNITS), sharex="col", sharey=True, squeeze=False)
    for row, (number, curves) in zip(grid, subspaces.items(), strict=True):
        peak = max(curve.pooled.max() for curve in curves.values()) or 1
        for axes, (name, curve) in zip(row, curves.items(), strict=True):
            axes.plot(curve.values, curve.single.T / peak, color=MUTED, linewidth=0.8)
            axes.plot(curve.values, curve.pooled / peak, color=ACCENT, linewidth=2)
            axes.set(xlabel=f"{name} ({UNITS[name]})", ylabel=f"subspace {number}")
            axes.label_outer()
    caption = (
        "Responses to drifting gratings, of a subspace (blue) and of its single filters (grey). "
        "A good subspace is selective for frequency and orientation, and level across phase. "
        "Of those above, these are the most level, the middle one and the least."
    )
    return Panel("Tuning curves", caption, drawn)
