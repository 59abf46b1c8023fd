"""The file that every format is given, and the limits that all formats keep."""

import os
import stat
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from hardist.errors import ClipError
from hardist.readers.suffixes import frame_files, split_frame_name

MOST_FRAMES = 1_000_000
"""Over nine hours at 30 frames a second."""
MOST_BYTES = 2**28
"""The size of one file, or of one OpenPose folder."""
MOST_NUMBERS = 2**27
"""In one array. Compressed files and long tables unfold to many times their size."""
MOST_BODIES = 100
"""In one frame."""
_EXCERPT_RUNS = 16
_RUN_BYTES = 1 << 16


@dataclass(frozen=True)
class PoseFile:
    """A local file, or the files of a folder of frames. It equals another only while they are unchanged."""

    paths: tuple[str, ...]
    size: int
    changed: tuple[int, ...]
    is_folder: bool = False
    joints: int | None = None
    """How many joints the settings expect, for formats whose numbers do not say."""
    dimensions: int | None = None
    """And how many coordinates."""
    is_excerpt: bool = False
    """Whether `read` gives only some runs of lines."""

    @classmethod
    def at(cls, path: str, *, joints: int | None = None, dimensions: int | None = None) -> Self:
        """Describe the file or folder at a path, and refuse one that is too large."""
        paths, statuses = [path], [os.stat(path)]
        if stat.S_ISDIR(statuses[0].st_mode):
            paths = [os.path.join(path, name) for name in frame_files(os.listdir(path))]
            statuses = list(map(os.stat, paths))
        if not paths:
            raise ClipError(
                "The folder holds no OpenPose files, such as a_000000000000_keypoints.json, and no 0.npy..."
            )
        if (size := sum(status.st_size for status in statuses)) > MOST_BYTES:
            raise ClipError(f"It takes {size >> 20} MiB and the limit is {MOST_BYTES >> 20}. Cut it into parts.")
        changed = tuple(status.st_mtime_ns for status in statuses)
        return cls(tuple(paths), size, changed, paths != [path], joints, dimensions)

    @property
    def name(self) -> str:
        return os.path.basename(self.paths[0])

    @cached_property
    def suffix(self) -> str:
        return os.path.splitext(self.paths[0])[1].lower()

    def frame_numbers(self) -> list[int]:
        """Read the frame of each of a folder's files from its name."""
        parts = [split_frame_name(os.path.basename(path)) or ("", 0) for path in self.paths]
        if len(series := sorted({prefix for prefix, _ in parts})) > 1:
            raise ClipError(f"The folder mixes {series[0]}* and {series[1]}*. Give each recording a folder of its own.")
        return [number for _, number in parts]

    def excerpt(self) -> Self | None:
        """Stand for runs of lines from all over a long table, its first and last included. Others have no excerpt."""
        is_long_table = self.suffix in (".csv", ".tsv") and self.size > 2 * _EXCERPT_RUNS * _RUN_BYTES
        return replace(self, is_excerpt=True) if is_long_table else None

    def read(self) -> bytes:
        with open(self.paths[0], "rb") as file:
            if not self.is_excerpt:
                return file.read()
            runs = []
            for run in range(_EXCERPT_RUNS):
                if file.seek((self.size - _RUN_BYTES) * run // (_EXCERPT_RUNS - 1)):
                    file.readline()  # The rest of a line that began earlier.
                runs.append(file.read(_RUN_BYTES) + file.readline())
            return b"".join(runs)


def check_size(numbers: int) -> None:
    """Refuse an array of this many numbers before it is made."""
    if numbers > MOST_NUMBERS:
        raise ClipError(f"It unfolds to {numbers:,} numbers and the limit is {MOST_NUMBERS:,}. Cut it into parts.")
