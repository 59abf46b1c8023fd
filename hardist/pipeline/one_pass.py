"""Which clips are best extracted together, in one pass over their file."""

from collections.abc import Sequence

from hardist.core.clips import WHOLE
from hardist.datasets.files import ClipFile
from hardist.io import storage
from hardist.readers.suffixes import VIDEO_SUFFIXES

_SEEKABLE = {".3g2", ".3gp", ".m4v", ".mkv", ".mov", ".mp4", ".qt", ".webm"}
"""MP4 and Matroska. Any other container is decoded from its start."""


def share_a_pass(files: Sequence[ClipFile]) -> bool:
    """Tell whether these are several stretches of one video that cannot seek."""
    if len(files) < 2 or any(f.url != files[0].url or f.clip.stretch == WHOLE or f.clip.person for f in files):
        return False
    return storage.basename(files[0].url).lower().endswith(tuple(VIDEO_SUFFIXES - _SEEKABLE))
