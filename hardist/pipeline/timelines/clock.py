"""The three ways to count time in a recording: frames of the features, frames of the file, and seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hardist.core.clips import WHOLE, Stretch
from hardist.datasets.files import ClipFile
from hardist.methods.base import Method
from hardist.pipeline.clip_map import read_guarded
from hardist.pipeline.reading import extract_features
from hardist.readers.video import frame_times

SEGMENT_COLUMNS = ("start_frame", "end_frame", "start", "end", "predicted", "score")


@dataclass(frozen=True)
class Clock:
    times: np.ndarray
    """When each frame of the file is shown, in seconds, and then when the last one ends."""

    @classmethod
    def steady(cls, frames: int, fps: float) -> Self:
        return cls(np.arange(frames + 1) / fps)

    @property
    def frames(self) -> int:
        return len(self.times) - 1

    def span(self, stretch: Stretch) -> tuple[int, int]:
        """The frames of the file that a stretch covers."""
        ends = np.array([stretch.start, np.inf if stretch.end is None else stretch.end])
        if stretch.unit == "seconds":
            ends = np.searchsorted(self.times, ends - 1e-6)
        start, end = ends.clip(max=self.frames)
        return int(start), int(end)

    def in_features(self, frames: Any, method: Method) -> np.ndarray:
        """Frames of the file as the nearest frames of a method's features. Only video is resampled."""
        return (
            np.rint(self.times[frames] * method.source.fps).astype(int)
            if method.kind == "video"
            else np.asarray(frames)
        )

    def in_file(self, timeline: np.ndarray, scores: np.ndarray, method: Method, classes: int) -> np.ndarray:
        """(n, 4) start, end, class and score in frames of the file, without background, from `Segmenter.segments`."""
        found = np.column_stack([timeline, scores])
        if method.kind == "video":
            found[:, :2] = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, timeline[:, :2] / method.source.fps)
            found[-1, 1] = self.frames
        return found[(found[:, 0] < found[:, 1]) & (found[:, 2] < classes)]

    def rows(self, found: np.ndarray, classes: Sequence[str]) -> list[list[Any]]:
        """The cells of `SEGMENT_COLUMNS` for what `in_file` gave."""
        return [
            [start, end, *self.times[[start, end]].round(3).tolist(), classes[label], score]
            for (start, end, label), score in zip(found[:, :3].astype(int).tolist(), found[:, 3].tolist(), strict=True)
        ]


def read_clock(file: ClipFile, method: Method, timeout: float | None) -> Clock:
    """The clock of a whole file. This runs on workers."""
    if method.kind == "video":
        return Clock(read_guarded(file, timeout, frame_times))
    (poses, _), *_ = read_guarded(file, timeout, extract_features, WHOLE, list(method.inputs.values())[:1])
    return Clock.steady(poses.frames, method.source.fps)
