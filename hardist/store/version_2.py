"""Reading the `.pack` files of format version 2, in which each clip is a record that an index points to."""

import json
from math import prod

import numpy as np

from hardist.core.arrays import Arrays
from hardist.io.groups import DamagedError

_ALIGNMENT = 16


def decode_record(record: bytes) -> Arrays:
    """Decode one Zstandard frame of a line of JSON, which lists the arrays, and then the arrays' bytes."""
    from numcodecs import Zstd

    try:
        content = bytearray(Zstd().decode(record))
        header = content[: content.index(b"\n") + 1]
        arrays = {}
        offset = _aligned(len(header))
        for name, dtype, shape in json.loads(header):
            arrays[name] = np.frombuffer(content, dtype, prod(shape), offset).reshape(shape)
            offset += _aligned(arrays[name].nbytes)
    except (RuntimeError, TypeError, ValueError, MemoryError) as error:
        raise DamagedError("its record is cut short or altered") from error
    return arrays


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
