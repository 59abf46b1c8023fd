"""`Tracks`: the poses of everyone in one recording. Every pose file loads into it, and so does a video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from hardist.core.clock import Clock

Axis = Literal["x", "-x", "y", "-y", "z", "-z"]


@dataclass(frozen=True, eq=False)
class Tracks:
    """A row for each person in each frame in which they were found, in the order of the frames.

    Nothing is kept for someone who is absent, so the size follows the poses found and not people times frames.

    Examples
    --------
    >>> tracks = Tracks.of_array(np.ones((40, 2, 17, 2)), fps=25)
    >>> tracks.people, tracks.between(10, 25).joints.shape, tracks.clock.end
    (('0', '1'), (30, 17, 2), 1.6)
    """

    joints: np.ndarray
    """(rows, J, 2 or 3) float32, in the source's own units and axes. NaN where a joint was not found."""
    frame: np.ndarray
    """(rows,) int, never falling: the recording's own frame numbers."""
    frames: int
    """The length of the recording from frame 0, frames with nobody in them included."""
    person: np.ndarray | None = None
    """(rows,) int: who each row is, as a position in `people`. None, or -1 for a row, if the source does not say."""
    people: tuple[str, ...] = ()
    """What the source calls each person, as in a manifest's `person` column."""
    confidence: np.ndarray | None = None
    """(rows, J) float32 from 0 to about 1, if the source has it."""
    joint_names: tuple[str, ...] = ()
    """J names, or none if the source does not name its joints."""
    fps: float | None = None
    """Frames a second, if the source has a clock."""
    times: np.ndarray | None = None
    """(frames,) float64, rising: the second at which each frame is shown. None means frame / fps."""
    up: Axis | None = None
    """The axis that points up, where the source fixes it. It is -y for pixels."""
    picture: tuple[int, int] | None = None
    """(width, height) of the picture as it is displayed, if x and y are its pixels."""
    tracked: bool = True
    """False if `person` may be no more than each body's place in its frame's list."""
    joins: tuple[int, ...] = ()
    """The frames at which another recording begins, in a file that holds several end to end."""
    boxes: np.ndarray | None = None
    """(rows, 4) float32 x, y, width and height, if the source has them. A row may have a box and NaN for joints."""

    @classmethod
    def of_array(
        cls, joints: np.ndarray, *, joint_names: Sequence[str] = (), fps: float | None = None, up: Axis | None = None
    ) -> Self:
        """Make tracks of (frames, J, D) or (frames, people, J, D) joints. People are numbered from 0."""
        frames = len(joints)
        count = 1 if joints.ndim == 3 else joints.shape[1]
        frame, person = np.divmod(np.arange(frames * count), count)
        rows = joints.reshape(-1, *joints.shape[-2:]).astype(np.float32, copy=False)
        people = tuple(map(str, range(count)))
        return cls(rows, frame, frames, person, people, joint_names=tuple(joint_names), fps=fps, up=up)

    def take(self, rows: np.ndarray | slice) -> Self:
        """Select some of the rows. Frame numbers and `people` stay as they are."""
        arrays = {name: getattr(self, name) for name in ("joints", "frame", "person", "confidence", "boxes")}
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})

    def between(self, start: int, end: int) -> Self:
        """Select the rows of frames `start` to `end`, end excluded."""
        return self.take(slice(*np.searchsorted(self.frame, [start, end])))

    def each_person(self) -> Iterator[tuple[str, Self]]:
        """Yield the name and the rows of everyone who has any, in the order of `people`."""
        if self.person is None:
            raise ValueError("These tracks do not tell people apart.")
        order = np.argsort(self.person, kind="stable")
        present, starts = np.unique(self.person[order], return_index=True)
        for person, rows in zip(present, np.split(order, starts[1:]), strict=False):
            yield self.people[person], self.take(rows)

    @property
    def clock(self) -> Clock | None:
        """The recording's clock, if it has one."""
        if not self.fps:
            return None
        if self.times is None or not len(self.times):
            return Clock(self.frames, self.fps)
        return Clock.of_times(np.append(self.times, self.times[-1] + 1 / self.fps))
