"""Zernike moments and motion history beside baselines. No library finds the moments of a batch, so there is no peer."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder, processor_seconds
from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.methods.mhi.method import MhiHead, MhiInput
from hardist.methods.mhi.motion_history import SIZE
from hardist.methods.mhi.zernike import zernike_magnitudes, zernike_moments
from hardist.pipeline.reading import extract_features

SETS = "weizmann_silhouettes", "weizmann_colour", "kth_sample"


def measure() -> Iterator[Row]:
    cv2.setNumThreads(1)
    method = MhiInput(Settings())
    sets = {name: sorted((data_folder() / name).glob("*/*.*"))[:30] for name in SETS}
    with threadpool_limits(1):
        images = np.concatenate([_images(method, path) for path in sets[SETS[0]]])
        yield _zernike(images.astype(np.float32))
        for name, paths in sets.items():
            yield _extraction(name, method, paths)


def _zernike(images: np.ndarray, order: int = 12) -> Row:
    """Both sides take the whole batch, in single precision, with their polynomials made beforehand."""
    basis = zernike_moments(np.eye(SIZE * SIZE, dtype=np.float32).reshape(-1, SIZE, SIZE), order)
    ours = processor_seconds(lambda: zernike_magnitudes(images, order), 5) / len(images)
    plain = processor_seconds(lambda: np.abs(images.reshape(len(images), -1) @ basis), 5) / len(images)
    baseline = f"baseline, one complex matrix product: {plain * 1e6:.1f} µs"
    return Row(f"mhi: Zernike moments, for each of a batch of {len(images):,} images", f"{ours * 1e6:.1f} µs", baseline)


def _images(method: MhiInput, path: Path) -> np.ndarray:
    return extract_features(str(path), WHOLE, [method])[0][0]["images"]


def _extraction(name: str, method: MhiInput, paths: list[Path]) -> Row:
    def decode() -> int:
        return sum(frame.grey.size > 0 for path in paths for frame in method.source.read(str(path), WHOLE))

    head, frames, alone = MhiHead(method.settings), decode(), processor_seconds(decode, 3)
    ours = processor_seconds(lambda: [head.moments(_images(method, path), 12) for path in paths], 3)
    baseline = f"baseline, decoding to grey alone: {frames / alone:,.0f} frames/s"
    return Row(f"mhi: file to moments, {name}", f"{frames / ours:,.0f} frames/s", baseline)
