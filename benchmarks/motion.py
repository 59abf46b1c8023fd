"""`motion` from file to stored features, beside decoding as a baseline, and its mixture against scikit-learn's.

No library that can be installed beside hardist finds dense trajectories, so extraction has no peer.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder, jhmdb_clips, processor_seconds
from hardist.core.clips import WHOLE
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.learning.mixture import fit_mixture, moments
from hardist.learning.pca import principal_components
from hardist.methods.motion.method import MotionInput
from hardist.methods.motion.tubes import channel
from hardist.pipeline.reading import extract_features
from hardist.store.features import write_features

STARTS = ("kmeans", "k-means++", "random_from_data")
"""scikit-learn's ways to start a mixture. The peer is the fastest whose log likelihood comes within `NEAR` of ours."""
NEAR = 0.1


def measure() -> Iterator[Row]:
    cv2.setNumThreads(1)
    sets = {"JHMDB": jhmdb_clips()[::12], "UCF11": sorted(data_folder().glob("ucf11/*/*.mp4"))[::12]}
    with threadpool_limits(1):
        method = MotionInput(Settings())
        descriptors = [extract_features(str(path), WHOLE, [method])[0][0]["descriptors"] for path in sets["JHMDB"]]
        for name, paths in sets.items():
            yield _extraction(name, method, [str(path) for path in paths])
        yield _mixture(channel(np.concatenate(descriptors), "mbhx"))


def _extraction(name: str, method: MotionInput, paths: list[str]) -> Row:
    def decode() -> int:
        return sum(1 for path in paths for _ in method.source.read(path, WHOLE))

    with tempfile.TemporaryDirectory() as folder:

        def extract() -> None:
            for number, path in enumerate(paths):
                write_features(f"{folder}/{number}.zip", extract_features(path, WHOLE, [method])[0][0])

        frames, alone, ours = decode(), processor_seconds(decode), processor_seconds(extract)
        stored = sum(file.stat().st_size for file in Path(folder).iterdir()) / (frames / method.source.fps)
    return Row(
        f"`motion` extraction on one core, {name}",
        f"{frames / ours:,.0f} frames/s; {stored / 1e3:.0f} kB for a second of video",
        f"baseline, decoding alone: {frames / alone:,.0f} frames/s",
    )


def _mixture(descriptors: np.ndarray, components: int = 96) -> Row:
    mean, axes, variances = principal_components(Pool(), [descriptors], 40)
    rows, fitted = (descriptors - mean) @ axes.T / np.sqrt(variances), []
    ours = processor_seconds(lambda: fitted.append(fit_mixture(Pool(), [rows], components, seed=0)), 2)
    likelihood = moments(rows, fitted[0])[3] / len(rows)
    trials = [_with_scikit_learn(rows, components, start) for start in STARTS]
    theirs, reached, start = min(trials, key=lambda trial: (max(likelihood - NEAR - trial[1], 0), trial[0]))
    return Row(
        f"A mixture of {components} Gaussians on {len(rows):,} descriptors",
        f"{ours:.2f} s, log likelihood {likelihood:.2f}",
        f"scikit-learn from `{start}`: {theirs:.2f} s, {reached:.2f}",
        theirs / ours,
    )


def _with_scikit_learn(rows: np.ndarray, components: int, start: str) -> tuple[float, float, str]:
    model = GaussianMixture(components, covariance_type="diag", tol=0.01, init_params=start, random_state=0)
    return processor_seconds(lambda: model.fit(rows)), model.score(rows), start
