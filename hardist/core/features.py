"""A clip's features, in the one convention that lets any method score any stretch of a recording."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from hardist.core.arrays import Arrays, nest, part
from hardist.core.clock import Clock


class Features(Arrays):
    """One clip's named arrays.

    ========  =========  ==========================================================================
    name      shape      meaning
    ========  =========  ==========================================================================
    time      (rows,)    The frame that each row describes.
    frames    ()         The clip's length.
    blank     ()         Only there, and true, if the clip shows nothing, as a black one does.
    others    (rows, …)  The extractor's own. One with no dimensions describes the whole clip.
    ========  =========  ==========================================================================

    The features of a fusion hold those of each of its parts, under names such as `motion/time`.
    """

    clock: Clock | None = None
    """The clock of the frames of the file that these were made from, if their source gives it."""

    @classmethod
    def fused(cls, parts: Mapping[str, Arrays]) -> "Features":
        """Join the features of several methods. Those of a single method stay as they are."""
        first = next(iter(parts.values()))
        fused = cls(nest(**parts) if len(parts) > 1 else first)
        fused.clock = first.clock if isinstance(first, Features) else None
        return fused

    @classmethod
    def concatenated(cls, clips: Sequence["Features"]) -> "Features":
        """Join several clips end to end, as one recording."""
        first = clips[0]
        if first.parts:
            return cls.fused({name: cls.concatenated([clip.part(name) for clip in clips]) for name in first.parts})
        *starts, frames = np.cumsum([0, *(clip.frames for clip in clips)])
        rows = {name: np.concatenate([clip[name] for clip in clips]) for name, array in first.items() if array.ndim}
        time = np.concatenate([clip.time + start for clip, start in zip(clips, starts, strict=True)])
        return cls(first | rows | {"time": time, "frames": np.array(frames)})

    @property
    def time(self) -> np.ndarray:
        return self["time"]

    @property
    def frames(self) -> int:
        return self.part(self.parts[0]).frames if self.parts else int(self["frames"])

    @property
    def empty(self) -> bool:
        """Whether the clip gives a model nothing to go on: no rows, a single frame, or no picture."""
        if self.parts:
            return all(self.part(name).empty for name in self.parts)
        return not len(self.time) or self.frames < 2 or bool(self.get("blank", False))

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.values())

    @property
    def people(self) -> int | None:
        """How many people the clip shows, whether or not all are kept. None unless these are features of poses."""
        return next((int(array) for name, array in self.items() if name.rpartition("/")[2] == "people"), None)

    @property
    def seen(self) -> np.ndarray | None:
        """(frames,) bool: whether the first person is really found. None unless these are features of poses alone."""
        if self.parts:
            return None if any(self.part(name).seen is None for name in self.parts) else self.part(self.parts[0]).seen
        if "seen" not in self:
            return None
        return self["seen"][:, 0] if len(self.time) else np.zeros(self.frames, bool)

    @property
    def parts(self) -> list[str]:
        """The names of the methods whose features are fused here, if any are."""
        return [] if "time" in self else list(dict.fromkeys(name.partition("/")[0] for name in self))

    def part(self, name: str) -> "Features":
        return Features(part(self, name))

    def take(self, rows: np.ndarray | slice) -> "Features":
        return Features({name: array[rows] if array.ndim else array for name, array in self.items()})

    def window(self, start: int, end: int) -> "Features":
        """Cut out frames `start` to `end`, end excluded, as if they were a clip by themselves."""
        if self.parts:
            return self.fused({name: self.part(name).window(start, end) for name in self.parts})
        inside = self.take((self.time >= start) & (self.time < end))
        inside.update(time=inside.time - start, frames=np.array(end - start))
        return inside


class FeatureHandle(Protocol):
    """A light stand-in for one clip's features. Load it on a worker."""

    def load(self) -> Features: ...


@runtime_checkable
class BulkHandle(FeatureHandle, Protocol):
    """A handle whose class loads several at once more quickly than one by one."""

    @staticmethod
    def load_many(handles: Sequence[Any]) -> Iterator[Features]:
        """Load handles of this class, in order."""


class LoadedFeatures(NamedTuple):
    """A handle on features that are in memory."""

    features: Features

    def load(self) -> Features:
        return self.features


def load_each(handles: Sequence[FeatureHandle]) -> Iterator[Features]:
    """Load the clips' features in order, a few at a time. From S3 this is far quicker than one `load` after another."""
    if len(set(map(type, handles))) == 1 and isinstance(handles[0], BulkHandle):
        return iter(handles[0].load_many(handles))
    return (handle.load() for handle in handles)
