"""Background subtraction for a fixed camera: each frame is compared with the median of the frames around it."""

import cv2
import numpy as np

RUN = 16
"""This many frames share a background, which comes from their own run, the one before and the one after."""
SAMPLE = 4
"""One frame in this many goes into the median."""


class MotionDetector:
    """Turns (H, W) uint8 frames into masks of 0 and 255, in order, and at most `2 * RUN` frames late.

    A pixel moves if most of its neighbourhood differs from the background by over `threshold` grey levels, after any
    change of exposure is taken off. What stands still for a second is background. With `silhouettes`, frames that
    are white figures on black are masks already, and are only rounded.
    """

    def __init__(self, threshold: int, *, silhouettes: bool = True) -> None:
        self._threshold, self._silhouettes = threshold, silhouettes
        self._waiting: list[np.ndarray] = []
        self._earlier: list[np.ndarray] = []

    def push(self, frame: np.ndarray) -> list[np.ndarray]:
        """Add a frame, and return the masks that it completes."""
        self._waiting.append(frame)
        return self._next_run() if len(self._waiting) == 2 * RUN else []

    def finish(self) -> list[np.ndarray]:
        """Return the remaining masks."""
        return [mask for _ in range(0, len(self._waiting), RUN) for mask in self._next_run()]

    def _next_run(self) -> list[np.ndarray]:
        samples = self._earlier + self._waiting[::SAMPLE]
        run, self._waiting = self._waiting[:RUN], self._waiting[RUN:]
        self._earlier = (self._earlier + run[::SAMPLE])[-RUN // SAMPLE :]
        if self._silhouettes and _are_silhouettes(samples):
            return [cv2.threshold(frame, 127, 255, cv2.THRESH_BINARY)[1] for frame in run]
        background = _median(samples)
        changes = np.stack([frame[::8, ::8] for frame in run]).astype(np.int16) - background[::8, ::8]
        exposures = np.sort(changes.reshape(len(run), -1))[:, changes[0].size // 2].tolist()
        return [self._mask(frame, background, exposure) for frame, exposure in zip(run, exposures, strict=True)]

    def _mask(self, frame: np.ndarray, background: np.ndarray, exposure: int) -> np.ndarray:
        if exposure:
            background = cv2.addWeighted(background, 1, background, 0, exposure)
        moved = cv2.threshold(cv2.absdiff(frame, background), self._threshold, 255, cv2.THRESH_BINARY)[1]
        return cv2.medianBlur(moved, 3)


def _are_silhouettes(frames: list[np.ndarray]) -> bool:
    """Tell whether frames are mostly black, with no more grey than the soft edges of a white figure make."""
    pixels = np.stack([frame[::3, ::3] for frame in frames])
    black, white = np.count_nonzero(pixels < 24), np.count_nonzero(pixels > 231)
    return bool(2 * black > pixels.size and pixels.size - black - white <= white)


def _median(frames: list[np.ndarray]) -> np.ndarray:
    """Find each pixel's lower median by a bubble sort of whole frames, which is far quicker than `np.median`."""
    frames = list(frames)
    for end in range(len(frames) - 1, (len(frames) - 1) // 2 - 1, -1):
        for i in range(end):
            frames[i], frames[i + 1] = np.minimum(frames[i], frames[i + 1]), np.maximum(frames[i], frames[i + 1])
    return frames[(len(frames) - 1) // 2]
