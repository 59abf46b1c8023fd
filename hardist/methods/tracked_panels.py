"""What was found in the videos: poses on sample frames, and how often there were none."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.collections import LineCollection

from hardist.core.features import load_each
from hardist.methods.tracked_input import TrackedInput
from hardist.report.style import ACCENT, PALETTE, WRONG, figure
from hardist.report.view import Panel, View

_COLUMNS = 4
_MOST_CLIPS = 1000
"""Of a larger set, this many evenly spread clips are counted."""
_WORST = 4
_MOST_FRAMES_READ = 250


def panels(view: View, tracked: TrackedInput) -> Iterator[Panel]:
    sample = np.arange(len(view.clips))[:: -(-len(view.clips) // _MOST_CLIPS)]
    counts = np.array(
        [(f["seen"][:, 0].sum(), f.frames, f["people"]) for f in load_each([view.features[clip] for clip in sample])]
    )
    shares = counts[:, 0] / counts[:, 1]
    worst = [int(sample[row]) for row in np.argsort(shares, kind="stable")[:_WORST] if shares[row] < 0.5]
    yield _sample_frames(view, tracked, worst)
    yield _coverage(view, sample, counts, tracked.source.skeleton.people or 1)


def _sample_frames(view: View, tracked: TrackedInput, worst: list[int]) -> Panel:
    layout = tracked.source.skeleton.layout
    assert layout is not None
    shown = [*view.examples(2 * _COLUMNS).items(), *((view.clips[clip].name[-28:], clip) for clip in worst)]
    rows = -(-len(shown) // _COLUMNS)
    drawn = figure(height=1.85 * rows)
    for number, (title, clip) in enumerate(shown):
        features = view.features[clip].load()
        seen = np.flatnonzero(features["seen"][:_MOST_FRAMES_READ, 0])
        wanted = int(seen[len(seen) // 2]) if len(seen) else min(features.frames // 2, _MOST_FRAMES_READ)
        *_, frame = islice(view.read(clip), max(wanted - 1, 0), wanted + 1)
        axes = drawn.add_subplot(rows, _COLUMNS, number + 1)
        axes.set_title(title, color=WRONG if number >= len(shown) - len(worst) else "black")
        width, height = frame.size
        axes.imshow(frame.rgb(270), extent=(0, width, height, 0))
        for person in np.flatnonzero(features["seen"][wanted]) if len(seen) else ():
            points = features["joints"][wanted, person, :, :2] * [1, -1]
            lines = list(points[np.array(layout.bones)])
            for ink, thickness in (("white", 2.2), (PALETTE[person], 1.2)):
                axes.add_collection(LineCollection(lines, color=ink, linewidth=thickness), autolim=False)
        axes.set_axis_off()
    caption = "The people whom the model took, on a frame of each class's best recognised clip."
    caption += view.shown_classes(len(shown) - len(worst))
    if worst:
        caption += " Titles in red are the clips in which least was found."
    return Panel("Tracks", caption, drawn)


def _coverage(view: View, sample: np.ndarray, counts: np.ndarray, used: int) -> Panel:
    seen, frames, people = counts.T
    members = view.targets[sample]
    missed = 100 * (1 - (seen @ members) / np.maximum(frames @ members, 1))
    order = np.argsort(-missed, kind="stable")[:30]
    drawn = figure(height=2.6)
    axes = drawn.add_subplot(ylabel="frames without joints, %", ylim=(0, max(1.1 * missed.max(), 5)))
    axes.bar(range(len(order)), missed[order], color=ACCENT)
    axes.set_xticks(range(len(order)), [view.classes[column][:20] for column in order], rotation=45, ha="right")
    among = f"{len(sample):,} clips"
    if len(sample) < len(view.clips):
        among += f" that stand for all {len(view.clips):,}"
    caption = (
        f"No joints were found in {np.sum(seen == 0):,} of {among}, and in {1 - seen.sum() / frames.sum():.1%} of all "
        "frames. Poses give no answer for a clip without joints, and no answer counts as wrong. "
        f"{np.sum(people > used):,} clips show more people than the {used} that the model takes."
    )
    return Panel("How often no joints were found", caption, drawn)
