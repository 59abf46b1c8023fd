"""Packs: the features of many small clips in one object, any of which can be read alone.

A pack is a table with a row for each clip, followed by the clips' records in the same order. A record is one
checksummed Zstandard frame of a line of JSON, which lists the arrays, and then the arrays' bytes. A pack's name gives
the length of its table and a digest of it, so one request reads the table, and damage to it shows.
"""

import json
import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numcodecs import Zstd

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.io import storage
from hardist.io.groups import DamagedError

ROW = np.dtype([("identity", "S24"), ("size", "<u4"), ("seconds", "<f4")])
NAME = re.compile(r"[0-9a-f]{24}-(\d+)\.pack")
_ALIGNMENT = 16
_ZSTD = Zstd(level=1, checksum=True)


class Record(NamedTuple):
    identity: str
    content: bytes
    seconds: float


def encode_record(arrays: Arrays) -> bytes:
    header = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
    pieces = [f"{header}\n".encode(), *(array.tobytes() for array in arrays.values())]
    return bytes(_ZSTD.encode(b"".join(piece.ljust(_aligned(len(piece)), b"\0") for piece in pieces)))


def decode_record(record: bytes) -> Arrays:
    try:
        content = bytearray(_ZSTD.decode(record))
        header = content[: content.index(b"\n") + 1]
        arrays, offset = {}, _aligned(len(header))
        for name, dtype, shape in json.loads(header):
            arrays[name] = np.frombuffer(content, dtype, prod(shape), offset).reshape(shape)
            offset += _aligned(arrays[name].nbytes)
    except (RuntimeError, TypeError, ValueError, MemoryError) as error:
        raise DamagedError("its record is cut short or altered") from error
    return arrays


def write_pack(folder: str, records: Sequence[Record]) -> tuple[str, np.ndarray]:
    """The name and the table of the new pack."""
    table = np.array([(record.identity, len(record.content), record.seconds) for record in records], ROW)
    name = _name(table)
    storage.write_bytes(storage.join(folder, name), b"".join([table.tobytes(), *(r.content for r in records)]))
    return name, table


def read_table(url: str, size: int) -> np.ndarray:
    """The table of a pack of `size` bytes. That of a pack which is cut short, altered there or gone has no rows."""
    name = storage.basename(url)
    try:
        table = np.frombuffer(storage.read_bytes(url, (0, int(NAME.findall(name)[0]) * ROW.itemsize)), ROW)
    except (FileNotFoundError, ValueError):
        return np.empty(0, ROW)
    return table if _name(table) == name and bounds(table)[-1] == size else table[:0]


def bounds(table: np.ndarray) -> np.ndarray:
    """(clips + 1,) where in the pack each record starts, and where the last ends."""
    return np.cumsum([table.nbytes, *table["size"].tolist()])


def _name(table: np.ndarray) -> str:
    # Without the seconds, so that a task which runs twice writes one pack.
    return f"{digest(table['identity'], table['size'])}-{len(table)}.pack"


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
