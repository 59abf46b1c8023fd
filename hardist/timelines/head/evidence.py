"""From cues to evidence: a network that says of each step which action goes on, and whether one starts or ends."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from hardist.core.arrays import Arrays
from hardist.core.segments import BACKGROUND, Segments
from hardist.learning.adam import Adam
from hardist.learning.temporal_network import DILATIONS, TemporalNetwork
from hardist.timelines.head.cues import Cues
from hardist.timelines.head.tiers import in_tier

_CROPS, _CROP_STEPS = 16, 64
_AT_BOUTS = 0.7
"""The share of the crops that are taken at a bout, and at a rare action's more often. The others lie anywhere."""
_RATE, _DECAY, _WARM_UP = 6e-3, 0.5, 20
_OUTLIER = 6
_WINDOW_SAY = 2
"""A short window's score for an action is added so many times to its logit, and the network learns the rest."""


class Disturbance(NamedTuple):
    """What is done to each crop, so that the network cannot learn the training recordings by heart."""

    pace: float
    """The most that it is sped up or slowed down."""
    noise: float
    cue_dropout: float
    channel_dropout: float


MILD, STRONG = Disturbance(1.2, 0.4, 0.25, 0.2), Disturbance(1.35, 0.6, 0.35, 0.3)


class LabelledCues(NamedTuple):
    """An excerpt's cues, and its bouts in frames."""

    cues: Cues
    truth: Segments


class EvidenceNetwork(NamedTuple):
    """Its outputs are logits: for each tier in turn, of its actions, background, a start and an end."""

    network: TemporalNetwork
    mean: np.ndarray
    spread: np.ndarray
    shortcut: np.ndarray
    """(cues, outputs) what goes from the standardised cues straight to the outputs."""

    def evidence(self, cues: Cues) -> np.ndarray:
        """(steps, outputs)"""
        rows = _standardised(cues.rows.copy(), self.mean, self.spread)
        return np.asarray(self.network.outputs(rows) + rows @ self.shortcut)

    def to_arrays(self) -> Arrays:
        return self.network._asdict() | {name: getattr(self, name) for name in self._fields[1:]}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            TemporalNetwork(*(arrays[name] for name in TemporalNetwork._fields)),
            *(arrays[name] for name in cls._fields[1:]),
        )


def tier_columns(tiers: Sequence[np.ndarray]) -> list[slice]:
    """Where each tier's outputs lie."""
    ends = np.cumsum([len(classes) + 3 for classes in tiers]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def train_network(
    excerpts: Sequence[LabelledCues],
    tiers: Sequence[np.ndarray],
    *,
    step: int,
    updates: int,
    windows: bool,
    disturbance: Disturbance,
    random: np.random.Generator,
) -> EvidenceNetwork:
    """Train on random crops, each at its own pace and with its own noise.

    Parameters
    ----------
    tiers
        The classes of each.
    step
        Frames in a step.
    windows
        Whether the cues start with a score for each class.
    """
    columns = tier_columns(tiers)
    rows = np.concatenate([excerpt.cues.rows for excerpt in excerpts])
    mean, spread = _moments(rows, excerpts[0].cues.kinds)
    rows = _standardised(rows, mean, spread)
    targets = np.concatenate([_targets(excerpt, tiers, step) for excerpt in excerpts])

    shortcut = np.zeros((rows.shape[1], targets.shape[1]), np.float32)
    for classes, own in zip(tiers, columns, strict=True) if windows else ():
        shortcut[classes, own.start + np.arange(len(classes))] = _WINDOW_SAY
    channels = 32 if rows.shape[1] < 64 else 64
    network = TemporalNetwork.random(rows.shape[1], channels, targets.shape[1], random)
    optimiser = Adam(network, _RATE, updates, decay=_DECAY, warm_up=_WARM_UP)
    for crops in _crops(_crop_probabilities(excerpts, step), updates, disturbance.pace, random):
        batch = rows[crops]
        direct = batch.reshape(crops.size, -1) @ shortcut if windows else 0
        # A cue is shifted or dropped for a whole crop, or the steps beside it would give it away.
        batch += disturbance.noise * random.standard_normal(batch.shape[1:], np.float32)
        batch *= _dropout(batch.shape[1:], disturbance.cue_dropout, random)
        kept = _dropout((len(DILATIONS), _CROPS, channels), disturbance.channel_dropout, random)
        optimiser.step(network.gradients(batch, kept, partial(_error, targets[crops.ravel()], direct, columns)))
    return EvidenceNetwork(network, mean, spread, shortcut)


def _moments(rows: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cue that hardly varies is not blown up to the size of the others of its kind."""
    sample = rows[:: -(-len(rows) // 20_000)]
    spread = sample.std(axis=0)
    usual = (np.bincount(kinds, spread) / np.bincount(kinds))[kinds]
    # One whose whole kind is constant teaches nothing, so it is silenced.
    return sample.mean(axis=0), np.where(usual > 1e-6, np.hypot(spread, usual / 2), 1e30).astype(np.float32)


def _standardised(rows: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """In place."""
    rows -= mean
    rows /= spread
    return np.asarray(rows.clip(-_OUTLIER, _OUTLIER, out=rows))


def _targets(excerpt: LabelledCues, tiers: Sequence[np.ndarray], step: int) -> np.ndarray:
    """(steps, outputs). A boundary is a bump about one step wide, and counts for the step that it precedes."""
    steps, blocks = len(excerpt.cues.rows), []
    for classes in tiers:
        bouts = in_tier(excerpt.truth, classes)
        labels = bouts.frame_labels(steps * step)[step // 2 :: step]
        blocks.append(np.eye(len(classes) + 1)[np.where(labels == BACKGROUND, len(classes), labels)])
        blocks += [_bumps(edges / step, steps)[:, None] for edges in (bouts.start, bouts.end)]
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def _bumps(places: np.ndarray, steps: int) -> np.ndarray:
    near, bumps = np.rint(places).astype(int)[:, None] + np.arange(-3, 4), np.zeros(steps)
    inside = (near >= 0) & (near < steps)
    np.maximum.at(bumps, near[inside], np.exp(-0.5 * (near - places[:, None]) ** 2)[inside])
    return bumps


def _crop_probabilities(excerpts: Sequence[LabelledCues], step: int) -> np.ndarray:
    """(steps,) how likely a crop is to be taken at each."""
    counts, weights = np.bincount(Segments.concatenate(excerpt.truth for excerpt in excerpts).label), []
    for cues, truth in excerpts:
        weights.append(own := np.zeros(len(cues.rows)))
        for bout in truth:
            steps = own[bout.start // step : -(-bout.end // step)]
            steps += counts[bout.label] ** -0.5 / max(len(steps), 1)
    at_bouts = np.concatenate(weights)
    probabilities = _AT_BOUTS * at_bouts / (at_bouts.sum() or 1) + (1 - _AT_BOUTS) / len(at_bouts)
    return np.asarray(probabilities / probabilities.sum())


def _crops(
    probabilities: np.ndarray, updates: int, fastest: float, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """For each update, the (length, crops) rows of a batch."""
    shape, offsets = (updates, _CROPS), np.arange(_CROP_STEPS)[:, None] - _CROP_STEPS // 2
    middles = random.choice(len(probabilities), shape, p=probabilities) + random.uniform(-1, 1, shape) * _CROP_STEPS / 4
    for middle, pace in zip(middles, fastest ** random.uniform(-1, 1, shape), strict=True):
        yield np.rint(middle + offsets * pace).astype(int).clip(0, len(probabilities) - 1)


def _dropout(shape: tuple[int, ...], share: float, random: np.random.Generator) -> np.ndarray:
    return (random.random(shape, np.float32) >= share) / np.float32(1 - share)


def _error(targets: np.ndarray, direct: np.ndarray | int, columns: Sequence[slice], logits: np.ndarray) -> np.ndarray:
    """The gradient of the mean cross-entropy: a softmax over each tier's classes, and a sigmoid for each boundary."""
    # The bounds keep denormal numbers, which are many times slower, out of the gradients.
    logits = (logits + direct).clip(-20, 20)
    said = np.exp(logits)
    for own in columns:
        classes, edges = slice(own.start, own.stop - 2), slice(own.stop - 2, own.stop)
        said[:, classes] /= said[:, classes].sum(axis=1, keepdims=True)
        said[:, edges] = expit(logits[:, edges])
    return np.asarray((said - targets) / np.float32(len(targets)))
