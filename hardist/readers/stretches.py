"""Read many stretches of one video in one decoding, for containers such as AVI and MPEG-TS that cannot seek."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import av

from hardist.core.clips import WHOLE, Stretch
from hardist.errors import ClipError
from hardist.readers.decoding import open_decoder
from hardist.readers.video import SLACK, Frame, VideoSettings, View, cached_frame_times, resample

Event = Frame | ClipError | None
"""A stretch's next frame, the reason why it cannot be read, or None for its end."""

_Picture = tuple[float, av.VideoFrame]


@dataclass
class _Reading:
    """How far one stretch has come."""

    position: int
    stretch: Stretch
    origin: float
    """The second at which its first frame is shown."""
    yielded: int = 0


def read_stretches(path: str, settings: VideoSettings, stretches: Sequence[Stretch]) -> Iterator[tuple[int, Event]]:
    """Yield the frames that `read_video` gives of each stretch, in order of time. The stretches may overlap.

    Yields
    ------
    position : int
        Among the `stretches`.
    event : Frame, ClipError or None
        Each stretch ends with an error or with None.
    """
    unfinished = set(range(len(stretches)))
    try:
        for position, event in _events(path, settings, stretches):
            if not isinstance(event, Frame):
                unfinished.remove(position)
            yield position, event
    except ClipError as error:
        yield from ((position, ClipError(str(error))) for position in sorted(unfinished))


def _events(path: str, settings: VideoSettings, stretches: Sequence[Stretch]) -> Iterator[tuple[int, Event]]:
    order = sorted(range(len(stretches)), key=lambda position: stretches[position].start)
    numbered = deque(position for position in order if _counts_frames(stretches[position]))
    timed = deque(position for position in order if not _counts_frames(stretches[position]))
    active: list[_Reading] = []
    with open_decoder(path) as decoder:
        view = None
        for number, (current, following) in enumerate(pairwise(chain(decoder.pictures(), [None]))):
            assert current
            time, picture = current
            while numbered and (stretches[numbered[0]].start <= number or not following):
                position = numbered.popleft()
                active.append(_Reading(position, stretches[position], time))
            while timed and (not following or stretches[timed[0]].start <= following[0]):
                position = timed.popleft()
                active.append(_Reading(position, stretches[position], stretches[position].start))

            view = view or View(picture, decoder.pixel_aspect, settings.short_side, bool(settings.enlarge))
            frame = Frame(picture, view)
            still_active = []
            for reading in active:
                due, ended = _frames_due(reading, number, current, following, settings.fps, decoder.interval)
                for _ in range(reading.yielded, due):
                    yield reading.position, frame
                reading.yielded = max(due, reading.yielded)
                if ended:
                    length = number + 1 if _counts_frames(reading.stretch) else time + decoder.interval
                    yield reading.position, _fault(reading, path, math.inf if following else length)
                else:
                    still_active.append(reading)
            active = still_active
            if not (active or numbered or timed):
                return


def _counts_frames(stretch: Stretch) -> bool:
    return stretch.unit == "frames" and stretch != WHOLE


def _frames_due(
    reading: _Reading, number: int, current: _Picture, following: _Picture | None, fps: float, interval: float
) -> tuple[int, bool]:
    """Count the frames that the stretch has once the current picture is over, and tell whether those are all."""
    stretch, most = reading.stretch, math.inf
    if _counts_frames(stretch):
        following = None if number + 1 == stretch.end else following
    elif stretch.end is not None:
        most = math.ceil((stretch.end - stretch.start) * fps - SLACK)
    pictures = [(time - reading.origin, picture) for time, picture in filter(None, [current, following])]
    _, until = next(resample(pictures, fps, interval))
    return int(min(until, most)), until >= most or not following


def _fault(reading: _Reading, path: str, length: float) -> ClipError | None:
    """Check a stretch that has ended against the file's length, which is in the stretch's own unit."""
    try:
        if reading.stretch.seconds:
            reading.stretch.frames(cached_frame_times(path))
        reading.stretch.check_within(length)
    except ClipError as error:
        return ClipError(str(error))
    return None if reading.yielded else ClipError("the stretch holds no frame. Correct its start, or its unit")
