"""Saved models and filters: a zarr group of arrays and JSON, under one checksum. Loading one runs no code."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.errors import InputError
from hardist.io import storage
from hardist.io.groups import ROOT, DamagedError, read_arrays, read_attributes, to_objects

FORMAT_VERSION = 3
"""Of models, features and their indexes."""
_STAND_IN = "replacing.zarr"
"""Inside a group that is being replaced, a whole copy of the new one. The root points there in the meantime."""


def save_group(url: str, kind: str, attributes: Mapping[str, Any], arrays: Arrays) -> None:
    """Save a group. The URL always holds the old group or the new one, whole, even where nothing may be deleted."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    header = {"format": kind, "format_version": FORMAT_VERSION, **attributes}
    objects = to_objects(arrays, header | {"checksum": _checksum(header, arrays)})
    before = storage.list_files(url)
    if ROOT in before:
        _write_objects(storage.join(url, _STAND_IN), objects)
        _write_objects(url, to_objects({}, {"format": kind, "replacing": True}))
    _write_objects(url, objects)
    stale = list(before.keys() - objects.keys())
    if before:
        stale.append(_STAND_IN)
    for key in stale:
        storage.discard(storage.join(url, key))


def load_group(url: str, kind: str) -> tuple[dict[str, Any], Arrays]:
    """Load a group's attributes and arrays. `kind` is what the user was to give, such as "hardist model"."""
    read = partial(_read_inside, url)
    try:
        attributes = read_attributes(read) if storage.file_info(storage.join(url, ROOT)) else {}
        if attributes.get("format") != kind:
            raise InputError(f"{url} holds no {kind}. Give the OUT of a finished run, or a .zarr folder in it.")
        if attributes.get("replacing"):
            return load_group(storage.join(url, _STAND_IN), kind)
        version = attributes.get("format_version")
        if version not in range(1, FORMAT_VERSION + 1):
            raise InputError(f"{url} has format version {version}, which this hardist does not know. Upgrade hardist.")
        arrays = read_arrays(read, attributes)
        if attributes.get("checksum") != _checksum(attributes, arrays):
            raise DamagedError("its parts do not belong together")
        return attributes, arrays
    except DamagedError as error:
        raise InputError(f"{url} is damaged: {error}. Copy or train it again.") from None


def _write_objects(url: str, objects: Mapping[str, bytes]) -> None:
    """Write a group's objects. The root goes last, so a half-written group never opens."""
    for key in sorted(objects, key=lambda key: key == ROOT):
        storage.write_bytes(storage.join(url, key), objects[key])


def _checksum(attributes: Mapping[str, Any], arrays: Arrays) -> str:
    if attributes["format_version"] == 1:
        classes = attributes.get("classes")
        count = len(classes) if isinstance(classes, list) else None
        return digest(attributes.get("method"), attributes.get("settings"), count, arrays)
    return digest({name: value for name, value in attributes.items() if name not in ("checksum", "arrays")}, arrays)


def _read_inside(url: str, key: str) -> bytes:
    if key.startswith("/") or ".." in key.split("/"):
        raise KeyError(key)
    return storage.read_bytes(storage.join(url, key))
