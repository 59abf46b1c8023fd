"""Convert the colours that FFmpeg's scaler cannot take as they are: HDR, and matrices that it does not know."""

from functools import cache

import av
import numpy as np

_PQ, _HLG = 16, 18
"""Transfer characteristics, as ITU-T H.273 numbers them."""
_KNOWN_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_UNTAGGED, _BT2020 = 2, 9

_WHITE, _PEAK = 203, 1000
"""Candelas a square metre of a white page in HDR (ITU-R BT.2408), and of the brightest highlight that is kept apart."""
_KNEE = 0.6
"""The share of white up to which light is left as it is."""
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT709_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def is_hdr(picture: av.VideoFrame) -> bool:
    return picture.color_trc in (_PQ, _HLG)


def mend_tags(picture: av.VideoFrame) -> None:
    """Give the picture a matrix that the scaler knows. Brightness is the same under all of them."""
    if is_hdr(picture) and picture.colorspace not in _KNOWN_MATRICES - {_UNTAGGED}:
        picture.colorspace = _BT2020
    elif picture.colorspace not in _KNOWN_MATRICES:
        picture.colorspace = _UNTAGGED


def tone_mapped(signal: np.ndarray, picture: av.VideoFrame, *, grey: bool = False) -> np.ndarray:
    """Tone-map an HDR picture to what an ordinary camera would have recorded.

    Parameters
    ----------
    signal : (height, width, 3) uint16
        Red, green and blue, still under the HDR curve.
    picture : av.VideoFrame
        Its tags say which curve and which primaries.
    grey : bool
        Whether to give luma alone.

    Returns
    -------
    (height, width, 3) or (height, width) uint8
        BT.709. Shadows and middle tones keep their light, and highlights are compressed.
    """
    light = _light(picture.color_trc).take(signal >> 4)
    if picture.color_trc == _HLG:  # HLG holds the scene's light, which a display raises to the power 1.2.
        light *= ((light @ _BT2020_LUMINANCE) ** np.float32(0.2) * np.float32(_PEAK / _WHITE))[..., None]
    if picture.color_primaries in (_BT2020, _UNTAGGED):
        light = (light.reshape(-1, 3) @ _BT2020_TO_BT709.T).reshape(light.shape)
    steps = np.sqrt(light.clip(0, _PEAK / _WHITE) * np.float32(4095**2 * _WHITE / _PEAK))
    shown: np.ndarray = _display().take(steps.astype(np.uint16))
    return (shown @ _BT709_LUMA + np.float32(0.5)).astype(np.uint8) if grey else shown


@cache
def _light(curve: int) -> np.ndarray:
    """Tabulate ITU-R BT.2100 for each 12-bit signal: PQ's light in units of white, or HLG's scene light from 0 to 1."""
    signal = np.linspace(0, 1, 4096)
    if curve == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    root = signal ** (1 / 78.84375)
    share = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return np.asarray(share * 10_000 / _WHITE, np.float32)


@cache
def _display() -> np.ndarray:
    """Tabulate the 8-bit signal for 4096 steps in the square root of light, which resolves the shadows finely."""
    light = np.linspace(0, 1, 4096) ** 2 * _PEAK / _WHITE
    over = (light - _KNEE).clip(0) / (1 - _KNEE)
    rolled = np.minimum(light, _KNEE) + (1 - _KNEE) * over * (1 + over / over[-1] ** 2) / (1 + over)  # Reinhard's curve
    return np.asarray(np.rint(255 * rolled ** (1 / 2.4)), np.uint8)
