"""Several methods on the same clips: their order, their paired differences, and what must be said of the winner."""

from collections.abc import Collection, Mapping
from typing import Any

from hardist.evaluation.intervals import Estimate, corrected_best
from hardist.results import shown


def rank(estimates: Mapping[str, Estimate], *, optimistic: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """Compare each entry with the best. The result is keyed by label, the best first.

    Parameters
    ----------
    estimates
        By label. All are on the same rows.
    optimistic
        The entries that have seen the clips that score them. They come last, and cannot win.

    Returns
    -------
    dict
        Each entry has `against_best`, with a `difference` and its `interval`. If the best had rivals, it also has
        `chosen`: `among` how many, and its `corrected_score`.

    Examples
    --------
    >>> right = {"worse": [1, 0, 0, 0], "better": [1, 1, 1, 0]}
    >>> ranks = rank({label: Estimate.of_ratio(r, [1] * 4, range(4), trials=4) for label, r in right.items()})
    >>> list(ranks), ranks["worse"]["against_best"]["difference"], ranks["better"]["chosen"]["among"]
    (['better', 'worse'], -0.5, 2)
    """
    order = sorted(estimates, key=lambda label: (label in optimistic, -estimates[label].score))
    best = estimates[order[0]]
    rivals = [estimates[label] for label in order if label not in optimistic]
    ranks: dict[str, dict[str, Any]] = {}
    for label in order:
        estimate = estimates[label]
        interval = (0.0, 0.0) if estimate is best else estimate.difference(best, among=len(rivals))
        ranks[label] = {"against_best": {"difference": estimate.score - best.score, "interval": interval}}
    if len(rivals) > 1:
        ranks[order[0]]["chosen"] = {"among": len(rivals), "corrected_score": corrected_best(rivals)}
    return ranks


def score_caveats(label: str, figures: Mapping[str, Any]) -> list[str]:
    """Write the caveats that belong beside a headline score, from that entry's figures in metrics.json."""
    caveats = []
    if chosen := figures.get("chosen"):
        corrected = chosen["corrected_score"]
        remedy = "It may be lucky." if corrected is None else f"Corrected for that, expect {shown('score', corrected)}."
        if shown("score", corrected) != shown("score", figures["score"]):
            caveats.append(f"{label} is the best of {chosen['among']}, chosen on the clips that score it. {remedy}")
    if figures["interval"] is None:
        caveats.append(
            "There is no interval: the score rests on one group, which cannot show how much others would differ."
        )
    if count := figures.get("unanswered"):
        if count == 1:
            caveats.append("1 clip gives the model nothing to go on, and counts as wrong.")
        else:
            caveats.append(f"{count} clips give the model nothing to go on, and count as wrong.")
    return caveats
