"""The default method with its own tasks, in which each computation is a sleep of a multiple of its measured time.

The folder that STAND_IN names holds the `Timing`, the multiple, and a log of all the sleeps. Features and vectors are
tiny. Run as a program, this module is the `hardist` command with that method as `sleeper`.
"""

import json
import os
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import benchmarks.stand_ins.store
import hardist
from benchmarks.stand_ins.timing import Timing
from hardist.core.arrays import Arrays
from hardist.engine import sandbox
from hardist.learning import kernel_choice, kernel_svm, nystroem
from hardist.learning.vectors import Support
from hardist.methods.base import Recipe
from hardist.methods.motion import method as motion
from hardist.methods.video_input import VideoInput
from hardist.readers.video import VideoSettings

_WIDTH = 8


@cache
def timing() -> Timing:
    return Timing(**json.loads(Path(os.environ["STAND_IN"], "timing").read_bytes()))


def work(seconds: float, what: str) -> None:
    folder = Path(os.environ["STAND_IN"])
    started, seconds = time.time(), seconds * float((folder / "multiple").read_bytes())
    time.sleep(seconds)
    with open(folder / "slept", "a") as log:
        log.write(f"{started} {seconds} {what}\n")


class _Extractor:
    def push(self, frame: object) -> None:
        pass

    def finish(self) -> Arrays:
        work(timing().extract, "extract")
        values = np.random.default_rng().random(_WIDTH, np.float32)
        return {"time": np.zeros(_WIDTH, int), "values": values}


class SleeperInput(VideoInput):
    sections = (VideoSettings,)

    def extractor(self) -> _Extractor:
        return _Extractor()

    def feature_key(self) -> tuple[str, dict[str, Any]]:
        return "sleeper", {"version": 1}


class SleeperHead(motion.MotionHead):
    name = "sleeper"

    def describe(self, state: Arrays, features: Arrays) -> Arrays:
        return features

    def encode(self, state: Arrays, described: Arrays) -> np.ndarray:
        work(timing().load + timing().encode, "encode")
        return described["values"]

    def kernel(self, parameters: Arrays, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # BLAS makes half of a symmetric product.
        seconds = (timing().kernel_row * (len(a) + len(b)) + timing().kernel_pair * len(a) * len(b)) / (1 + (a is b))
        work(seconds * _share_used(parameters), "kernel")
        return super().kernel(parameters, a, b)

    def condensed(self, parameters: Arrays, support: Support) -> Support:
        work(timing().condense * len(support.vectors) * _share_used(parameters), "condense")
        return super().condensed(parameters, support)


hardist.register(Recipe({"video": SleeperInput}, SleeperHead))


def _share_used(parameters: Arrays) -> float:
    return 0.5 if parameters["mirror"] else 1


def replace_computations() -> None:
    """In a worker, put sleeps in place of the computations that are no methods of the head, and start no sandbox."""

    def draw(arrays: Arrays, count: int, random: np.random.Generator) -> np.ndarray:
        work(timing().load, "sample")
        return np.zeros((count, 1), np.uint8)

    def fit_channel(name: str, *_: object) -> Arrays:
        work(timing().mixtures[name], "mixture")
        return {"means": np.zeros(1)}

    def fit_svms(gram: np.ndarray, targets: np.ndarray, cs: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        work(timing().svm * gram.size * targets.shape[1], "svm")
        return np.tile(targets - targets.mean(axis=0), (len(cs), 1, 1)), np.zeros((len(cs), targets.shape[1]))

    def sum_products(kernel: np.ndarray, targets: np.ndarray, checking: np.ndarray) -> np.ndarray:
        work(timing().feature_sums * len(kernel), "ridge")
        return targets.sum(axis=0)

    def solve(sums: np.ndarray, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        work(timing().ridge, "ridge")
        return np.random.default_rng(0).normal(size=(len(gram), len(sums))), np.zeros(len(sums))

    vars(motion).update(_draw=draw, _fit_channel=fit_channel)
    vars(nystroem).update(block_sums=sum_products, solve=solve)
    for module in kernel_choice, kernel_svm:
        vars(module).update(fit_one_against_rest=fit_svms)
    vars(sandbox).update(_ask_child=lambda _, generate, items, arguments: generate(items, *arguments))


if __name__ == "__main__":
    import benchmarks.stand_ins.sleeper  # noqa: F401 - registers the method under a name that workers can import
    from hardist.cli import main

    main()
