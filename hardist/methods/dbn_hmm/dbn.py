"""A deep belief network of conditional restricted Boltzmann machines (Taylor, Hinton and Roweis 2007).

In a conditional RBM the `order` frames before the present one set the biases of its units. Its hidden units are
therefore a convolution over time, and a stack of them with a softmax on top labels every frame of a sequence.
Binary units are -1 or 1, so their mean is a tanh. This is the same model as with 0 and 1, and far easier to train.

A network is a list of layers, the softmax last. Frames that a layer reads are `lag` rows apart. A layer shortens a
sequence by `order * lag` rows, so callers pad sequences by `margin` rows at each end, and an output then belongs to
the middle of the frames that it saw.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hardist.learning.adam import Adam

UNLABELLED = -1
"""The target of a row that is only context."""

_RUNS, _RUN_LENGTH = 32, 4
"""A batch is `_RUNS` runs of `_RUN_LENGTH` frames, `lag` apart. Frames of a run share the work of the lower layers."""

BATCH = _RUNS * _RUN_LENGTH
_BLOCK = 4096
_PRETRAINING_RATE = 1e-3
_FINE_TUNING_RATE = 3e-3
_DECAY = 0.3
_NOISE = 0.3


class Layer(NamedTuple):
    """`weights` is (order + 1, inputs, units), oldest frame first: Taylor's B and then, for the present frame, W."""

    weights: np.ndarray
    bias: np.ndarray

    def drive(self, rows: np.ndarray, lag: int) -> np.ndarray:
        """Compute the input to each unit, as (rows - order * lag, units)."""
        count = len(rows) - (len(self.weights) - 1) * lag
        total = rows[:count] @ self.weights[0] + self.bias
        for tap in range(1, len(self.weights)):
            total += rows[tap * lag : tap * lag + count] @ self.weights[tap]
        return total


def random_network(sizes: Sequence[int], *, order: int, random: np.random.Generator) -> list[Layer]:
    """Create untrained layers. `sizes` are the numbers of inputs, of hidden units in each layer, and of outputs."""
    taps = [order + 1] * (len(sizes) - 2) + [1]
    return [
        Layer(random.standard_normal((n, a, b), np.float32) * (n * a) ** -0.5, np.zeros(b, np.float32))
        for n, (a, b) in zip(taps, pairwise(sizes), strict=True)
    ]


def margin(network: Sequence[Layer], lag: int) -> int:
    """Count the rows of context that an output needs on each side."""
    return -(-_history(network) * lag // 2)


def log_posteriors(network: Sequence[Layer], rows: np.ndarray, *, lag: int) -> np.ndarray:
    """Compute log p(output | frames around the row) as (rows - 2 * margin, outputs), in blocks that fit the cache."""
    context = 2 * margin(network, lag)
    posteriors = np.empty((len(rows) - context, len(network[-1].bias)), np.float32)
    for start in range(0, len(posteriors), _BLOCK):
        block = posteriors[start : start + _BLOCK]
        hidden = _hidden(network[:-1], rows[start : start + len(block) + context], lag)
        block[:] = _log_softmax(network[-1].drive(hidden, lag))[: len(block)]
    return posteriors


def pretrain(
    network: Sequence[Layer], rows: np.ndarray, *, lag: int, steps: int, random: np.random.Generator
) -> list[np.ndarray]:
    """Train the hidden layers in place, one after another and without labels, by one-step contrastive divergence.

    `rows` is (n, inputs), standardised: the first layer's visible units are Gaussian, and later ones are binary.
    Returns each layer's mean squared error of reconstruction at every step.
    """
    errors = []
    for depth, layer in enumerate(network[:-1]):
        # Taylor's A and a: how the past sets the biases of the visible units.
        order = len(layer.weights) - 1
        inputs = layer.weights.shape[1]
        autoregressive = Layer(np.zeros((order, inputs, inputs), np.float32), np.zeros(inputs, np.float32))
        optimiser = Adam([*layer, *autoregressive], _PRETRAINING_RATE, steps)
        errors.append(np.empty(steps))
        anchors = random.integers(len(rows), size=(steps, _RUNS))
        for step, batch in enumerate(_batches(anchors, _history(network[: depth + 1]), lag, random)):
            visible = _hidden(network[:depth], rows.take(batch, axis=0, mode="clip"), _RUNS)
            gradients, errors[-1][step] = _contrastive_divergence(
                layer, autoregressive, visible, gaussian=depth == 0, random=random
            )
            optimiser.step(gradients)
    return errors


def fine_tune(
    network: Sequence[Layer],
    rows: np.ndarray,
    targets: np.ndarray,
    probabilities: np.ndarray,
    *,
    lag: int,
    steps: int,
    dropout: float,
    random: np.random.Generator,
) -> None:
    """Train all layers in place by back-propagation, to predict the (n,) `targets` of the (n, inputs) `rows`.

    `probabilities` is (n,): the probability with which each row is drawn.
    """
    optimiser = Adam([array for layer in network for array in layer], _FINE_TUNING_RATE, steps, decay=_DECAY)
    anchors = random.choice(len(rows), (steps, _RUNS), p=probabilities) - margin(network, lag)
    for batch in _batches(anchors, _history(network), lag, random):
        inputs = rows.take(batch, axis=0, mode="clip").reshape(-1, _RUNS, rows.shape[1])
        # An input is shifted or dropped for a whole run, or the frames beside it would give it away.
        inputs += _NOISE * random.standard_normal(inputs.shape[1:], np.float32)
        inputs *= (random.random(inputs.shape[1:], np.float32) >= dropout) / np.float32(1 - dropout)
        wanted = targets.take(batch[:BATCH] + margin(network, lag), mode="clip")
        optimiser.step(cross_entropy_gradients(network, inputs.reshape(len(batch), -1), wanted, lag=_RUNS))


def cross_entropy_gradients(
    network: Sequence[Layer], rows: np.ndarray, targets: np.ndarray, *, lag: int
) -> list[np.ndarray]:
    """Compute the gradient of the mean of -log p(target), for the weights and the bias of each layer in turn."""
    inputs = [rows]
    for layer in network[:-1]:
        inputs.append(np.tanh(layer.drive(inputs[-1], lag)))
    error = np.exp(_log_softmax(network[-1].drive(inputs[-1], lag)))
    error[np.arange(len(error)), targets] -= 1
    error[targets == UNLABELLED] = 0
    error /= len(error)
    gradients: list[np.ndarray] = []
    for layer, below in zip(network[::-1], inputs[::-1], strict=True):
        gradients[:0] = _layer_gradients(below, error, len(layer.weights), lag)
        if below is not rows:
            spread = np.zeros_like(below)
            for tap, weights in enumerate(layer.weights):
                spread[tap * lag : tap * lag + len(error)] += error @ weights.T
            error = spread * (1 - below * below)
    return gradients


def _contrastive_divergence(
    layer: Layer, autoregressive: Layer, rows: np.ndarray, *, gaussian: bool, random: np.random.Generator
) -> tuple[list[np.ndarray], float]:
    """Do one step of contrastive divergence.

    Returns the statistics of one Gibbs step minus those of the data, for `layer` and `autoregressive`, and the squared
    error of the reconstruction.
    """
    past, present, coupling = rows[:-_RUNS], rows[-BATCH:], layer.weights[-1]
    drive = layer.drive(rows, _RUNS)
    hidden = np.tanh(drive)
    sample = np.sign(hidden + 1 - 2 * random.random(hidden.shape, np.float32))
    reconstruction = autoregressive.drive(past, _RUNS) + sample @ coupling.T
    reconstruction = reconstruction if gaussian else np.tanh(reconstruction)
    reconstruction_hidden = np.tanh(drive + (reconstruction - present) @ coupling)
    weights, bias = _layer_gradients(rows, (reconstruction_hidden - hidden) / BATCH, len(layer.weights), _RUNS)
    weights[-1] += (reconstruction - present).T @ reconstruction_hidden / BATCH
    autoregressive_gradients = _layer_gradients(
        past, (reconstruction - present) / BATCH, len(autoregressive.weights), _RUNS
    )
    return [weights, bias, *autoregressive_gradients], float(np.square(reconstruction - present).mean())


def _layer_gradients(rows: np.ndarray, error: np.ndarray, taps: int, lag: int) -> list[np.ndarray]:
    """Compute the gradients of a layer's weights and bias from the gradient of its `drive`."""
    return [np.stack([rows[tap * lag : tap * lag + len(error)].T @ error for tap in range(taps)]), error.sum(axis=0)]


def _batches(anchors: np.ndarray, history: int, lag: int, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the rows of runs through the (steps, runs) `anchors`. A run's frames are `_RUNS` entries apart."""
    offsets = lag * np.arange(history + _RUN_LENGTH)[:, None]
    for starts in anchors - lag * random.integers(_RUN_LENGTH, size=anchors.shape):
        yield (starts + offsets).ravel()


def _history(layers: Sequence[Layer]) -> int:
    return sum(len(layer.weights) - 1 for layer in layers)


def _hidden(layers: Sequence[Layer], rows: np.ndarray, lag: int) -> np.ndarray:
    for layer in layers:
        rows = np.tanh(layer.drive(rows, lag))
    return rows


def _log_softmax(drive: np.ndarray) -> np.ndarray:
    # The floor keeps denormal numbers, which are many times slower, out of the gradients.
    drive = np.maximum(drive - drive.max(axis=1, keepdims=True), -30)
    return drive - np.log(np.exp(drive).sum(axis=1, keepdims=True))
