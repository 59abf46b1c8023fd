"""Space-time blocks of a (frames, H, W) uint8 video, at several scales. Shapes and corners are in the order t, y, x."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Shape = tuple[int, int, int]

BATCH = 1024
"""Blocks that are cut at once."""
TRIES = 10
"""Random places that are looked at, at most, for each block wanted."""
PLACES_A_BLOCK = 64
"""A clip gives at most one random block for this many places. More would overlap so much as to add only time."""


class Blocks(NamedTuple):
    parts: np.ndarray
    """(n, parts, pixels) uint8"""
    time: np.ndarray
    """(n,) the middle frame of each."""
    height: np.ndarray
    """(n,) how far down the frame its middle is, between 0 and 1."""
    change: np.ndarray
    """(n,) the mean absolute difference between its consecutive frames, in grey levels."""


@dataclass(frozen=True)
class BlockSampler:
    """Finds the blocks that change by `least_change` or more, in the video shrunk by each (space, time) of `scales`.

    A block is one part of the shape `part` or, with a `shift`, eight that lie so far apart along each axis.
    """

    part: Shape
    shift: Shape | None
    scales: Sequence[tuple[float, int]]
    least_change: float

    @property
    def shape(self) -> Shape:
        return tuple(np.add(self.part, self.shift or 0).tolist())

    def dense(self, video: np.ndarray, stride: Shape) -> Iterator[Blocks]:
        """Yield at least one batch of blocks, from a grid that starts at frame 0 and is centred in space."""
        yield self._empty_blocks()
        for scaled, step in self._pyramid(video):
            spare = np.subtract(scaled.shape, self.shape)
            corners = np.indices((spare // stride + 1).tolist()).reshape(3, -1).T * stride
            corners = corners + spare % stride // 2 * (0, 1, 1)
            for blocks in self._moving(scaled, corners, BATCH):
                yield blocks._replace(time=np.minimum(blocks.time * step, len(video) - 1))

    def random(self, video: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        """Draw the `parts` of at most `count` blocks from random places, with an equal share for each scale."""
        found = [self._empty_blocks().parts]
        for done, (scaled, _) in enumerate(self._pyramid(video)):
            wanted = -(-(count - sum(map(len, found))) // (len(self.scales) - done))
            places = np.subtract(scaled.shape, self.shape) + 1
            wanted = min(wanted, places.prod() // PLACES_A_BLOCK + 1)
            drawn = random.choice(places.prod(), min(places.prod(), TRIES * wanted), replace=False)
            corners = np.column_stack(np.unravel_index(drawn, places))
            for blocks in self._moving(scaled, corners, min(wanted + 1, BATCH)):
                found.append(blocks.parts[:wanted])
                wanted -= len(found[-1])
                if wanted == 0:
                    break
        return np.concatenate(found)

    @property
    def _offsets(self) -> np.ndarray:
        return np.array(list(product(*((0, step) for step in self.shift))) if self.shift else [(0, 0, 0)])

    def _empty_blocks(self) -> Blocks:
        parts = np.empty((0, len(self._offsets), np.prod(self.part)), np.uint8)
        return Blocks(parts, np.empty(0, int), np.empty(0), np.empty(0))

    def _pyramid(self, video: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        for space, time in self.scales if len(video) else ():
            scaled = video[::time]
            if space != 1:
                scaled = np.stack([shrink(frame, space) for frame in scaled])
            # A clip that is smaller than a block is filled up with its last frame, row or column.
            missing = np.subtract(self.shape, scaled.shape).clip(min=0)
            yield np.pad(scaled, [(0, count) for count in missing], "edge"), time

    def _moving(self, video: np.ndarray, corners: np.ndarray, batch: int) -> Iterator[Blocks]:
        shape, offsets = self.shape, self._offsets
        for start in range(0, len(corners), batch):
            changes = _change(_cut(video, corners[start : start + batch], shape), shape[1] * shape[2])
            moving = changes >= self.least_change
            kept = corners[start : start + batch][moving]
            time = kept[:, 0] + shape[0] // 2
            height = (kept[:, 1] + shape[1] / 2) / video.shape[1]
            yield Blocks(_cut(video, kept[:, None] + offsets, self.part), time, height, changes[moving])


def shrink(frame: np.ndarray, factor: float) -> np.ndarray:
    """Shrink a frame by `factor`, averaging its pixels."""
    height, width = (max(round(side / factor), 1) for side in frame.shape)
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


def _cut(video: np.ndarray, corners: np.ndarray, shape: Shape) -> np.ndarray:
    """Cut the blocks at (..., 3) corners, as (..., pixels)."""
    # With a whole line of a block as one item, NumPy gathers several times faster than pixel by pixel.
    lines = sliding_window_view(np.ascontiguousarray(video), shape).view(f"V{shape[2]}")
    return lines[tuple(np.moveaxis(corners, -1, 0))].view(np.uint8).reshape(*corners.shape[:-1], np.prod(shape))


def _change(blocks: np.ndarray, frame: int) -> np.ndarray:
    differences = cv2.absdiff(blocks[:, frame:], blocks[:, :-frame])
    return cv2.reduce(differences, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() / differences.shape[1]
