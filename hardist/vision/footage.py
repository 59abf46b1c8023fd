"""Handle edited film: letterbox bars, shot boundaries and low light."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

Region = tuple[slice, slice]
"""Rows and columns: `frame[box]` is the picture."""

_BLACK = 24  # Video black is 16 where a file's range was not expanded, and compression adds noise.
_THUMBNAIL = (48, 32)
_SEARCH = 5  # How far, in pixels of the thumbnail, a camera may pan between two pictures.


def picture_box(frames: Sequence[np.ndarray]) -> Region:
    """Find the part of (H, W) uint8 frames that lies inside any letterbox or pillarbox bars.

    Bars are black in every frame, come in facing pairs, and end at a straight edge. The edge tells them from a night
    scene or a figure on black, which are left whole.
    """
    brightest = reduce(np.maximum, frames)
    rows = _inside_bars(brightest)
    return rows, _inside_bars(brightest[rows].T)


def _inside_bars(image: np.ndarray) -> slice:
    size = len(image)
    if size < 16 or max(image[0].max(), image[-1].max()) > _BLACK:
        return slice(0, size)
    lit = image.max(axis=1) > _BLACK
    # Two lines more, which scaling and compression blur.
    first, last = int(lit.argmax()) + 2, size - 1 - int(lit[::-1].argmax()) - 2
    if not lit.any() or last - first < size / 4:
        return slice(0, size)
    black = np.median(image[[0, -1]])
    straight = np.mean(image[[first, last]] > black + 4) > 0.7
    return slice(first - 1, last + 2) if straight else slice(0, size)


def brighten(frames: Sequence[np.ndarray], *, level: int = 160, most: float = 6) -> list[np.ndarray]:
    """Multiply grey or colour uint8 frames by one gain, up to `most`, that lifts dark highlights to `level`."""
    sample = np.concatenate([frame[::4, ::4].ravel() for frame in frames])
    highlight = np.searchsorted(_counts(sample, 256).cumsum(), 0.995 * len(sample))
    gain = min(level / max(int(highlight), 1), most)
    return [cv2.convertScaleAbs(frame, alpha=gain) if gain > 1 else frame for frame in frames]


def lift_shadows(frames: Sequence[np.ndarray], *, level: int = 100, most: float = 16) -> list[np.ndarray]:
    """Brighten dark frames with one tone curve, and blur them in step with the noise that the curve adds.

    The curve goes by the upper quartile of the first frame and never clips, so a lamp in a dark scene does no harm.

    Parameters
    ----------
    frames
        (H, W) uint8 pictures.
    level
        Frames whose upper quartile is this bright are left as they are.
    most
        The steepest slope of the curve.

    Returns
    -------
    Pictures of the same shape and type.

    Examples
    --------
    >>> int(lift_shadows([np.full((8, 8), 10, np.uint8)])[0][0, 0])
    74
    """
    sample = frames[0][::4, ::4]
    quartile = np.searchsorted(_counts(sample, 256).cumsum(), 0.75 * sample.size)
    gain = min(level / max(int(quartile), 1), most)
    if gain <= 1:
        return list(frames)
    tones = np.arange(256)
    curve = (gain * tones / (1 + (gain - 1) * tones / 255)).round().astype(np.uint8)
    return [cv2.GaussianBlur(cv2.LUT(frame, curve), (5, 5), np.log2(gain) / 3) for frame in frames]


def is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    """Detect a shot boundary between two (H, W) uint8 pictures that are a few frames apart.

    There is one if the tones of their quarters differ, which motion within a shot seldom causes, and if no pan of the
    camera or change of exposure turns one into the other.
    """
    if np.abs(_tones(before) - _tones(after)).sum() / 2 < 0.17:
        return False
    a, b = (cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA) for picture in (before, after))
    centre = a[_SEARCH:-_SEARCH, _SEARCH:-_SEARCH]
    return bool(cv2.matchTemplate(b, centre, cv2.TM_CCOEFF_NORMED).max() < 0.6)


def _tones(picture: np.ndarray) -> np.ndarray:
    """Compute a 16-level grey histogram of each quarter, as shares of all pixels."""
    width, height = _THUMBNAIL
    levels = cv2.resize(picture, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST) // 16
    quarters = np.array([[0, 16], [32, 48]], np.uint8)[:, None, :, None]
    return _counts(levels.reshape(2, height, 2, width) + quarters, 64) / levels.size


def _counts(values: np.ndarray, size: int) -> np.ndarray:
    """Count bytes below `size` as `np.bincount` does, without its conversion to long integers."""
    return cv2.calcHist([values.reshape(1, -1)], [0], None, [size], [0, size]).ravel().astype(int)
