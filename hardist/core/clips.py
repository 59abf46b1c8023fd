"""Clips, and the data sets that they make up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from hardist.core.clock import Clock
from hardist.errors import ClipError

Kind = Literal["video", "skeleton"]
RecordingKey = tuple[str, str | None]
"""What one timeline is about: a file's URL, and a person in it or None for the whole scene."""

_ROUNDING = 0.001
"""Seconds by which a written time may be off: annotation tools and tables keep milliseconds."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """Part of a file, in seconds or in frames of the file from 0. The end is excluded; None is the file's own."""

    start: float = 0
    end: float | None = None
    unit: Literal["seconds", "frames"] = "frames"
    seconds: tuple[float | None, float | None] | None = None
    """The start and the end in seconds, where a manifest gives them beside the frames. The two must agree."""

    @property
    def stop(self) -> float:
        """The end, with infinity for the file's own."""
        return math.inf if self.end is None else self.end

    @property
    def is_whole(self) -> bool:
        """Whether it is all of the file, in whichever unit."""
        return not self.start and self.end is None

    @property
    def has_seconds(self) -> bool:
        """Whether it names a time in seconds, and so needs its file's clock."""
        return bool(self.seconds) or (self.unit == "seconds" and not self.is_whole)

    def sampled(self, clock: Clock, fps: float) -> Clock:
        """Give the clock of the frames that are taken from this stretch of a video, `fps` times a second."""
        if self.unit == "frames" and not self.is_whole:
            return clock.between(*self.frames(clock.times)).resampled(fps)
        frames = math.ceil((clock.end - self.start) * fps - 0.5)
        if self.end is not None:
            frames = min(frames, math.ceil((self.end - self.start) * fps - 1e-4))
        return Clock(max(frames, 1), fps, self.start)

    def frames(self, times: np.ndarray) -> tuple[int, int]:
        """Find the frames of a file that the stretch covers.

        Parameters
        ----------
        times : (frames + 1,) float
            The second at which each frame of the file is shown, and then at which the last one ends.

        Returns
        -------
        start, end : int
            The first frame, and the one after the last. They hold at least one frame, and none past the end.

        Raises
        ------
        ClipError
            If the stretch lies mostly before the start or past the end, or if its seconds and its frames disagree.

        Examples
        --------
        >>> Stretch(0.4, 1.1, "seconds").frames(np.arange(26) / 25)
        (10, 25)
        """
        count = len(times) - 1
        if self.unit == "seconds":
            self._check_after(float(times[0]))
            self.check_within(float(times[-1]))
            slack = min(_ROUNDING, float(times[-1] - times[0]) / max(count, 1) / 4)
            start, end = times.searchsorted([self.start - slack, times[-1] if self.end is None else self.end - slack])
            first = min(int(start), count - 1)
            return first, min(max(int(end), first + 1), count)
        self.check_within(count)
        start = int(self.start)
        end = count if self.end is None else int(self.end)
        for edge, frame, second in zip(("start", "end"), (start, end), self.seconds or (), strict=False):
            if second is not None:
                _check_agreement(edge, frame, second, times)
        return start, min(end, count)

    def _check_after(self, first: float) -> None:
        """Raise if the stretch lies mostly before the file's `first` second. One from 0 stands for the file's start."""
        if self.stop <= first or (self.start and first - self.start > self.stop - first):
            raise ClipError(f"the stretch lies before the file's times begin, at {first:g} s. Give it on that clock")

    def check_within(self, length: float) -> None:
        """Raise a `ClipError` if the stretch lies mostly past the end of a file of this length, in its own unit."""
        size = f"{length:.2f} s" if self.unit == "seconds" else f"{length:.0f} frames"
        if self.start >= length:
            raise ClipError(f"the stretch starts after the end of the file ({size}). Correct its start, or its unit")
        if self.end is not None and self.end - length > length - self.start:
            raise ClipError(f"the stretch lies mostly past the end of the file ({size}). Correct its end, or its unit")


def _check_agreement(edge: str, frame: int, second: float, times: np.ndarray) -> None:
    """Raise unless a time and a frame agree to within a frame.

    People round either way, and may count the last frame.
    """
    count = len(times) - 1
    interval = float(times[-1] - times[0]) / count
    before, shown, after = (
        float(times[min(max(at, 0), count)]) + interval * (at - min(max(at, 0), count))
        for at in (frame - 1, frame, frame + 1)
    )
    if not (before if frame else 0) - _ROUNDING <= second <= after + _ROUNDING:
        raise ClipError(
            f"its {edge} is {second:g} s, but its {edge}_frame, {frame}, is at {shown:.3f} s. "
            "Make them agree, or empty the cells or remove the columns that are out of date"
        )


WHOLE = Stretch()


@dataclass(frozen=True, slots=True)
class Clip:
    """A file or a stretch of one. `path` is as the user wrote it, and `url` is where any worker finds it."""

    path: str
    url: str
    labels: tuple[str, ...] = ()
    group: str | None = None
    stretch: Stretch = WHOLE
    person: str | None = None
    """The one track that the labels are about, by its name in `Tracks.people`. None stands for the whole scene."""
    fps: float | None = None
    """For a pose file, the frame rate that its annotation states for it."""
    video: str | None = None
    """For a pose file, the URL of the video that it was made from, where an annotation file names one that is there."""
    duration: float | None = None
    """For a pose file, the length of the whole recording in seconds, where its annotation states it."""
    columns: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """The input's other columns that describe the recording, such as `(("diet", "lean"),)`."""

    @property
    def recording(self) -> RecordingKey:
        """What the clips on one timeline share."""
        return self.url, self.person

    @property
    def name(self) -> str:
        """The path, with any stretch and person: `a.mp4[10:50]` in frames, `a.mp4[0.4s:2s] (person 1)` in seconds."""
        who = "" if self.person is None else f" (person {self.person})"
        if self.stretch == WHOLE:
            return self.path + who
        unit = "s" if self.stretch.unit == "seconds" else ""
        start, end = ("" if at is None else f"{at:.12g}{unit}" for at in (self.stretch.start, self.stretch.end))
        return f"{self.path}[{start}:{end}]{who}"


@dataclass(frozen=True)
class Fold:
    """One round of scoring: the positions, among a data set's clips, of those that train and those held out."""

    name: str
    train: tuple[int, ...]
    test: tuple[int, ...]

    @classmethod
    def holding_out(cls, name: str, sides: Sequence[str]) -> Self:
        """Make the fold that holds out the clips whose entry in `sides` is `name`."""
        train = tuple(position for position, side in enumerate(sides) if side != name)
        return cls(name, train, tuple(position for position, side in enumerate(sides) if side == name))


@dataclass
class Dataset:
    """Clips and, where their source fixes them, the folds. Without folds hardist draws its own.

    For timelines, each clip is one bout of one action, and bouts may overlap. A recording with no action at all is
    one whole clip with no labels.
    """

    clips: list[Clip]
    folds: list[Fold] = field(default_factory=list)
    protocol: str = ""
    """The folds in words, such as "ten published splits of five people against five"."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Facts about the files, such as `{"skeleton.layout": "msr20"}`. The user's own settings win."""
    multilabel: bool = False
    """Whether a clip may have any number of labels, even if none here has several."""
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as files that were passed over."""
    task: Literal["classify", "segment"] = "classify"
    """What the user asked for or, failing that, what the source is for: an annotation tool's file means timelines."""
    annotated_parts: dict[RecordingKey, list[Stretch]] = field(default_factory=dict)
    """By `Clip.recording`, the parts that were watched, where that is stated. The rest is neither learnt nor scored."""
    model_labelled: set[str] = field(default_factory=set)
    """The files, by `Clip.url`, whose labels began as hardist's own output."""
    actions: list[str] = field(default_factory=list)
    """Where no clip has a label, the actions that were watched for, if the source lists them."""
    related: list[list[str]] = field(default_factory=list)
    """Sets of files, by `Clip.url`, that no fold may part, such as those of one observation."""
    reading: list[str] = field(default_factory=list)
    """How the source was understood, in sentences that `check` prints."""
