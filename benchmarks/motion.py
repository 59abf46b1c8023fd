"""`motion` from file to stored features against the plain SciPy detector, and its mixture against scikit-learn's."""

import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder, seconds
from hardist.core.clips import WHOLE
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.learning.mixture import fit_mixture, moments
from hardist.learning.pca import principal_components
from hardist.methods.motion.method import MotionInput
from hardist.methods.motion.tubes import channel
from hardist.pipeline.reading import extract_features
from hardist.readers.video import VideoSettings, read_video
from hardist.store.features import write_features
from tests.plain_harris import plain_points


def measure(count: int = 30) -> Iterator[Row]:
    cv2.setNumThreads(1)
    method, descriptors = MotionInput(Settings()), []
    paths = [str(path) for path in sorted(data_folder().glob("tvhi/clips/*"))[:: 300 // count]]
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:

        def extract(path: str) -> None:
            ((arrays, _),) = extract_features(path, WHOLE, [method])
            write_features(str(Path(folder, "features.zip")), arrays)
            descriptors.append(arrays["descriptors"][::4])

        extract(paths[0])
        pixels = sum(frame.grey.size for path in paths for frame in method.source.read(path, WHOLE))
        ours = pixels / seconds(lambda: [extract(path) for path in paths]) / 1e6
        sample = np.stack([frame.grey for frame in islice(read_video(paths[0], VideoSettings(short_side=0)), 40)])
        plain = sample.size / seconds(lambda: plain_points(sample)) / 1e6
        baseline = f"SciPy detector: {plain:.2f} megapixels/s"
        yield Row("`motion` extraction on one core, TVHI", f"{ours:.0f} megapixels/s", baseline, ours / plain)
        yield _mixture(channel(np.concatenate(descriptors), "mbhx"))


def _mixture(descriptors: np.ndarray, components: int = 96) -> Row:
    mean, axes, variances = principal_components(Pool(), [descriptors], 40)
    rows, fitted = (descriptors - mean) @ axes.T / np.sqrt(variances), []
    ours = seconds(lambda: fitted.append(fit_mixture(Pool(), [rows], components, seed=0)), 2)
    reference = GaussianMixture(components, covariance_type="diag", tol=0.01, random_state=0)
    theirs = seconds(lambda: reference.fit(rows))
    return Row(
        f"A mixture of {components} Gaussians on {len(rows):,} descriptors",
        f"{ours:.2f} s, log likelihood {moments(rows, fitted[0])[3] / len(rows):.2f}",
        f"scikit-learn: {theirs:.2f} s, {reference.score(rows):.2f}",
        theirs / ours,
    )
