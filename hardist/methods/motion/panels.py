"""Where in the picture each class moves."""

from collections.abc import Iterator

import numpy as np

from hardist.report.style import figure
from hardist.report.view import Panel, View

CLIPS = 8
"""Clips that are read for each class."""
COLUMNS = 6


def panels(view: View) -> Iterator[Panel]:
    names = list(view.examples())
    rows = -(-len(names) // COLUMNS)
    drawn = figure(9, 1.6 * rows)
    for place, name in enumerate(names, 1):
        clips = np.flatnonzero(view.targets[:, view.classes.index(name)])
        clip_places = [view.features[clip].load()["places"] for clip in clips[:: -(-len(clips) // CLIPS)]]
        density = np.mean([_density(places) for places in clip_places], axis=0)
        axes = drawn.add_subplot(rows, min(len(names), COLUMNS), place, title=name[:22], xticks=[], yticks=[])
        axes.imshow(density, cmap="magma", vmin=0, interpolation="bicubic")
    caption = (
        f"The share of trajectories in each part of the picture, over up to {CLIPS} clips of a class. "
        "The model sees position, so a class that is always filmed in one place may be told by that place."
    )
    yield Panel("Where the motion is", caption + view.shown_classes(len(names)), drawn)


def _density(places: np.ndarray) -> np.ndarray:
    counts, _ = np.histogramdd(places[:, ::-1].astype(float), bins=(9, 12), range=[(0, 1), (0, 1)])
    return counts / max(len(places), 1)
