"""Named arrays as a zarr group with one checksummed chunk an array, and as that group in a zip file.

zarr encodes and decodes in memory, and `hardist.io.storage` moves the bytes, so that writes are atomic and outages
are waited out. zarr is imported only when it is needed, which keeps `--help` and `check` quick.
"""

import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays

ROOT = "zarr.json"
_CODECS = ["bytes", "zstd"]

Dimensions = Mapping[str, Sequence[str]]
"""For some arrays, the name of each axis."""


class DamagedError(Exception):
    """Stored arrays are incomplete or altered."""


class Group(NamedTuple):
    """A zarr group in memory."""

    attributes: dict[str, Any]
    arrays: Arrays

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


def axis_names(name: str, count: int) -> list[str]:
    """Name the axes of an array after the array.

    Examples
    --------
    >>> axis_names("codebook/centres", 2)
    ['centres_0', 'centres_1']
    """
    return [f"{name.rpartition('/')[2]}_{axis}" for axis in range(count)]


def to_objects(arrays: Arrays, attributes: Mapping[str, Any], dimensions: Dimensions | None = None) -> dict[str, bytes]:
    """Encode arrays as the objects of a zarr group, by key. The root lists the arrays, so that a lost one shows."""
    import zarr
    from zarr.codecs import ZstdCodec

    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    contents = {name: {"dtype": array.dtype.str, "shape": array.shape} for name, array in arrays.items()}
    objects: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(objects)
    zarr.create_group(store, zarr_format=3, attributes={**attributes, "arrays": contents})
    for name, array in arrays.items():
        zarr.create_array(
            store,
            name=name,
            data=array,
            chunks=tuple(max(size, 1) for size in array.shape),
            compressors=ZstdCodec(level=1, checksum=True),
            dimension_names=(dimensions or {}).get(name) or axis_names(name, array.ndim),
            zarr_format=3,
            config={"write_empty_chunks": True},
        )
    return {key: buffer.to_bytes() for key, buffer in objects.items()}


def read_attributes(read: Callable[[str], bytes]) -> dict[str, Any]:
    """Return a group's attributes. `read` gives the object that has a key."""
    try:
        return dict(json.loads(read(ROOT))["attributes"])
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{ROOT} cannot be read") from error


def read_arrays(read: Callable[[str], bytes], attributes: Mapping[str, Any]) -> Arrays:
    """Decode the arrays of a group that `to_objects` made."""
    arrays = {}
    name = "its list of arrays"
    try:
        for name in attributes["arrays"]:
            arrays[name] = _read_array(read, name)
    except (AttributeError, FileNotFoundError, LookupError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise DamagedError(f"{name} is missing or altered") from error
    return arrays


def _read_array(read: Callable[[str], bytes], name: str) -> np.ndarray:
    import zarr
    from zarr.buffer.cpu import Buffer

    metadata = json.loads(read(f"{name}/{ROOT}"))
    # A file from elsewhere must not choose the code that decodes it.
    if metadata["zarr_format"] != 3 or [codec["name"] for codec in metadata["codecs"]] != _CODECS:
        raise ValueError("unknown codecs")
    chunks: dict[str, Any] = {}
    array = zarr.Array.from_dict(zarr.storage.StorePath(zarr.storage.MemoryStore(chunks)), metadata)
    if not array.size:
        return np.empty(array.shape, array.dtype)
    if array.chunks != array.shape:
        raise ValueError("several chunks")
    # Fetched here, a missing chunk is an error. zarr would read it as zeros.
    key = array.metadata.encode_chunk_key((0,) * array.ndim)
    chunks[key] = Buffer.from_bytes(read(f"{name}/{key}"))
    return np.asarray(array[...], array.dtype)


def zipped(objects: Mapping[str, bytes], comment: bytes = b"") -> bytes:
    """Put a whole group in one object, so that it takes one request and its existence proves it complete."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = comment
        for key, content in sorted(objects.items()):
            archive.writestr(zipfile.ZipInfo(key), content)
    return buffer.getvalue()


def unzipped(content: bytes) -> Group:
    """Decode a zipped group."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            attributes = read_attributes(archive.read)
            return Group(attributes, read_arrays(archive.read, attributes))
    except (zipfile.BadZipFile, EOFError, NotImplementedError, OSError, RuntimeError, ValueError) as error:
        raise DamagedError("it is not a whole zip file") from error


def pack(arrays: Arrays, **attributes: Any) -> bytes:
    """Encode arrays as a zipped group."""
    return zipped(to_objects(arrays, attributes))


def unpack(content: bytes) -> Arrays:
    """Decode the arrays of a zipped group."""
    return unzipped(content).arrays
