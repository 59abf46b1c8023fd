"""Whether a run's model is better than the one that OUT stood for, on examples that neither was trained on.

Every run keeps its held-out answers. For an example that the earlier run had, its answer is that of the fold which held
it out. A new example goes to the earlier model itself. Both sides are then scored against today's labels.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.checkpoints import Checkpoints
from hardist.datasets.names import some
from hardist.errors import InputError
from hardist.pipeline.apply import for_files
from hardist.pipeline.class_match import ClassMatch
from hardist.pipeline.fitting import Validated
from hardist.pipeline.provenance import content_keys, is_new_to
from hardist.pipeline.scorer import MISSING, Answer, Scorer
from hardist.pipeline.session import Session
from hardist.report.rounds import comparison_finding
from hardist.store.models import Card, best_label, load_model, model_url, saved_card

_HELD_OUT, _COMPARISON = "held-out", "against-earlier"
_FINAL = -1
"""In place of a fold's number, for an answer of the earlier model itself."""

_Answers = dict[int, list[tuple[int, Answer]]]
"""By the position of an example in this run: answers of the earlier run, each with the fold that gave it."""


def against_earlier(
    session: Session, scorer: Scorer[Answer], result: Validated, card: Card, entries: int
) -> dict[str, Any]:
    """Give `against_earlier` for metrics.json. It is empty if OUT has no model for the same task and classes.

    Call it before the new model is saved. Its `result` and `card` are those of the best of so many `entries`.
    A run that is repeated gives the same comparison again.
    """
    checkpoints = _checkpoints(session, card)
    answers = scorer.held_out(result.fits, result.outcomes)
    checkpoints.cached(_HELD_OUT, lambda: _packed(session, scorer, answers))
    label = best_label(session.out)
    earlier = saved_card(model_url(session.out, label)) if label else None
    if earlier == card:
        return dict(checkpoints.cached_json(_COMPARISON, dict))
    comparison = {}
    if earlier and earlier.task == card.task:
        comparison = _compare(session, scorer, answers, earlier, entries)
    checkpoints.put_json(_COMPARISON, comparison)
    return comparison


def _checkpoints(session: Session, card: Card) -> Checkpoints:
    return session.checkpoints("rounds", card.model_dump(mode="json"))


def _packed(session: Session, scorer: Scorer[Answer], answers: Sequence[Answer]) -> Arrays:
    """Pack a run's held-out answers, with what each fold was trained on."""
    positions = np.arange(len(scorer.plan.files))
    return nest(answers=scorer.pack(answers)) | {
        "keys": content_keys(session, scorer.plan.files),
        "trained": np.array([np.isin(positions, fold.train) for fold in scorer.folds]),
        "examples": scorer.row_examples,
        "folds": scorer.row_folds,
    }


def _compare(
    session: Session, scorer: Scorer[Answer], answers: Sequence[Answer], earlier: Card, entries: int
) -> dict[str, Any]:
    try:
        match = ClassMatch.of(scorer.plan.clips, earlier.classes)
    except InputError:  # The two have no class in common.
        return {}
    found = _kept_answers(session, scorer, earlier)
    with suppress(InputError):  # The earlier model may not take these files. That must not stop the run.
        found |= _new_answers(session, scorer, sorted(set(scorer.row_examples.tolist()) - found.keys()))

    comparison: dict[str, Any] = {"method": earlier.method, "compared": len(found)}
    comparison["left_out"] = len(set(scorer.row_examples.tolist())) - len(found)
    if found:
        # An example that several folds hold out takes the earlier answers in turn.
        turns = {example: cycle(each) for example, each in found.items()}
        rows = np.flatnonzero(np.isin(scorer.row_examples, list(found)))
        examples = scorer.row_examples[rows]
        earlier_folds, earlier_answers = zip(*(next(turns[example]) for example in examples.tolist()), strict=True)
        folds = np.unique([scorer.row_folds[rows], earlier_folds], axis=1, return_inverse=True)[1].ravel()
        columns = np.array([match.columns[name] for name in scorer.plan.classes])
        columns[columns >= len(earlier.classes)] = MISSING
        new = scorer.estimate([answers[row] for row in rows.tolist()], examples, folds)
        old = scorer.estimate(earlier_answers, examples, folds, columns)
        comparison |= {"score": new.score, "earlier_score": old.score, "difference": new.score - old.score}
        comparison["interval"] = new.difference(old, among=entries + 1)
    return comparison | {"finding": comparison_finding(comparison, scorer.noun, some(map(repr, match.unknown)))}


def _kept_answers(session: Session, scorer: Scorer[Answer], earlier: Card) -> _Answers[Answer]:
    """Find the earlier run's held-out answers, but for those of a fold that trained on what is now the same group."""
    found: _Answers[Answer] = defaultdict(list)
    if (kept := _checkpoints(session, earlier).get(_HELD_OUT)) is None:
        return {}
    positions = defaultdict(list)
    for position, key in enumerate(content_keys(session, scorer.plan.files).tolist()):
        positions[key].append(position)
    groups = scorer.plan.groups.tolist()

    def positions_now(keys: np.ndarray) -> Iterator[int]:
        return (position for key in keys.tolist() for position in positions.get(key, ()))

    met = [{groups[position] for position in positions_now(kept["keys"][trained])} for trained in kept["trained"]]
    rows = zip(kept["keys"][kept["examples"]].tolist(), kept["folds"].tolist(), strict=True)
    held_out = set(scorer.row_examples.tolist())
    for (key, fold), answer in zip(rows, scorer.unpack(part(kept, "answers")), strict=True):
        for position in positions.get(key, ()):
            if position in held_out and groups[position] not in met[fold]:
                found[position].append((fold, answer))
    return dict(found)


def _new_answers(session: Session, scorer: Scorer[Answer], examples: Sequence[int]) -> _Answers[Answer]:
    """Apply the earlier model to those of these examples of whose group it has met nothing."""
    if not examples:
        return {}
    plan, failures = scorer.plan, list(session.progress.failures)
    rate = session.job.settings.sections.get("skeleton", {}).get("fps")  # It describes the files, and not a model.
    model = load_model(session.out, {"skeleton": {"fps": rate}} if rate else None)
    met_groups = set(plan.groups[~is_new_to(session, model.provenance, plan.files)].tolist())
    files = {example: plan.files[example] for example in examples if plan.groups[example] not in met_groups}
    if not files:
        return {}
    try:
        answers = scorer.apply(session, for_files(model, list(files.values())), list(files.values()))
    finally:
        session.record_failures(failures)  # What the earlier model cannot read is no failure of this run.
    return {example: [(_FINAL, answers[file.clip])] for example, file in files.items() if file.clip in answers}
