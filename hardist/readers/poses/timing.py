"""A pose file's clock: from its own times, its video's time stamps, its annotation, or the user. Never a guess."""

import os
from dataclasses import replace
from typing import Self

import numpy as np

from hardist.core.clock import Clock
from hardist.core.tracks import Tracks
from hardist.errors import ClipError, ClockError

_SLOWEST_FPS = 0.1
_SPARE_FRAMES, _SPARE_SHARE = 3, 0.002
"""By how much a pose file and its video may differ in length: decoders disagree about the last frames."""
_GIVE_THE_RATE = "--set skeleton.fps=RATE"


class TimedPath(str):
    """The local path of a pose file, with what is known of its timing from outside the file."""

    video: str | None
    """The local path of the video that the poses were estimated from."""
    fps: float | None
    duration: float | None
    """The frame rate, and the length in seconds, that an annotation file or a manifest states."""

    def __new__(
        cls, path: str, video: str | None = None, fps: float | None = None, duration: float | None = None
    ) -> Self:
        self = super().__new__(cls, path)
        self.video, self.fps, self.duration = video, fps, duration
        return self


def pose_clock(path: str, tracks: Tracks, user_fps: float | None) -> Clock:
    """Find the clock of the pose file at `path`, which holds these tracks.

    Raises
    ------
    ClockError
        If nothing gives a clock, or the file's length does not fit its video or its annotation.
    """
    if not tracks.frames:
        raise ClipError("It has no frames. Export it again.")
    try:
        clock = tracks.clock or _from_outside(path, tracks.frames)
    except ClockError:
        if not user_fps:
            raise
        clock = Clock(tracks.frames, user_fps)
    if clock.fps < _SLOWEST_FPS:
        raise ClockError(f"its clock gives {clock.fps:.3g} frames a second. Correct its times, or their unit")
    return clock


def with_clock(tracks: Tracks, clock: Clock) -> Tracks:
    """Put tracks on a clock of as many frames."""
    is_plain = clock.uneven_times is None and clock.start == 0
    return replace(tracks, fps=clock.fps, times=None if is_plain else clock.times[:-1])


def _from_outside(path: str, frames: int) -> Clock:
    if isinstance(path, TimedPath) and path.video:
        return _from_video(path.video, frames, path.fps)
    if isinstance(path, TimedPath) and path.fps:
        if path.duration and not same_length(frames, round(path.duration * path.fps)):
            raise ClockError(
                f"its {frames:,} frames last {frames / path.fps:.2f} s at the {path.fps:g} fps that its annotation "
                f"states, and the annotated recording lasts {path.duration:.2f} s. Check that it is the right file. "
                f"If the poses have another frame rate, or end early, give their rate with {_GIVE_THE_RATE}"
            )
        return Clock(frames, path.fps)
    raise ClockError(
        "it does not say how many frames it has a second, and seconds are needed. Put its video beside it, "
        f"or give the rate with {_GIVE_THE_RATE} or in a manifest's fps column"
    )


def _from_video(video: str, frames: int, stated_fps: float | None) -> Clock:
    from hardist.readers.video import cached_frame_times  # Most pose files need no decoder.

    name = os.path.basename(video)
    try:
        times = cached_frame_times(video)
    except ClipError as error:
        raise ClockError(
            f"its frame rate comes from {name}, which cannot be read ({error}). Or give it with {_GIVE_THE_RATE}"
        ) from None
    clock = Clock.of_times(times)
    if not same_length(frames, clock.frames):
        if stated_fps and same_length(frames, round(clock.duration * stated_fps)):
            return Clock(frames, stated_fps)  # The poses were estimated at another rate, which the video confirms.
        raise ClockError(
            f"it has {frames:,} frames, and its video {name} has {clock.frames:,} in {clock.duration:.2f} s. Check "
            f"that they belong together. If the poses have another frame rate, or end early, give their rate with "
            f"{_GIVE_THE_RATE}"
        )
    beyond = clock.end + np.arange(1, frames - clock.frames + 1) / clock.fps
    return Clock.of_times(np.append(times[: frames + 1], beyond))


def same_length(frames: int, expected: int) -> bool:
    """Tell whether two counts of frames are close enough to be of one recording."""
    return abs(frames - expected) <= max(_SPARE_FRAMES, _SPARE_SHARE * expected)
