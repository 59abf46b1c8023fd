"""Segments, and the timeline of a recording that they make up."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clock import Clock

BACKGROUND = -1
"""The label of a frame that no segment covers."""


class Segment(NamedTuple):
    """One row of `Segments`."""

    start: int
    end: int
    label: int
    probability: float
    score: float
    familiar: float


@dataclass(frozen=True, eq=False)
class Segments:
    """Stretches of one recording, each with an action. They may overlap, and background has none.

    Every field is an array of shape (segments,).

    Examples
    --------
    >>> found = Segments.of(start=[0, 30], end=[10, 45], label=[1, 0])
    >>> found[found.label == 0].lengths.tolist()
    [15]
    """

    start: np.ndarray
    """int: the first frame, from 0."""
    end: np.ndarray
    """int: the frame after the last."""
    label: np.ndarray
    """int: the action's position among the classes."""
    probability: np.ndarray
    """float: how likely the segment is to be right. It is 1 for a label, and NaN where a model cannot tell."""
    score: np.ndarray
    """float: how far the action leads the next best class, in the model's own units."""
    familiar: np.ndarray
    """float: 1 if the footage is like that which the model was trained on, 0 if not, and NaN where it cannot tell."""

    @classmethod
    def of(
        cls,
        start: ArrayLike = (),
        end: ArrayLike = (),
        label: ArrayLike = 0,
        probability: ArrayLike = 1.0,
        score: ArrayLike = 0.0,
        familiar: ArrayLike = np.nan,
    ) -> Self:
        """Make segments from lists or arrays. A single value stands for all, and no arguments give no segments."""
        shape = np.shape(start)
        whole = (np.broadcast_to(column, shape).astype(np.int64) for column in (start, end, label))
        real = (np.broadcast_to(column, shape).astype(np.float64) for column in (probability, score, familiar))
        return cls(*whole, *real)

    @classmethod
    def runs(cls, labels: np.ndarray) -> Self:
        """Find the runs of equal values in (frames,) labels, except those of `BACKGROUND`."""
        start = np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))
        runs = cls.of(start, np.append(start, len(labels))[1:], labels[start])
        return runs[runs.label != BACKGROUND]

    @classmethod
    def where(cls, mask: np.ndarray) -> Self:
        """Find the runs of true values in a (frames,) mask. This undoes `covered`.

        Examples
        --------
        >>> Segments.where(np.array([True, True, False, True])).lengths.tolist()
        [2, 1]
        """
        return cls.runs(np.where(mask, 0, BACKGROUND))

    @classmethod
    def concatenate(cls, several: Iterable[Self]) -> Self:
        """Join several sets of segments, in the order given."""
        arrays = [segments.to_arrays() for segments in (cls.of(), *several)]
        return cls(**{name: np.concatenate([columns[name] for columns in arrays]) for name in arrays[0]})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[column.name] for column in fields(cls)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[Segment]:
        return map(Segment, *(column.tolist() for column in self.to_arrays().values()))

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        """Select segments by a mask, an array of positions or a slice."""
        return self.from_arrays({name: column[rows] for name, column in self.to_arrays().items()})

    @property
    def lengths(self) -> np.ndarray:
        """The lengths in frames."""
        return np.asarray(self.end - self.start)

    def sorted(self) -> Self:
        """Sort by start, then by end, then by label."""
        return self[np.lexsort((self.label, self.end, self.start))]

    def shifted(self, frames: int) -> Self:
        return replace(self, start=self.start + frames, end=self.end + frames)

    def stretched(self, factor: float) -> Self:
        """Scale to a recording that is `factor` times as long. Segments that shrink to nothing are dropped."""
        start, end = np.rint([self.start * factor, self.end * factor]).astype(np.int64)
        return replace(self, start=start, end=end)[start < end]

    def on_clock(self, source: Clock, target: Clock, *, keep_brief: bool = False) -> Self:
        """Move segments from frames of one clock to the nearest frames of another clock of the same recording.

        One that shrinks to nothing is lost or, with `keep_brief`, keeps one frame.
        """
        start, end = (
            target.nearest_frames(source.seconds(at.clip(max=source.frames))) for at in (self.start, self.end)
        )
        end[self.end >= source.frames] = target.frames
        if keep_brief:
            start = start.clip(max=target.frames - 1)
            end = np.maximum(end, start + 1)
        return replace(self, start=start, end=end)[start < end]

    def within(self, start: int, end: int) -> Self:
        """Clip the segments to frames `start` to `end`."""
        cut = replace(self, start=self.start.clip(start, end), end=self.end.clip(start, end))
        return cut[cut.lengths > 0]

    def cut_to(self, parts: "Segments") -> Self:
        """Keep what lies within some parts, which do not overlap."""
        return self.concatenate(self.within(part.start, part.end) for part in parts)

    def frame_labels(self, frames: int) -> np.ndarray:
        """Give each frame its label, or `BACKGROUND`, as (frames,). Where segments overlap, the later row wins."""
        labels = np.full(frames, BACKGROUND)
        for start, end, label, *_ in self:
            labels[start:end] = label
        return labels

    def covered(self, frames: int) -> np.ndarray:
        """Mark the frames that any segment holds, as (frames,) bool."""
        return np.asarray(self.frame_labels(frames) != BACKGROUND)


class Findings(NamedTuple):
    """All that a model finds in one recording."""

    segments: Segments
    rejected: Segments = Segments.of()
    """Candidates whose probability is under the threshold."""
    unfamiliar: Segments = Segments.of()
    """The parts of the recording that are unlike the model's training footage."""

    def map(self, function: Callable[[Segments], Segments]) -> "Findings":
        """Apply a function to each field, such as one that puts segments on another clock."""
        return Findings(*map(function, self))

    @classmethod
    def pack(cls, several: Sequence["Findings"]) -> Arrays:
        """Turn the findings of several recordings into a few arrays, for a checkpoint."""
        by_field = zip(cls._fields, zip(*several, strict=True), strict=True)
        return nest(
            **{
                name: Segments.concatenate(parts).to_arrays() | {"counts": np.array(list(map(len, parts)))}
                for name, parts in by_field
            }
        )

    @classmethod
    def unpack(cls, arrays: Arrays) -> list["Findings"]:
        """Undo `pack`."""

        def split(packed: Arrays) -> list[Segments]:
            segments = Segments.from_arrays(packed)
            ends = packed["counts"].cumsum()
            return [segments[end - count : end] for end, count in zip(ends, packed["counts"], strict=True)]

        return list(map(cls, *(split(part(arrays, name)) for name in cls._fields)))


@dataclass(frozen=True, eq=False)
class Timeline:
    """What happens when in one recording, as found or as labelled."""

    path: str
    """As the user wrote it."""
    url: str
    """Where the file is. It is empty for clips that were joined in memory."""
    clock: Clock
    classes: Sequence[str]
    """All the actions that could occur, without background."""
    segments: Segments
    """In frames of the file, in order of start."""
    person: str | None = None
    """The tracked person whom it follows, if there is a timeline for each."""
    seen: Segments | None = None
    """The parts of the recording that were annotated, or in which the person was seen. None stands for all of it."""
    unfamiliar: Segments | None = None
    """The parts that are unlike the model's training footage. None if no model judged that."""
    rejected: Segments = field(default_factory=Segments.of)
    """What a model considered and left out, because its probability is under the threshold."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """What the input says of the recording besides its labels, such as `group` or `diet`."""

    def with_findings(self, findings: Findings) -> "Timeline":
        """Give the same recording with what a model found in it, in frames of the file."""
        return replace(self, **findings._asdict())

    @property
    def seen_parts(self) -> Segments:
        """`seen`, with one part for the whole recording in place of None."""
        return Segments.of([0], [self.clock.frames]) if self.seen is None else self.seen

    @property
    def starts(self) -> np.ndarray:
        """(segments,) in seconds."""
        return self.clock.seconds(self.segments.start)

    @property
    def ends(self) -> np.ndarray:
        """(segments,) in seconds."""
        return self.clock.seconds(self.segments.end)

    @property
    def actions(self) -> list[str]:
        """The name of each segment's action."""
        return [self.classes[label] for label in self.segments.label]
