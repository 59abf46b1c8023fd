"""Read HDF5 files so that they can neither open other files nor unpack without bound."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hardist.errors import ClipError
from hardist.readers.poses.formats.files import PoseFile, check_size


@contextmanager
def opened(file: PoseFile) -> Iterator[Any]:
    """Open the file's root group. Any error while it is read fails only this clip."""
    import h5py

    try:
        with h5py.File(file.paths[0], "r", locking=False) as root:
            yield root
    except (ClipError, PermissionError):
        raise
    except (OSError, LookupError, ValueError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
        raise ClipError(f"It is not a whole HDF5 file of poses: {error}. Export it again.") from None


def member(group: Any, name: str) -> Any:
    """Get a group or data set that lies in this file itself, or None."""
    import h5py

    if not isinstance(group, h5py.Group) or not isinstance(group.get(name, getlink=True), h5py.HardLink):
        return None
    found = group[name]
    return None if isinstance(found, h5py.Dataset) and (found.is_virtual or found.external) else found


def array(group: Any, name: str) -> np.ndarray:
    """Read a whole data set, within the limit of size."""
    found = member(group, name)
    if found is None:
        raise KeyError(f"it holds no {name}")
    check_size(found.nbytes // 8)
    return np.asarray(found[()])


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
