"""Finding each descriptor's nearest word.

A codebook is named arrays: `centres`, (words, d), and for large ones a sketch, which is the centres on their first
principal axes. The sketch gives each descriptor a shortlist at a fraction of the cost of a full search, and only the
shortlist is measured in full.
"""

import numpy as np

from hardist.core.arrays import Arrays
from hardist.core.compiled import compiled

SKETCH_SIZE = 80
"""Principal axes in a sketch."""

SHORTLIST = 8
"""Words that are measured in full for each descriptor."""

_LANES = 128
"""Only the best of every 128th word can be shortlisted. The best of all always is."""

_CHUNK = 256
"""Descriptors in one matrix product: enough to feed BLAS, and few enough for the result to stay in the cache."""


def worth_sketching(words: int, dimensions: int) -> bool:
    """Tell whether a shortlist costs clearly less than a full search."""
    return words * dimensions > 2 * (SKETCH_SIZE * (words + dimensions) + 4 * SHORTLIST * dimensions)


def sketch_suffices(rows: np.ndarray, codebook: Arrays) -> bool:
    """Tell whether the shortlists hold the nearest word for 90% of these rows. Whitened rows have no good sketch."""
    exact, _ = nearest_words(rows, {"centres": codebook["centres"]})
    return bool(np.mean(nearest_words(rows, codebook)[0] == exact) >= 0.9)


def sketched(centres: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> Arrays:
    """Make a codebook that is searched through a sketch on the (r, d) `axes`, centred on `mean`."""
    return {"centres": centres, "mean": mean, "axes": axes, "sketch": project(centres, mean, axes)}


def project(rows: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Project rows on the axes, giving (rows, r) float32."""
    projected = np.empty((len(rows), len(axes)), np.float32)
    for start in range(0, len(rows), _CHUNK):
        np.matmul(rows[start : start + _CHUNK].astype(np.float32), axes.T, out=projected[start : start + _CHUNK])
    return projected - axes @ mean


def nearest_words(rows: np.ndarray, codebook: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Find each of the (n, d) rows' nearest word, (n,) int32, and the squared distance to it, (n,) float32."""
    centres = np.ascontiguousarray(codebook["centres"], np.float32)
    through_sketch = "sketch" in codebook
    searched = codebook["sketch"] if through_sketch else centres
    half_norms = np.einsum("ij,ij->i", searched, searched) / 2
    words, distances = np.empty(len(rows), np.int32), np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        chunk = np.ascontiguousarray(rows[part], np.float32)
        products = (project(chunk, codebook["mean"], codebook["axes"]) if through_sketch else chunk) @ searched.T
        _rerank(chunk, centres, products, half_norms, SHORTLIST if through_sketch else 1, words[part], distances[part])
    return words, distances


@compiled
def _rerank(
    rows: np.ndarray,
    centres: np.ndarray,
    products: np.ndarray,
    half_norms: np.ndarray,
    length: int,
    words: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Shortlist the `length` words with the least `half_norms - products`, and take the nearest of them."""
    costs, listed = np.empty(_LANES, np.float32), np.empty(_LANES, np.int32)
    for i in range(len(rows)):
        _best_of_lanes(products[i], half_norms, costs, listed)
        _sort_first(costs, listed, length)
        distances[i], words[i] = np.inf, listed[0]
        for word in listed[:length]:
            total = np.float32(0)
            for k in range(rows.shape[1]):
                total += (rows[i, k] - centres[word, k]) ** 2
            if total < distances[i]:
                distances[i], words[i] = total, word


@compiled
def _best_of_lanes(products: np.ndarray, half_norms: np.ndarray, costs: np.ndarray, words: np.ndarray) -> None:
    """Deal the words into lanes and keep the cheapest of each, which unlike a selection can be vectorised."""
    for lane in range(_LANES):
        costs[lane], words[lane] = np.inf, 0
    for first in range(0, len(products), _LANES):
        for lane in range(min(_LANES, len(products) - first)):
            word = np.uint64(first + lane)
            cost = half_norms[word] - products[word]
            least = costs[lane]
            best_word = words[lane]
            words[lane] = np.int32(word) if cost < least else best_word
            costs[lane] = cost if cost < least else least


@compiled
def _sort_first(costs: np.ndarray, words: np.ndarray, length: int) -> None:
    """Bring the `length` cheapest words to the front."""
    for lane in range(1, _LANES):
        cost = costs[lane]
        word = words[lane]
        place = min(lane, length)
        while place and costs[place - 1] > cost:
            costs[place], words[place] = costs[place - 1], words[place - 1]
            place -= 1
        costs[place], words[place] = cost, word
