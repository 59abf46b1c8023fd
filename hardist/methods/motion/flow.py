"""Dense optical flow, and the part of it that the camera causes."""

from functools import lru_cache

import cv2
import numpy as np

SMALLEST = 32
"""The shortest side, in pixels, of a picture whose flow can be found."""

_SAMPLES = np.s_[3::6, 3::6]
_NEIGHBOURS = np.ones((7, 7), np.uint8)


def dense_flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(H, W, 2) float32: how far right and down each pixel of an (H, W) uint8 picture moves.

    The method is dense inverse search (Kroeger et al. 2016), without its variational refinement.
    """
    search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(8)
    return search.calc(np.ascontiguousarray(before), np.ascontiguousarray(after), None)


def camera_flow(flow: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """The (H, W, 2) flow of the pan, zoom and roll that most of the textured part of `picture` agrees on.

    It is zero where too little of the picture bears witness. So a figure before a blank wall, which is then all
    the texture that there is, keeps its own motion.
    """
    pixels = _pixels(*picture.shape)
    textured = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _NEIGHBOURS)[_SAMPLES] > 6
    enough = textured.size / 4
    if textured.sum() < enough:
        return np.zeros_like(flow)
    source = pixels[_SAMPLES][textured]
    similarity, agree = cv2.estimateAffinePartial2D(
        source, source + flow[_SAMPLES][textured], ransacReprojThreshold=0.3, maxIters=50, refineIters=2
    )
    if similarity is None or agree.sum() < enough / 2:
        return np.zeros_like(flow)
    return cv2.transform(pixels, similarity - np.eye(2, 3))


@lru_cache(maxsize=8)
def _pixels(height: int, width: int) -> np.ndarray:
    """(H, W, 2): each pixel's own x and y."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
