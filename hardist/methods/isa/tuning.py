"""Tuning curves: how a subspace of space-time filters responds to drifting sine gratings."""

from typing import NamedTuple

import numpy as np

POINTS = 129
"""Points on a curve."""
_SEARCH = 32
"""The best grating is sought among this many frequencies along each axis."""


class Curve(NamedTuple):
    values: np.ndarray
    """(POINTS,) the setting of the grating that varies."""
    single: np.ndarray
    """(size, POINTS) the magnitude of each filter's response."""

    @property
    def pooled(self) -> np.ndarray:
        """(POINTS,) the subspace's response."""
        return np.linalg.norm(self.single, axis=0)

    @property
    def variation(self) -> float:
        """The standard deviation of the subspace's response over its mean. Across phase, one filter's is 0.48."""
        return float(self.pooled.std() / max(self.pooled.mean(), 1e-30))


def tuning_curves(filters: np.ndarray) -> dict[str, Curve]:
    """Compute the tuning curves of one subspace's (size, t, y, x) filters, around the grating it responds to most.

    They are `frequency`, in cycles a pixel, and `orientation` and `phase`, in degrees. The drift stays at its best.
    In the search a grating's contrast falls with its frequency, as contrast does in real pictures. Otherwise whitened
    filters would choose stripes one pixel wide, which have no phase.
    """
    power = (np.abs(np.fft.fftn(filters, (_SEARCH,) * 3, axes=(1, 2, 3))) ** 2).sum(axis=0)
    rates = np.fft.fftfreq(_SEARCH)
    power /= np.add.outer(rates**2, rates**2) + filters.shape[-1] ** -2.0
    drift, down, across = rates[list(np.unravel_index(power.argmax(), power.shape))]
    frequency = np.hypot(down, across)
    orientation = np.degrees(np.arctan2(down, across))
    t, y, x = (np.indices(filters.shape[1:]).reshape(3, -1).T - np.subtract(filters.shape[1:], 1) / 2).T[..., None]

    def respond(frequency: np.ndarray, orientation: np.ndarray, phase: np.ndarray) -> np.ndarray:
        along = x * np.cos(np.radians(orientation)) + y * np.sin(np.radians(orientation))
        gratings = np.sin(2 * np.pi * (frequency * along + drift * t) + np.radians(phase))
        return np.abs(filters.reshape(len(filters), -1) @ gratings)

    frequencies = np.linspace(0, 0.5, POINTS)
    circle = np.linspace(-180, 180, POINTS)
    by_phase = Curve(circle, respond(frequency, orientation, circle))
    phase = circle[by_phase.pooled.argmax()]
    return {
        "frequency": Curve(frequencies, respond(frequencies, orientation, phase)),
        "orientation": Curve(circle, respond(frequency, circle, phase)),
        "phase": by_phase,
    }
