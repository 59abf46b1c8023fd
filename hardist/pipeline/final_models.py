"""The models that a run leaves: each entry's fit on all examples, calibrated on its held-out scores."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.versions import versions
from hardist.datasets.plan import Plan
from hardist.evaluation.calibration import calibrate
from hardist.evaluation.familiarity import fit_familiarity
from hardist.io import storage
from hardist.methods.base import Method
from hardist.pipeline.fitting import Fit, Validated
from hardist.pipeline.job import Entry
from hardist.pipeline.provenance import provenance
from hardist.pipeline.session import Session
from hardist.store.models import Card, Model, model_url, saved_card
from hardist.timelines.head.settings import TimelineSettings


class HeldOut(NamedTuple):
    """An entry's (rows, classes) scores over all folds, and the bool targets of those rows."""

    scores: np.ndarray
    targets: np.ndarray


class Final(NamedTuple):
    """An entry's fit on all the data."""

    entry: Entry
    name: str
    """A digest of all that it depends on."""
    data: str
    """A digest of the training clips and their labels."""
    held_out: HeldOut
    clip_frames: Sequence[int]
    answers_empty: bool
    background: bool
    arrays: Callable[[], tuple[Arrays, Arrays]]
    """Gives `Model.state` and `Model.frame_head`."""


def save_models(
    session: Session, plan: Plan, results: Sequence[Validated], held_out: Mapping[str, HeldOut], best: str
) -> None:
    """`save_finals` for classifiers of clips."""

    def final(fit: Fit, outcome: Arrays) -> Final:
        return Final(
            entry=fit.entry,
            name=fit.name,
            data=fit.examples.digest(fit.train),
            held_out=held_out[fit.entry.label],
            clip_frames=outcome["clip_frames"].tolist(),
            answers_empty=bool(outcome["answers_empty"]),
            background=False,
            arrays=lambda: (fit.state()[0], {}),
        )

    save_finals(session, plan, [final(own.final, own.final_outcome) for own in results if own.final], best)


def save_finals(session: Session, plan: Plan, finals: Sequence[Final], best: str) -> None:
    """Save each as a model, unless it is there already, and make OUT stand for the `best` entry."""
    trained_on = cache(partial(provenance, session, plan.files))
    cards = {}
    for final in finals:
        label = final.entry.label
        cards[label] = card = _card(session, plan, final)
        if saved_card(model_url(session.out, label)) != card:
            state, frame_head = final.arrays()
            session.results.save_model(label, Model(card, final.entry.method, state, trained_on(), frame_head))
    session.results.settle_models(best, cards, cards[best].data)


def saved_settings(method: Method) -> dict[str, Any]:
    """The method's own and, if any are set, those of its timelines."""
    timeline = method.settings[TimelineSettings].model_dump(mode="json", exclude_unset=True)
    return method.all_settings() | ({TimelineSettings.section: timeline} if timeline else {})


def _card(session: Session, plan: Plan, final: Final) -> Card:
    method, held_out = final.entry.method, final.held_out
    return Card.model_validate(
        {
            "method": method.name,
            "settings": json.loads(storage.public(json.dumps(saved_settings(method)))),
            "classes": plan.classes,
            "kind": method.kind,
            "task": session.job.task,
            "background": final.background,
            "multilabel": plan.multilabel,
            "calibration": calibrate(*held_out, plan.multilabel),
            "familiarity": fit_familiarity(*held_out),
            "answers_empty": final.answers_empty,
            "clip_frames": final.clip_frames,
            "data": final.data,
            "fit": digest(final.name, [file.clip.group for file in plan.files]),  # The provenance names them.
            "versions": versions(),
        }
    )
