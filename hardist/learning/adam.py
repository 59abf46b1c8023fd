"""Adam with decoupled weight decay (Loshchilov and Hutter 2019), for the networks that are trained in NumPy."""

from collections.abc import Sequence

import numpy as np

from hardist.core.compiled import compiled


class Adam:
    """Updates float32 `parameters` in place. The learning rate rises over `warm_up` steps and is 0 after `steps`."""

    def __init__(
        self, parameters: Sequence[np.ndarray], rate: float, steps: int, *, decay: float = 0, warm_up: int = 1
    ) -> None:
        self.parameters = parameters
        self.rate = rate
        self.steps = steps
        self.decay = decay
        self.warm_up = warm_up
        self.moments = [np.zeros((2, array.size), np.float32) for array in parameters]
        self.done = 0

    def step(self, gradients: Sequence[np.ndarray]) -> None:
        rate = self.rate * (1 - self.done / self.steps) * min((self.done + 1) / self.warm_up, 1)
        self.done += 1
        step_size = np.float32(rate * (1 - 0.99**self.done) ** 0.5 / (1 - 0.9**self.done))
        for array, gradient, moments in zip(self.parameters, gradients, self.moments, strict=True):
            decay_factor = np.float32(1 - rate * self.decay * (array.ndim > 1))
            _descend(array.reshape(-1), gradient.reshape(-1), moments[0], moments[1], step_size, decay_factor)


@compiled
def _descend(
    values: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    step_size: np.float32,
    decay_factor: np.float32,
) -> None:
    tiny = np.float32(1e-16)
    for i in range(len(values)):
        mean[i] += np.float32(0.1) * (gradient[i] - mean[i] + tiny)
        square[i] += np.float32(0.01) * (gradient[i] * gradient[i] - square[i] + tiny)
        values[i] = decay_factor * values[i] - step_size * mean[i] / np.sqrt(square[i] + tiny)
