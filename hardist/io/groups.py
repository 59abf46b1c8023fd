"""Named arrays as a zarr group with one checksummed chunk an array, and as that group in a zip file."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numcodecs import Zstd

from hardist.core.arrays import Arrays

ROOT = "zarr.json"


class DamagedError(Exception):
    """Stored arrays are incomplete or altered."""


def to_objects(arrays: Arrays, attributes: Mapping[str, Any]) -> dict[str, bytes]:
    """The objects of a zarr group, by key."""
    import zarr
    from zarr.codecs import ZstdCodec
    from zarr.storage import MemoryStore

    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    contents = {name: {"dtype": array.dtype.str, "shape": array.shape} for name, array in arrays.items()}
    objects: dict[str, Any] = {}
    group = zarr.create_group(MemoryStore(objects), attributes={**attributes, "arrays": contents})
    for name, array in arrays.items():
        group.create_array(
            name,
            data=array,
            chunks=tuple(max(size, 1) for size in array.shape),
            compressors=ZstdCodec(level=1, checksum=True),
            config={"write_empty_chunks": True},
        )
    return {key: buffer.to_bytes() for key, buffer in objects.items()}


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
            shape, key = entry["shape"], "/".join([name, "c", *"0" * len(entry["shape"])])
            content = bytearray(Zstd().decode(read(key))) if all(shape) else bytearray()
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
