"""A motion history image for each class, and reconstructions by order."""

from collections.abc import Iterator

import numpy as np

from hardist.methods.mhi.method import HIGHEST_ORDER, MhiSettings
from hardist.methods.mhi.zernike import reconstructions
from hardist.report.style import ACCENT, MUTED, WRONG, figure
from hardist.report.view import Panel, View

COLUMNS = 6
REBUILT = 4
"""Classes whose reconstructions are shown."""


def panels(view: View) -> Iterator[Panel]:
    clips = {name: view.features[clip].load()["images"] for name, clip in view.examples().items()}
    images = {name: histories[len(histories) // 2] for name, histories in clips.items() if len(histories)}
    order = int(view.state["order"])
    if images:
        rebuilt = dict(list(images.items())[:REBUILT])
        for panel, count in (_histories(images), len(images)), (_reconstructions(rebuilt, order), len(rebuilt)):
            yield panel._replace(caption=panel.caption + view.shown_classes(count))
    yield _errors(view.state["errors"], order, view.method.settings[MhiSettings].tolerance)


def _histories(images: dict[str, np.ndarray]) -> Panel:
    rows = -(-len(images) // COLUMNS)
    drawn = figure(9, 1.7 * rows)
    for place, (name, image) in enumerate(images.items(), 1):
        axes = drawn.add_subplot(rows, COLUMNS, place, title=name[:22])
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
    caption = "From the middle of each class's best clip, centred and scaled. Brighter is more recent."
    return Panel("Motion history images", caption, drawn)


def _reconstructions(images: dict[str, np.ndarray], used: int) -> Panel:
    figures = np.stack(list(images.values())) > 0
    rebuilt = reconstructions(figures, HIGHEST_ORDER)
    orders = sorted({2, 4, 6, 8, 12, 16, HIGHEST_ORDER, used})
    columns = {"original": figures} | {f"order {n} (used)" if n == used else f"order {n}": rebuilt[n] for n in orders}
    drawn = figure(9, 0.3 + 8.6 / len(columns) * len(images))
    grid = drawn.subplots(len(images), len(columns), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for column, (title, pictures) in zip(grid.T, columns.items(), strict=True):
        column[0].set_title(title)
        for axes, picture in zip(column, pictures, strict=True):
            axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
    for axes, name in zip(grid[:, 0], images, strict=True):
        axes.set_ylabel(name[:14])
    return Panel("Reconstructions", "Each image's outline, rebuilt from its Zernike moments up to an order.", drawn)


def _errors(errors: np.ndarray, used: int, tolerance: float) -> Panel:
    drawn = figure(9, 2.6)
    axes = drawn.subplots()
    axes.plot(100 * errors.T, color=MUTED, linewidth=0.8)
    axes.axhline(100 * tolerance, color=WRONG, linestyle="--", label="tolerance")
    axes.axvline(used, color=ACCENT, label="order used")
    axes.set(xlabel="order", ylabel="wrong pixels (% of the disc)", xticks=range(0, errors.shape[1], 2), ylim=0)
    axes.legend()
    caption = "The error of reconstruction on training clips, a line for each class. All must be under the tolerance."
    return Panel("Choice of order", caption, drawn)
