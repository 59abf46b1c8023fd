"""The models that a run leaves: each entry's fit on all examples, calibrated on its held-out scores."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from hardist.core.digest import digest
from hardist.core.segments import Timeline
from hardist.core.versions import versions
from hardist.datasets.plan import Plan
from hardist.evaluation.calibration import calibrate
from hardist.evaluation.familiarity import fit_familiarity
from hardist.io import storage
from hardist.methods.base import Method
from hardist.pipeline.fitting import Validated
from hardist.pipeline.provenance import provenance
from hardist.pipeline.session import Session
from hardist.store.models import Card, Model, model_url, saved_card
from hardist.timelines.head.settings import TimelineSettings


class HeldOut(NamedTuple):
    """What an entry's held-out examples showed, over all folds."""

    scores: np.ndarray
    """(clips, classes)"""
    targets: np.ndarray
    """(clips, classes) bool"""
    card_fields: Mapping[str, Any] = {}
    """Further fields of the model's card."""


def model_cards(
    session: Session, plan: Plan, results: Mapping[str, Validated], held_out: Mapping[str, HeldOut]
) -> dict[str, Card]:
    """Make the card of each entry that has a final fit, by its label."""
    return {label: _card(session, plan, result, held_out[label]) for label, result in results.items() if result.final}


def save_models(
    session: Session,
    plan: Plan,
    results: Mapping[str, Validated],
    cards: Mapping[str, Card],
    best: str,
    labelled: Sequence[Timeline] = (),
) -> None:
    """Save each entry's final fit as a model, unless it is there already, and make OUT stand for the `best` entry.

    A model remembers which parts of the `labelled` timelines were annotated.
    """
    trained_on = cache(partial(provenance, session, plan.files, labelled))
    for label, card in cards.items():
        final = results[label].final
        if final and saved_card(model_url(session.out, label)) != card:
            session.results.save_model(label, Model(card, final.entry.method, final.state()[0], trained_on()))
    session.results.finalise_models(best, cards, cards[best].data)


def saved_settings(method: Method) -> dict[str, Any]:
    """Give the method's settings and, if any are set, those of its timelines."""
    timeline = method.settings[TimelineSettings].model_dump(mode="json", exclude_defaults=True)
    return method.all_settings() | ({TimelineSettings.section: timeline} if timeline else {})


def _card(session: Session, plan: Plan, result: Validated, held_out: HeldOut) -> Card:
    method, fit, facts = result.entry.method, result.final, result.final_outcome
    assert fit
    return Card.model_validate(
        {
            "method": method.name,
            "settings": json.loads(storage.public(json.dumps(saved_settings(method)))),
            "classes": plan.classes,
            "kind": method.kind,
            "task": session.job.task,
            "background": bool(facts["background"]),
            "multilabel": plan.multilabel,
            "calibration": calibrate(held_out.scores, held_out.targets, plan.multilabel),
            "familiarity": fit_familiarity(held_out.scores, held_out.targets),
            "answers_empty": bool(facts["answers_empty"]),
            "clip_frames": facts["clip_frames"].tolist(),
            "clip_movement": [float(f"{value:.6g}") for value in facts.get("clip_movement", ())],
            "data": fit.examples.digest(fit.train),
            "fit": digest(fit.name, [file.clip.group for file in plan.files]),  # The provenance names the groups.
            "versions": versions(),
            **held_out.card_fields,
        }
    )
