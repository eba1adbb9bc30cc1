"""The noise that a fit to counts allows for: depolarisation, and then misread bits."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qgcore.qgrnn.experiment import Settings

LEAST_DEPOLARISING = 1e-6  # Leaves no outcome impossible.
MOST_DEPOLARISING = 5.0
MOST_FLIPS = 0.4


class Noise(NamedTuple):
    """A model for some settings.

    Its parameters are a rate for each column of ``exposures``, and then for each qubit the chance
    that a 0 reads as 1 and that a 1 reads as 0. A state survives with chance exp(−Σ rate·exposure).
    Methods take rates (models, size) and distributions (models, 2**n, settings).
    """

    n_qubits: int
    exposures: np.ndarray

    @classmethod
    def of(cls, settings: Settings) -> "Noise":
        """Depolarisation that is constant, and grows with the time and the steps if they vary."""
        varying = [x / x.max() for x in (settings.times, settings.steps) if np.ptp(x) > 0]
        exposures = np.column_stack([np.ones(len(settings.times)), *varying])
        return cls(settings.prepare_bases.shape[1], exposures)

    def take(self, rows: np.ndarray | slice) -> "Noise":
        return Noise(self.n_qubits, self.exposures[rows])

    @property
    def size(self) -> int:
        return self.exposures.shape[1] + 2 * self.n_qubits

    def uniform(self, depolarising: float) -> np.ndarray:
        """The rates of constant depolarisation alone."""
        return depolarising * np.eye(1, self.size)[0]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.exposures.shape[1], 2 * self.n_qubits
        return self.uniform(LEAST_DEPOLARISING), np.repeat([MOST_DEPOLARISING, MOST_FLIPS], counts)

    def split(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each setting's chance of survival, and the flips as (models, qubits, 2)."""
        decay, flips = np.split(rates, [self.exposures.shape[1]], axis=1)
        return np.exp(-decay @ self.exposures.T), flips.reshape(len(rates), -1, 2)

    def apply(
        self, rates: np.ndarray, ideal: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
        """The noisy distributions, and their pullback to ``rates`` and ``ideal``."""
        survival, flips = self.split(rates)
        channels = np.eye(2) + flips[:, :, None] * [[-1, 1], [1, -1]]
        signal = survival[:, None] * (ideal - 1 / ideal.shape[1])
        noisy = _each_qubit(channels, signal + 1 / ideal.shape[1])

        def pullback(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            moments = [
                (_by_bit(slopes, qubit) @ _by_bit(noisy, qubit).mT).sum(axis=1)
                for qubit in range(self.n_qubits)
            ]
            by_channels = np.stack(moments, axis=1) @ np.linalg.inv(channels).mT
            by_flips = (by_channels * [[-1, 1], [1, -1]]).sum(axis=2).reshape(len(rates), -1)
            before = _each_qubit(channels.mT, slopes)
            by_decay = -(before * signal).sum(axis=1) @ self.exposures
            return np.hstack([by_decay, by_flips]), survival[:, None] * before

        return noisy, pullback


def _by_bit(values: np.ndarray, qubit: int) -> np.ndarray:
    return values.reshape(len(values), 2**qubit, 2, -1)


def _each_qubit(matrices: np.ndarray, values: np.ndarray) -> np.ndarray:
    for qubit in range(matrices.shape[1]):
        values = (matrices[:, qubit, None] @ _by_bit(values, qubit)).reshape(values.shape)
    return values
