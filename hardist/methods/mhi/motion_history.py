"""Motion history images (Bobick and Davis 2001), normalised for position and size."""

import cv2
import numpy as np

from hardist.core.arrays import Arrays
from hardist.methods.mhi.motion_detection import RUN, MotionDetector

SIZE = 64
"""The side of a normalised image. Its inscribed circle is the unit disc."""
FILL = 0.15
"""The paper's constant m00, as a share of the disc's area."""
SPREAD = 2.25
"""The disc's least radius, in radii of gyration of the figure."""
LEAST_MASS = 2e-4
"""A history with less than this share of a full frame's mass is noise."""
STEP = 2
"""Frames from one image to the next."""


class MotionHistory:
    """Turns (H, W) uint8 frames into `images`: (n, SIZE, SIZE) uint8 histories of the last `tau` frames.

    An image's `time` is the middle of those frames. Where nothing moved there is none. A clip shorter than `tau`
    has one image at most.
    """

    def __init__(self, *, tau: int, threshold: int, silhouettes: bool = True) -> None:
        self._tau = tau
        self._detector = MotionDetector(threshold, silhouettes=silhouettes)
        self._history = np.zeros((1, 1), np.uint8)
        self._frames = 0
        self._images: dict[int, np.ndarray] = {}

    @staticmethod
    def reach(tau: int) -> tuple[int, int]:
        """Return how many frames from its time an image depends on, and the period at which all steps repeat."""
        return tau + 2 * RUN, RUN

    def add(self, frame: np.ndarray) -> None:
        self._remember(self._detector.push(frame))

    def finish(self) -> Arrays:
        self._remember(self._detector.finish())
        if self._frames < self._tau:
            self._keep()
        return {
            "images": np.array(list(self._images.values()), np.uint8).reshape(-1, SIZE, SIZE),
            "time": np.array(list(self._images), np.int32),
            "frames": np.array(self._frames),
        }

    def _remember(self, masks: list[np.ndarray]) -> None:
        for mask in masks:
            self._history = updated(self._history if self._frames else np.zeros_like(mask), mask, self._tau)
            self._frames += 1
            if self._frames >= self._tau and (self._frames - self._tau) % STEP == 0:
                self._keep()

    def _keep(self) -> None:
        image = normalised(self._history, self._tau)
        if image is not None:
            self._images[self._frames - 1 - min(self._frames, self._tau) // 2] = image


def updated(history: np.ndarray, mask: np.ndarray, tau: int) -> np.ndarray:
    """Advance the paper's H by one frame: `tau` where the mask is 255, elsewhere one less than before, down to 0."""
    return np.maximum(history - (history > 0).view(np.uint8), mask & tau)


def normalised(history: np.ndarray, tau: int) -> np.ndarray | None:
    """Centre a uint8 history in a (SIZE, SIZE) image from 0 to 255, at a set mass. Return None if it is nearly empty.

    A thin or scattered figure would leave the disc at that mass, and is made smaller.
    """
    left, top, width, height = cv2.boundingRect(history)
    if not width:
        return None
    figure = cv2.convertScaleAbs(history[top : top + height, left : left + width], alpha=255 / tau)
    moments = cv2.moments(figure)
    mass = moments["m00"]
    if mass < LEAST_MASS * 255 * history.size:
        return None
    radius = max((mass / 255 / FILL / np.pi) ** 0.5, SPREAD * ((moments["mu20"] + moments["mu02"]) / mass) ** 0.5)
    scale = SIZE / 2 / radius
    middle = (SIZE - 1) / 2
    shift = middle - scale * moments["m10"] / mass, middle - scale * moments["m01"] / mass
    return cv2.warpAffine(figure, np.array([[scale, 0, shift[0]], [0, scale, shift[1]]]), (SIZE, SIZE))
