"""From frames of a clip's features to the clock of its file."""

from collections.abc import Sequence

import numpy as np

from hardist.core.clips import Stretch
from hardist.datasets.files import ClipFile
from hardist.errors import InputError
from hardist.methods.base import Method
from hardist.pipeline.session import Session
from hardist.timelines.jobs.recordings import measure, whole_files


def clocks_by_url(session: Session, method: Method, files: Sequence[ClipFile]) -> dict[str, np.ndarray]:
    """When each frame of a file is shown, in seconds, and then when the last one ends."""
    recordings, failures = measure(session, whole_files(files), method) if files else ([], [])
    if failures:
        raise InputError(f"{failures[0].clip.path} can no longer be read: {failures[0].reason}.")
    return {file.url: times for file, times in recordings}


def origins(session: Session, method: Method, files: Sequence[ClipFile]) -> list[float]:
    """The second of its file at which each clip starts."""

    # A video's features are made at any moment, and those of poses at the file's own frames.
    def needs_clock(stretch: Stretch) -> bool:
        return bool(stretch.start) and (stretch.unit == "frames" or method.kind != "video")

    times = clocks_by_url(session, method, [file for file in files if needs_clock(file.clip.stretch)])
    starts = []
    for file in files:
        stretch, own = file.clip.stretch, times.get(file.url)
        starts.append(float(own[stretch.frames(own)[0]] if own is not None and needs_clock(stretch) else stretch.start))
    return starts
