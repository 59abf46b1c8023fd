"""Find the folders that are one clip each, because they hold a file for each frame."""

import io
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from hardist.io import storage
from hardist.io.tables import first_bytes
from hardist.readers.poses.formats.arrays import ARRAY_DAMAGE
from hardist.readers.poses.formats.results import are_pose_results
from hardist.readers.suffixes import is_picture, split_frame_name


def picture_folders(files: Iterable[str]) -> set[str]:
    """Find the folders that hold several numbered pictures."""
    counts = Counter(posixpath.dirname(name) for name in files if is_picture(name) and _is_numbered(name))
    return {folder for folder, count in counts.items() if count > 1}


def with_array_folders(url: str, paths: Sequence[str]) -> list[str]:
    """Replace `0.npy`, `1.npy`... by their folders if they hold one pose each, as MediaPipe's tutorials save them.

    Whole clips may have the same names, so the header of one file is read.
    """
    numbered = {path for path in paths if path.lower().endswith(".npy") and _is_numbered(path)}
    if len(numbered) < 2 or not _holds_one_pose(storage.join(url, min(numbered))):
        return list(paths)
    return sorted({posixpath.dirname(path) if path in numbered else path for path in paths})


def pose_results(url: str, files: Iterable[str]) -> list[str]:
    """Find the JSON files that are whole clips, as AlphaPose's and MMPose's are, and not one frame each."""
    names = [name for name in files if name.lower().endswith(".json")]
    if not names or not are_pose_results(first_bytes(storage.join(url, names[len(names) // 2]))):
        return []
    # Beside the clips' folders there may be an annotation tool's export.
    return [name for name in names if "/" in name or are_pose_results(first_bytes(storage.join(url, name)))]


def _is_numbered(path: str) -> bool:
    return split_frame_name(posixpath.basename(path)) is not None


def _holds_one_pose(url: str) -> bool:
    """Tell whether an array is flat, or (joints, 2 to 4)."""
    header = io.BytesIO(first_bytes(url))
    try:
        np.lib.format.read_magic(header)
        shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    except ARRAY_DAMAGE:
        return False
    sizes = [size for size in shape if size != 1]
    return dtype.kind in "fiu" and (len(sizes) == 1 or 0 in sizes or (len(sizes) == 2 and sizes[1] <= 4))
