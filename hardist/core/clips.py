"""Clips, and the data sets that they make up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

Kind = Literal["video", "skeleton"]


@dataclass(frozen=True, slots=True)
class Stretch:
    """Part of a file, in seconds or in frames of the file from 0. The end is excluded; None is the file's own."""

    start: float = 0
    end: float | None = None
    unit: Literal["seconds", "frames"] = "frames"


WHOLE = Stretch()


@dataclass(frozen=True, slots=True)
class Clip:
    """A file or a stretch of one. `path` is as the user wrote it, and `url` is where any worker finds it."""

    path: str
    url: str
    labels: tuple[str, ...] = ()
    group: str | None = None
    stretch: Stretch = WHOLE

    @property
    def name(self) -> str:
        """The path, and the stretch if there is one: `a.mp4[10:50]` in frames, `a.mp4[0.4s:2s]` in seconds."""
        if self.stretch == WHOLE:
            return self.path
        unit = "s" if self.stretch.unit == "seconds" else ""
        start, end = ("" if at is None else f"{at:.12g}{unit}" for at in (self.stretch.start, self.stretch.end))
        return f"{self.path}[{start}:{end}]"


@dataclass(frozen=True)
class Fold:
    """One round of scoring: the positions, among a data set's clips, of those that train and those held out."""

    name: str
    train: tuple[int, ...]
    test: tuple[int, ...]

    @classmethod
    def holding_out(cls, name: str, sides: Sequence[str]) -> Self:
        """The fold that holds out the clips whose entry in `sides` is `name`."""
        train = tuple(position for position, side in enumerate(sides) if side != name)
        return cls(name, train, tuple(position for position, side in enumerate(sides) if side == name))


@dataclass
class Dataset:
    """Clips and, where their source fixes them, the folds. Without folds hardist draws its own."""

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
