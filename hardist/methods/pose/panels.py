"""What `pose` sees of each class."""

from collections.abc import Iterator

import numpy as np
from matplotlib.collections import LineCollection

from hardist.methods.pose.channels import person_of, prepared
from hardist.methods.pose.method import PoseHead
from hardist.methods.skeleton_input import seen_frames
from hardist.report.style import PALETTE, figure
from hardist.report.view import Panel, View
from hardist.vision.pyramid import resample

_MOMENTS = 5
_COLUMNS = 3


def panels(view: View) -> Iterator[Panel]:
    head = view.method.head
    examples = view.examples()
    assert isinstance(head, PoseHead)
    rows = -(-len(examples) // _COLUMNS)
    drawn = figure(height=1.35 * rows)
    for number, (name, clip) in enumerate(examples.items()):
        arrays = view.features[clip].load()
        frames = seen_frames(arrays)
        if not len(frames):
            continue
        poses = resample(
            person_of(prepared(arrays["joints"][frames, 0]), head.layout, head.turning_hips).poses, _MOMENTS
        )
        points = poses[..., :2].copy()
        points[..., 0] += 0.95 * np.arange(_MOMENTS)[:, None] + 0.5 * poses[..., 2:].sum(axis=-1)
        points[..., 1] -= points[..., 1].min(axis=1, keepdims=True)
        axes = drawn.add_subplot(rows, _COLUMNS, number + 1, title=name[:30], aspect="equal")
        colour = PALETTE[number % len(PALETTE)]
        if head.layout.bones:
            lines = points[:, np.array(head.layout.bones)].reshape(-1, 2, 2)
            axes.add_collection(LineCollection(list(lines), color=colour, capstyle="round"))
        else:
            axes.scatter(points[..., 0], points[..., 1], s=4, color=colour)
        axes.autoscale()
        axes.set_axis_off()
    mirror = "counts as the same action" if view.state["kernel/mirror"] else "does not count as the same action"
    caption = "Five moments, from first to last, of each class's best recognised clip, after normalisation."
    caption += f" In the final model a mirror image {mirror}."
    if "pair" in head.views:
        caption += f" How two people move against each other has {view.state['kernel/shares'][-1]:.0%} of its kernel."
    yield Panel("Poses", caption + view.shown_classes(len(examples)), drawn)
