"""A video's tracks on a worker: read from the feature store piece by piece, and made there if they are missing.

STORE/tracks-SETTINGS/VIDEO/times.zarr.zip    the video's clock
STORE/tracks-SETTINGS/VIDEO/0.zarr.zip, ...   the `Tracklets` of each piece

Every job imports this module, so the tracker, with numba and SciPy, is imported only where it is used.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import WHOLE, Clip
from hardist.core.digest import digest
from hardist.core.settings import Section
from hardist.core.subjects import Subject
from hardist.core.tracks import Tracks
from hardist.datasets.files import ClipFile
from hardist.io import storage
from hardist.io.groups import DamagedError, pack, unpack
from hardist.methods.base import Input
from hardist.people.tracking.corrections import corrected
from hardist.people.tracking.settings import TrackingSettings
from hardist.people.tracking.tracklets import Tracklets
from hardist.pipeline.clip_map import read_guarded
from hardist.readers.video import frame_times


@dataclass(frozen=True)
class TrackedVideo:
    """A handle on the people in one whole video."""

    file: ClipFile
    settings: TrackingSettings
    timeout: float | None
    store: str | None
    """The URL of the feature store. Without one nothing is kept, but for the last video in this process."""

    @classmethod
    def of(cls, file: ClipFile, settings: TrackingSettings, timeout: float | None, store: str | None) -> "TrackedVideo":
        return cls(replace(file, clip=Clip(file.url, file.url)), settings.pinned(), timeout, store)

    @property
    def identity(self) -> str:
        """That of the video alone. Corrections are applied after linking, so they need no new tracking."""
        return replace(self.file, corrections=()).identity

    def name(self, part: str | int) -> str:
        """Say where in the store its "times" or a numbered piece is."""
        return f"{folder_name(self.settings)}/{self.identity}/{part}.zarr.zip"

    def times(self) -> np.ndarray:
        return _times(self)

    def pieces_for(self, clip: Clip) -> range:
        """List the pieces that a clip needs. People are numbered over the whole video, so any number needs them all."""
        from hardist.people.tracking.video import pieces_of

        needs_numbers = clip.person is not None or self.file.corrections
        return pieces_of(self.times(), WHOLE if needs_numbers else clip.stretch)

    def tracklets(self, piece: int) -> Tracklets:
        from hardist.people.tracking.pieces import fetch_networks
        from hardist.people.tracking.video import tracklets_of

        def follow() -> Arrays:
            settings = self.settings
            fetch_networks(settings)  # Here, where storage is opened as the job says.
            return read_guarded(self.file, self.timeout, tracklets_of, settings, self.times(), piece).as_arrays()

        return Tracklets(**self.kept(piece, follow))

    def tracks(self) -> Tracks:
        return _tracks(self, self.pieces_for(Clip(self.file.url, self.file.url)))[0]

    def kept(self, part: str | int, make: Callable[[], Arrays]) -> Arrays:
        if self.store is None:
            return make()
        url = storage.join(self.store, self.name(part))
        with suppress(FileNotFoundError, DamagedError):
            return unpack(storage.read_bytes(url))
        arrays = make()
        storage.write_bytes(url, pack(arrays, format="hardist tracklets", format_version=2))
        return arrays


def folder_name(settings: TrackingSettings) -> str:
    """Name the folder of these settings' tracks. Linking is not stored, so its setting is no part of the name."""
    return f"tracks-{digest(settings.key() | {'lost_seconds': None})}"


def trackings(inputs: Iterable[Input], person: str | None) -> list[TrackingSettings]:
    """List the settings under which these inputs want people followed in a clip of this person, or of anybody."""
    return list(dict.fromkeys(filter(None, (each.source.tracking(person) for each in inputs))))


def subject_of(file: ClipFile, inputs: Iterable[Input], timeout: float | None, store: str | None) -> Subject:
    """Gather what `Source.read_subject` needs for a clip. Call it on a worker, outside the sandbox."""
    tracks, seconds, clip = dict[Section, Tracks](), 0.0, file.clip
    for settings in trackings(inputs, file.clip.person):
        video = TrackedVideo.of(file, settings, timeout, store)
        tracks[settings], seconds_a_frame = _tracks(video, video.pieces_for(clip))
        start, end = clip.stretch.frames(video.times())
        seconds = seconds_a_frame * (end - start)
    return Subject(clip.stretch, clip.person, tracks, seconds)


# Many clips in a row are often stretches or people of one video.


@lru_cache(maxsize=1)
def _times(video: TrackedVideo) -> np.ndarray:
    return video.kept("times", lambda: {"times": read_guarded(video.file, video.timeout, frame_times)})["times"]


@lru_cache(maxsize=1)
def _tracks(video: TrackedVideo, pieces: range) -> tuple[Tracks, float]:
    """Link the tracks in some pieces. Also returns the processor time that a frame took."""
    from hardist.people.tracking.video import PIECE_FRAMES, linked

    found, times = [video.tracklets(piece) for piece in pieces], video.times()
    frames = min(pieces.stop * PIECE_FRAMES, len(times) - 1) - pieces.start * PIECE_FRAMES
    tracks = corrected(linked(found, times, video.settings), video.file.corrections)
    return tracks, sum(piece.seconds.sum() for piece in found) / frames
