"""How long each piece of `stip`'s numerical work takes on this machine, on clips like Hollywood2's."""

import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import WHOLE
from hardist.core.features import LoadedFeatures
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.io.groups import pack, unpack
from hardist.learning.kmeans import kmeans
from hardist.learning.svm import fit_one_against_rest
from hardist.methods.sampling import random_rows, sample_rows
from hardist.methods.stip.method import StipHead, StipInput, StipSettings
from hardist.pipeline.reading import extract_features

CLASSES, WORDS = 12, 4000
_GRAM_CLIPS = 400


class Step(NamedTuple):
    """Tasks that are handed out together, and must all end before the next step."""

    seconds: list[float]
    """Of each task."""
    sent: int
    """Bytes that all the tasks share."""
    returned: int
    """Bytes that each sends back."""


class Timing(NamedTuple):
    """Processor seconds."""

    extract: float
    load: float
    encode: float
    """These three are for a clip."""
    kmeans: list[Step]
    fit_kernel: float
    """For each clip that it is fitted on."""
    kernel: float
    """For each pair of clips, as the mean over the kernel's options."""
    svm: float
    """For each pair of clips and each class."""


def time_stip(paths: Sequence[str]) -> Timing:
    settings = Settings().updated({"stip.words": WORDS})
    own, head = StipInput(settings), StipHead(settings)
    extract_features(paths[0], WHOLE, [own])  # Loads the compiled code.
    extracted = [extract_features(path, WHOLE, [own])[0] for path in paths]
    clips = [one.features for one in extracted]

    def draw(arrays: Any, count: int, random: np.random.Generator) -> np.ndarray:
        return random_rows(arrays["descriptors"], count, random)

    # So few clips have too few descriptors, so each is used several times, with noise.
    random, recorder = np.random.default_rng(0), _Recorder()
    blocks = sample_rows(Pool(), [*map(LoadedFeatures, clips)] * 50, draw, settings[StipSettings].sample, 0)
    blocks = [block ^ random.integers(0, 4, block.shape, np.uint8) for block in blocks]
    kmeans(Pool(), [blocks[0][:2000]], 50, seed=0)
    state = {f"codebook/{name}": array for name, array in kmeans(recorder, blocks, WORDS, seed=0).items()}

    encode, vectors = _timed(lambda: np.stack([head.encode(state, head.describe(state, clip)) for clip in clips]))
    load, _ = _timed(unpack, pack(clips[0]))
    vectors = random.dirichlet(np.full(len(clips), 0.3), _GRAM_CLIPS).astype(np.float32) @ vectors
    targets, options = random.random((_GRAM_CLIPS, CLASSES)) < 0.1, head.kernel_options()
    head.kernel(head.fit_kernel(vectors[:20], targets[:20], options[0]), vectors[:5], vectors[:5])
    fitting, kernels = _timed(lambda: [head.fit_kernel(vectors, targets, option) for option in options])
    comparing, grams = _timed(lambda: [head.kernel(kernel, vectors.copy(), vectors) for kernel in kernels])
    fit_one_against_rest(grams[0][:20, :20], targets[:20], [1])
    solving, _ = _timed(fit_one_against_rest, grams[0], targets, [100])
    return Timing(
        extract=float(np.mean([one.seconds for one in extracted])),
        load=load,
        encode=encode / len(clips),
        kmeans=recorder.steps,
        fit_kernel=fitting / len(options) / _GRAM_CLIPS,
        kernel=comparing / len(options) / _GRAM_CLIPS**2,
        svm=solving / CLASSES / _GRAM_CLIPS**2,
    )


class _Recorder(Pool):
    def __init__(self) -> None:
        self.steps: list[Step] = []

    def completed(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> Iterator[tuple[int, Any]]:
        seconds, results = zip(*(_timed(function, item, *shared) for item in items), strict=True)
        self.steps.append(Step(list(seconds), len(pickle.dumps(shared)), len(pickle.dumps(results[0]))))
        return enumerate(results)

    def hold(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Any]:
        results = self.map(function, items, *shared)
        self.steps[-1] = self.steps[-1]._replace(returned=0)
        return results


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result
