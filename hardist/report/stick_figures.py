"""Poses as stick figures, seen by a camera that follows them over a grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from hardist.core.clips import WHOLE, Stretch
from hardist.core.clock import Clock
from hardist.core.tracks import Tracks
from hardist.readers.poses.reading import SkeletonSettings, frames_of, read_tracks, skeleton_features
from hardist.report.colours import PAPER, colour, rgb

Bones = Sequence[tuple[int, int]]

GRID = 0.2
"""The distance between the grid's lines, as a share of the picture."""
_GRID_COLOUR = (222, 227, 234)
_TILT = math.radians(20)
"""3D poses are seen a little from above, or whatever moves on the floor would be a line."""
_FILL = 0.78
_CAMERA_SECONDS = 1.0
_SHIFT = 4
"""OpenCV draws between pixels if coordinates carry this many binary places."""


@dataclass(frozen=True, eq=False)
class StickFigures:
    """A recording of poses, ready to draw in a square."""

    points: np.ndarray
    """(frames, people, J, 2) from 0 to 1, with y down. NaN where a person was not seen."""
    grid: np.ndarray
    """(frames, 2) where the grid's first lines lie, from 0 to `GRID`."""
    bones: Bones
    times: np.ndarray
    """(frames,) in seconds."""

    @classmethod
    def of(cls, joints: np.ndarray, seen: np.ndarray, bones: Bones, times: np.ndarray) -> Self:
        """Draw finite (frames, people, J, 2 or 3) joints with y up, and (frames, people) whether each was seen."""
        from scipy.ndimage import uniform_filter1d

        # With the frames last, NumPy's inner loops are long ones.
        x, y, *depth = np.ascontiguousarray(joints.T)
        up = y * math.cos(_TILT) - depth[0] * math.sin(_TILT) if depth else y
        flat = np.stack([x, -up])
        low, high = flat.min(axis=(1, 2)), flat.max(axis=(1, 2))
        window = int(np.searchsorted(times, times[0] + _CAMERA_SECONDS)) | 1
        camera = uniform_filter1d((low + high) / 2, window, mode="nearest")
        reach = np.maximum(high - camera, camera - low).max(axis=0)
        scale = _FILL / 2 / (float(np.percentile(reach, 90)) or 1)
        points = np.where(seen.T, 0.5 + scale * (flat - camera[:, None, None]), np.nan)
        return cls(points.T, (-scale * camera % GRID).T, bones, times)

    @classmethod
    def read(cls, path: str, settings: SkeletonSettings, stretch: Stretch = WHOLE, person: str | None = None) -> Self:
        """Read a local pose file as a model sees it, on the file's clock."""
        tracks = read_tracks(path, settings)
        poses = skeleton_features(tracks, settings, stretch, person)
        times = playing_clock(tracks).times
        bones = settings.layout.bones if settings.layout else ()
        return cls.of(poses["joints"], poses["seen"], bones, times[slice(*frames_of(tracks, stretch))])

    @classmethod
    def nobody(cls, times: np.ndarray) -> Self:
        """Make a still grid, to draw on."""
        return cls(np.empty((len(times), 0, 0, 2)), np.zeros((len(times), 2)), (), times)

    def picture(self, frame: int, width: int, height: int) -> np.ndarray:
        """Draw a frame as (height, width, 3) uint8 RGB, with the square in its middle."""
        image = np.empty((height, width, 3), np.uint8)
        cv2.rectangle(image, (0, 0), (width, height), rgb(PAPER), cv2.FILLED)
        corner = np.array([(width - height) / 2, 0])
        spacing = GRID * height
        left, top = (corner + height * self.grid[frame]) % spacing
        image[:, np.arange(left, width - 1, spacing).astype(int)] = _GRID_COLOUR
        image[np.arange(top, height - 1, spacing).astype(int)] = _GRID_COLOUR
        for person, points in enumerate(self.points[frame]):
            draw_figure(image, corner + height * points, self.bones, rgb(colour(person)), max(height // 90, 2))
        return image


def playing_clock(tracks: Tracks) -> Clock:
    """Give the clock by which poses are played. A cut clip may have none, and is then shown at a usual rate."""
    return tracks.clock or Clock(tracks.frames, 30)


def draw_figure(image: np.ndarray, points: np.ndarray, bones: Bones, ink: Sequence[int], thickness: int) -> None:
    """Draw (J, 2) joints, in pixels, and the bones between them. Joints that are NaN or far away are left out."""
    found = (np.abs(points) < 10 * max(image.shape)).all(axis=1)
    fixed = (np.where(found[:, None], points, 0) * 2**_SHIFT).astype(np.int32)
    lines = [fixed[[a, b]] for a, b in bones if max(a, b) < len(found) and found[a] and found[b]]
    cv2.polylines(image, lines, False, ink, thickness, cv2.LINE_AA, _SHIFT)
    for joint in fixed[found].tolist():
        cv2.circle(image, joint, (thickness + 1) * 2**_SHIFT * 3 // 4, ink, cv2.FILLED, cv2.LINE_AA, _SHIFT)
