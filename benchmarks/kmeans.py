"""K-means on two workers against scikit-learn and faiss, with their defaults, on two threads."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import hardist
from benchmarks.measure import Row, data_folder
from hardist.core.pool import batches
from hardist.engine.cluster import connect
from hardist.learning.codebook import nearest_words
from hardist.learning.kmeans import count_rows, kmeans


def measure(count: int = 200_000, words: int = 4000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        hardist.extract(data_folder() / "tvhi/clips.csv", method="stip", out=Path(name) / "out", quiet=True)
        features = hardist.open_features(Path(name) / "out", "stip")
        rows = np.concatenate([features[path]["descriptors"] for path in features])
    yield from compare(rows[np.random.default_rng(0).choice(len(rows), count, replace=False)], words)


def compare(rows: np.ndarray, words: int) -> Iterator[Row]:
    def timed(fit: Callable[[], np.ndarray]) -> tuple[float, float]:
        """The seconds that a fit takes, and the inertia of its centres by exact search."""
        start = time.perf_counter()
        centres = fit()
        return time.perf_counter() - start, nearest_words(rows, {"centres": centres})[1].sum(dtype=float)

    def with_faiss() -> np.ndarray:
        model = faiss.Kmeans(rows.shape[1], words, seed=0)
        model.train(floats)
        return model.centroids

    with connect(workers=2) as pool:
        blocks = pool.hold(np.copy, batches(rows, 12_500))
        count_rows(pool, blocks)  # As for the baselines, the rows are in place before the clock starts.
        ours, our_inertia = timed(lambda: kmeans(pool, blocks, words, seed=0)["centres"])
    floats = rows.astype(np.float32)
    baselines = {
        "faiss": with_faiss,
        "scikit-learn": lambda: KMeans(words, random_state=0).fit(floats).cluster_centers_,
    }
    for name, fit in baselines.items():
        with threadpool_limits(2):
            theirs, inertia = timed(fit)
        what = f"K-means, {len(rows):,} HOG3D descriptors into {words:,} words"
        yield Row(
            what, f"{ours:.1f} s; inertia {our_inertia / inertia - 1:+.2%}", f"{name}: {theirs:.0f} s", theirs / ours
        )
