"""A long recording's features, in overlapping pieces of which only one or two are in memory at a time."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hardist.core.features import FeatureHandle, Features

_USUAL_MARGIN = 1 / 12
"""Of a piece. It is enough for most models, which then share their pieces' features."""
_loaded = threading.local()


class Piece(NamedTuple):
    """Frames `start` to `end` of a recording, and with their context, frames `first` to `last`."""

    first: int
    start: int
    end: int
    last: int

    @classmethod
    def whole(cls, frames: int) -> Self:
        return cls(0, 0, frames, frames)


class Grid(NamedTuple):
    """How recordings are cut into pieces. It never depends on the workers."""

    size: int
    margin: int

    @classmethod
    def of(cls, size: int, *, context: int, period: int) -> Self:
        """Pieces of about `size` frames that start at multiples of `period`, with at least `context` on each side."""
        margin = rounded_up(max(context, int(size * _USUAL_MARGIN)), period)
        return cls(rounded_up(max(size, 3 * margin), period), margin)

    def pieces(self, frames: int) -> list[Piece]:
        """Cut a recording into pieces. The last takes what is left, from a half to one and a half times the size."""
        starts = [number * self.size for number in range(max(round(frames / self.size), 1))]
        return [
            Piece(max(start - self.margin, 0), start, end, min(end + self.margin, frames))
            for start, end in zip(starts, [*starts[1:], frames], strict=True)
        ]


@dataclass(frozen=True, eq=False)
class RecordingFeatures:
    """A light stand-in for the features of a whole recording."""

    key: str
    """Changes with the features."""
    pieces: Sequence[Piece]
    handles: Sequence[FeatureHandle]
    """For each piece, the features of its frames `first` to `last`."""

    @property
    def frames(self) -> int:
        return self.pieces[-1].end

    def window(self, start: int, end: int) -> Features:
        """Frames `start` to `end`, as a clip by themselves. Call it on a worker."""
        parts = [
            self._load(number).window(max(start, piece.start) - piece.first, min(end, piece.end) - piece.first)
            for number, piece in enumerate(self.pieces)
            if piece.start < end and start < piece.end
        ]
        return Features.concatenated(parts) if len(parts) > 1 else parts[0]

    def _load(self, number: int) -> Features:
        """Windows are mostly asked for in order, so the last two pieces are kept."""
        recent: dict[tuple[str, Piece], Features] = vars(_loaded).setdefault("recent", {})
        key = self.key, self.pieces[number]
        if key not in recent:
            for old in list(recent)[:-1]:
                del recent[old]
            recent[key] = self.handles[number].load()
        return recent[key]


@dataclass(frozen=True, slots=True)
class WindowHandle:
    """A handle on a stretch of a recording."""

    recording: RecordingFeatures
    start: int
    end: int
    follows: bool = False
    """Whether it starts where the training clip before it ends, so that a head may join the two again."""

    def load(self) -> Features:
        features = self.recording.window(self.start, self.end)
        return features if features.parts else Features(features | {"follows": np.array(self.follows)})


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
