"""The light search: where in a picture someone may be who is not yet followed.

It costs a few milliseconds a look. The estimator's own detector finds heads, and tiles bring small people within its
reach. For backs, bowed heads and half bodies there are other guesses. The estimator then checks every guess.
"""

import math
from collections.abc import Iterator
from itertools import count, cycle, product

import cv2
import numpy as np

from hardist.people.tracking.appearance import painted_out
from hardist.people.tracking.poses import CLEAR, Pose, PoseEstimator, Region, upright
from hardist.people.tracking.targets import Snapshot

_SMALLEST_TILE = 150
"""Pixels. A light detector gains nothing from a picture that is enlarged much further."""
_SMALLEST_PERSON = 28
"""Pixels. Anything smaller that moves is at most a limb."""
_TILE_PER_HEIGHT = 2.4
"""A light detector is reliable on people whose height is the side of its view divided by this."""
_LIKELY_HEAD, _POSSIBLE_HEAD = 0.5, 0.25
_CHANGE = 18
"""Grey levels by which a pixel differs where something has moved."""
_BLOBS, _MOST_TILES = 2, 4
"""How many things that move, and how many fine tiles, a routine search looks at."""


class LightSearch:
    """Proposes regions in pictures of one size. Fine tiles take turns, so that each search costs about the same.

    Parameters
    ----------
    estimator : PoseEstimator
    width, height : int
    smallest : float
        The height, as a share of the picture's short side, down to which people who stand still are looked for.
    alone : bool
        Whether there is no detector. With one, fine tiles and motion are searched only while nobody is found.
    """

    def __init__(self, estimator: PoseEstimator, width: int, height: int, *, smallest: float, alone: bool) -> None:
        self._estimator, self._size = estimator, np.array([width, height])
        short, long = sorted((width, height))
        self._coarse = [np.array([width / 2, height / 2, long])]
        if long > 1.5 * short:
            self._coarse += _tiles(width, height, 1.25 * short)
        largest, finest = 0.7 * short, max(_SMALLEST_TILE, _TILE_PER_HEIGHT * smallest * short)
        levels = 1 + round(math.log(largest / finest, _TILE_PER_HEIGHT)) if largest >= finest else 0
        fine = [tile for side in np.geomspace(largest, finest, levels) for tile in _tiles(width, height, side)]
        self._fine, self._fine_count = cycle(fine), len(fine)
        self._alone = alone
        self._first_blob = 0
        self._turns = count()

    def proposals(self, now: Snapshot, earlier: Snapshot, *, eager: bool, sweep: bool = False) -> Iterator[Region]:
        """Yield regions to check, the cheapest and likeliest first. The caller adds those that pass to `now.poses`.

        An `eager` search goes on to every means until someone is clear, and a `sweep` looks at every tile.
        """
        scene, turn = _Scene(now, eager), next(self._turns)
        # While someone is followed, every other search looks only at what moves.
        thorough = sweep or turn % 2 == 0 or not scene.clear
        if thorough:
            yield from self._whole_picture(scene)
        if self._alone or not scene.clear:
            yield from self._moving(scene, earlier)
        if turn % 2 == 0:
            yield from self._framed(scene)
        if thorough and (self._alone or (turn and scene.needs_someone)):
            yield from self._fine_tiles(scene, turn, sweep=sweep)

    def _whole_picture(self, scene: "_Scene") -> Iterator[Region]:
        for square in self._coarse:
            while True:
                known = len(scene.clear)
                yield from self._heads(scene, square)
                if len(scene.clear) <= known:
                    break

    def _moving(self, scene: "_Scene", earlier: Snapshot) -> Iterator[Region]:
        blobs = moving_blobs(earlier, scene.snapshot)[: 4 * _BLOBS]
        self._first_blob = self._first_blob + _BLOBS if len(blobs) > _BLOBS else 0
        for x, y, height in np.roll(blobs, -self._first_blob, axis=0)[:_BLOBS]:
            yield from self._heads(scene, np.array([x, y, max(2.2 * height, _SMALLEST_TILE)]))
            is_free = all(pose.distance(np.array([[x, y]])) > 0.3 for pose in scene.snapshot.poses)
            if height >= _SMALLEST_PERSON and is_free:
                yield upright(x, y, height)

    def _framed(self, scene: "_Scene") -> Iterator[Region]:
        """Guess the usual framings: a whole person, a close upper body, and someone farther off, all in the middle."""
        width, height = self._size
        for hips, tall in (0.5, 0.9), (1, 1.8), (0.5, 0.5):
            if scene.needs_someone:
                yield upright(width / 2, hips * height, tall * height)

    def _fine_tiles(self, scene: "_Scene", turn: int, *, sweep: bool) -> Iterator[Region]:
        routine = self._fine_count if sweep else min(self._fine_count / 6, _MOST_TILES)
        for number in range(self._fine_count):
            if number < routine or (number < (3 if turn else 12) and scene.needs_someone):
                yield from self._heads(scene, next(self._fine))

    def _heads(self, scene: "_Scene", square: np.ndarray) -> Iterator[Region]:
        for rank, proposal in enumerate(self._estimator.propose(scene.remainder(), square)):
            if proposal.score < (_POSSIBLE_HEAD if scene.needs_someone and not rank else _LIKELY_HEAD):
                return
            if all(pose.distance(proposal.head[None]) > 0.12 for pose in scene.clear):
                yield proposal.region


class _Scene:
    """A frame while it is searched, and more and more people become known."""

    def __init__(self, snapshot: Snapshot, eager: bool) -> None:
        self.snapshot, self._picture, self._eager = snapshot, snapshot.picture, eager
        self._painted_out: list[Pose] = []

    @property
    def clear(self) -> list[Pose]:
        """The people who need no second look."""
        return [pose for pose in self.snapshot.poses if pose.score >= CLEAR]

    @property
    def needs_someone(self) -> bool:
        return self._eager and not self.clear

    def remainder(self) -> np.ndarray:
        """Paint out the clear people. A light detector is trained on one person, and overlooks a second."""
        if new := [pose for pose in self.clear if pose not in self._painted_out]:
            self._picture = painted_out(self._picture, new)
            self._painted_out += new
        return self._picture


def moving_blobs(earlier: Snapshot, now: Snapshot) -> np.ndarray:
    """Find what has moved and is nobody known, as (n, 3) centres and heights, the largest first."""
    if earlier is now:
        return np.zeros((0, 3))
    changed, scale = _changed(earlier.grey, now.grey), now.picture.shape[1] / now.grey.shape[1]
    for pose in now.poses:
        body, margin = np.concatenate([pose.trunk, *pose.limbs]), 0.45 * pose.radius
        low, high = body.min(axis=0) - margin, body.max(axis=0) + margin
        cv2.rectangle(changed, (low / scale).astype(int).tolist(), (high / scale).astype(int).tolist(), 0, -1)
    busy = cv2.resize(changed.astype(np.float32), (8, 8), interpolation=cv2.INTER_AREA) > 0.01
    if busy.mean() > (0.35 if now.poses else 0.8):  # The camera moves.
        return np.zeros((0, 3))
    joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((9, 5), np.uint8))
    left, top, width, height, area = cv2.connectedComponentsWithStats(joined)[2][1:].T
    bodily = np.flatnonzero((height * scale >= 12) & (width < 1.2 * height) & (area >= 16))
    blobs = np.column_stack([left + width / 2, top + height / 2, np.maximum(height, width)]) * scale
    return np.asarray(blobs[bodily[np.argsort(-area[bodily], kind="stable")]])


def _tiles(width: int, height: int, side: float) -> list[np.ndarray]:
    """Cover the picture with squares that overlap by a quarter or more."""

    def centres(length: int) -> np.ndarray:
        number = 1 + math.ceil((length - side) / (0.75 * side) - 0.1)
        return np.linspace(side / 2, length - side / 2, number) if number > 1 else np.array([length / 2])

    return [np.array([x, y, side]) for y, x in product(centres(height), centres(width))]


def _changed(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Mark with 1 where two grey pictures differ. A pan of the camera is undone if that leaves less."""
    changed = cv2.absdiff(before, now) > _CHANGE
    if changed.mean() > 0.05:
        (dx, dy), _ = cv2.phaseCorrelate(before.astype(np.float32), now.astype(np.float32))
        shift = np.array([[1, 0, dx], [0, 1, dy]])
        moved = cv2.warpAffine(before, shift, now.shape[::-1], dst=now.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        changed = min(changed, cv2.absdiff(moved, now) > _CHANGE, key=np.count_nonzero)
    return changed.astype(np.uint8)
