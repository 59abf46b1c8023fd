"""Named arrays: the one form in which features, checkpoints and models pass between the parts of hardist.

A clip's features follow one convention, which lets any method score any stretch of a recording. `time` gives the
frame that each row describes, and every other array has one row for each entry of `time`. The exceptions are
arrays with no dimensions, which describe the whole clip; `frames`, its length, is always there.
"""

from collections.abc import Mapping

import numpy as np

Arrays = dict[str, np.ndarray]


def take(arrays: Arrays, rows: np.ndarray | slice) -> Arrays:
    """The given rows of a clip's features."""
    return {name: array[rows] if array.ndim else array for name, array in arrays.items()}


def window(arrays: Arrays, start: int, end: int) -> Arrays:
    """The features of frames `start` to `end`, end excluded, as if they were a clip by themselves."""
    if "time" not in arrays:  # A fusion nests the features of its parts.
        prefixes = dict.fromkeys(name.partition("/")[0] for name in arrays)
        return nest(**{prefix: window(part(arrays, prefix), start, end) for prefix in prefixes})
    inside = take(arrays, (arrays["time"] >= start) & (arrays["time"] < end))
    return inside | {"time": inside["time"] - start, "frames": np.array(end - start)}


def frames_of(arrays: Arrays) -> int:
    """A clip's length, from the features of a method or of a fusion."""
    return next(int(array) for name, array in arrays.items() if name.rpartition("/")[2] == "frames")


def nest(**parts: Mapping[str, np.ndarray]) -> Arrays:
    """Join several sets of arrays into one, under names such as `codebook/centres`."""
    return {f"{prefix}/{name}": array for prefix, arrays in parts.items() for name, array in arrays.items()}


def part(arrays: Arrays, prefix: str) -> Arrays:
    """One of the sets that `nest` joined."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
