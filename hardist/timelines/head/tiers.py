"""Actions that happen at once, sorted into tiers: within a tier, as in ELAN, one action excludes the others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hardist.core.segments import Segments
from hardist.evaluation.segment_scores import overlapping

_MOSTLY = 0.5
"""Bouts that share less of the shorter one only have loose ends."""
_OFTEN = 0.1
"""Of the rarer action's bouts. Fewer overlaps than that are taken for slips."""


def find_tiers(truths: Sequence[Segments]) -> list[np.ndarray]:
    """Find the classes of each tier. Two actions are in different tiers if their bouts often overlap.

    Examples
    --------
    >>> walk_sit_and_talk = Segments.of([0, 50, 20], [50, 90, 80], [0, 1, 2])
    >>> [tier.tolist() for tier in find_tiers([walk_sit_and_talk])]
    [[0, 1], [2]]
    """
    bouts = np.bincount(Segments.concatenate(truths).label)
    together = np.zeros((len(bouts), len(bouts)))
    for truth in truths:
        a, b, shared = overlapping(truth, truth)
        mostly = shared >= _MOSTLY * np.minimum(truth.lengths[a], truth.lengths[b])
        np.add.at(together, (truth.label[a[mostly]], truth.label[b[mostly]]), 1)
    conflicts = together > _OFTEN * np.minimum.outer(bouts, bouts)

    tiers: list[list[int]] = []
    # Those with the fewest conflicts go first, so that the first tier gets the most.
    for label in sorted(np.flatnonzero(bouts).tolist(), key=lambda label: conflicts[label].sum()):
        home = next((tier for tier in tiers if not conflicts[label, tier].any()), None)
        if home is None:
            tiers.append(home := [])
        home.append(label)
    return [np.array(sorted(tier)) for tier in tiers]


def in_tier(truth: Segments, classes: np.ndarray) -> Segments:
    """Select the bouts of these sorted classes, label them by their position among them, and remove overlaps.

    Frames that two share go to the one that starts later.
    """
    bouts = truth[np.isin(truth.label, classes)]
    bouts = bouts[np.lexsort((-bouts.end, bouts.start))]
    rows = Segments.runs(replace(bouts, label=np.arange(len(bouts))).frame_labels(bouts.end.max(initial=0)))
    return replace(rows, label=np.searchsorted(classes, bouts.label[rows.label]))
