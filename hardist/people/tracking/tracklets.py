"""`Tracklets`: what following people through a piece of video gives, before anyone is given a name."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from hardist.core.arrays import Arrays

_NOT_BY_ROW = ("cuts", "picture", "seconds")


@dataclass(frozen=True, eq=False)
class Tracklets:
    """Unbroken runs of one person's poses: a row for each pose, and a few arrays about the video."""

    frame: np.ndarray
    """(rows,) the video's own frame numbers."""
    tracklet: np.ndarray
    """(rows,) which run each row belongs to. Within a run, rows are in the order of time."""
    joints: np.ndarray
    """(rows, 33, 3) x, y and depth, in pixels of the picture as it is displayed."""
    visibility: np.ndarray
    """(rows, 33)"""
    quality: np.ndarray
    """(rows,) as `Pose.quality`."""
    radius: np.ndarray
    """(rows,) about half of the person's height, in pixels."""
    colours: np.ndarray
    """(rows, 3, 3) as `appearance.colours`."""
    cuts: np.ndarray
    """The frames at which a new shot begins."""
    picture: np.ndarray
    """(2,) the width and height of the picture."""
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The processor time that each piece took."""

    def as_arrays(self) -> Arrays:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    def take(self, rows: np.ndarray) -> Self:
        by_row = {name: array[rows] for name, array in self.as_arrays().items() if name not in _NOT_BY_ROW}
        return replace(self, **by_row)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """The tracklets of pieces that follow each other. Runs stay apart until they are linked."""
        firsts = np.cumsum([0, *(piece.tracklet.max(initial=-1) + 1 for piece in pieces)])
        arrays = [replace(p, tracklet=p.tracklet + first).as_arrays() for p, first in zip(pieces, firsts, strict=False)]
        whole = {name: np.concatenate([piece[name] for piece in arrays]) for name in arrays[0]}
        return cls(**{**whole, "picture": pieces[0].picture})
