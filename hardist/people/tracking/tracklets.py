"""`Tracklets`: what is found in a piece of video, before anyone is given a number."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from hardist.core.arrays import Arrays

_NOT_BY_ROW = ("detected", "cuts", "picture", "seconds")


@dataclass(frozen=True, eq=False)
class Tracklets:
    """A row for each pose and for each box of the detector, and a few arrays about the video."""

    frame: np.ndarray
    """(rows,) the video's own frame numbers."""
    tracklet: np.ndarray
    """(rows,) the same number for poses that were followed without a break, in the order of time. -1 for a box."""
    boxes: np.ndarray
    """(rows, 2, 2) corners, in pixels of the picture as it is displayed."""
    joints: np.ndarray
    """(rows, J, 3) x, y and depth in those pixels. NaN for a box."""
    visibility: np.ndarray
    """(rows, J)"""
    score: np.ndarray
    """(rows,) the estimator's or the detector's. 0 for a box that only the foreground gave."""
    colours: np.ndarray
    """(rows, 3, 3) as `appearance.pose_colours`."""
    detected: np.ndarray
    """The frames on which the detector ran."""
    cuts: np.ndarray
    """The frames at which a new shot begins."""
    picture: np.ndarray
    """(2,) the width and height of the picture."""
    seconds: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """The processor time that each piece took."""

    @property
    def is_held(self) -> np.ndarray:
        """(rows,) whether only the foreground gave a row."""
        return np.asarray((self.tracklet < 0) & (self.score == 0))

    def as_arrays(self) -> Arrays:
        return {member.name: getattr(self, member.name) for member in fields(self)}

    def take(self, rows: np.ndarray) -> Self:
        by_row = {name: array[rows] for name, array in self.as_arrays().items() if name not in _NOT_BY_ROW}
        return replace(self, **by_row)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        """Put pieces end to end. Their tracklets stay apart until they are linked."""
        renumbered, count = [], 0
        for piece in pieces:
            renumbered.append(replace(piece, tracklet=np.where(piece.tracklet < 0, -1, piece.tracklet + count)))
            count += piece.tracklet.max(initial=-1) + 1
        arrays = [piece.as_arrays() for piece in renumbered]
        whole = {name: np.concatenate([piece[name] for piece in arrays]) for name in arrays[0]}
        return cls(**{**whole, "picture": pieces[0].picture})
