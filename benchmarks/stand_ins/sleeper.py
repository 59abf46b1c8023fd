"""A method that asks of the cluster what `stip` does, but sleeps for the measured time in place of each computation.

The folder that STAND_IN names holds the `Timing`, and a log of all the sleeps. Features and vectors are tiny; only the
messages of K-means have their true size.
"""

import os
import pickle
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import hardist
from hardist.core.arrays import Arrays
from hardist.core.pool import Pool
from hardist.learning import kernel_choice, kernel_svm
from hardist.methods.base import Training
from hardist.methods.kernel import KernelHead, SvmSettings
from hardist.methods.sampling import sample_rows
from hardist.methods.video_input import VideoInput
from hardist.readers.video import VideoSettings

_SAMPLE, _KERNEL_OPTIONS, _WIDTH = 250_000, 6, 8


@cache
def timing() -> Any:
    """A `Timing`, stored as plain values so that workers need not import what it measured."""
    return pickle.loads(Path(os.environ["STAND_IN"], "timing").read_bytes())


def work(seconds: float) -> None:
    started = time.time()
    time.sleep(seconds)
    with open(Path(os.environ["STAND_IN"], "slept"), "a") as log:
        log.write(f"{started} {seconds}\n")


class _Extractor:
    def push(self, frame: object) -> None:
        pass

    def finish(self) -> Arrays:
        work(timing().extract)
        return {"time": np.arange(256), "descriptors": np.random.default_rng().integers(0, 255, (256, 1), np.uint8)}


@hardist.register
class Sleeper(VideoInput, KernelHead):
    name = "sleeper"
    sections = (VideoSettings, SvmSettings)

    def extractor(self) -> _Extractor:
        return _Extractor()

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "sleeper", {"version": 1}

    def fit_encoder(self, pool: Pool, train: Training) -> Arrays:
        blocks = sample_rows(pool, train.clips, _draw, _SAMPLE, 0)
        for seconds, sent, returned in timing().kmeans:
            items = list(zip(blocks * len(seconds), seconds, strict=False))
            pool.map(_step, items, pool.share(bytes(sent)) if sent > 10_000 else b"", returned)
        return {"centres": np.zeros(1)}

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        work(timing().load + timing().encode)
        return described["descriptors"][:_WIDTH, 0].astype(np.float32) / 255

    def kernel_options(self) -> Sequence[int]:
        return range(_KERNEL_OPTIONS)

    def fit_kernel(self, vectors: np.ndarray, targets: np.ndarray, option: int) -> Arrays:
        work(timing().fit_kernel * len(vectors))
        return {"differs": vectors.sum(axis=0) + option}

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        work(timing().kernel * len(a) * len(b) / (2 if a is b else 1))
        return a @ b.T


def replace_svms() -> None:
    def fit(gram: np.ndarray, targets: np.ndarray, cs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        work(timing().svm * gram.size * targets.shape[1] * len(cs))
        return np.tile(targets - targets.mean(axis=0), (len(cs), 1, 1)), np.zeros((len(cs), targets.shape[1]))

    kernel_choice.fit_one_against_rest = kernel_svm.fit_one_against_rest = fit


def _draw(arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
    work(timing().load)
    return np.zeros((count, 1), np.uint8)


def _step(item: tuple[np.ndarray, float], sent: bytes, returned: int) -> bytes:
    work(item[1])
    return bytes(returned)


if __name__ == "__main__":
    import benchmarks.stand_ins.sleeper  # noqa: F401 - registers the method under a name that workers can import
    from hardist.cli import main

    main()
