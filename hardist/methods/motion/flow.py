"""Dense optical flow, and the part of it that the camera causes."""

from functools import lru_cache

import cv2
import numpy as np

from hardist.core.compiled import compiled

SMALLEST = 32
"""The shortest side, in pixels, of a picture whose flow can be found."""

_NEIGHBOURS = np.ones((7, 7), np.uint8)
_WINDOW = (5, 5)
"""The pixels that are taken to move as one in a step of Lucas and Kanade's method."""
_PRIOR = np.float32(4)
"""The squared gradient, in grey levels a pixel, at which that step counts as much as the flow that it starts from."""


def dense_flow(before: np.ndarray, after: np.ndarray, *, full_search: bool = False) -> np.ndarray:
    """Compute dense optical flow: how far right and down each pixel of a picture moves.

    Dense inverse search (Kroeger et al. 2016) finds the flow at half size, and a step of Lucas and Kanade's method
    adds the detail.

    Parameters
    ----------
    before, after
        (H, W) uint8 pictures, at least `SMALLEST` pixels a side.
    full_search
        Search at full size instead, which takes longer.

    Returns
    -------
    (H, W, 2) float32.

    Examples
    --------
    >>> picture = cv2.blur(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8), (5, 5))
    >>> round(float(dense_flow(picture, np.roll(picture, 2, axis=1))[32, 32, 0]))
    2
    """
    search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0 if full_search else 1)
    search.setGradientDescentIterations(8)
    flow = search.calc(np.ascontiguousarray(before), np.ascontiguousarray(after), None)
    return flow if full_search else _refined(flow, _detail(before), _detail(after))


def camera_flow(flow: np.ndarray, picture: np.ndarray, *, spacing: int = 9) -> np.ndarray:
    """Estimate the camera's (H, W, 2) flow: the pan, zoom and roll that most of the texture in `picture` agrees on.

    It is fitted by RANSAC to points `spacing` pixels apart, and is zero if too few of them support it. So a figure
    before a blank wall, which is then all the texture that there is, keeps its own motion.
    """
    pixels = _pixels(*picture.shape)
    samples = np.s_[spacing // 2 :: spacing, spacing // 2 :: spacing]
    textured = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _NEIGHBOURS)[samples] > 6
    enough = textured.size / 4
    if textured.sum() < enough:
        return np.zeros_like(flow)
    source = pixels[samples][textured]
    similarity, agree = cv2.estimateAffinePartial2D(
        source, source + flow[samples][textured], ransacReprojThreshold=0.3, maxIters=50, refineIters=2
    )
    if similarity is None or agree.sum() < enough / 2:
        return np.zeros_like(flow)
    return cv2.transform(pixels, similarity - np.eye(2, 3))


def _detail(picture: np.ndarray) -> np.ndarray:
    """Subtract the local mean from a picture, so that a change of light is not taken for motion."""
    return picture - cv2.boxFilter(picture, cv2.CV_32F, (9, 9))


def _refined(flow: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    warped = cv2.remap(after, _pixels(*before.shape) + flow, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    across, down = (cv2.Sobel(before, -1, *order, scale=1 / 8) for order in [(1, 0), (0, 1)])
    target = before - warped + across * flow[..., 0] + down * flow[..., 1]
    products = across * across, across * down, down * down, across * target, down * target
    xx, xy, yy, xt, yt = (cv2.blur(product, _WINDOW) for product in products)
    _solve(xx, xy, yy, xt, yt, flow)
    return flow


@compiled
def _solve(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray, xt: np.ndarray, yt: np.ndarray, flow: np.ndarray) -> None:
    """Replace each pixel's flow by the solution of its window's normal equations, drawn towards the flow as it is."""
    for i in range(len(flow)):
        pairs = flow[i].ravel()
        for j in range(flow.shape[1]):
            a, b, c = xx[i, j] + _PRIOR, xy[i, j], yy[i, j] + _PRIOR
            p, q = xt[i, j] + _PRIOR * pairs[2 * j], yt[i, j] + _PRIOR * pairs[2 * j + 1]
            pairs[2 * j], pairs[2 * j + 1] = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)


@lru_cache(maxsize=8)
def _pixels(height: int, width: int) -> np.ndarray:
    """Return each pixel's x and y, as (H, W, 2)."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
