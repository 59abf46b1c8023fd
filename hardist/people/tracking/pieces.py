"""A video is tracked in pieces of a fixed number of frames, each by itself: on any worker, and in any order."""

import math
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

import numpy as np

from hardist.errors import ClipError
from hardist.networks.object_detection import ObjectDetector
from hardist.people.tracking.estimators import estimator_class
from hardist.people.tracking.following import Follower
from hardist.people.tracking.poses import Detector, PoseEstimator
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.tracklets import Tracklets
from hardist.people.tracking.weights import require_extra
from hardist.readers.video import Frame, read_own_frames

_Frames = Iterator[tuple[float, Frame]]
_SHORT_SECONDS = 4
"""In a shorter video, a search of every tile would cost as much as all the rest."""


class _Decoding(threading.local):
    """Where the last piece stopped. The next goes on from there, since some containers cannot seek."""

    place: tuple[str, int, int] | None = None
    frames: _Frames = iter(())


_decoding = _Decoding()


def track_piece(path: str, settings: TrackingSettings, start: int, end: int, rate: float) -> Tracklets:
    """Follow everyone through frames `start` to `end` of a local video that has `rate` frames a second."""
    estimator, detector = _networks(settings.pinned(), threading.get_ident())
    follower = Follower(estimator, detector, settings, sweep=end / rate > _SHORT_SECONDS)
    started = time.process_time()
    step = max(math.floor(rate / settings.fps + 0.25), 1)
    changed = os.stat(path).st_mtime_ns
    frames = _decoding.frames if _decoding.place == (path, changed, start) else read_own_frames(path, start)
    _decoding.place, _decoding.frames = None, iter(())

    # One frame more is looked at, which shows whether a shot ends with the piece.
    number, last = start, None
    for number, last in enumerate(islice(frames, end + 1 - start), start):
        if (number - start) % step == 0 or number >= end - 1:
            follower.push(number, last[0], last[1].rgb(settings.short_side))
    if last is None:
        raise ClipError(f"its frames from number {start} on cannot be decoded. Copy or export it again")
    if number == end:
        _decoding.place, _decoding.frames = (path, changed, end), chain([last], frames)
    found = follower.finish(last[1].size)
    return replace(found.take(np.flatnonzero(found.frame < end)), seconds=np.array([time.process_time() - started]))


def fetch_networks(settings: TrackingSettings) -> None:
    """Put the networks on this machine, ready to run."""
    require_extra()
    estimator_class(settings.estimator).fetch(settings)
    if settings.has_detector:
        ObjectDetector(settings.detector, settings.precision).prepare()


@lru_cache(maxsize=2)
def _networks(settings: TrackingSettings, _thread: int) -> tuple[PoseEstimator, Detector | None]:
    detector = ObjectDetector(settings.detector, settings.precision) if settings.has_detector else None
    return estimator_class(settings.estimator).load(settings), detector
