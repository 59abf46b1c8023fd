"""The chi-squared kernel against scikit-learn's, on one core and in float32."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics.pairwise import chi2_kernel

from benchmarks.measure import Row, processor_seconds
from hardist.learning.kernels import chi_squared_kernel


def measure(clips: int = 500, words: int = 4000) -> Iterator[Row]:
    """Two different sets of histograms, so that nothing is gained from symmetry."""
    counts = np.random.default_rng(0).poisson(0.5, (2, clips, words)).astype(np.float32)
    a, b = counts / counts.sum(axis=2, keepdims=True)
    ours = processor_seconds(lambda: chi_squared_kernel(a, b, scale=0.5), repeats=3)
    theirs = processor_seconds(lambda: chi2_kernel(a, b))
    what = f"chi-squared kernel, {clips} x {clips} histograms of {words:,} words"
    yield Row(what, f"{ours:.3f} s", f"scikit-learn: {theirs:.2f} s", theirs / ours)
