"""Work out a table's own clock from its frame numbers, its times, or both."""

from typing import NamedTuple

import numpy as np

from hardist.errors import ClipError
from hardist.readers.poses.formats.files import MOST_FRAMES


class FileClock(NamedTuple):
    frame: np.ndarray
    """(rows,) each row's frame."""
    fps: float | None = None
    times: np.ndarray | None = None
    """(frames,) the second of each frame from 0, those without a row included."""


def own_frames(numbers: np.ndarray) -> np.ndarray:
    """Keep frame numbers as they are, but start a counter that is past the limit, such as a camera's own, at 0."""
    if np.ptp(numbers) >= MOST_FRAMES:
        raise ClipError(f"Its frame numbers span more than {MOST_FRAMES:,}. If they are times, call the column time.")
    if numbers.min() < 0:
        raise ClipError(f"It has a frame {numbers.min():.0f}. Count frames from 0.")
    return (numbers - (numbers.min() if numbers.max() >= MOST_FRAMES else 0)).astype(np.int64)


def from_frames_and_times(frame: np.ndarray, times: np.ndarray, unit: float | None) -> FileClock:
    """Build the clock of rows with both. `unit` is the seconds in one of `times`, if known. NaN times are skipped."""
    known = np.isfinite(times)
    numbers, first = np.unique(frame[known], return_index=True)
    moments = times[known][first]
    if len(numbers) < 2 or moments[0] == moments[-1]:
        return FileClock(frame)
    back = np.flatnonzero(np.diff(moments) < 0)
    if len(back):
        raise ClipError(f"Its time goes back at frame {numbers[back[0] + 1]}. Give each recording a file of its own.")
    # Times that are rounded more coarsely than the frames come repeat themselves.
    moments, first = np.unique(moments, return_index=True)
    numbers = numbers[first]
    step = (moments[-1] - moments[0]) / (numbers[-1] - numbers[0])
    if not (unit := unit or _unit_of(step)):
        return FileClock(frame)
    if moments[-1] >= MOST_FRAMES * step:  # A date, or the time since a machine started.
        moments = moments - moments[0]
    every = np.arange(frame.max() + 1)
    outside = every - every.clip(numbers[0], numbers[-1])
    return FileClock(frame, float(1 / (step * unit)), unit * (np.interp(every, numbers, moments) + step * outside))


def from_times(times: np.ndarray, unit: float | None, person: np.ndarray | None) -> FileClock:
    """Build the clock of rows with times alone. A gap of several steps is so many frames in which nobody was found."""
    who = np.zeros(len(times), dtype=int) if person is None else person
    order = np.lexsort([times, who])
    steps = np.diff(times[order])[np.diff(who[order]) == 0]
    steps = steps[steps > 0]
    if not len(steps):
        return FileClock(np.unique(times, return_inverse=True)[1])
    usual = np.quantile(steps, 0.5, method="lower")
    step = steps[np.abs(steps - usual) <= usual / 2].mean()
    moments, index = np.unique(times, return_inverse=True)
    gaps = np.diff(moments) / step
    # The people of one frame may be stamped a little apart.
    advance = np.where((gaps < 0.25) & who.any(), 0, np.maximum(np.rint(gaps), 1))
    numbers = np.concatenate([[0], advance.cumsum()])
    if numbers[-1] >= MOST_FRAMES:
        raise ClipError(f"Its times span more than {MOST_FRAMES:,} frames. Cut it into parts.")
    frame = own_frames(numbers + max(np.rint(moments[0] / step), 0))[index]
    return from_frames_and_times(frame, times, unit)


def _unit_of(step: float) -> float | None:
    """Choose seconds or milliseconds, whichever makes `step` a usual frame interval. A step of 1 is a counter's."""
    return 1.0 if step < 0.9 else 1e-3 if 2 <= step <= 1000 else None
