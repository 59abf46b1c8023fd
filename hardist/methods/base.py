"""What a method is.

    file --read, extract--> arrays --describe--> arrays --score--> a score for each class
          no labels, cached                 with the state that `fit` learnt from training clips

A method object holds only settings, so it travels cheaply. `fit` runs on the client and hands its work to a `Pool`;
everything else runs on workers. All that is learnt is in the state: plain arrays, saved as the model.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.clips import Kind, Stretch
from hardist.core.pool import Pool
from hardist.core.settings import Section, Settings


class Extractor(Protocol):
    """Turns one clip into arrays, a frame at a time, so that several methods can share one decoding."""

    def push(self, frame: Any, /) -> None:
        """Take the next item that `Method.read` gives."""

    def finish(self) -> Arrays:
        """The clip's features, in the convention of `hardist.core.arrays`."""


class Features(Protocol):
    """A light handle on one clip's features. Load it on a worker."""

    def load(self) -> Arrays: ...


class Checkpoints:
    """Arrays that outlive an interrupted run, named within one method, its settings and its training clips.

    This class keeps nothing. `hardist.store.checkpoints.StoredCheckpoints` keeps them in OUT.
    """

    def get(self, name: str) -> Arrays | None:
        return None

    def put(self, name: str, arrays: Arrays) -> None:
        return None

    def within(self, *key: Any) -> "Checkpoints":
        """The checkpoints of the same training clips that belong to `key`, in place of the method's settings."""
        return self

    def cached(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """The arrays kept under `name`, which are computed and kept if there are none."""
        arrays = self.get(name)
        if arrays is None:
            self.put(name, arrays := compute())
        return arrays

    def cached_json(self, name: str, compute: Callable[[], Any]) -> Any:
        """Like `cached`, for a value that JSON can hold."""
        kept = self.cached(name, lambda: {"json": np.frombuffer(json.dumps(compute()).encode(), np.uint8)})
        return json.loads(kept["json"].tobytes())


@dataclass(frozen=True)
class Training:
    """All that `fit` may see."""

    clips: Sequence[Features]
    targets: np.ndarray
    """(clips, classes) bool. There are at least two classes and each has a clip; a row may have any number set."""
    groups: np.ndarray
    """(clips,) int. Clips with one number stay on one side of any inner fold."""
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    background: bool = False
    """Whether the last class is the unlabelled time between the actions of whole recordings."""
    held_out: "Training | None" = None
    """The clips that will score this fit. Only a method that `optimistic_twin` made is given them."""

    def subset(self, rows: np.ndarray) -> Self:
        """Some of the clips, without the checkpoints, which belong to the whole."""
        return replace(
            self,
            clips=[self.clips[row] for row in rows],
            targets=self.targets[rows],
            groups=self.groups[rows],
            checkpoints=Checkpoints(),
        )


class Method(ABC):
    """A way to recognise actions. Take `kind` and `read` from `VideoInput` or `SkeletonInput`."""

    name: ClassVar[str]
    kind: ClassVar[Kind]
    sections: ClassVar[tuple[type[Section], ...]]
    """The sections of the settings that the method reads. They are saved with its model."""
    multilabel: ClassVar[bool] = True
    """Whether clips may have several labels, or none."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.given: Arrays = {}
        """What was learnt beforehand from other footage, loaded by the pipeline from `given_url`."""

    @property
    def most_clips(self) -> int | None:
        """The largest training set that the resolved method can hold, if there is one."""
        return None

    def given_url(self) -> str | None:
        """Where the settings say that `given` is kept."""
        return None

    def all_settings(self) -> dict[str, Any]:
        """Every setting that the method reads, defaults included, as JSON."""
        sections = {kind.section: self.settings[kind].model_dump(mode="json") for kind in self.sections}
        return {"seed": self.settings.seed, **sections}

    def parts(self) -> Sequence["Method"]:
        """The methods whose features this one needs: itself, unless it is a fusion."""
        return [self]

    def joined(self, features: Sequence[Arrays]) -> Arrays:
        """One clip's features from those of each of the `parts`."""
        return features[0]

    def resolved(self, sample: Callable[[], Iterable[str]]) -> Self:
        """The method with open settings pinned, such as a layout or a model's revision, before any long work.

        `sample()` gives local paths of the first few clips, for a method that has to look at the data.
        """
        return self

    @abstractmethod
    def reading(self) -> Section:
        """The settings of `read`. Methods whose settings are equal share one reading of each clip."""

    @abstractmethod
    def read(self, path: str, stretch: Stretch) -> Iterable[Any]:
        """What the extractor is fed from a local file. Raises `ClipError` if the file is at fault."""

    @abstractmethod
    def extractor(self) -> Extractor:
        """A fresh extractor, for one clip."""

    @abstractmethod
    def feature_key(self) -> tuple[str, dict[str, Any]]:
        """The features' name, and all that changes them besides `reading`, as JSON, with a `version` of the code."""

    def reach(self) -> tuple[int, int]:
        """`(context, period)` in frames: how a long recording may be cut into pieces with no change to its rows.

        After `describe`, a row depends only on frames within `context` of its time, and not on where the piece
        starts, provided that it starts at a multiple of `period`.
        """
        return 0, 1

    @abstractmethod
    def fit(self, pool: Pool, train: Training) -> Arrays:
        """Learn the state from training clips."""

    def describe(self, state: Arrays, arrays: Arrays) -> Arrays:
        """The row-by-row part of scoring, such as finding each descriptor's word. It is done once a recording."""
        return arrays

    @abstractmethod
    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        """(clips, classes) finite scores, higher for likelier, of described clips or windows. A clip may be empty."""

    def optimistic_twin(self) -> "Method | None":
        """If the settings ask for it, this method under a paper's protocol that chooses on the test clips.

        Its figure is labelled and stands beside the honest one. It never makes a model.
        """
        return None
