"""Held-out accuracy against the number of joints, for the swarm's choice, a greedy one and random ones."""

from collections import defaultdict

import numpy as np

from hardist.learning.splits import inner_folds
from hardist.methods.cso.joints import Joints, Split, StandIn, greedy_order, joints_of
from hardist.methods.cso.masks import margins
from hardist.methods.cso.method import SwarmChoice
from hardist.report.style import INK, figure
from hardist.report.view import Panel, View

_COUNTS = (2, 3, 4, 6, 8, 12)
_MOST_CLIPS = 250
_MOST_FOLDS = 3
_MOST_ITERATIONS = 15
_RANDOM_CHOICES = 10


def accuracy_by_joints(view: View, head: SwarmChoice) -> Panel:
    rows = np.sort(np.random.default_rng(0).permutation(len(view.clips))[:_MOST_CLIPS])
    stand_in = head.stand_in([view.features[row] for row in rows], view.targets[rows])
    groups = np.unique([view.clips[row].group or view.clips[row].url for row in rows], return_inverse=True)[1]
    total = len(head.layout.joints)
    counts = sorted({count for count in (*_COUNTS, head.cso.joints or 2) if count <= total})

    right: dict[tuple[str, int], list[bool]] = defaultdict(list)
    for fold in np.unique(view.entry.folds)[:_MOST_FOLDS]:
        held_out = np.isin(rows, view.entry.clips[view.entry.folds == fold])
        split = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        if len(split[0]) > 1 and len(split[1]):
            for name, joints in [*_choices(head, stand_in, split, groups, counts), ("all", tuple(range(total)))]:
                right[name, len(joints)] += list(
                    margins(stand_in.scores(joints, [split]), stand_in.targets[held_out]) > 0
                )

    drawn = figure(9, 3.4)
    axes = drawn.subplots()
    for name in ("swarm", "greedy", "random") if right else ():
        axes.plot(counts, [100 * np.mean(right[name, count]) for count in counts], marker="o", label=name)
    axes.axhline(100 * np.mean(right["all", total] or 0), color=INK, linestyle=":", label=f"all {total}")
    axes.set(xlabel="joints", ylabel="held-out clips right (%)", xticks=counts)
    axes.legend()
    caption = (
        f"On up to {_MOST_FOLDS} folds and {_MOST_CLIPS} clips, with the quick classifier that the search uses, so the "
        "level may differ from the run's score. Each choice is made inside a fold's training clips."
    )
    return Panel("Accuracy by number of joints", caption, drawn)


def _choices(
    head: SwarmChoice, stand_in: StandIn, split: Split, groups: np.ndarray, counts: list[int]
) -> list[tuple[str, Joints]]:
    """Choose joints in each way and for each count, using only the training side of the split."""
    train = split[0]
    total = len(head.layout.joints)
    seed = head.settings.seed
    inner = inner_folds(stand_in.targets[train], groups[train], head.cso.inner_folds, seed)
    loss = StandIn(stand_in.poses[train], stand_in.targets[train]).loss(inner)
    greedy = greedy_order(loss, total, counts[-1])
    random = np.random.default_rng(seed)
    choices = []
    for count in counts:
        swarm = head.search_joints(loss, count, min(head.cso.iterations, _MOST_ITERATIONS))
        choices += [("swarm", joints_of(swarm.best, count)), ("greedy", tuple(sorted(greedy[:count])))]
        choices += [("random", joints_of(random.random(total), count)) for _ in range(_RANDOM_CHOICES)]
    return choices
