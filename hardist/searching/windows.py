"""The candidates of a search or a suggestion: short clips whole, and windows of longer ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.features import Features
from hardist.datasets.files import ClipFile
from hardist.methods.base import Head, Method

Span = tuple[int, int]
"""A start and an end."""


class Windowing(NamedTuple):
    """How clips are cut, in frames of their features."""

    length: int
    hop: int
    longest_whole: int
    """A clip of up to this many frames is not cut."""

    def cut(self, frames: int) -> list[Span]:
        """Cut a clip into windows. The last one takes what is left, which is under half a hop."""
        if frames <= self.longest_whole:
            return [(0, frames)]
        count = max(round((frames - self.length) / self.hop), 0) + 1
        spans = [(number * self.hop, number * self.hop + self.length) for number in range(count)]
        return [*spans[:-1], (spans[-1][0], frames)]


def described_windows(
    features: Features, spans: Sequence[Span], head: Head, state: Arrays
) -> Iterator[tuple[Span, Features]]:
    """Yield the spans that give the head something to go on, each with its described rows."""
    if spans and not features.empty:
        windows = _windows(Features(head.describe(state, features)), spans)
        yield from ((span, window) for span, window in zip(spans, windows, strict=True) if not window.empty)


def _windows(features: Features, spans: Sequence[Span]) -> Iterator[Features]:
    """Yield `Features.window` for each span, at a cost that does not grow with the length of the recording."""
    if list(spans) == [(0, features.frames)]:
        yield features
    elif features.parts:
        for parts in zip(*(_windows(features.part(name), spans) for name in features.parts), strict=True):
            yield Features.fused(dict(zip(features.parts, parts, strict=True)))
    else:
        order = np.argsort(features.time, kind="stable")
        for (start, end), (first, last) in zip(spans, features.time[order].searchsorted(spans), strict=True):
            yield features.take(order[first:last]).window(start, end)


def whole_periods(frames: float, method: Method) -> int:
    """Round a length so that it does not cut through the windows in which the method's features were made."""
    period = method.reach()[1]
    return max(round(frames / period), 1) * period


@dataclass(frozen=True)
class Windows:
    """Windows of several clips, in order of clip and of start. Each field has a row for each."""

    clip: np.ndarray
    """The clip's position in a list of files."""
    start: np.ndarray
    end: np.ndarray
    """Both in seconds on the file's clock. A worker, which may not know that, gives frames of the features."""
    whole: np.ndarray
    """bool: whether the window is all of its clip."""
    values: np.ndarray
    """(windows, n): a vector, or scores."""

    @classmethod
    def of(cls, spans: Sequence[Span], frames: int, values: np.ndarray) -> Self:
        """Make the windows of one clip of length `frames`, from their starts and ends."""
        start, end = np.array(spans, np.int64).reshape(-1, 2).T
        return cls(np.zeros_like(start), start, end, end - start == frames, values)

    @classmethod
    def joined(cls, several: Sequence[Self]) -> Self:
        """Join several sets of windows, whatever order they come in."""
        filled = [vars(windows) for windows in several if len(windows)]
        if not filled:
            return cls.of([], 0, np.zeros((0, 0)))
        joined = cls(**{name: np.concatenate([fields[name] for fields in filled]) for name in filled[0]})
        return joined.take(np.lexsort((joined.start, joined.clip)))

    def __len__(self) -> int:
        return len(self.clip)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(**{name: array[rows] for name, array in vars(self).items()})


def distinct(files: Sequence[ClipFile]) -> dict[str, ClipFile]:
    """Key files by identity, in order. A clip that is listed twice keeps its first spelling."""
    by_identity: dict[str, ClipFile] = {}
    for file in files:
        by_identity.setdefault(file.identity, file)
    return by_identity
