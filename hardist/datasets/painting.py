"""Pictures of the articulated figure, in a room or outdoors. Images are (height, width, 3) uint8 RGB."""

import colorsys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

Colour = tuple[float, ...]

_SKINS = ((244, 206, 178), (224, 172, 132), (178, 122, 84), (122, 80, 54))
_HAIRS = ((44, 34, 30), (96, 62, 38), (188, 146, 76), (150, 150, 156))
_SHIFT = 4
"""OpenCV takes coordinates with this many binary places, which lets slow limbs glide between pixels."""


@dataclass(frozen=True)
class Outfit:
    skin: Colour
    hair: Colour
    shirt: Colour
    trousers: Colour

    @classmethod
    def random(cls, random: np.random.Generator) -> Self:
        shirt = _colour(random.random(), random.uniform(0.6, 0.8), random.uniform(0.65, 0.85))
        trousers = _colour(random.uniform(0.55, 0.7), random.uniform(0.2, 0.55), random.uniform(0.25, 0.45))
        return cls(_SKINS[random.integers(len(_SKINS))], _HAIRS[random.integers(len(_HAIRS))], shirt, trousers)


def film(
    joints: np.ndarray, outfit: Outfit, size: tuple[int, int], random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Render (frames, 15, 3) joints as seen by a fixed camera at a random place and distance."""
    width, height = size
    scenery = _scenery(width, height, random)
    scale = min(width, height) * random.uniform(0.31, 0.39)  # pixels a metre
    origin = np.array([width * random.uniform(0.38, 0.62), height * random.uniform(0.87, 0.92)])
    # The camera looks down a little, so that what is nearer lies lower.
    for pose, points in zip(joints, origin + scale * joints @ [[1, 0], [0, -1], [0, 0.12]], strict=True):
        image = scenery.copy()
        floor = _shade(tuple(scenery[-1, 0].tolist()), 0.82)
        _ellipse(image, np.array([points[2, 0], origin[1] + 0.03 * scale]), scale * np.array([0.42, 0.08]), floor)
        _figure(image, pose, points, outfit, scale)
        yield image


def _figure(image: np.ndarray, pose: np.ndarray, points: np.ndarray, outfit: Outfit, scale: float) -> None:
    """Paint from the far side to the near one."""
    ahead = np.array([np.sign(pose[12, 2] - pose[9, 2]), 0]) * scale  # a metre in the direction that it faces

    def stroke(a: np.ndarray, b: np.ndarray, metres: float, colour: Colour) -> None:
        cv2.line(image, _fixed(a), _fixed(b), colour, max(1, round(metres * scale - 1)), cv2.LINE_AA, _SHIFT)

    def arm(first: int, light: float) -> None:
        shoulder, elbow, wrist = points[first : first + 3]
        stroke(shoulder, elbow, 0.1, _shade(outfit.shirt, 0.88 * light))
        stroke(elbow, wrist, 0.07, _shade(outfit.skin, light))
        _ellipse(image, wrist, np.full(2, 0.045 * scale), _shade(outfit.skin, light))

    def leg(first: int, light: float) -> None:
        hip, knee, ankle = points[first : first + 3]
        stroke(hip, knee, 0.15, _shade(outfit.trousers, light))
        stroke(knee, ankle, 0.11, _shade(outfit.trousers, light))
        stroke(ankle, ankle + 0.1 * ahead, 0.08, _shade((250, 250, 250), light))

    far, near = (0, 3) if pose[3, 2] < pose[6, 2] else (3, 0)
    arm(3 + far, 0.85)
    leg(9 + far, 0.8)
    leg(9 + near, 1)
    stroke(points[0], points[1], 0.08, _shade(outfit.skin, 0.88))
    trunk = np.array([_fixed(point + 0.12 * (points[2] - point)) for point in points[[3, 6, 12, 9]]], dtype=np.int32)
    cv2.fillConvexPoly(image, trunk, outfit.shirt, cv2.LINE_AA, _SHIFT)
    cv2.polylines(image, [trunk], True, outfit.shirt, max(1, round(0.12 * scale)), cv2.LINE_AA, _SHIFT)
    _ellipse(image, points[0] - 0.02 * ahead - [0, 0.025 * scale], scale * np.array([0.11, 0.11]), outfit.hair)
    _ellipse(image, points[0] + 0.02 * ahead + [0, 0.015 * scale], scale * np.array([0.085, 0.1]), outfit.skin)
    arm(3 + near, 1)


def _scenery(width: int, height: int, random: np.random.Generator) -> np.ndarray:
    outdoors = random.random() < 0.5
    size = np.array([width, height])
    hue = random.uniform(0.54, 0.6) if outdoors else random.random()
    top, bottom = _colour(hue, 0.38 if outdoors else 0.16, 0.92), _colour(hue, 0.08, 0.98)
    image = np.linspace(top, bottom, height).astype(np.uint8)[:, None].repeat(width, axis=1)
    horizon = random.uniform(0.66, 0.74)
    if outdoors:
        ground = _colour(random.uniform(0.2, 0.3), random.uniform(0.35, 0.45), 0.76)
        for x, y in random.uniform([0, 0.08], [1, 0.3], (3, 2)):
            _ellipse(image, size * [x, y], size * [0.1, 0.03], (252, 252, 254))
            _ellipse(image, size * [x + 0.02, y - 0.03], size * [0.05, 0.035], (252, 252, 254))
        for x, rise in random.uniform([0, 0.08], [1, 0.22], (4, 2)):
            _ellipse(image, size * [x, horizon], size * [0.35, rise], _colour(0.38, 0.2, random.uniform(0.72, 0.84)))
    else:
        ground = _colour(random.uniform(0.07, 0.11), random.uniform(0.2, 0.4), 0.82)
        for x in (random.uniform(0.05, 0.15), random.uniform(0.66, 0.76)):
            corners = size * np.array([[x, 0.14], random.uniform([x + 0.14, 0.32], [x + 0.2, 0.48])])
            box = [tuple(corner) for corner in corners.astype(int).tolist()]
            cv2.rectangle(image, *box, _colour(random.random(), 0.22, 0.88), cv2.FILLED)
            cv2.rectangle(image, *box, (255, 255, 255), max(1, height // 70))
    image[round(horizon * height) :] = ground
    return image


def _ellipse(image: np.ndarray, centre: np.ndarray, radii: np.ndarray, colour: Colour) -> None:
    cv2.ellipse(image, _fixed(centre), _fixed(radii), 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _fixed(point: np.ndarray) -> tuple[int, int]:
    x, y = point.tolist()
    return round(x * 2**_SHIFT), round(y * 2**_SHIFT)


def _colour(hue: float, saturation: float, value: float) -> Colour:
    return _shade(colorsys.hsv_to_rgb(hue, saturation, value), 255)


def _shade(colour: Colour, light: float) -> Colour:
    return tuple(light * channel for channel in colour)
