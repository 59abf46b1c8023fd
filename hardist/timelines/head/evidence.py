"""From cues to evidence: a network that says of each step which action goes on, and whether one starts or ends."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_softmax

from hardist.core.arrays import Arrays
from hardist.core.segments import BACKGROUND, Segments
from hardist.learning.adam import Adam
from hardist.learning.temporal_network import DILATIONS, TemporalNetwork
from hardist.timelines.head.cues import Cues
from hardist.timelines.head.tiers import in_tier

_CROPS, _CROP_STEPS = 16, 64
_CROPS_AT_BOUTS = 0.7
"""The share of the crops that are taken at a bout, and at a rare action's more often. The others lie anywhere."""
_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP = 6e-3, 0.5, 20
_OUTLIER = 6
_WINDOW_WEIGHT = 2
"""A short window's score for an action is added so many times to its logit, and the network learns the rest."""
_BOUNDARY_SPREAD = 0.05
"""How far a labelled boundary is taken to be off, as a share of its bout's length. It is at least a step."""
_FEW_CUES, _FEW_OUTPUTS = 64, 8


class Augmentation(NamedTuple):
    """What is done to each crop, so that the network cannot learn the training recordings by heart."""

    pace: float
    """The most that it is sped up or slowed down."""
    noise: float
    cue_dropout: float
    channel_dropout: float


MILD, STRONG = Augmentation(1.2, 0.4, 0.25, 0.2), Augmentation(1.35, 0.6, 0.35, 0.3)


class LabelledCues(NamedTuple):
    """An excerpt's cues, with its bouts. Frames count from the first step."""

    cues: Cues
    truth: Segments
    start: int
    end: int
    """Frames `start` to `end` are annotated. The network sees the others as context, and learns no label for them."""

    def annotated_steps(self, step: int) -> slice:
        return slice(self.start // step, -(-self.end // step))


class Standardiser(NamedTuple):
    """Brings cues to a mean of 0 and a spread of about 1."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def fitted(cls, rows: np.ndarray, kinds: np.ndarray) -> Self:
        """Measure the cues. One that hardly varies is not blown up to the size of the others of its kind."""
        sample = rows[:: -(-len(rows) // 20_000)]
        spread = sample.std(axis=0)
        usual = (np.bincount(kinds, spread) / np.bincount(kinds))[kinds]
        # A cue whose whole kind is constant teaches nothing, so it is silenced.
        return cls(sample.mean(axis=0), np.where(usual > 1e-6, np.hypot(spread, usual / 2), 1e30).astype(np.float32))

    def apply(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Standardise rows, and clip outliers."""
        out = np.subtract(rows, self.mean, out=out)
        out /= self.spread
        return np.asarray(out.clip(-_OUTLIER, _OUTLIER, out=out))


class EvidenceNetwork(NamedTuple):
    """Its outputs are logits: for each tier in turn, of its actions, background, a start and an end."""

    network: TemporalNetwork
    standardiser: Standardiser
    shortcut: np.ndarray
    """(cues, outputs) what goes from the standardised cues straight to the outputs."""

    def evidence(self, cues: Cues) -> np.ndarray:
        """Compute the (steps, outputs) logits."""
        rows = self.standardiser.apply(cues.rows)
        return np.asarray(self.network.outputs(rows) + rows @ self.shortcut)

    def to_arrays(self) -> Arrays:
        return self.network._asdict() | self.standardiser._asdict() | {"shortcut": self.shortcut}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        network = TemporalNetwork(*(arrays[name] for name in TemporalNetwork._fields))
        return cls(network, Standardiser(arrays["mean"], arrays["spread"]), arrays["shortcut"])


def tier_columns(tiers: Sequence[np.ndarray]) -> list[slice]:
    """Locate each tier's outputs, from the classes of each."""
    ends = np.cumsum([len(classes) + 3 for classes in tiers]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def train_network(
    excerpts: Sequence[LabelledCues],
    tiers: Sequence[np.ndarray],
    *,
    step: int,
    updates: int,
    windows: bool,
    augmentation: Augmentation,
    random: np.random.Generator,
    channels: int | None = None,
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
    channels
        The network's width. By default it suits the numbers of cues and of actions.
    """
    columns = tier_columns(tiers)
    rows = np.concatenate([excerpt.cues.rows for excerpt in excerpts])
    standardiser = Standardiser.fitted(rows, excerpts[0].cues.kinds)
    standardiser.apply(rows, out=rows)
    targets = np.concatenate([step_targets(excerpt, tiers, step) for excerpt in excerpts])
    inputs, outputs = rows.shape[1], targets.shape[1]

    shortcut = np.zeros((inputs, outputs), np.float32)
    if windows:
        for classes, tier in zip(tiers, columns, strict=True):
            shortcut[classes, tier.start + np.arange(len(classes))] = _WINDOW_WEIGHT
    channels = channels or _channels(inputs, outputs)
    network = TemporalNetwork.random(inputs, channels, outputs, random)
    optimiser = Adam(network, _LEARNING_RATE, updates, decay=_WEIGHT_DECAY, warm_up=_WARM_UP)
    for crops in _crops(_crop_probabilities(excerpts, step), updates, augmentation.pace, random):
        batch = rows[crops]
        direct = batch.reshape(crops.size, -1) @ shortcut if windows else 0
        # A cue is shifted or dropped for a whole crop, or the steps beside it would give it away.
        batch += augmentation.noise * random.standard_normal(batch.shape[1:], np.float32)
        batch *= _dropout(batch.shape[1:], augmentation.cue_dropout, random)
        kept = _dropout((len(DILATIONS), _CROPS, channels), augmentation.channel_dropout, random)
        loss_gradient = partial(_cross_entropy_gradient, targets[crops.ravel()], direct, columns)
        optimiser.step(network.gradients(batch, kept, loss_gradient))
    return EvidenceNetwork(network, standardiser, shortcut)


def step_targets(excerpt: LabelledCues, tiers: Sequence[np.ndarray], step: int) -> np.ndarray:
    """Give the (steps, outputs) probabilities that the network should find, with NaN where nothing is annotated.

    A boundary counts for the step that it precedes. Where the annotated part cuts a bout off, there is none.
    """
    steps, annotated, blocks = len(excerpt.cues.rows), excerpt.annotated_steps(step), []
    middles = (np.arange(steps) * step + step // 2).clip(excerpt.start, excerpt.end - 1)
    for classes in tiers:
        bouts = in_tier(excerpt.truth, classes)
        labels = bouts.frame_labels(excerpt.end)[middles]
        blocks.append(np.eye(len(classes) + 1)[np.where(labels == BACKGROUND, len(classes), labels)])
        widths = np.maximum(_BOUNDARY_SPREAD * bouts.lengths / step, 1)
        for edges in bouts.start, bouts.end:
            real = (excerpt.start < edges) & (edges < excerpt.end)
            blocks.append(_bumps(edges[real] / step, widths[real], steps))
    targets = np.full((steps, tier_columns(tiers)[-1].stop), np.nan, np.float32)
    targets[annotated] = np.column_stack(blocks)[annotated]
    return targets


def cross_entropy(logits: np.ndarray, targets: np.ndarray, tiers: Sequence[np.ndarray]) -> float:
    """Sum the loss that training lowers, over the steps that have `step_targets`."""
    loss = 0.0
    for tier in tier_columns(tiers):
        classes, edges = slice(tier.start, tier.stop - 2), slice(tier.stop - 2, tier.stop)
        loss -= np.nansum(targets[:, classes] * log_softmax(logits[:, classes], axis=1))
        loss += np.nansum(np.logaddexp(0, logits[:, edges]) - targets[:, edges] * logits[:, edges])
    return float(loss)


def _bumps(places: np.ndarray, widths: np.ndarray, steps: int) -> np.ndarray:
    """Draw a Gaussian of height 1 at each place."""
    reach = round(3 * widths.max(initial=1))
    near, bumps = np.rint(places).astype(int)[:, None] + np.arange(-reach, reach + 1), np.zeros(steps)
    deviations = (near - places[:, None]) / widths[:, None]
    inside = (near >= 0) & (near < steps) & (np.abs(deviations) < 4)
    np.maximum.at(bumps, near[inside], np.exp(-0.5 * deviations[inside] ** 2))
    return bumps


def _channels(inputs: int, outputs: int) -> int:
    """Choose the network's width. Its cost grows with the square of that, and few actions gain little by it."""
    if inputs < _FEW_CUES:
        return 32
    return 48 if outputs <= _FEW_OUTPUTS else 64


def _crop_probabilities(excerpts: Sequence[LabelledCues], step: int) -> np.ndarray:
    """Give the probability that a crop is centred on each step."""
    counts = np.bincount(Segments.concatenate(excerpt.truth for excerpt in excerpts).label)
    lengths = [(excerpt.end - excerpt.start, len(excerpt.truth) > 0) for excerpt in excerpts]
    busy_frames = sum(frames for frames, has_bouts in lengths if has_bouts)
    idle_frames = sum(frames for frames, has_bouts in lengths if not has_bouts)
    # However long they are, excerpts with no bout do not crowd out the pauses between bouts.
    idle_weight = busy_frames / idle_frames if idle_frames > busy_frames > 0 else 1
    blocks = []
    for excerpt in excerpts:
        at_bouts, anywhere = block = np.zeros((2, len(excerpt.cues.rows)))
        anywhere[excerpt.annotated_steps(step)] = 1 if len(excerpt.truth) else idle_weight
        for bout in excerpt.truth:
            weights = at_bouts[bout.start // step : -(-bout.end // step)]
            weights += counts[bout.label] ** -0.5 / max(len(weights), 1)
        blocks.append(block)
    at_bouts, anywhere = np.concatenate(blocks, axis=1)
    mixed = _CROPS_AT_BOUTS * at_bouts / (at_bouts.sum() or 1) + (1 - _CROPS_AT_BOUTS) * anywhere / anywhere.sum()
    return np.asarray(mixed / mixed.sum())


def _crops(
    probabilities: np.ndarray, updates: int, fastest: float, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Draw, for each update, the (length, crops) rows of a batch."""
    shape, offsets = (updates, _CROPS), np.arange(_CROP_STEPS)[:, None] - _CROP_STEPS // 2
    middles = random.choice(len(probabilities), shape, p=probabilities) + random.uniform(-1, 1, shape) * _CROP_STEPS / 4
    for middle, pace in zip(middles, fastest ** random.uniform(-1, 1, shape), strict=True):
        yield np.rint(middle + offsets * pace).astype(int).clip(0, len(probabilities) - 1)


def _dropout(shape: tuple[int, ...], share: float, random: np.random.Generator) -> np.ndarray:
    return (random.random(shape, np.float32) >= share) / np.float32(1 - share)


def _cross_entropy_gradient(
    targets: np.ndarray, direct: np.ndarray | int, columns: Sequence[slice], logits: np.ndarray
) -> np.ndarray:
    """Differentiate the mean loss of a softmax over each tier's classes, and of a sigmoid for each boundary."""
    # The bounds keep denormal numbers, which are many times slower, out of the gradients.
    logits = (logits + direct).clip(-20, 20)
    predicted = np.exp(logits)
    for tier in columns:
        classes, edges = slice(tier.start, tier.stop - 2), slice(tier.stop - 2, tier.stop)
        predicted[:, classes] /= predicted[:, classes].sum(axis=1, keepdims=True)
        predicted[:, edges] = expit(logits[:, edges])
    return np.where(np.isnan(targets), 0, predicted - targets) / np.float32(len(targets))
