"""The points of a sample frame for each class."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.collections import EllipseCollection

from hardist.report.style import figure
from hardist.report.view import Panel, View

COLUMNS = 4
NEAR = 2
"""A frame shows the points within this many frames of it."""


def panels(view: View) -> Iterator[Panel]:
    samples = {name: _sample(view, clip) for name, clip in view.examples().items()}
    if not samples:
        return
    rows = -(-len(samples) // COLUMNS)
    columns = -(-len(samples) // rows)
    tallest = max(grey.shape[0] / grey.shape[1] for grey, _ in samples.values())
    drawn = figure(9, rows * (0.3 + min(8.8 / columns * tallest, 3)))
    for place, (name, (grey, points)) in enumerate(samples.items(), 1):
        axes = drawn.add_subplot(rows, columns, place, title=name[:28])
        axes.imshow(grey, cmap="gray", vmin=0, vmax=255)
        widths = 4 * points[:, 3]
        circles = EllipseCollection(
            widths, widths, 0, units="xy", offsets=points[:, :2], offset_transform=axes.transData
        )
        circles.set(facecolor="none", edgecolor="#ffb000", linewidth=0.9)
        axes.add_collection(circles, autolim=False)
        axes.set_axis_off()
    caption = (
        f"The busiest moment of each class's best clip, with the points within {NEAR} frames of it. "
        "A circle's radius is twice the point's spatial scale. Points should lie on the action, not on the background."
    )
    yield Panel("Interest points", caption + view.shown_classes(len(samples)), drawn)


def _sample(view: View, clip: int) -> tuple[np.ndarray, np.ndarray]:
    """Pick a frame with many points, and those points. The ends are skipped, since all motion seems to stop there."""
    arrays = view.features[clip].load()
    frames = int(arrays["frames"])
    times = arrays["time"]
    inner = times[(times > 2 * NEAR) & (times < frames - 1 - 2 * NEAR)]
    t = int(np.bincount(inner).argmax()) if len(inner) else frames // 2
    return next(islice(view.read(clip), t, None)).grey, arrays["points"][np.abs(times - t) <= NEAR]
