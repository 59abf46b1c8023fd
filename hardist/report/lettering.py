"""Text on pictures, in any script for which this machine has a font. OpenCV's own lettering is ASCII only."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_LONGEST = 40


@lru_cache(maxsize=512)
def tag(text: str, height: int, background: Sequence[int], ink: Sequence[int] = (255, 255, 255)) -> np.ndarray:
    """Draw one line of text on a plain ground, as (height, width, 3) uint8 RGB."""
    text = " ".join(text.split())
    text = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
    font = _font(_font_file(frozenset(c for c in text if not c.isascii())), height * 2 // 3)
    margin = height // 3
    image = Image.new("RGB", (round(font.getlength(text)) + 2 * margin, height), tuple(background))
    ImageDraw.Draw(image).text((margin, height / 2), text, tuple(ink), font, anchor="lm")
    return np.asarray(image)


def paste(image: np.ndarray, patch: np.ndarray, left: float, top: float) -> None:
    """Put a patch on an image, moved as far as needed to lie inside it."""
    patch = patch[: image.shape[0], : image.shape[1]]
    height, width = patch.shape[:2]
    x, y = int(np.clip(left, 0, image.shape[1] - width)), int(np.clip(top, 0, image.shape[0] - height))
    image[y : y + height, x : x + width] = patch


@lru_cache(maxsize=16)
def _font(file: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, size)


@lru_cache(maxsize=512)
def _font_file(characters: frozenset[str]) -> str:
    """Choose matplotlib's own font, unless it lacks some of the characters and another font has them all."""
    from matplotlib import font_manager

    usual = str(font_manager.findfont("DejaVu Sans"))
    # The "Last Resort" font claims every character, and draws a box for each.
    others = sorted(font.fname for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name)
    complete = (f for f in [usual, *others] if all(font_manager.get_font(f).get_char_index(ord(c)) for c in characters))
    return next(complete, usual)
