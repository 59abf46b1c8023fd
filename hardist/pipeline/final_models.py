"""The models that a run leaves: each entry's fit on all examples, calibrated on its held-out scores."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from hardist.core.versions import versions
from hardist.datasets.plan import Plan
from hardist.evaluation.calibration import calibrate
from hardist.evaluation.familiarity import fit_familiarity
from hardist.io import storage
from hardist.methods.base import Method
from hardist.pipeline.fitting import Fit, Validated
from hardist.pipeline.provenance import provenance
from hardist.pipeline.session import Session
from hardist.segmentation.settings import TimelineSettings
from hardist.store.models import Card, Model, model_url, saved_card


class HeldOut(NamedTuple):
    """An entry's (rows, classes) scores over all folds, and the bool targets of those rows."""

    scores: np.ndarray
    targets: np.ndarray


def save_models(
    session: Session, plan: Plan, results: Sequence[Validated], held_out: Mapping[str, HeldOut], best: str
) -> None:
    """Save each final fit, unless it is there already, and make OUT stand for the `best` entry."""
    trained_on = cache(partial(provenance, session, plan.files))
    cards = {}
    for result in results:
        if fit := result.final:
            label = fit.entry.label
            cards[label] = card = _card(fit, result, plan, held_out[label])
            if saved_card(model_url(session.out, label)) != card:
                session.results.save_model(label, Model(card, fit.entry.method, fit.state()[0], trained_on()))
    session.results.settle_models(best, cards, cards[best].data)


def saved_settings(method: Method) -> dict[str, Any]:
    """The method's own and, if any are set, those of its timelines."""
    timeline = method.settings[TimelineSettings].model_dump(mode="json", exclude_unset=True)
    return method.all_settings() | ({TimelineSettings.section: timeline} if timeline else {})


def _card(fit: Fit, result: Validated, plan: Plan, held_out: HeldOut) -> Card:
    method = fit.entry.method
    return Card.model_validate(
        {
            "method": method.name,
            "settings": json.loads(storage.public(json.dumps(saved_settings(method)))),
            "classes": plan.classes,
            "kind": method.kind,
            "task": fit.session.job.task,
            "background": fit.examples.background,
            "multilabel": plan.multilabel,
            "calibration": calibrate(*held_out, plan.multilabel),
            "familiarity": fit_familiarity(*held_out),
            "answers_empty": bool(result.final_outcome["answers_empty"]),
            "clip_frames": result.final_outcome["clip_frames"].tolist(),
            "data": fit.examples.digest(fit.train),
            "fit": fit.name,
            "versions": versions(),
        }
    )
