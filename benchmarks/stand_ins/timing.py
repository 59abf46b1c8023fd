"""How long each piece of the default method's numerical work takes on this machine, on clips like Hollywood2's."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hardist.core.clips import WHOLE
from hardist.core.features import LoadedFeatures
from hardist.core.pool import Pool
from hardist.core.settings import Settings
from hardist.io.groups import pack, unpack
from hardist.learning import nystroem
from hardist.learning.svm import fit_one_against_rest
from hardist.learning.vectors import Support
from hardist.methods.base import Training
from hardist.methods.motion.histograms import CHANNELS
from hardist.methods.motion.method import MotionHead, MotionInput
from hardist.pipeline.reading import extract_features

CLASSES = 12
_GRAM_CLIPS, _LANDMARKS = 600, 1500


class Timing(NamedTuple):
    """Processor seconds."""

    extract: float
    load: float
    encode: float
    condense: float
    kernel_row: float
    feature_sums: float
    """These six are for a clip."""
    kernel_pair: float
    """For a pair of clips. The kernel's two times are for whole vectors, of which it may use half."""
    svm: float
    """For a pair of clips and a class, with all values of C."""
    mixtures: dict[str, float]
    """For each channel's axes and mixture."""
    ridge: float


def time_motion(paths: Sequence[str]) -> Timing:
    motion_input, head = MotionInput(Settings()), MotionHead(Settings())
    extract_features(paths[0], WHOLE, [motion_input])  # Loads the compiled code.
    extracted = [extract_features(path, WHOLE, [motion_input])[0] for path in paths]
    clips = [outcome.features for outcome in extracted]
    train = Training([LoadedFeatures(clip) for clip in clips], np.zeros((len(clips), 2), bool), np.arange(len(clips)))
    MotionHead(Settings().updated({"motion.sample": 500})).fit_encoder(Pool(), train)  # As above.
    recorder = _Recorder()
    state = head.fit_encoder(recorder, train)
    encoding, vectors = _timed(lambda: np.stack([head.encode(state, head.describe(state, clip)) for clip in clips]))
    stored = [pack(clip) for clip in clips]
    loading, _ = _timed(lambda: [unpack(content) for content in stored])

    # So few clips give too few vectors, so more are made by shuffling theirs.
    random, whole = np.random.default_rng(0), {"mirror": np.array(False)}
    vectors = np.stack([np.roll(vectors[row % len(clips)], row // len(clips)) for row in range(_GRAM_CLIPS)])
    targets = random.random((_GRAM_CLIPS, CLASSES)) < 0.1
    converting, _ = _timed(head.kernel, whole, vectors, vectors[:1])
    comparing, gram = _timed(head.kernel, whole, vectors, vectors.copy())
    condensing, _ = _timed(head.condensed, whole, Support(vectors, targets.astype(float)))
    fit_one_against_rest(gram[:20, :20], targets[:20], [1])
    solving, _ = _timed(fit_one_against_rest, gram, targets, [100, 10, 1])
    mapped = random.random((_GRAM_CLIPS, _LANDMARKS), np.float32)
    summing, sums = _timed(nystroem.block_sums, mapped, targets, targets[:, 0])
    return Timing(
        extract=float(np.mean([outcome.seconds for outcome in extracted])),
        load=loading / len(clips),
        encode=encoding / len(clips),
        condense=condensing / _GRAM_CLIPS,
        kernel_row=converting / _GRAM_CLIPS,
        feature_sums=summing / _GRAM_CLIPS,
        kernel_pair=(comparing - 2 * converting) / _GRAM_CLIPS**2,
        svm=solving / CLASSES / _GRAM_CLIPS**2,
        mixtures=dict(zip(CHANNELS, recorder.last_seconds, strict=True)),
        ridge=_timed(nystroem.solve, sums, np.eye(_LANDMARKS))[0],
    )


class _Recorder(Pool):
    """Keeps the time of each task of the last step."""

    def completed(self, function: Callable[..., Any], items: Iterable[Any], *shared: Any) -> Iterator[tuple[int, Any]]:
        self.last_seconds, results = zip(*(_timed(function, item, *shared) for item in items), strict=True)
        return enumerate(results)


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result
