"""Low-light enhancement: dark footage is made to resemble the daylight that networks are trained on."""

from collections.abc import Sequence

import cv2
import numpy as np

_DARK = 56
"""A picture is dark if 95% of it lies below this level, whatever lamps or windows the rest shows."""
_TARGET_MEAN = 77
_GAINS = np.geomspace(1, 48, 40)
_KNEE = 216
"""Levels are multiplied up to here. Brighter ones share what is left, so that a lit figure keeps some detail."""
_NOISY_GAIN = 8
"""The gain from which noise is smoothed in full."""


def lift_exposure(pictures: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Lift dark pictures to a normal exposure, and smooth the noise that this brings out. Leave others as they are.

    Parameters
    ----------
    pictures : sequence of (H, W) or (H, W, 3) uint8
        Grey or RGB. All get the same curve, so that no flicker is added.

    Returns
    -------
    list of arrays of the same shape

    Examples
    --------
    >>> ramp = np.tile(np.arange(12, dtype=np.uint8).repeat(8), (8, 1))
    >>> int(ramp.mean()), int(lift_exposure([ramp])[0].mean())
    (5, 80)
    """
    sample = np.concatenate([picture[::4, ::4].ravel() for picture in pictures])
    shares = np.bincount(sample, minlength=256) / len(sample)
    black, bright_level = np.searchsorted(shares.cumsum(), [0.005, 0.95])
    if bright_level >= _DARK:
        return list(pictures)
    above_black = (np.arange(256) - black).clip(min=0)
    for gain in _GAINS:
        curve = np.interp(above_black, [0, _KNEE / gain, 255], [0, _KNEE, 255])
        if curve @ shares >= _TARGET_MEAN:
            break
    lifted = [cv2.LUT(picture, np.rint(curve).astype(np.uint8)) for picture in pictures]
    strength = min(float(gain) / _NOISY_GAIN, 1)
    return [_denoised(picture, strength) if picture.ndim == 3 else picture for picture in lifted]


def _denoised(picture: np.ndarray, strength: float) -> np.ndarray:
    """Blur a picture's noise. Colour is far noisier than brightness in the dark, so it is blurred more, and faded."""
    luma, *chroma = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    fade = 0.3 * strength
    luma = cv2.GaussianBlur(luma, (0, 0), 0.8 * strength)
    blurred = (cv2.GaussianBlur(plane, (0, 0), 4 * strength) for plane in chroma)
    faded = [cv2.convertScaleAbs(plane, alpha=1 - fade, beta=128 * fade) for plane in blurred]
    return cv2.cvtColor(cv2.merge([luma, *faded]), cv2.COLOR_YCrCb2RGB)
