"""From a video file to its `Tracks`, and how it is cut into pieces for that."""

from collections.abc import Sequence

import numpy as np

from hardist.core.clips import WHOLE, Stretch
from hardist.core.tracks import Tracks
from hardist.people.tracking.assembly import assemble
from hardist.people.tracking.pieces import track_piece
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.tracklets import Tracklets
from hardist.readers.video import frame_times

PIECE_FRAMES = 900


def track_video(path: str, settings: TrackingSettings, stretch: Stretch = WHOLE) -> Tracks:
    """Find and follow everyone in a local video, in this process.

    Parameters
    ----------
    path : str
    settings : TrackingSettings
    stretch : Stretch
        Only the pieces that it touches are looked at.

    Returns
    -------
    Tracks
        On the video's own clock, with x, y and depth in pixels of the picture as it is displayed.

    Examples
    --------
    >>> track_video("walk.mp4", TrackingSettings()).people  # doctest: +SKIP
    ('0',)
    """
    times = frame_times(path)
    return linked([tracklets_of(path, settings, times, piece) for piece in pieces_of(times, stretch)], times, settings)


def pieces_of(times: np.ndarray, stretch: Stretch = WHOLE) -> range:
    """Number the pieces that a stretch touches, in a video with these `frame_times`."""
    start, end = stretch.frames(times)
    return range(start // PIECE_FRAMES, (end - 1) // PIECE_FRAMES + 1)


def tracklets_of(path: str, settings: TrackingSettings, times: np.ndarray, piece: int) -> Tracklets:
    """Track one piece of a local video."""
    start, end = piece * PIECE_FRAMES, min((piece + 1) * PIECE_FRAMES, len(times) - 1)
    return track_piece(path, settings, start, end, (end - start) / (times[end] - times[start]))


def linked(pieces: Sequence[Tracklets], times: np.ndarray, settings: TrackingSettings) -> Tracks:
    """Link the tracklets of pieces that follow each other."""
    return assemble(Tracklets.joined(pieces), times, settings)
