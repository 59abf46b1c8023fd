"""Packs: the features of many small clips as one zipped zarr group, so that they share zarr's cost and one request.

Each array holds the rows of all the clips end to end, and an array of offsets says where each clip's begin. A clip's
single numbers become arrays along the dimension `clip`. The zip file's comment, which is its last bytes, lists the
clips, so one small request tells what a pack holds. The pack's name has a digest of that list, so damage to it shows.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.digest import digest
from hardist.io import storage
from hardist.io.groups import DamagedError, Group, axis_names, to_objects, zipped
from hardist.io.saved import FORMAT_VERSION

NAME = re.compile(r"[0-9a-f]{24}-(\d+)\.zarr\.zip")
_LINE = np.dtype([("identity", "S24"), ("seconds", "S9"), ("end", "S1")])
"""A clip's line in the comment."""
_MOST_CLIPS, _MOST_BYTES = 256, 4 << 20
"""A pack is decoded whole, even for one clip."""
_MOST_BYTES_A_CLIP = 256 << 10
_CLIP, _ROW, _OFFSETS = "clip", "row", "_offsets"
_INNER_AXES = {("joints", 4): ["person", "joint", "coordinate"]}


class Member(NamedTuple):
    """A clip that is to be packed, and the processor time that its extraction took."""

    identity: str
    arrays: Arrays
    seconds: float


def clip_of(pack: Group, position: int) -> Arrays:
    """Return views of one clip's arrays."""
    try:
        arrays = pack.arrays
        offsets = pack.attributes["offsets"]
        rows = {name: slice(*arrays[offsets[name]][position : position + 2]) for name in offsets}
        return {
            name: array[rows.get(name, position), ...] for name, array in arrays.items() if not name.endswith(_OFFSETS)
        }
    except LookupError as error:
        raise DamagedError("its offsets are missing") from error


def dimension_names(clips: Sequence[Arrays]) -> dict[str, list[str]]:
    """Name the axes of the clips' arrays. Those that are as long as `time` in every clip share the dimension `row`."""
    dimensions = {}
    for name, array in clips[0].items():
        if array.ndim:
            first, *inner = axis_names(name, array.ndim)
            has_rows = all("time" in clip and len(clip[name]) == len(clip["time"]) for clip in clips)
            dimensions[name] = [_ROW if has_rows else first, *_INNER_AXES.get((name, array.ndim), inner)]
    return dimensions


def can_pack(arrays: Arrays) -> bool:
    """Tell whether a clip is small enough for a pack, and has no array that could be taken for the pack's offsets."""
    size = sum(array.nbytes for array in arrays.values())
    return size < _MOST_BYTES_A_CLIP and not any(name.endswith(_OFFSETS) for name in arrays)


def split_into_packs(members: Iterable[Member]) -> Iterator[list[Member]]:
    """Group clips that have the same arrays, of the same types and widths, in runs that are small enough for a pack."""
    by_layout: dict[Any, list[Member]] = {}
    for member in members:
        layout = tuple((name, array.dtype, array.ndim, array.shape[1:]) for name, array in member.arrays.items())
        by_layout.setdefault(layout, []).append(member)
    for alike in by_layout.values():
        size = sum(array.nbytes for member in alike for array in member.arrays.values())
        count = max(-(-len(alike) // _MOST_CLIPS), -(-size // _MOST_BYTES))
        length = -(-len(alike) // count)
        yield from (alike[start : start + length] for start in range(0, len(alike), length))


def write_pack(folder: str, members: Sequence[Member]) -> str:
    """Write one of the groups from `split_into_packs`, and return its name."""
    clips = [member.arrays for member in members]
    dimensions = dimension_names(clips)
    arrays, offsets = {}, {}
    for name in clips[0]:
        parts = [clip[name] for clip in clips]
        if name in dimensions:
            arrays[name] = np.concatenate(parts)
            offsets[name] = offsets_name = f"{name.rpartition('/')[0]}/{dimensions[name][0]}{_OFFSETS}".lstrip("/")
            arrays[offsets_name] = np.cumsum([0, *map(len, parts)])
            dimensions[offsets_name] = ["clip_boundary"]
        else:
            arrays[name] = np.array(parts)
            dimensions[name] = [_CLIP]
    identities = [member.identity for member in members]
    attributes = {"format": "hardist pack", "format_version": FORMAT_VERSION, "clips": identities, "offsets": offsets}
    comment = "".join(f"{member.identity} {min(member.seconds, 9):.6f}\n" for member in members).encode()
    name = _name(np.frombuffer(comment, _LINE)["identity"])
    storage.write_bytes(storage.join(folder, name), zipped(to_objects(arrays, attributes, dimensions), comment))
    return name


def read_contents(url: str, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the identities and seconds of the clips in a pack of `size` bytes. One that is cut short has none."""
    name = storage.basename(url)
    start = max(size - int(NAME.findall(name)[0]) * _LINE.itemsize, 0)
    try:
        lines = np.frombuffer(storage.read_bytes(url, (start, size)) if size else b"", _LINE)
        if _name(lines["identity"]) == name:
            return lines["identity"], lines["seconds"].astype(float)
    except (FileNotFoundError, ValueError):
        pass
    return np.empty(0, _LINE["identity"]), np.empty(0)


def _name(identities: np.ndarray) -> str:
    # Without the seconds, so that a task which runs twice writes one pack.
    return f"{digest(identities)}-{len(identities)}.zarr.zip"
