"""What a method's own part of the report is given, and what it gives back.

`Component.panels` runs on the client after all scoring, so it should load only a few clips.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Clip
from hardist.core.features import FeatureHandle
from hardist.methods.base import Method

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hardist.readers.video import Frame


class Panel(NamedTuple):
    """A figure, made with `hardist.report.style.figure`, under a title and a sentence on how to read it."""

    title: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class Scored:
    """One entry of a run: a method under one set of settings, and its held-out scores over all folds."""

    label: str
    method: Method
    clips: np.ndarray
    """(rows,) the position in `View.clips` of each held-out clip, fold after fold."""
    folds: np.ndarray
    """(rows,) the number of the fold that held it out."""
    scores: np.ndarray
    """(rows, classes)"""
    answered: np.ndarray
    """(rows,) bool: false where the clip gave the model nothing to go on."""
    states: Sequence[Callable[[], Arrays]]
    """Each fold's state, loaded when called."""
    optimistic: bool = False


@dataclass(frozen=True)
class View:
    entry: Scored
    entries: Sequence[Scored]
    """All entries of the run, this one included."""
    state: Arrays
    """The final model's state."""
    classes: Sequence[str]
    clips: Sequence[Clip]
    targets: np.ndarray
    """(clips, classes) bool"""
    features: Sequence[FeatureHandle]
    read: Callable[[int], Iterable["Frame"]]
    """The frames of the video clip at a position, under the method's `video` settings."""

    @property
    def method(self) -> Method:
        return self.entry.method

    def shown_classes(self, count: int) -> str:
        """Give the sentence that ends the caption of a figure of `count` classes, if there are more."""
        return f" Only {count} of the {len(self.classes)} classes are shown." if count < len(self.classes) else ""

    def examples(self, most: int = 12) -> dict[str, int]:
        """Find, for the first `most` classes, the position of the clip that scored highest among its own."""
        true_scores = np.where(self.targets[self.entry.clips], self.entry.scores, -np.inf)
        columns = zip(self.classes, true_scores.T, strict=True)
        found = {name: int(self.entry.clips[scores.argmax()]) for name, scores in columns if scores.max() > -np.inf}
        return dict(list(found.items())[:most])
