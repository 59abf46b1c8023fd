"""Regular and Hu moments of square images: the baselines beside which Zernike moments are judged."""

import cv2
import numpy as np

from hardist.methods.mhi.zernike import disc


def regular_moments(images: np.ndarray, count: int) -> np.ndarray:
    """Compute the first `count` moments m_pq of (n, size, size) images, as (n, count).

    They start at order p + q = 2, and x and y run from -1 to 1.
    """
    size = images.shape[-1]
    p, q = np.array([(order - q, q) for order in range(2, count + 2) for q in range(order + 1)][:count]).T
    powers = np.vander(disc(size)[0].real, (p + q).max() + 1, increasing=True) * 2 / size
    return (powers.T @ images @ powers)[:, q, p].astype(np.float32)


def hu_moments(images: np.ndarray) -> np.ndarray:
    """Compute Hu's (n, 7) invariants. Each is a polynomial in the moments, so the root of its degree is taken."""
    invariants = np.array([cv2.HuMoments(cv2.moments(image)) for image in images]).reshape(-1, 7)
    return (np.sign(invariants) * np.abs(invariants) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))).astype(np.float32)
