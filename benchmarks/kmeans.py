"""K-means against scikit-learn and faiss at equal inertia, in processor time on one thread.

The peers start from random rows, which is their fastest start, and are given the principal axes that hardist uses.
Each is timed after a few steps and after many, against the fewest sweeps with which hardist does at least as well.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import faiss
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, jhmdb_clips
from hardist.core.clips import WHOLE
from hardist.core.pool import Pool, batches
from hardist.core.settings import Settings
from hardist.learning.codebook import SKETCH_SIZE, nearest_words, project
from hardist.learning.hartigan import sums_by_word
from hardist.learning.kmeans import kmeans
from hardist.learning.pca import principal_components
from hardist.methods.stip.method import StipInput
from hardist.pipeline.reading import extract_features

STEPS = (5, 20)
SWEEPS = (1, 2, 3, 20)


class Trial(NamedTuple):
    seconds: float
    inertia: float


def measure(count: int = 200_000, words: int = 4000) -> Iterator[Row]:
    method = StipInput(Settings())
    rows = np.concatenate([extract_features(str(path), WHOLE, [method])[0][0]["descriptors"] for path in jhmdb_clips()])
    yield from compare(np.random.default_rng(0).permutation(rows)[:count], words)


def compare(rows: np.ndarray, words: int) -> Iterator[Row]:
    def trial(fit: Callable[[np.ndarray, int, int], np.ndarray], steps: int) -> Trial:
        """The inertia is that of every tenth row, whole, by exact search."""
        start = time.process_time()
        centres = fit(rows, words, steps)
        seconds = time.process_time() - start
        return Trial(seconds, nearest_words(rows[::10], {"centres": centres})[1].sum(dtype=float))

    peers = {
        "scikit-learn on the axes": partial(_on_axes, _scikit_learn),
        "faiss on the axes": partial(_on_axes, partial(_faiss, faiss.Kmeans)),
        "faiss's SuperKMeans on the axes": partial(_on_axes, partial(_faiss, faiss.SuperKmeans)),
        "faiss's SuperKMeans on whole rows": _super_kmeans,
    }
    what = f"K-means, {len(rows):,} HOG3D descriptors into {words:,} words"
    with threadpool_limits(1):
        _hardist(rows[:4000], 500, 1)  # Loads the compiled loops.
        ours = [trial(_hardist, sweeps) for sweeps in SWEEPS]
        yield Row(f"{what}, by default", f"{ours[-1].seconds:.1f} s")
        for name, fit in peers.items():
            for steps in STEPS:
                theirs = trial(fit, steps)
                equal = next((own for own in ours if own.inertia <= theirs.inertia), ours[-1])
                yield Row(
                    what,
                    f"{equal.seconds:.1f} s; inertia {equal.inertia / theirs.inertia - 1:+.1%}",
                    f"{name}, {steps} steps: {theirs.seconds:.1f} s",
                    theirs.seconds / equal.seconds,
                )


def _hardist(rows: np.ndarray, words: int, steps: int) -> np.ndarray:
    return kmeans(Pool(), batches(rows, 12_500), words, seed=0, steps=steps)["centres"]


def _on_axes(
    cluster: Callable[[np.ndarray, int, int], np.ndarray], rows: np.ndarray, words: int, steps: int
) -> np.ndarray:
    """The means of the whole rows, in the clusters that a peer finds on their first principal axes."""
    mean, axes, _ = principal_components(Pool(), [rows[:10_000]], SKETCH_SIZE)
    labels = cluster(project(rows, mean, axes), words, steps)
    return sums_by_word(rows, labels, words) / np.bincount(labels, minlength=words).clip(min=1)[:, None]


# These two end by assigning the rows once more, which with the means of whole rows makes their last step.


def _scikit_learn(rows: np.ndarray, words: int, steps: int) -> np.ndarray:
    return KMeans(words, init="random", n_init=1, max_iter=steps - 1, random_state=0, copy_x=False).fit(rows).labels_


def _faiss(kind: type, rows: np.ndarray, words: int, steps: int) -> np.ndarray:
    model = kind(rows.shape[1], words, niter=steps - 1, seed=0)
    model.train(rows)
    return model.assign(rows)[1]


def _super_kmeans(rows: np.ndarray, words: int, steps: int) -> np.ndarray:
    model = faiss.SuperKmeans(rows.shape[1], words, niter=steps, seed=0)
    model.train(rows.astype(np.float32))
    return model.centroids
