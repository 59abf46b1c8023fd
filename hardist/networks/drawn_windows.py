"""Generated video with the statistics of photographs, to calibrate and check a network without anybody's clips.

The pictures are "dead leaves": opaque shapes that hide one another, with sizes that obey a power law.
"""

import cv2
import numpy as np

_LEAVES = 500


def drawn_window(seed: int, *, frames: int, height: int, width: int) -> np.ndarray:
    """Draw a panning view of a scene with one moving object, as (frames, height, width, 3) uint8, from a seed."""
    random = np.random.default_rng(seed)
    side = 3 * max(height, width) // 2
    scene, figure = _scene(random, side), _scene(random, side)
    pan, walk = random.uniform(0, (side - height, side - width), size=(2, 2, 2)) / frames
    axes = int(width * random.uniform(0.05, 0.25)), int(height * random.uniform(0.2, 0.5))
    window = []
    for number in range(frames):
        top, left = (pan[0] * (frames - number) + pan[1] * number).astype(int)
        down, across = (walk[0] * (frames - number) + walk[1] * number).astype(int)
        mask = np.zeros((height, width), np.uint8)
        cv2.ellipse(mask, (width // 4 + int(across), height // 4 + int(down)), axes, 3 * number, 0, 360, 1, -1)
        view = scene[top : top + height, left : left + width]
        window.append(np.where(mask[..., None], figure[:height, :width], view))
    return np.stack(window)


def _scene(random: np.random.Generator, side: int) -> np.ndarray:
    """Draw a (side, side, 3) uint8 scene with a random palette, clutter, shading, focus and grain."""
    tint = random.normal(0, 15, 3)
    saturation = random.uniform(5, 50)
    brightness = random.uniform(50, 190)
    contrast = random.uniform(30, 90)
    picture = np.full((side, side, 3), brightness, np.float32)
    count = int(_LEAVES ** random.uniform(0.4, 1.15))
    for radius in side / 2 / np.sqrt(np.arange(1, count + 1)):
        colour = (random.normal(brightness, contrast) + tint + random.normal(0, saturation, 3)).tolist()
        centre = random.uniform(0, side, 2)
        sides = 2 * radius * np.exp(random.normal(0, 0.7, 2))
        box = centre.tolist(), sides.tolist(), random.choice([0, random.uniform(0, 180)])
        if random.random() < 0.5:
            cv2.ellipse(picture, box, colour, -1)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), colour)
    for cells in 4, 16, 64:
        shading = random.normal(0, random.uniform(0, 50) / cells**0.4, (cells, cells)).astype(np.float32)
        picture += cv2.resize(shading, (side, side), interpolation=cv2.INTER_CUBIC)[..., None]
    picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 2))
    return (picture + random.normal(0, random.uniform(0, 4), picture.shape)).clip(0, 255).astype(np.uint8)
