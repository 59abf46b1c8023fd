"""Zernike moments against mahotas, and motion history against decoding alone."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from mahotas.features import zernike_moments
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, data_folder, seconds
from hardist.core.clips import WHOLE
from hardist.core.settings import Settings
from hardist.methods.mhi.method import MhiInput
from hardist.methods.mhi.motion_history import SIZE
from hardist.methods.mhi.zernike import zernike_magnitudes
from hardist.pipeline.reading import extract_features

SETS = "weizmann_silhouettes", "weizmann_colour", "kth_sample"


def measure() -> Iterator[Row]:
    cv2.setNumThreads(1)
    method = MhiInput(Settings())
    sets = {name: sorted((data_folder() / name).glob("*/*.*"))[:30] for name in SETS}
    with threadpool_limits(1):
        images = np.concatenate([_images(method, path) for path in sets[SETS[0]]])
        ours = seconds(lambda: zernike_magnitudes(images, 12), 5) / len(images)
        theirs = seconds(lambda: [zernike_moments(image, SIZE / 2, 12) for image in images[:100]], 3) / 100
        yield Row(
            "mhi: Zernike moments of an image", f"{ours * 1e6:.1f} µs", f"mahotas: {theirs * 1e6:.0f} µs", theirs / ours
        )
        for name, paths in sets.items():
            yield _extraction(name, method, paths)


def _images(method: MhiInput, path: Path) -> np.ndarray:
    return extract_features(str(path), WHOLE, [method])[0][0]["images"]


def _extraction(name: str, method: MhiInput, paths: list[Path]) -> Row:
    def decode() -> int:
        return sum(frame.grey.size > 0 for path in paths for frame in method.source.read(str(path), WHOLE))

    frames, alone = decode(), seconds(decode, 3)
    ours = seconds(lambda: [method.moments(_images(method, path), 12) for path in paths], 3)
    baseline = f"decoding to grey alone: {frames / alone:,.0f} frames/s"
    return Row(f"mhi: file to moments, {name}", f"{frames / ours:,.0f} frames/s", baseline, alone / ours)
