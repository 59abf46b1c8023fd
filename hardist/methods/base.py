"""What a method is: a source, an extractor and a head.

    file --source--> frames or poses --extractor--> features --head--> a score for each class
    |------------ an input: no labels, cached ------------|   with the state that `fit` learnt

These objects hold only settings, so they travel cheaply. `Head.fit` runs on the client and hands its work to a `Pool`;
everything else runs on workers. All that is learnt is in the state: plain arrays, saved as the model.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.checkpoints import Checkpoints
from hardist.core.clips import WHOLE, Kind, Stretch
from hardist.core.clock import Clock
from hardist.core.features import FeatureHandle, Features
from hardist.core.pool import Pool
from hardist.core.settings import Section, Settings
from hardist.core.subjects import Subject
from hardist.errors import ClipError, InputError

if TYPE_CHECKING:
    from hardist.people.tracking.settings import TrackingSettings
    from hardist.report.view import Panel, View


class Source(ABC):
    """How a file becomes frames or poses. Make it a frozen dataclass: equal sources share one reading of a clip."""

    gives_clock = False
    """Whether the file's clock comes with its features, as `Features.clock`."""

    @property
    @abstractmethod
    def fps(self) -> float | None:
        """The frame rate at which the model sees a clip. None for a model of poses whose clips had no clock."""

    def features_clock(self, clock: Clock, stretch: Stretch = WHOLE) -> Clock:
        """Give the clock of the features of a stretch, in a file with this `clock`."""
        assert self.fps
        return stretch.sampled(clock, self.fps)

    def for_model(self, stored: Features) -> Features:
        """Turn features as they are stored into features as the head sees them."""
        return stored

    @abstractmethod
    def key(self) -> dict[str, Any]:
        """Return everything that changes what is read, as JSON."""

    @abstractmethod
    def read(self, path: str, stretch: Stretch) -> Iterable[Any]:
        """Read the items to push to extractors from a local file. Raise `ClipError` if the file is at fault."""

    def tracking(self, person: str | None) -> "TrackingSettings | None":
        """Return the tracking that a video needs before a clip of this person, or of anybody, is read, or None."""
        return None

    def read_subject(self, path: str, subject: Subject) -> Iterable[Any]:
        """Read a clip that may be of one person. The subject holds the tracks that `tracking` asked for."""
        return self.read(path, subject.stretch)

    def shows_something(self, item: Any, before: Any) -> bool:
        """Tell whether an item, given the previous one or None, proves that the clip is not blank."""
        return True


class Extractor(Protocol):
    """Turns one clip into arrays, a frame at a time, so that several methods can share one decoding."""

    def push(self, frame: Any, /) -> None:
        """Take the next item that the source gives."""

    def finish(self) -> Arrays:
        """Return the clip's features, in the form that `Features` declares."""


@runtime_checkable
class QueuedExtractor(Extractor, Protocol):
    """An extractor that does its work in `finish`, in one batch with that of other clips, as suits a GPU."""

    def end(self) -> None:
        """Queue the rest of the clip's work. Other clips may be read before `finish` is called."""


class Inspect(Protocol):
    """Calls `function(local path, settings)` on the workers for every file of a data set, and keeps the answers.

    They must be JSON. A file that cannot be read gives its `ClipError`. With `most`, only so many files are sampled.
    """

    def __call__(
        self, function: Callable[[str, Any], Any], settings: Section, /, most: int | None = None
    ) -> Sequence[Any | ClipError]: ...


class Component:
    """A part of a method."""

    sections: tuple[type[Section], ...] = ()
    """The sections of the settings that it reads. They are saved with the model."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def reach(self) -> tuple[int, int]:
        """Return `(context, period)` in frames, which say how to cut a long recording without changing its rows.

        A row that this part makes depends only on frames within `context` of its time, and not on where the piece
        starts, provided that it starts at a multiple of `period`.
        """
        return 0, 1

    def panels(self, view: "View") -> Iterable["Panel"]:
        """Draw figures for the report. Import the drawing code inside this method, so that workers need not load it."""
        return ()


class Input(Component, ABC):
    """What a method takes from a clip: a source, and the extractor that it feeds. The result is cached."""

    @property
    @abstractmethod
    def source(self) -> Source: ...

    @abstractmethod
    def extractor(self) -> Extractor:
        """Create a fresh extractor for one clip."""

    @abstractmethod
    def feature_key(self) -> tuple[str, dict[str, Any]]:
        """Return the features' name and a JSON key.

        The key holds everything that changes the features besides the source, and a `version` of the code.
        """

    def settle(self, inspect: Inspect) -> Mapping[str, Any]:
        """Infer values for the settings that were left open, such as a layout or a network's revision."""
        return {}

    def cache_key(self) -> list[Any]:
        """Return the key of the cached features. Inputs with equal keys give equal features."""
        return [*self.feature_key(), self.source.key()]


@dataclass(frozen=True)
class Training:
    """All that `Head.fit` may see."""

    clips: Sequence[FeatureHandle]
    targets: np.ndarray
    """(clips, classes) bool. There are at least two classes and each has a clip; a row may have any number set."""
    groups: np.ndarray
    """(clips,) int. Clips with one number stay on one side of any inner fold."""
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    background: bool = False
    """Whether the last class is the unlabelled time between the actions of whole recordings."""
    held_out: "Training | None" = None
    """The test clips of this fit. Only a head that `optimistic_twin` made is given them."""
    cache_keys: Mapping[str, Any] = field(default_factory=dict)
    """By method, the `cache_key` of the features, for checkpoints that several entries of a run share."""

    def subset(self, rows: np.ndarray) -> Self:
        """Select some of the clips. The checkpoints are dropped, because they belong to the whole set."""
        clips = [self.clips[row] for row in rows]
        return replace(
            self, clips=clips, targets=self.targets[rows], groups=self.groups[rows], checkpoints=Checkpoints()
        )


class Head(Component, ABC):
    """What learns from features, and scores them."""

    name: str
    """The name of its method."""
    multilabel: bool = True
    """Whether clips may have several labels, or none."""

    @property
    def most_clips(self) -> int | None:
        """The largest training set that it can hold, if there is one."""
        return None

    def check_size(self, clips: int) -> None:
        """Refuse more training clips than `most_clips`."""
        if self.most_clips and clips > self.most_clips:
            raise InputError(
                f"The method {self.name!r} trains on at most {self.most_clips:,} clips, and there are {clips:,}. "
                "Use the default method, which has no such limit, or fewer clips."
            )

    def score_key(self) -> Any:
        """Return, as JSON, the settings that change a fitted head's answers without a new fit. Most heads have none."""
        return None

    def fit_key(self) -> Any:
        """Return, as JSON, everything that changes `fit` besides its training clips and their features."""
        return self.settings.dump(self.sections)

    @abstractmethod
    def fit(self, pool: Pool, train: Training) -> Arrays:
        """Learn the state from training clips."""

    def sampled_clips(self, clips: int) -> Sequence[int]:
        """Give the positions, among so many training clips, of the few that `fit_ahead` is likely to read."""
        return ()

    def fit_ahead(self, pool: Pool, train: Training) -> None:
        """Do the part of `fit` that needs only a sample, and leave it in `train.checkpoints` for `fit` to find.

        It runs while other clips are still being extracted. If it reads one of those, it is given up.
        """

    def describe(self, state: Arrays, features: Features) -> Arrays:
        """Do the row-by-row part of scoring, such as finding each descriptor's word. This runs once a recording."""
        return features

    @abstractmethod
    def score(self, state: Arrays, clips: Sequence[Arrays]) -> np.ndarray:
        """Score described clips or windows, which may be empty.

        Returns finite (clips, classes) scores, where higher means likelier.
        """

    def vector(self, state: Arrays, described: Arrays) -> np.ndarray | None:
        """Give a vector by which clips can be compared, if the head makes one."""
        return None

    def optimistic_twin(self) -> "Head | None":
        """Return this head under a paper's protocol that selects on the test clips, if the settings ask for that.

        Its figure is labelled and stands beside the honest one. It never makes a model.
        """
        return None


@dataclass(frozen=True, eq=False)
class Method:
    """A way to recognise actions, as `hardist.methods.registry.create_method` puts it together."""

    kind: Kind
    """The files that it takes."""
    inputs: Mapping[str, Input]
    """By the name of their method. Only a fusion has several."""
    head: Head

    @property
    def name(self) -> str:
        return self.head.name

    @property
    def settings(self) -> Settings:
        return self.head.settings

    @property
    def source(self) -> Source:
        """The source of the first input. All sources count frames alike."""
        return self._sources[0]

    @cached_property
    def _sources(self) -> list[Source]:
        return [method_input.source for method_input in self.inputs.values()]

    @property
    def sections(self) -> list[type[Section]]:
        return list(dict.fromkeys(kind for part in self._components() for kind in part.sections))

    def all_settings(self) -> dict[str, Any]:
        """Return every setting that the method reads, defaults included, as JSON."""
        return self.settings.dump(self.sections)

    def cache_keys(self) -> dict[str, Any]:
        return {name: method_input.cache_key() for name, method_input in self.inputs.items()}

    def reach(self) -> tuple[int, int]:
        """Combine `Component.reach` of all parts, from the frames through to the described rows."""
        context = max(method_input.reach()[0] for method_input in self.inputs.values()) + self.head.reach()[0]
        return context, math.lcm(*(part.reach()[1] for part in self._components()))

    def fused(self, features: Iterable[Arrays]) -> Features:
        """Give one clip's features as the head sees them, from the stored features of each input in order."""
        parts = (source.for_model(Features(arrays)) for source, arrays in zip(self._sources, features, strict=True))
        return Features.fused(dict(zip(self.inputs, parts, strict=True)))

    def _components(self) -> list[Component]:
        return [*self.inputs.values(), self.head]


@dataclass(frozen=True)
class Recipe:
    """The parts of a method: its input for each kind of file that it takes, the usual kind first, and its head."""

    inputs: Mapping[Kind, type[Input]]
    head: type[Head]
