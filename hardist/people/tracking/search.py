"""Where on a key frame someone may be who is not yet followed.

The detector is light, and finds people by the head. Small people are brought within its reach by tiles. For backs,
bowed heads and bodies without a head there are other guesses: what moves, the place beside someone, and where
people are usually framed. Every guess is only a proposal, which the landmark network then checks.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle, product

import cv2
import numpy as np

from hardist.people.tracking.appearance import without
from hardist.people.tracking.poses import BODY, CLEAR, Networks, Pose, Region, upright

_SMALLEST_TILE = 150
"""Pixels. The detector sees 224, and gains nothing from a picture that is enlarged much further."""
_SMALLEST_PERSON = 28
"""Pixels. Anything smaller that moves is at most a limb."""
_TILE_PER_HEIGHT = 2.4
"""The detector is reliable on people whose height is the side of its view divided by this."""
_LIKELY_HEAD, _POSSIBLE_HEAD = 0.5, 0.25
_CHANGE = 18
"""Grey levels by which a pixel differs where something has moved."""
_BLOBS, _MOST_TILES = 2, 4
"""How many things that move, and how many fine tiles, a routine search looks at."""


class Search:
    """The proposals for pictures of one size. Fine tiles take turns, so that each key frame costs about the same.

    Parameters
    ----------
    networks : Networks
    width, height : int
    smallest : float
        The height, as a share of the picture's short side, down to which people who stand still are looked for.
    """

    def __init__(self, networks: Networks, width: int, height: int, *, smallest: float) -> None:
        self._networks, self._size = networks, np.array([width, height])
        short, long = sorted((width, height))
        self._coarse = [np.array([width / 2, height / 2, long])]
        if long > 1.5 * short:
            self._coarse += _tiles(width, height, 1.25 * short)
        largest, finest = 0.7 * short, max(_SMALLEST_TILE, _TILE_PER_HEIGHT * smallest * short)
        levels = 1 + round(math.log(largest / finest, _TILE_PER_HEIGHT)) if largest >= finest else 0
        fine = [tile for side in np.geomspace(largest, finest, levels) for tile in _tiles(width, height, side)]
        self._fine, self._fine_count, self._first_blob = cycle(fine), len(fine), 0
        self._turns = count()

    def proposals(
        self,
        picture: np.ndarray,
        greys: tuple[np.ndarray, np.ndarray],
        known: Callable[[], Sequence[Pose]],
        *,
        eager: bool,
        sweep: bool = False,
    ) -> Iterator[Region]:
        """Regions to check, the cheapest and likeliest first.

        `greys` are small copies of an earlier picture and of this one. `known` gives the people found so far, those
        from earlier proposals included. An `eager` search goes on to every means until someone is clear, and
        a `sweep` looks at every tile.
        """

        scene, turn = _Scene(picture, known, eager), next(self._turns)
        # While someone is followed, every other search looks only at what moves, and beside them.
        thorough = sweep or turn % 2 == 0 or not scene.clear
        for square in self._coarse if thorough else ():
            before = -1
            while before < (before := len(scene.clear)):
                yield from self._heads(scene, square)
        for x, y, height in self._movements(*greys, known()):
            yield from self._heads(scene, np.array([x, y, max(2.2 * height, _SMALLEST_TILE)]))
            if height >= _SMALLEST_PERSON and all(pose.distance(np.array([[x, y]])) > 0.3 for pose in known()):
                yield upright(x, y, height)
        if not thorough and (clear := scene.clear):
            pose, side = clear[turn // 4 % len(clear)], 0.4 if turn // 2 % 2 else -0.4
            yield upright(pose.region[0, 0] + side * pose.radius, pose.region[0, 1], 1.8 * pose.radius)
        width, height = self._size
        for y, tall in ((0.5, 0.9), (1, 1.8), (0.5, 0.5)) if turn % 2 == 0 else ():
            if scene.wanting:
                yield upright(width / 2, y * height, tall * height)
        for number in range(self._fine_count if thorough else 0):
            if (
                sweep
                or number < min(self._fine_count / 6, _MOST_TILES)
                or (number < (3 if turn else 12) and scene.wanting)
            ):
                yield from self._heads(scene, next(self._fine))

    def _heads(self, scene: "_Scene", square: np.ndarray) -> Iterator[Region]:
        for rank, found in enumerate(self._networks.detect(scene.remainder(), square)):
            if found.score < (_POSSIBLE_HEAD if scene.wanting and not rank else _LIKELY_HEAD):
                return
            if all(pose.distance(found.head[None]) > 0.12 for pose in scene.clear):
                yield found.region

    def _movements(self, before: np.ndarray, now: np.ndarray, known: Sequence[Pose]) -> list[np.ndarray]:
        """The centre and the height of a few things that moved and are nobody known. They take turns too."""
        if before is now:
            return []
        changed, scale = _changed(before, now), self._size[0] / now.shape[1]
        for pose in known:
            margin = 0.45 * pose.radius
            low, high = pose.joints[BODY].min(axis=0) - margin, pose.joints[BODY].max(axis=0) + margin
            cv2.rectangle(changed, (low / scale).astype(int).tolist(), (high / scale).astype(int).tolist(), 0, -1)
        busy = cv2.resize(changed.astype(np.float32), (8, 8), interpolation=cv2.INTER_AREA) > 0.01
        if busy.mean() > (0.35 if known else 0.8):  # The camera moves.
            return []
        joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, np.ones((9, 5), np.uint8))
        left, top, width, height, area = cv2.connectedComponentsWithStats(joined)[2][1:].T
        bodily = np.flatnonzero((height * scale >= 12) & (width < 1.2 * height) & (area >= 16))
        largest = bodily[np.argsort(-area[bodily], kind="stable")][: 4 * _BLOBS]
        self._first_blob = (self._first_blob + _BLOBS) * (len(largest) > _BLOBS)
        blobs = np.column_stack([left + width / 2, top + height / 2, np.maximum(height, width)]) * scale
        return list(blobs[np.roll(largest, -self._first_blob)[:_BLOBS]])


class _Scene:
    """A key frame while it is searched, and more and more people become known."""

    def __init__(self, picture: np.ndarray, known: Callable[[], Sequence[Pose]], eager: bool) -> None:
        self._picture, self._known, self._eager = picture, known, eager
        self._painted_out: list[Pose] = []

    @property
    def clear(self) -> list[Pose]:
        """The people who need no second look."""
        return [pose for pose in self._known() if pose.quality >= CLEAR]

    @property
    def wanting(self) -> bool:
        return self._eager and not self.clear

    def remainder(self) -> np.ndarray:
        """The picture without those people. The detector was trained on one person, and overlooks a second."""
        if new := [pose for pose in self.clear if pose not in self._painted_out]:
            self._picture = without(self._picture, new)
            self._painted_out += new
        return self._picture


def _tiles(width: int, height: int, side: float) -> list[np.ndarray]:
    """Squares that cover the picture, and overlap by a quarter or more."""

    def centres(length: int) -> np.ndarray:
        number = 1 + math.ceil((length - side) / (0.75 * side) - 0.1)
        return np.linspace(side / 2, length - side / 2, number) if number > 1 else np.array([length / 2])

    return [np.array([x, y, side]) for y, x in product(centres(height), centres(width))]


def _changed(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """uint8, 1 where two grey pictures differ. A pan of the camera is undone if that leaves less."""
    still = cv2.absdiff(before, now) > _CHANGE
    if still.mean() > 0.05:
        (dx, dy), _ = cv2.phaseCorrelate(before.astype(np.float32), now.astype(np.float32))
        shift = np.array([[1, 0, dx], [0, 1, dy]])
        moved = cv2.warpAffine(before, shift, now.shape[::-1], dst=now.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        still = min(still, cv2.absdiff(moved, now) > _CHANGE, key=np.count_nonzero)
    return still.astype(np.uint8)
