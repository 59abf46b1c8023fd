"""From frames of a clip's features to the clock of its file."""

from collections.abc import Sequence

import numpy as np

from hardist.datasets.files import ClipFile, Failure
from hardist.errors import InputError
from hardist.methods.base import Method
from hardist.pipeline.clip_map import map_clips
from hardist.pipeline.session import Session
from hardist.pipeline.timelines.clock import read_clock


def frame_times(session: Session, method: Method, files: Sequence[ClipFile]) -> dict[str, np.ndarray]:
    """By URL: when each frame of a file is shown, in seconds, and then when the last one ends."""
    wanted = list({file.url: file for file in files}.values())
    times = {}
    for file, clock in zip(wanted, map_clips(session.pool, read_clock, wanted, method, session.timeout), strict=True):
        if isinstance(clock, Failure):
            raise InputError(f"{file.clip.path} can no longer be read: {clock.reason}.")
        times[file.url] = clock.times
    return times


def origins(session: Session, method: Method, files: Sequence[ClipFile]) -> list[float]:
    """The second of its file at which each clip starts."""
    numbered = [file for file in files if file.clip.stretch.unit == "frames" and file.clip.stretch.start]
    times = frame_times(session, method, numbered)
    starts = [file.clip.stretch.start for file in files]
    return [float(times[f.url][int(at)] if f in numbered else at) for f, at in zip(files, starts, strict=True)]
