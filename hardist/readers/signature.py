"""Fingerprint the first second of a video in a few hundred bytes, to find near duplicates."""

from functools import cache
from itertools import islice

import numpy as np

from hardist.readers.video import VideoSettings, read_video

SCENE, MOTION = np.s_[..., :438], np.s_[..., 438:]
"""The two parts of a signature. Within each, the cosine of two signatures says how alike they are."""
LENGTH = 438 + 64
_PICTURES, _HEIGHT, _WIDTH = 5, 24, 32
_LEAST_CONTRAST, _LEAST_CHANGE = 4, 0.3
"""Standard deviations in grey levels, below which a picture is plain or a scene is still."""


def signature(path: str) -> np.ndarray:
    """Compute a (LENGTH,) int8 fingerprint from five thumbnails a fifth of a second apart.

    The scene is a colour histogram with a coarse layout, so it survives a pan or another moment of the same take. The
    motion is how the thumbnails differ from their mean, which only copies of the same frames share. A part is zero
    where there is nothing to see.
    """
    frames = read_video(path, VideoSettings(short_side=0, fps=5))
    pictures = [_thumbnail(frame.rgb(_HEIGHT)) for frame in islice(frames, _PICTURES)]
    colour = np.array(pictures + pictures[-1:] * (_PICTURES - len(pictures)), np.float32)
    grey = colour.mean(axis=-1)

    red, blue = (((colour[..., channel] - grey + 42) // 12).clip(0, 6) for channel in (0, 2))
    histogram = np.sqrt(np.bincount((grey // 43 * 49 + red * 7 + blue).astype(int).ravel(), minlength=294))
    layout = colour.reshape(_PICTURES, 6, 4, 8, 4, 3).mean(axis=(0, 2, 4))
    layout -= layout.mean(axis=(0, 1))
    scene = np.concatenate([0.7**0.5 * _unit(histogram), 0.3**0.5 * _unit(layout.ravel())])

    change = grey - grey.mean(axis=0)
    motion = change.ravel() @ _projection()
    if grey.std() <= _LEAST_CONTRAST:
        scene[:] = 0
    if change.std() <= _LEAST_CHANGE:
        motion[:] = 0
    parts = scene, motion
    return np.concatenate([np.rint(127 * part / (np.abs(part).max() or 1)) for part in parts]).astype(np.int8)


def _thumbnail(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    rows, columns = ((np.arange(new) + 0.5) * old / new for new, old in ((_HEIGHT, height), (_WIDTH, width)))
    return picture[np.ix_(rows.astype(int), columns.astype(int))]


def _unit(vector: np.ndarray) -> np.ndarray:
    return np.asarray(vector / (np.linalg.norm(vector) or 1))


@cache
def _projection() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((_PICTURES * _HEIGHT * _WIDTH, 64), np.float32)
