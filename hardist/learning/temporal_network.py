"""A temporal convolutional network (Lea et al. 2017): residual layers, each reaching twice as far as the last.

A batch of sequences is one (length * sequences, channels) matrix, time first, so that a shift in time is a slice of
rows and every step is a matrix product. Sequences are padded with zeros.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

DILATIONS = (1, 2, 4, 8, 16)
REACH = sum(DILATIONS)
"""An output depends on no row further from it than this."""


class TemporalNetwork(NamedTuple):
    """All arrays are float32."""

    embedding: np.ndarray
    """(inputs, channels)"""
    kernels: np.ndarray
    """(layers, 3, channels, channels): for the row before, the row itself and the row after."""
    biases: np.ndarray
    """((1 + layers) * channels,) of the embedding and of each layer."""
    readout: np.ndarray
    """(channels, outputs)"""
    offsets: np.ndarray
    """(outputs,)"""

    @classmethod
    def random(cls, inputs: int, channels: int, outputs: int, random: np.random.Generator) -> Self:
        """Create an untrained network, whose outputs are all near 0."""

        def drawn(*shape: int, fan_in: int, gain: float) -> np.ndarray:
            return random.standard_normal(shape, np.float32) * np.float32(gain / fan_in**0.5)

        return cls(
            drawn(inputs, channels, fan_in=inputs, gain=1),
            drawn(len(DILATIONS), 3, channels, channels, fan_in=3 * channels, gain=0.7),
            np.zeros((1 + len(DILATIONS)) * channels, np.float32),
            drawn(channels, outputs, fan_in=channels, gain=0.1),
            np.zeros(outputs, np.float32),
        )

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Run the network on one (length, inputs) sequence, giving (length, outputs)."""
        hidden, _ = self._forward(rows, np.ones((len(DILATIONS), 1, len(self.readout)), np.float32))
        return np.asarray(hidden[-1] @ self.readout + self.offsets)

    def gradients(self, batch: np.ndarray, dropout: np.ndarray, error_of: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Compute the gradient of a loss with respect to each array, by back-propagation.

        Parameters
        ----------
        batch : (length, sequences, inputs) float32
        dropout : (layers, sequences, channels) float32
            The factor of each channel of each layer, for a whole sequence.
        error_of
            From the (length * sequences, outputs) outputs to the loss's gradient by them.
        """
        rows = batch.reshape(-1, batch.shape[2])
        sequences = batch.shape[1]
        hidden, gates = self._forward(rows, dropout)
        error = error_of(hidden[-1] @ self.readout + self.offsets)
        ones = np.ones(len(rows), np.float32)  # A product with these sums columns sooner than `sum`.
        readout, offsets = hidden[-1].T @ error, ones @ error
        kernels, biases = np.empty_like(self.kernels), np.empty_like(self.biases).reshape(-1, len(readout))

        error = error @ self.readout.T
        for layer in reversed(range(len(DILATIONS))):
            shift = DILATIONS[layer] * sequences
            below = hidden[layer]
            gated = error * gates[layer]
            kernels[layer] = below[:-shift].T @ gated[shift:], below.T @ gated, below[shift:].T @ gated[:-shift]
            biases[layer + 1] = ones @ gated
            before, present, after = self.kernels[layer]
            error += gated @ present.T
            error[:-shift] += gated[shift:] @ before.T
            error[shift:] += gated[:-shift] @ after.T
        error *= hidden[0] > 0
        biases[0] = ones @ error
        return type(self)(rows.T @ error, kernels, biases.ravel(), readout, offsets)

    def _forward(self, rows: np.ndarray, dropout: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Run the layers forward.

        Returns the hidden state before each layer and after the last, and each layer's ReLU and dropout as one factor.
        """
        biases = self.biases.reshape(-1, len(self.readout))
        sequences = dropout.shape[1]
        hidden = [np.maximum(rows @ self.embedding + biases[0], 0)]
        gates = []
        for dilation, (before, present, after), bias, kept in zip(
            DILATIONS, self.kernels, biases[1:], dropout, strict=True
        ):
            shift = dilation * sequences
            below = hidden[-1]
            drive = below @ present
            drive += bias
            drive[shift:] += below[:-shift] @ before
            drive[:-shift] += below[shift:] @ after
            gate = ((drive > 0).reshape(-1, kept.size) * kept.ravel()).reshape(drive.shape)
            drive *= gate
            drive += below
            hidden.append(drive)
            gates.append(gate)
        return hidden, gates
