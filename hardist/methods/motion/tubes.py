"""Dense trajectories (Wang et al. 2013): patches that follow the flow, described by the histograms on their way."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.compiled import compiled
from hardist.methods.motion.flow import SMALLEST, camera_flow, dense_flow
from hardist.methods.motion.histograms import BINS, CELL, CHANNELS, integral_histograms, mirrored_bins
from hardist.vision.footage import brighten, is_cut, lift_shadows, picture_box

PARTS = 3
CELLS = PARTS * 4
"""A tube is cut into three parts in time, and each into 2 x 2 cells."""

_CHANNEL_BOUNDS = np.array([(bins.start, bins.stop) for bins in CHANNELS.values()])
_SEEDS_A_SIDE = 2.5
_LEAST_CHANGE = 1
"""Grey levels a step. Flow spreads into blank regions, where nothing is seen to move."""
_LEAST_SPREAD = 0.02
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Design(NamedTuple):
    """Which tubes are described, and how finely. Sizes and speeds are in pixels of the flow."""

    stride: int
    """Frames a step."""
    side: int
    """The short side of the flow."""
    thorough: bool
    """Whether flow is sought at full size, with all of `side` in wide frames, and the camera's from more points."""
    denoise: bool
    """Whether dark frames go through `lift_shadows`, or only through `brighten`."""
    sizes: tuple[int, ...]
    lengths: tuple[int, ...]
    """In steps."""
    least: float
    """Tubes that move less in a step are dropped."""
    most: int
    """At most this many tubes start together. 0 sets no limit."""
    bits: int
    """How many of the bits of a descriptor's bytes are used."""


class Step(NamedTuple):
    """One picture and its motion to the next, without black bars and at the size of the flow."""

    origin: np.ndarray
    """x and y of the top left corner in the whole frame."""
    flow: np.ndarray
    compensated_flow: np.ndarray
    """The flow minus the camera's."""
    change: np.ndarray
    """How much the grey levels around each pixel change."""
    histograms: np.ndarray


def step_between(before: np.ndarray, after: np.ndarray, design: Design) -> Step | None:
    """Compute the step between two (2 H, 2 W) uint8 frames, with flow at (H, W). Return None across a cut."""
    frames = [before, after]
    box = picture_box(frames)
    (top, bottom), (left, right) = ((-(-side.start // 2), side.stop // 2) for side in box)
    if min(bottom - top, right - left) >= SMALLEST:
        frames = [frame[2 * top : 2 * bottom, 2 * left : 2 * right] for frame in frames]
    else:
        top = left = 0
    frames = lift_shadows(frames) if design.denoise else brighten(frames)
    a, b = (cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for frame in frames)
    if is_cut(a, b):
        return None
    flow = dense_flow(a, b, full_search=design.thorough)
    compensated_flow = flow - camera_flow(flow, a, spacing=6 if design.thorough else 9)
    change = cv2.blur(cv2.absdiff(a, b), (5, 5))
    histograms = integral_histograms(frames[0], compensated_flow, rest=design.least / 2)
    return Step(np.array([left, top], np.float32), flow, compensated_flow, change, histograms)


def describe_tubes(steps: Sequence[Step], design: Design) -> Arrays:
    """Describe the tubes that start at the first step and move against the background.

    A tube that would outlast `steps` ends with them. For n tubes:

    - `length` (n,) in steps.
    - `places` (n, 2) float16: the middle of the path, with x and y from 0 to 1 across the picture.
    - `offsets` (n, 2) float16: the same from the centre of these tubes, in units of their spread.
    - `speeds` (n,) float16: pixels a step against the background.
    - `descriptors` (n, CELLS * BINS) uint8, by part, row, column and bin: the root of each bin's share of its channel.
    """
    height, width = steps[0].change.shape
    seeds, sizes = _seeds(height, width, design.sizes)
    paths = np.empty((len(steps) + 1, len(seeds), 2), np.float32)
    moved, changed = np.empty((2, len(steps), len(seeds)), np.float32)
    paths[0] = seeds + steps[0].origin
    for t, step in enumerate(steps):
        _follow(
            step.origin, step.flow, step.compensated_flow, step.change, paths[t], paths[t + 1], moved[t], changed[t]
        )

    lengths = np.unique(np.minimum(design.lengths, len(steps)))
    speeds, changes = (values.cumsum(axis=0)[lengths - 1] / lengths[:, None] for values in (moved, changed))
    moving = (speeds > design.least) & (changes > _LEAST_CHANGE)
    kept = _priority_sample(changes * moving, design.most)

    sums = [_sum_cells(steps[:n], paths, sizes, np.flatnonzero(row)) for n, row in zip(lengths, kept, strict=True)]
    places = (paths[lengths // 2][kept] - steps[0].origin + 0.5) / (width, height)
    offsets = (places - places.mean(axis=0)) / (places.std(axis=0) + _LEAST_SPREAD) if len(places) else places
    return {
        "length": lengths.repeat(kept.sum(axis=1)),
        "places": places.astype(np.float16),
        "offsets": offsets.astype(np.float16),
        "speeds": speeds[kept].astype(np.float16),
        "descriptors": _coded(np.concatenate(sums), design.bits),
    }


def channel(descriptors: np.ndarray, name: str) -> np.ndarray:
    """Select the columns of (n, CELLS * BINS) descriptors that belong to one of `CHANNELS`."""
    bins = CHANNELS[name]
    return descriptors.reshape(-1, CELLS, BINS)[..., bins].reshape(-1, CELLS * (bins.stop - bins.start))


def mirrored_columns(name: str) -> np.ndarray:
    """Return the permutation of a channel's columns that describes the same tube in the clip's mirror image."""
    bins = mirrored_bins()[CHANNELS[name]] - CHANNELS[name].start
    return np.arange(CELLS * len(bins)).reshape(PARTS, 2, 2, -1)[..., ::-1, bins].ravel()


def _priority_sample(weights: np.ndarray, count: int) -> np.ndarray:
    """Mask `count` of the positive weights, or all for 0, by priority sampling (Duffield et al. 2007).

    Each is drawn in proportion to its weight.

    Multiples of the golden ratio stand in for random numbers. They spread the sample evenly, and a piece of a recording
    gets the same sample as the whole.
    """
    kept = weights > 0
    if 0 < count < kept.sum():
        priorities = weights[kept] / (np.arange(1, kept.sum() + 1) * _GOLDEN_RATIO % 1)
        kept[weights > 0] = priorities > np.partition(priorities, -count - 1)[-count - 1]
    return kept


def _sum_cells(steps: Sequence[Step], paths: np.ndarray, sizes: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Sum the votes in the cells of the `kept` tubes over all steps, as (len(kept), CELLS, BINS)."""
    sums = np.zeros((len(kept), CELLS, BINS), np.float32)
    slots = max(len(steps), PARTS)
    for slot in range(slots):
        t = slot * len(steps) // slots
        _gather(steps[t].origin, steps[t].histograms, paths[t], sizes, kept, slot * PARTS // slots, sums)
    return sums


def _coded(sums: np.ndarray, bits: int) -> np.ndarray:
    """Quantise each bin to a byte at the middle of one of 2 ** `bits` ranges.

    The store's compression drops the other bits.
    """
    roots = np.empty(sums.shape, np.uint8)
    spacing = 256 >> bits
    _root_shares(sums, _CHANNEL_BOUNDS, roots)
    return (roots & (256 - spacing) | spacing // 2).reshape(-1, CELLS * BINS)


@lru_cache(maxsize=8)
def _seeds(height: int, width: int, sizes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Lay out a centred grid of seeds for each size. Return their (n, 2) x and y, and their (n,) sizes."""

    def along(side: int, spacing: float) -> np.ndarray:
        count = max(int(side / spacing) - 1, 1)
        return (side - 1) / 2 + (np.arange(count) - (count - 1) / 2) * spacing

    grids = [np.meshgrid(along(width, size / _SEEDS_A_SIDE), along(height, size / _SEEDS_A_SIDE)) for size in sizes]
    seeds = np.concatenate([np.dstack(grid).reshape(-1, 2) for grid in grids])
    return seeds.astype(np.float32), np.repeat(sizes, [x.size for x, _ in grids])


@compiled
def _follow(
    origin: np.ndarray,
    flow: np.ndarray,
    compensated_flow: np.ndarray,
    change: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
    moved: np.ndarray,
    changed: np.ndarray,
) -> None:
    height, width = change.shape
    for n in range(len(here)):
        x = min(max(int(here[n, 0] - origin[0] + 0.5), 0), width - 1)
        y = min(max(int(here[n, 1] - origin[1] + 0.5), 0), height - 1)
        there[n, 0], there[n, 1] = here[n, 0] + flow[y, x, 0], here[n, 1] + flow[y, x, 1]
        across, down = compensated_flow[y, x, 0], compensated_flow[y, x, 1]
        moved[n] = np.sqrt(across * across + down * down)
        changed[n] = change[y, x]


@compiled
def _gather(
    origin: np.ndarray,
    integral: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    kept: np.ndarray,
    part: int,
    sums: np.ndarray,
) -> None:
    """Add the histograms of the 2 x 2 cells around each kept centre to that part of its tube."""
    rows, columns = integral.shape[0] - 1, integral.shape[1] - 1
    for tube in range(len(kept)):
        n = kept[tube]
        half = sizes[n] // (2 * CELL)
        x = int((centres[n, 0] - origin[0] + 0.5) / CELL + 0.5)
        y = int((centres[n, 1] - origin[1] + 0.5) / CELL + 0.5)
        for i in range(2):
            top, bottom = min(max(y + (i - 1) * half, 0), rows), min(max(y + i * half, 0), rows)
            for j in range(2):
                left, right = min(max(x + (j - 1) * half, 0), columns), min(max(x + j * half, 0), columns)
                for k in range(integral.shape[2]):
                    lower = integral[bottom, right, k] - integral[bottom, left, k]
                    upper = integral[top, right, k] - integral[top, left, k]
                    sums[tube, 4 * part + 2 * i + j, k] += max(lower - upper, np.float32(0))


@compiled
def _root_shares(sums: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    """Write 512 times the root of each share. The few above a quarter are capped, to spend the byte on the rest."""
    scale = np.empty(sums.shape[2], np.float32)
    for tube in range(len(sums)):
        for k in range(len(scale)):
            scale[k] = 0
        for cell in range(CELLS):
            for k in range(len(scale)):
                scale[k] += sums[tube, cell, k]
        for start, stop in bounds:
            total = 1e-3
            for k in range(start, stop):
                total += scale[k]
            for k in range(start, stop):
                scale[k] = 512**2 / total
        for cell in range(CELLS):
            for k in range(len(scale)):
                root = np.sqrt(sums[tube, cell, k] * scale[k]) + np.float32(0.5)
                out[tube, cell, k] = np.int32(min(root, np.float32(255)))
