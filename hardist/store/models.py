"""Saved models: a zarr group of arrays and JSON. Loading one runs no code."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.core.settings import Settings
from hardist.errors import InputError
from hardist.io import storage
from hardist.methods.base import Method
from hardist.methods.registry import create_method
from hardist.store.groups import ROOT, DamagedError, read_arrays, read_attributes, to_objects

FORMAT_VERSION = 1
_MODEL, _FILTERS = "hardist model", "hardist filters"


class Card(BaseModel):
    """All that a model knows besides its arrays."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    method: str
    settings: dict[str, Any]
    classes: list[str]
    task: Literal["classify", "segment"] = "classify"
    background: bool = False
    """Whether the scores have one more column than `classes`, for the time between actions."""
    multilabel: bool = False
    calibration: tuple[float, float] = (1, 0)
    """The slope and offset that turn scores into log odds."""
    clip_frames: list[int] = []
    """Each class's median training clip, in frames: the window that a recording is searched through for it."""
    fit: str = ""
    """A digest of the training clips and the settings."""
    versions: dict[str, str] = {}


@dataclass(frozen=True)
class Model:
    card: Card
    method: Method
    state: Arrays


def model_url(out: str, label: str) -> str:
    """Where a run keeps the model of the entry with this label."""
    return storage.join(out, "models", re.sub(r"[^\w+=-]+", "_", label).strip("_") + ".zarr")


def holds(url: str, card: Card) -> bool:
    """Whether this very model is already saved there, whole."""
    try:
        return load_model(url).card == card
    except InputError:
        return False


def save_model(url: str, card: Card, state: Arrays) -> None:
    _save(url, _MODEL, card.model_dump(mode="json"), state)


def load_model(place: str, changes: Mapping[str, Mapping[str, Any]] | None = None) -> Model:
    """A saved model, or the best one of the run whose OUT is `place`.

    `changes` are settings by section. They may differ from the model's own only where its sections say so.
    """
    url = _best_of_run(place) or place
    attributes, state = _load(url, _MODEL)
    try:
        card = Card.model_validate(attributes)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{url} is damaged: {problem['loc'][0]}: {problem['msg']}. Copy or train it again.") from None
    try:
        method = create_method(card.method, Settings().updated(card.settings))
        method.all_settings()
    except InputError as error:
        raise InputError(f"{url} cannot be used: {error}") from None
    if not changes:
        return Model(card, method, state)
    changed = create_method(card.method, method.settings.updated(changes))
    for kind in method.sections:
        before, after = method.settings[kind], changed.settings[kind]
        for key in changes.get(kind.section, {}).keys() - kind.adjustable:
            if getattr(before, key) != getattr(after, key):
                raise InputError(f"The setting '{kind.section}.{key}' was fixed when {url} was trained. Leave it out.")
    return Model(card, changed, state)


def save_filters(url: str, settings: dict[str, Any], filters: Arrays) -> None:
    _save(url, _FILTERS, {"settings": settings}, filters)


def load_filters(place: str) -> Arrays:
    """Saved filters, or those in the OUT that `place` names."""
    inside = storage.join(place, "filters.zarr")
    return _load(inside if storage.file_info(storage.join(inside, ROOT)) else place, _FILTERS)[1]


def _save(url: str, kind: str, attributes: dict[str, Any], arrays: Arrays) -> None:
    """The root goes first and comes back last, so a half-written group never opens."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    header = {"format": kind, "format_version": FORMAT_VERSION, "checksum": _checksum(attributes, arrays)}
    objects = to_objects(arrays, header | attributes)
    storage.remove(storage.join(url, ROOT))
    storage.remove_folder(url)
    for key in sorted(objects, key=lambda key: key == ROOT):
        storage.write_bytes(storage.join(url, key), objects[key])


def _load(url: str, kind: str) -> tuple[dict[str, Any], Arrays]:
    read = partial(_read_inside, url)
    try:
        attributes = read_attributes(read) if storage.file_info(storage.join(url, ROOT)) else {}
        if attributes.get("format") != kind:
            raise InputError(f"{url} holds no {kind}. Give the OUT of a finished run, or a .zarr folder in it.")
        if attributes.get("format_version") not in range(1, FORMAT_VERSION + 1):
            version = attributes.get("format_version")
            raise InputError(f"{url} has format version {version}, which this hardist does not know. Upgrade hardist.")
        arrays = read_arrays(read, attributes)
        if attributes.get("checksum") != _checksum(attributes, arrays):
            raise DamagedError("its arrays do not belong together")
        return attributes, arrays
    except DamagedError as error:
        raise InputError(f"{url} is damaged: {error}. Copy or train it again.") from None


def _checksum(attributes: dict[str, Any], arrays: Arrays) -> str:
    """Of the arrays and of all that must agree with them. The classes' names are free to change."""
    classes = attributes.get("classes")
    count = len(classes) if isinstance(classes, list) else None
    return digest(attributes.get("method"), attributes.get("settings"), count, arrays)


def _read_inside(url: str, key: str) -> bytes:
    if key.startswith("/") or ".." in key.split("/"):
        raise KeyError(key)
    return storage.read_bytes(storage.join(url, key))


def _best_of_run(out: str) -> str | None:
    url = storage.join(out, "metrics.json")
    if not storage.file_info(url):
        return None
    try:
        return model_url(out, json.loads(storage.read_bytes(url))["best"])
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{url} names no best model. Give a folder in {storage.join(out, 'models')}.") from None
