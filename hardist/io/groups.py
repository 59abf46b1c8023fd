"""Named arrays as a zarr group with one checksummed chunk an array, and as that group in a zip file."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numcodecs import Zstd

from hardist.core.arrays import Arrays

ROOT = "zarr.json"
_ZSTD = Zstd(level=1, checksum=True)
_CODECS = [
    {"name": "bytes", "configuration": {"endian": "little"}},
    {"name": "zstd", "configuration": {"level": 1, "checksum": True}},
]
_FILL_VALUES = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": [0.0, 0.0], "S": "", "U": ""}
_TEXT_TYPES = {"S": "null_terminated_bytes", "U": "fixed_length_utf32"}


class DamagedError(Exception):
    """Stored arrays are incomplete or altered."""


def to_objects(arrays: Arrays, attributes: Mapping[str, Any]) -> dict[str, bytes]:
    """The objects of a zarr group, by key. zarr's own writer takes a hundred times as long over a small group."""
    arrays = {name: _little_endian(np.asarray(array)) for name, array in arrays.items()}
    contents = {name: {"dtype": array.dtype.str, "shape": array.shape} for name, array in arrays.items()}
    objects = {ROOT: _node("group", attributes={**attributes, "arrays": contents})}
    for name, array in arrays.items():
        for group in PurePosixPath(name).parents[:-1]:
            objects[f"{group}/{ROOT}"] = _node("group", attributes={})
        objects[f"{name}/{ROOT}"] = _array_node(array)
        if array.size:
            objects[_chunk_key(name, array.ndim)] = bytes(_ZSTD.encode(array.ravel().view(np.uint8)))
    return objects


def _little_endian(array: np.ndarray) -> np.ndarray:
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def _node(kind: str, **fields: Any) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": kind, **fields}).encode()


def _array_node(array: np.ndarray) -> bytes:
    data_type: Any = array.dtype.name
    if text := _TEXT_TYPES.get(array.dtype.kind):
        data_type = {"name": text, "configuration": {"length_bytes": array.itemsize}}
    return _node(
        "array",
        shape=array.shape,
        data_type=data_type,
        chunk_grid={"name": "regular", "configuration": {"chunk_shape": [max(size, 1) for size in array.shape]}},
        chunk_key_encoding={"name": "default", "configuration": {"separator": "/"}},
        fill_value=_FILL_VALUES[array.dtype.kind],
        codecs=_CODECS,
    )


def _chunk_key(name: str, dimensions: int) -> str:
    return "/".join([name, "c", *"0" * dimensions])


def read_attributes(read: Callable[[str], bytes]) -> dict[str, Any]:
    try:
        return dict(json.loads(read(ROOT))["attributes"])
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{ROOT} cannot be read") from error


def read_arrays(read: Callable[[str], bytes], attributes: Mapping[str, Any]) -> Arrays:
    """The arrays of a group that `to_objects` made.

    Chunks are decoded here because zarr reads a missing one as zeros, and takes ten times as long over a small clip.
    """
    arrays, name = {}, "its list of arrays"
    try:
        for name, entry in attributes["arrays"].items():
            shape, key = entry["shape"], _chunk_key(name, len(entry["shape"]))
            content = bytearray(_ZSTD.decode(read(key))) if all(shape) else bytearray()
            arrays[name] = np.frombuffer(content, entry["dtype"]).reshape(shape)
    except (AttributeError, FileNotFoundError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise DamagedError(f"{name} is missing or altered") from error
    return arrays


def pack(arrays: Arrays, **attributes: Any) -> bytes:
    """A whole group as one object, so that it takes one request and its existence proves it complete."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, content in sorted(to_objects(arrays, attributes).items()):
            archive.writestr(zipfile.ZipInfo(key), content)
    return buffer.getvalue()


def unpack(content: bytes) -> Arrays:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return read_arrays(archive.read, read_attributes(archive.read))
    except (zipfile.BadZipFile, EOFError, NotImplementedError, OSError, RuntimeError, ValueError) as error:
        raise DamagedError("it is not a whole zip file") from error
