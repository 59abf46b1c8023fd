"""The bodies in a pose file, as every format gives them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from hardist.errors import ClipError

Axis = Literal["x", "-x", "y", "-y", "z", "-z"]

MOST_FRAMES = 1_000_000
"""Over nine hours at 30 frames a second."""
MOST_BYTES = 2**28
"""The size of one file, or of one OpenPose folder."""
MOST_BODIES = 100
"""In one frame."""


@dataclass(frozen=True)
class Bodies:
    """A row for each body in each frame, in the order of the frames."""

    joints: np.ndarray
    """(rows, J, 2 or 3), in the file's own units and axes. A joint that was not found is NaN, all 0 or all -1."""
    frame: np.ndarray
    """(rows,) int, from 0."""
    frames: int
    """The length of the file, frames with nobody in them included."""
    ids: np.ndarray | None = None
    """(rows,) int: who the file says that each body is."""
    layout: str | None = None
    """The built-in layout, where the format or the joints' names show it."""
    up: Axis | None = None
    """The axis that points up, where the format fixes it."""

    def __post_init__(self) -> None:
        if self.frames > MOST_FRAMES:
            raise ClipError(f"It spans {self.frames:,} frames and the limit is {MOST_FRAMES:,}. Cut it into parts.")
        if (crowd := np.bincount(self.frame, minlength=1).max()) > MOST_BODIES:
            raise ClipError(f"It has {crowd:,} bodies in one frame and the limit is {MOST_BODIES}.")

    @classmethod
    def of_frames(cls, joints: np.ndarray, layout: str | None = None, up: Axis | None = None) -> Self:
        """One body in every frame."""
        return cls(joints, np.arange(len(joints)), len(joints), layout=layout, up=up)

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        ids = None if self.ids is None else self.ids[rows]
        return replace(self, joints=self.joints[rows], frame=self.frame[rows], ids=ids)
