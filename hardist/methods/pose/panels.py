"""What `pose` sees of each class."""

from collections.abc import Iterator

import numpy as np
from matplotlib.collections import LineCollection

from hardist.methods.pose.method import PoseHead
from hardist.methods.skeleton_input import seen_frames
from hardist.report.style import PALETTE, figure
from hardist.report.view import Panel, View
from hardist.vision.pyramid import resample

_MOMENTS, _COLUMNS = 5, 3


def panels(view: View) -> Iterator[Panel]:
    head, examples = view.method.head, view.examples()
    assert isinstance(head, PoseHead)
    rows = -(-len(examples) // _COLUMNS)
    drawn = figure(height=1.35 * rows)
    for number, (name, clip) in enumerate(examples.items()):
        arrays = view.features[clip].load()
        poses = head.normalise(resample(arrays["joints"][seen_frames(arrays), 0], _MOMENTS), view.state["lengths"])
        points = poses[..., :2].copy()
        points[..., 0] += 0.95 * np.arange(_MOMENTS)[:, None] + 0.5 * poses[..., 2:].sum(axis=-1)
        points[..., 1] -= points[..., 1].min(axis=1, keepdims=True)
        axes = drawn.add_subplot(rows, _COLUMNS, number + 1, title=name, aspect="equal")
        lines = points[:, np.array(head.layout.bones)].reshape(-1, 2, 2)
        axes.add_collection(LineCollection(list(lines), color=PALETTE[number % len(PALETTE)], capstyle="round"))
        axes.autoscale()
        axes.set_axis_off()
    mirror = "counts as the same action" if view.state["kernel/mirror"] else "does not count as the same action"
    caption = "Five moments, from first to last, of each class's best recognised clip, after normalisation."
    yield Panel("Poses", f"{caption} In the final model a mirror image {mirror}.", drawn)
