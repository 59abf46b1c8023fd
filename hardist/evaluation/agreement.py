"""Cohen's kappa: how far two raters agree, beyond what their habits would give by chance."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from hardist.core.segments import Segments, Timeline

Contingency = Mapping[tuple[Hashable, Hashable], float]
"""For each pair of what the first and the second rater said, how many clips or seconds that was."""


def cohens_kappa(table: Contingency) -> float | None:
    """Give 1 for full agreement and 0 for that of chance, or None if both raters always say one and the same thing.

    Examples
    --------
    >>> round(cohens_kappa({("yes", "yes"): 20, ("yes", "no"): 5, ("no", "yes"): 10, ("no", "no"): 15}), 6)
    0.4
    """
    total = sum(table.values())
    first_shares = dict[Hashable, float]()
    second_shares = dict[Hashable, float]()
    observed = 0.0
    for (first, second), amount in table.items():
        first_shares[first] = first_shares.get(first, 0) + amount / total
        second_shares[second] = second_shares.get(second, 0) + amount / total
        if first == second:
            observed += amount / total
    expected = sum(share * second_shares.get(answer, 0) for answer, share in first_shares.items())
    return (observed - expected) / (1 - expected) if table and expected < 1 - 1e-12 else None


def timeline_contingency(first: Timeline, second: Timeline, annotated: Segments) -> Counter[tuple[Hashable, Hashable]]:
    """Sum the annotated seconds by the set of actions that each timeline has then. Background is the empty set."""
    # Nothing changes between two neighbouring edges, so each such piece stands for all its frames.
    everything = Segments.concatenate([first.segments, second.segments, annotated])
    edges = np.unique([everything.start, everything.end])

    def active_labels(segments: Segments) -> list[frozenset[int]]:
        pieces: list[set[int]] = [set() for _ in edges[1:]]
        firsts, lasts = np.searchsorted(edges, [segments.start, segments.end]).tolist()
        for label, start, end in zip(segments.label.tolist(), firsts, lasts, strict=True):
            for piece in pieces[start:end]:
                piece.add(label)
        return list(map(frozenset, pieces))

    table = Counter[tuple[Hashable, Hashable]]()
    sides = map(active_labels, (first.segments, second.segments, annotated))
    for seconds, said_first, said_second, is_annotated in zip(np.diff(first.clock.seconds(edges)), *sides, strict=True):
        if is_annotated:
            table[said_first, said_second] += seconds
    return table
