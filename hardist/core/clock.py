"""`Clock`: the one place where frames become seconds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

_STEADY_TOLERANCE = 1e-6
"""Seconds by which a frame may be early or late in a clock that still counts as steady."""
_NEAR_RATE = 1.1
"""Frame rates within this factor differ less than people's paces do."""


@dataclass(frozen=True, eq=False)
class Clock:
    """When each frame of a recording is shown. A steady clock takes no memory for its frames.

    Examples
    --------
    >>> clock = Clock(frames=50, fps=25, start=10)
    >>> clock.seconds([0, 25, 50]).tolist()
    [10.0, 11.0, 12.0]
    >>> clock.nearest_frames([10.5, 99]).tolist(), clock.resampled(10).frames
    ([12, 50], 20)
    """

    frames: int
    fps: float
    """The mean frame rate."""
    start: float = 0.0
    """The second at which the first frame is shown."""
    uneven_times: np.ndarray | None = None
    """`times`, if the frames do not come at a steady rate."""

    @classmethod
    def of_times(cls, times: np.ndarray) -> Self:
        """Make a clock from the second at which each frame is shown, followed by that at which the last one ends."""
        frames = len(times) - 1
        start = float(times[0])
        fps = float(f"{frames / (times[-1] - start):.12g}")
        steady = cls(frames, fps, start)
        return steady if np.abs(steady.times - times).max() < _STEADY_TOLERANCE else cls(frames, fps, start, times)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        frames, fps, start = int(arrays["clock_frames"]), float(arrays["clock_fps"]), float(arrays["clock_start"])
        return cls(frames, fps, start, arrays.get("clock_times"))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Give the clock as arrays whose names start with `clock_`, to be stored beside others."""
        values = {"frames": self.frames, "fps": self.fps, "start": self.start, "times": self.uneven_times}
        return {f"clock_{name}": np.asarray(value) for name, value in values.items() if value is not None}

    @property
    def times(self) -> np.ndarray:
        """(frames + 1,) the second at which each frame is shown, and then that at which the last one ends."""
        return self.seconds(np.arange(self.frames + 1))

    @property
    def end(self) -> float:
        """The second at which the last frame ends."""
        return float(self.seconds(self.frames))

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.end - self.start

    def seconds(self, frames: ArrayLike) -> np.ndarray:
        """Give the second at which each of these frames is shown. The frame after the last stands for the end."""
        if self.uneven_times is None:
            return np.asarray(self.start + np.asarray(frames) / self.fps)
        return np.asarray(self.uneven_times[np.asarray(frames, dtype=int)])

    def positions(self, seconds: ArrayLike) -> np.ndarray:
        """Give the fractional frame number of each of these seconds, from 0 to `frames`."""
        if self.uneven_times is None:
            return np.asarray(((np.asarray(seconds) - self.start) * self.fps).clip(0, self.frames))
        return np.asarray(np.interp(np.asarray(seconds), self.uneven_times, np.arange(self.frames + 1)))

    def nearest_frames(self, seconds: ArrayLike) -> np.ndarray:
        """Give the frame that starts nearest to each of these seconds, from 0 to `frames`."""
        return np.asarray(np.ceil(self.positions(seconds) - 0.5 - _STEADY_TOLERANCE).astype(np.int64))

    def resampled(self, fps: float) -> "Clock":
        """Give the clock of the same recording when it is read at a steady `fps`."""
        return Clock(max(math.ceil(self.duration * fps - 0.5), 1), fps, self.start)

    def between(self, start: int, end: int) -> "Clock":
        """Give the clock of frames `start` to `end`, end excluded. They keep their seconds."""
        if self.uneven_times is None:
            return Clock(end - start, self.fps, float(self.seconds(start)))
        return Clock.of_times(self.uneven_times[start : end + 1])

    def shifted(self, seconds: float) -> "Clock":
        """Give the clock on which every frame is shown so much later."""
        times = None if self.uneven_times is None else self.uneven_times + seconds
        return Clock(self.frames, self.fps, self.start + seconds, times)

    def runs_at(self, fps: float) -> bool:
        """Say whether the frames are close enough to a steady `fps` to be used as they are."""
        if not 1 / _NEAR_RATE < self.fps / fps < _NEAR_RATE:
            return False
        if self.uneven_times is None:
            return True
        # Time stamps may jitter, but must not drift from a steady rate by a frame.
        steady_times = Clock(self.frames, self.fps, self.start).times
        return bool(np.abs(self.uneven_times - steady_times).max() * self.fps < 1)
