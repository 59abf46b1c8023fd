"""From the frames of a clip to a network's vectors.

Each shot of each window is embedded once. Its vectors fill a row every few frames, so longer shots weigh more.

==========  =========  =========================================================================================
name        shape      meaning
==========  =========  =========================================================================================
embeddings  (rows, d)  The mean of the frames' vectors.
drift       (rows, d)  Their slope over time, which tells sitting down from standing up. (rows, 0) for a model
                       that gives one vector for all frames.
spread      (rows, d)  Their standard deviation, or (rows, 0) likewise.
joint       (rows, p)  A unit vector to compare with text. (rows, 0) for a model that reads none.
==========  =========  =========================================================================================
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from hardist.core.arrays import Arrays
from hardist.methods.embed.shots import shot_samples, squeezed
from hardist.readers.video import Frame

if TYPE_CHECKING:
    from hardist.networks.embedder import Embedder, Embedding

_PICTURES_A_ROW = 3


class EmbedExtractor:
    """Keeps every `stride`-th frame, and embeds them `pictures` at a time."""

    def __init__(self, embedder: "Embedder", stride: int, pictures: int, *, squeeze: float, low_light: bool) -> None:
        self._embedder, self._stride, self._window_pictures = embedder, stride, pictures
        self._squeeze, self._low_light = squeeze, low_light
        self._frames = self._done = 0
        self._pictures: list[np.ndarray] = []
        self._shots: list[tuple[range, Callable[[], Embedding]]] = []

    def push(self, frame: Frame) -> None:
        if self._frames % self._stride == 0:
            self._pictures.append(frame.rgb(self._embedder.network.side))
            if len(self._pictures) == self._window_pictures:
                self._submit()
        self._frames += 1

    def end(self) -> None:
        """Queue the last window. If several clips end before any finishes, their windows share a batch."""
        if len(self._pictures) >= self._window_pictures / 4 or not self._shots:
            self._submit()

    def finish(self) -> Arrays:
        self.end()
        summaries = [_summary(embedding()) for _, embedding in self._shots]
        times = [times for times, _ in self._shots]
        repeats = list(map(len, times))
        rows = {name: np.repeat([summary[name] for summary in summaries], repeats, axis=0) for name in summaries[0]}
        return rows | {"time": self._stride * np.concatenate(times), "frames": np.array(self._frames)}

    def _submit(self) -> None:
        count = self._embedder.network.frames
        shortest = self._window_pictures // 4
        for start, end, shown in shot_samples(
            self._pictures, count=count, shortest=shortest, low_light=self._low_light
        ):
            times = range(self._done + start, self._done + end, _PICTURES_A_ROW)
            self._shots.append((times, self._embedder.submit(squeezed(shown, most=self._squeeze))))
        self._done += len(self._pictures)
        self._pictures = []


def _summary(embedding: "Embedding") -> Arrays:
    steps = embedding.steps
    drift = spread = np.zeros(0)
    if len(steps) > 1:
        moments = np.arange(len(steps)) - (len(steps) - 1) / 2
        drift = moments / moments.std() @ steps / len(steps)
        spread = steps.std(axis=0)
    half_precision = {"drift": drift, "spread": spread, "joint": embedding.joint}
    return {"embeddings": steps.mean(axis=0)} | {
        name: array.astype(np.float16) for name, array in half_precision.items()
    }


def mean_row(rows: np.ndarray) -> np.ndarray:
    """Average rows into a (d,) float32 vector, which is zero if there are no rows."""
    return np.asarray(rows.sum(axis=0, dtype=np.float32) / max(len(rows), 1))
