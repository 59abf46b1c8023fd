"""A learning curve: the held-out score against the amount of labels, on the run's own folds."""

from itertools import product
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Fold
from hardist.errors import InputError
from hardist.pipeline.fitting import Fit, Validated
from hardist.pipeline.scorer import Answer, Scorer
from hardist.pipeline.session import Session
from hardist.report.rounds import curve_finding

_SHARES = (1 / 8, 1 / 4, 1 / 2)


def learning_curve(session: Session, scorer: Scorer[Answer], result: Validated) -> dict[str, Any]:
    """Give `learning_curve` for metrics.json. Each fold is trained again on shares of its labels."""
    seed = session.job.settings.seed

    def train(step: tuple[float, Fold]) -> tuple[Fit, Arrays | None, float]:
        share, fold = step
        examples, rows, amount = scorer.subset(fold.train, share, seed)
        fit = Fit(session, result.entry, examples, rows, fold.test)
        try:
            return fit, fit.outcome(), amount
        except InputError:  # These are too few labels for the method, so the curve starts later.
            return fit, None, amount

    steps = list(product(_SHARES, scorer.folds))
    trained = session.concurrently("learning curve", "fits", train, steps, large=True)
    whole = float(np.mean([scorer.subset(fold.train, 1, seed).amount for fold in scorer.folds]))
    answers = {whole: scorer.held_out(result.fits, result.outcomes)}
    for first in range(0, len(trained), len(scorer.folds)):
        fits, outcomes, amounts = zip(*trained[first : first + len(scorer.folds)], strict=True)
        # Every subset keeps every class, so with few labels two shares may come to the same.
        if all(outcome is not None for outcome in outcomes):
            answers.setdefault(float(np.mean(amounts)), scorer.held_out(fits, outcomes))

    amounts = tuple(sorted(answers))
    estimates = [scorer.estimate(answers[amount], scorer.row_examples, scorer.row_folds) for amount in amounts]
    points = [{"amount": round(at, 3), **estimate.figures()} for at, estimate in zip(amounts, estimates, strict=True)]
    curve: dict[str, Any] = {"unit": scorer.unit, "points": points, "gain": None, "interval": None}
    if len(estimates) > 1:
        before, last = estimates[-2:]
        curve |= {"gain": last.score - before.score, "interval": last.difference(before)}
    return curve | {"finding": curve_finding(curve)}


def stratified_share(targets: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Mark a random share of the rows of each class, rounded up. A larger share holds a smaller one.

    `targets` is (rows, classes) bool. Rows without any class count as a class too.

    Examples
    --------
    >>> targets = np.eye(2, dtype=bool)[[0] * 8 + [1]]
    >>> targets[stratified_share(targets, 0.25, seed=0)].sum(axis=0).tolist()
    [2, 1]
    """
    order = np.random.default_rng(seed).permutation(len(targets))
    taken = np.zeros(len(targets), bool)
    for is_member in np.column_stack([targets, ~targets.any(axis=1)]).T:
        members = order[is_member[order]]
        taken[members[: int(np.ceil(share * len(members)))]] = True
    return taken
