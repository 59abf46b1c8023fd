"""Read and write hardist's file of tracks: a compressed `.npz` with an array for each field of `Tracks`."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_args

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.tracks import Axis, Tracks
from hardist.errors import ClipError
from hardist.readers.poses.formats.arrays import ARRAY_DAMAGE, from_array
from hardist.readers.poses.formats.files import PoseFile, check_size

_DAMAGE = (*ARRAY_DAMAGE, OSError, RuntimeError, zipfile.BadZipFile, zlib.error)
_TUPLES = ("people", "joint_names", "picture", "joins")


def tracks_bytes(tracks: Tracks, **more: np.ndarray) -> bytes:
    """Serialise tracks as a `.npz` file, which hardist reads as a skeleton clip and `numpy.load` as plain arrays.

    `more` arrays are added, or replace those of the same name.

    Examples
    --------
    >>> file = np.load(io.BytesIO(tracks_bytes(Tracks.of_array(np.ones((5, 17, 2)), fps=25))))
    >>> file["joints"].shape, file["frame"].tolist(), float(file["fps"])
    ((5, 17, 2), [0, 1, 2, 3, 4], 25.0)
    """
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **(as_arrays(tracks) | more))
    return content.getvalue()


def as_arrays(tracks: Tracks) -> Arrays:
    """Convert the fields that have a value to arrays of numbers or text."""
    values = {field.name: getattr(tracks, field.name) for field in fields(tracks)}
    empty = [name for name, value in values.items() if value is None or (name in _TUPLES and not value)]
    arrays = {name: np.asarray(value) for name, value in values.items() if name not in empty}
    return arrays | {"people": np.array(tracks.people, str)}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Tracks:
    """Reverse `as_arrays`, passing over other arrays."""
    values: dict[str, Any] = {field.name: arrays[field.name] for field in fields(Tracks) if field.name in arrays}
    values |= {name: array.item() for name, array in values.items() if not array.ndim}
    values |= {name: tuple(values[name].tolist()) for name in _TUPLES if name in values}
    return Tracks(**values)


def load(file: PoseFile) -> Tracks:
    """Read hardist's own tracks, or a `.npz` with a single array of poses."""
    try:
        with zipfile.ZipFile(file.paths[0]) as archive:
            check_size(sum(member.file_size for member in archive.infolist()) // 8)
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except (ClipError, PermissionError):
        raise
    except _DAMAGE as error:
        raise ClipError(f"It is not a whole .npz file of numbers: {error}") from None
    if len(arrays) == 1:
        return from_array(arrays.popitem()[1], file)
    if not {"joints", "frame", "frames"} <= set(arrays):
        raise ClipError(f"It holds the arrays {', '.join(list(arrays)[:8])}. Save the poses by themselves, as .npy.")
    try:
        tracks = from_arrays(arrays)
        if _is_whole(tracks):
            return tracks
    except (TypeError, ValueError, AttributeError):
        pass
    raise ClipError("Its arrays do not fit together as those of `hardist poses` do. Write it again.")


def _is_whole(tracks: Tracks) -> bool:
    """Tell whether the arrays have consistent shapes and types."""
    rows, count, dimensions = tracks.joints.shape
    frame, person, times = tracks.frame, tracks.person, tracks.times
    return (
        dimensions in (2, 3)
        and tracks.joints.dtype.kind in "fi"
        and isinstance(tracks.frames, int)
        and (frame.shape, frame.dtype.kind) == ((rows,), "i")
        and bool((np.diff(frame, prepend=0, append=max(tracks.frames - 1, 0)) >= 0).all())
        and (person is None or (person.shape, person.dtype.kind) == ((rows,), "i"))
        and (person is None or bool((person < len(tracks.people)).all()))
        and (tracks.confidence is None or tracks.confidence.shape == (rows, count))
        and (tracks.boxes is None or (tracks.boxes.shape == (rows, 4) and tracks.boxes.dtype.kind in "fi"))
        and len(tracks.joint_names) in (0, count)
        and all(isinstance(name, str) for name in tracks.joint_names + tracks.people)
        and (times is None or (times.shape == (tracks.frames,) and bool((np.diff(times) >= 0).all())))
        and (tracks.fps is None or tracks.fps > 0)
        and tracks.up in (None, *get_args(Axis))
    )
