"""The pictures of a stretch of video that a pretrained network should see."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np

from hardist.methods.embed.exposure import lift_exposure
from hardist.vision.footage import brighten, is_cut, picture_box


def shot_samples(
    pictures: Sequence[np.ndarray], *, count: int, shortest: int, low_light: bool = True
) -> Iterator[tuple[int, int, list[np.ndarray]]]:
    """Split (H, W, 3) uint8 pictures into shots. Yield each one's start, its end and `count` evenly spaced pictures.

    They come without black bars, and brightened if they are dark. Shots of fewer than `shortest` pictures are passed
    over, unless there is no other; then the stretch is taken as one shot. `low_light` adds `lift_exposure`.
    """
    greys = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in pictures]
    # Without lifting the exposure, the dark margins of a night scene would be taken for black bars.
    greys = lift_exposure(greys) if low_light else greys
    box = picture_box(greys)
    inside = brighten([grey[box] for grey in greys])
    cuts = [number for number, pair in enumerate(pairwise(inside), start=1) if is_cut(*pair)]
    shots = [(start, end) for start, end in pairwise([0, *cuts, len(pictures)]) if end - start >= shortest]
    for start, end in shots or [(0, len(pictures))]:
        chosen = start + (2 * np.arange(count) + 1) * (end - start) // (2 * count)
        shown = [pictures[number][box] for number in chosen.tolist()]
        yield start, end, brighten(lift_exposure(shown) if low_light else shown)


def squeezed(pictures: Sequence[np.ndarray], *, most: float) -> list[np.ndarray]:
    """Shrink the pictures' long side towards the short one, by a factor of up to `most`.

    A network's centre crop then keeps more of their sides. Much more than 4 / 3 distorts people beyond what
    networks are shown in training.
    """
    shape = pictures[0].shape[:2]
    height, width = (max(round(side / most), min(shape)) for side in shape)
    return [cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA) for picture in pictures]
