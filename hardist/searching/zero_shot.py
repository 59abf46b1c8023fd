"""`zero-shot`: a model from the names of its classes."""

import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hardist.core.digest import digest
from hardist.core.versions import versions
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.base import Method
from hardist.methods.zero_shot.method import ZeroShotHead
from hardist.pipeline.final_models import saved_settings
from hardist.pipeline.session import Session
from hardist.pipeline.tables import write_job_metrics
from hardist.store.models import Card, Model, model_url, saved_card

_SLOPE = 30
"""From cosines to log odds. It is a fixed guess that suits the default network, and no calibration."""
_MOST_CLASSES = 2000


def named_phrases(classes: Sequence[str]) -> dict[str, str]:
    """Map each class's name to the words that stand for it. They differ where it is given as NAME=WORDS."""
    pairs = [[" ".join(side.split()) for side in given.split("=", 1)] for given in classes]
    names, phrases = [pair[0] for pair in pairs], [pair[-1] for pair in pairs]
    if not 2 <= len(names) <= _MOST_CLASSES:
        raise InputError(
            f"Give from 2 to {_MOST_CLASSES} classes, each as one argument, as in: "
            'hardist zero-shot "climb stairs" "sit down" --out MODEL. To find one action, use `hardist search`.'
        )
    for given, name, phrase in zip(classes, names, phrases, strict=True):
        if not name or not phrase or "|" in name:
            raise InputError(f"{given!r} cannot be a class. Give a name without '|', or NAME=WORDS.")
    for kind, texts in ("name", names), ("words", [phrase.replace("_", " ") for phrase in phrases]):
        text, uses = Counter(map(str.casefold, texts)).most_common(1)[0]
        if uses > 1:
            raise InputError(f"Two classes have the {kind} {text!r}. Give each its own.")
    return dict(zip(names, phrases, strict=True))


def zero_shot_model(method: Method, phrases: dict[str, str]) -> Model:
    """Build the model. `method` is "zero-shot" with its settings pinned, and `phrases` are keyed by class name."""
    assert isinstance(method.head, ZeroShotHead)
    settings = json.loads(storage.public(json.dumps(saved_settings(method))))
    card = Card(
        method=method.name,
        settings=settings,
        classes=list(phrases),
        kind=method.kind,
        calibration=(_SLOPE, 0),
        calibrated=False,
        clip_frames=[method.reach()[1]] * len(phrases),
        data=digest(list(phrases.items())),
        fit=digest(list(phrases.items()), settings),
        versions=versions(),
    )
    trained_on_nothing = dict.fromkeys(("files", "groups"), np.empty(0, "<u8"))
    return Model(card, method, method.head.state_for(list(phrases.values())), trained_on_nothing)


def save_zero_shot(session: Session, model: Model, phrases: dict[str, str]) -> None:
    """Make OUT stand for the model."""
    label = model.method.name
    if saved_card(model_url(session.out, label)) != model.card:
        session.results.save_model(label, model)
    session.results.finalise_models(label, [label], model.card.data)
    clips = dict.fromkeys(("total", "extracted", "reused", "failed"), 0)
    write_job_metrics(session, "zero-shot", clips, method=label, classes=phrases, calibrated=False)
