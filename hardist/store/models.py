"""A trained model: what it holds, how it turns scores into answers, and how it is saved."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clips import Kind
from hardist.core.predictions import BACKGROUND_NAME, Predictions
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.evaluation.calibration import decide, probabilities
from hardist.evaluation.familiarity import Familiarity
from hardist.io import storage
from hardist.io.saved import load_group, save_group
from hardist.methods.base import Method
from hardist.methods.registry import create_method
from hardist.methods.scores import ClipScores
from hardist.timelines.totals.intervals import ErrorModels

if TYPE_CHECKING:
    from hardist.timelines.head.segmenter import Segmenter

MODELS = "models"
_FORMAT = "hardist model"
_BEST = "best-model.json"
_PROVENANCE = "trained_on"


class Card(BaseModel):
    """All that a model knows besides its arrays. The defaults are those of a model of format version 1."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    method: str
    settings: dict[str, Any]
    classes: list[str]
    kind: Kind | None = None
    """The files that it was trained on."""
    task: Literal["classify", "segment"] = "classify"
    background: bool = False
    """Whether the scores have one more column than `classes`, for the time between actions."""
    multilabel: bool = False
    calibration: tuple[float, float] = (1, 0)
    """The slope and offset that turn scores into log odds."""
    calibrated: bool = True
    """Whether those were fitted on held-out clips."""
    familiarity: Familiarity | None = None
    answers_empty: bool = False
    """Whether a class's training clips were often `Features.empty`, as those of someone who stands still may be."""
    clip_frames: list[int] = []
    """Each class's median training clip, in frames: the window that a recording is searched through for it."""
    total_errors: ErrorModels = {}
    """How far its totals were from the labels in held-out recordings."""
    clip_movement: list[float] = []
    """For a model of cut clips, how much each class's calmer clips move. Far stiller footage is taken to be idle."""
    data: str = ""
    """A digest of the training clips and their labels."""
    fit: str = ""
    """A digest of those, their groups and the settings."""
    versions: dict[str, str] = {}


@dataclass(frozen=True)
class Model:
    card: Card
    method: Method
    state: Arrays
    provenance: Arrays = field(default_factory=dict)
    """Fingerprints of the `files` and `groups` that it was trained on; see `hardist.pipeline.provenance`."""

    def for_kind(self, kind: Kind) -> "Model":
        """Give the same model with the source for another kind of file."""
        return replace(self, method=_method(self.card, self.method.settings, kind))

    def segmenter(self) -> "Segmenter":
        """Make the object that finds timelines. A model of cut clips has one too."""
        from hardist.timelines.head.clip_classifier import ClassifierFacts
        from hardist.timelines.head.head import TimelineHead

        card = self.card
        head = self.method.head
        facts = ClassifierFacts(
            known=np.array([True] * len(card.classes) + [card.background]),
            clip_frames=card.clip_frames,
            answers_empty=card.answers_empty,
            multilabel=card.multilabel,
            calibration=card.calibration,
            familiarity=card.familiarity,
            cut_clips=card.task == "classify",
            clip_movement=card.clip_movement,
        )
        return (head if isinstance(head, TimelineHead) else TimelineHead(self.method)).segmenter(self.state, facts)

    def predictions(self, scored: ClipScores) -> Predictions:
        """Turn the head's scores into answers."""
        card = self.card
        scores = scored.scores.astype(float)
        answered = ~scored.empty | card.answers_empty
        chosen = decide(scores, card.multilabel) & answered[:, None]
        class_probabilities = probabilities(scores, card.calibration, card.multilabel)
        # With several labels, the answer is right only if every class is.
        probability = (
            np.where(chosen, class_probabilities, 1 - class_probabilities if card.multilabel else 1).prod(axis=1)
            * answered
        )
        familiar = None
        if card.familiarity:
            familiar = card.familiarity.is_familiar(scores) & answered
            probability *= np.where(chosen.any(axis=1), card.familiarity.probability(scores), 1)
        classes = [*card.classes, BACKGROUND_NAME] if card.background else card.classes
        return Predictions(classes, scores, class_probabilities, chosen, answered, probability, familiar)


def model_url(out: str, label: str) -> str:
    """Return the URL at which a run keeps the model of the entry with this label."""
    return storage.join(out, MODELS, re.sub(r"[^\w+=-]+", "_", label).strip("_") + ".zarr")


def save_model(url: str, model: Model) -> None:
    arrays = model.state | nest(**{_PROVENANCE: model.provenance})
    save_group(url, _FORMAT, model.card.model_dump(mode="json"), arrays)


def saved_card(url: str) -> Card | None:
    """Read the card of the model at a URL, or return None unless a whole model is there."""
    try:
        return Card.model_validate(load_group(url, _FORMAT)[0])
    except (InputError, ValidationError):
        return None


def load_model(place: str, changes: Mapping[str, Mapping[str, Any]] | None = None) -> Model:
    """Load a saved model, or the best one of the run whose OUT is `place`.

    `changes` are settings by section. They may differ from the model's own only where its sections say so.
    """
    label = best_label(place)
    url = model_url(place, label) if label else place
    attributes, arrays = load_group(url, _FORMAT)
    try:
        card = Card.model_validate(attributes)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{url} is damaged: {problem['loc'][0]}: {problem['msg']}. Copy or train it again.") from None
    try:
        method = _method_of(card, attributes["format_version"])
    except InputError as error:
        raise InputError(f"{url} cannot be used: {error}") from None
    state = {name: array for name, array in arrays.items() if not name.startswith(f"{_PROVENANCE}/")}
    if changes:
        _check_adjustable(method, changes, url)
        method = _method(card, method.settings.updated(changes), method.kind)
    return Model(card, method, state, part(arrays, _PROVENANCE))


def best_label(out: str) -> str | None:
    """Find the entry whose model an OUT stands for. Runs of format version 1 name it only in their metrics."""
    for url in (storage.join(out, _BEST), storage.join(out, "metrics.json")):
        if storage.file_info(url):
            try:
                return str(json.loads(storage.read_bytes(url))["best"])
            except (KeyError, TypeError, ValueError):
                return None
    return None


def name_best(out: str, label: str) -> None:
    """Make OUT stand for this entry's model from now on, whichever command writes there next."""
    storage.write_bytes(storage.join(out, _BEST), json.dumps({"best": label}).encode())


def _method_of(card: Card, format_version: int) -> Method:
    """Rebuild the method that a model was trained with."""
    saved = card.settings
    if skeleton := saved.get("skeleton"):
        # The rate that was given for the training files says nothing of new ones. Formats 1 and 2 have no other.
        saved = saved | {"skeleton": {"model_fps": skeleton.get("fps"), **skeleton, "fps": None}}
    if tracking := saved.get("tracking"):
        saved = saved | {"tracking": {"detector": "none", **tracking}}  # Format 2 had no detector.
    method = _method(card, Settings().updated(saved), card.kind)
    if format_version == 1:
        old_defaults = {kind.section: kind.in_version_1 for kind in method.sections}
        method = _method(card, Settings().updated(old_defaults).updated(saved), card.kind)
    method.all_settings()  # Raises for a setting that is not valid.
    return method


def _method(card: Card, settings: Settings, kind: Kind | None) -> Method:
    method = create_method(card.method, settings, kind)
    if card.task != "segment":
        return method
    from hardist.timelines.head.head import for_timelines  # It loads compiled code that clips do not need.

    return for_timelines(method)


def _check_adjustable(method: Method, changes: Mapping[str, Mapping[str, Any]], url: str) -> None:
    changed = method.settings.updated(changes)
    for kind in method.sections:
        before, after = method.settings[kind].model_dump(), changed[kind].model_dump()
        for key in changes.get(kind.section, {}).keys() - kind.adjustable:
            if before[key] != after[key]:
                raise InputError(f"The setting '{kind.section}.{key}' was fixed when {url} was trained. Leave it out.")
