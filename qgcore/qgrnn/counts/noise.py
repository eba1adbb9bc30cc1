"""The noise that a fit to counts allows for: random bit flips, and then misread bits.

A random flip of some bits damps each parity that it changes, so that part of the model is a product
in the Walsh basis.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.terms import WALSH, Terms, on_each_qubit

LEAST_DEPOLARISING = 1e-6  # Leaves no outcome impossible.
MOST_DAMPING = 5.0
MOST_FLIPS = 0.4

_FLIPS = np.array([[-1, 1], [1, -1]])


@dataclass(frozen=True, eq=False)
class CountsNoise:
    """A model for some settings.

    Its rates are, in order: depolarisation that is constant, or grows with the time or the steps;
    each qubit's errors when measured in X, Y and Z; for circuits, errors on both qubits of each
    edge; and for each qubit the chance that a 0 reads as 1, and a 1 as 0. Methods take rates
    (models, size) and distributions (models, 2**n, settings). One model may serve them all.
    """

    damped: np.ndarray
    """(2**n, channels): 1 where a channel damps a parity."""
    exposures: np.ndarray
    """(channels, settings): how much of each channel a setting meets."""
    n_depolarising: int

    @classmethod
    def of(cls, terms: Terms, settings: Settings) -> "CountsNoise":
        spans = [np.ones(len(settings.times))]
        spans += [x / x.max() for x in (settings.times, settings.steps) if np.ptp(x) > 0]
        bases = (settings.measure_bases.T[:, None] == np.arange(3)[:, None]).reshape(
            -1, len(spans[0])
        )
        pairs = np.tile(settings.steps > 0, (len(terms.edges) if settings.steps.any() else 0, 1))
        masks = np.r_[
            terms.masks[: terms.n_nodes].repeat(3), terms.masks[terms.n_nodes :][: len(pairs)]
        ]
        parities = np.arange(2**terms.n_nodes)[:, None]
        damped = np.tile(parities > 0, len(spans)), np.bitwise_count(parities & masks) % 2
        return cls(np.hstack(damped, dtype=float), np.vstack([spans, bases, pairs]), len(spans))

    def take(self, rows: np.ndarray | slice) -> "CountsNoise":
        return replace(self, exposures=self.exposures[:, rows])

    @property
    def n_qubits(self) -> int:
        return len(self.damped).bit_length() - 1

    @property
    def size(self) -> int:
        return len(self.exposures) + 2 * self.n_qubits

    def uniform(self, depolarising: float) -> np.ndarray:
        """The rates of constant depolarisation alone."""
        return depolarising * np.eye(1, self.size)[0]

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        most = np.where(np.arange(self.size) < len(self.exposures), MOST_DAMPING, MOST_FLIPS)
        return self.uniform(LEAST_DEPOLARISING), most

    def evened(self, rates: np.ndarray) -> np.ndarray:
        """The rates with no errors on edges, and with each qubit's the same in every basis."""
        rates = rates.copy()
        first, last = self.n_depolarising, self.n_depolarising + 3 * self.n_qubits
        means = rates[:, first:last].reshape(len(rates), -1, 3).mean(axis=2)
        rates[:, first:last], rates[:, last : len(self.exposures)] = means.repeat(3, axis=1), 0
        return rates

    def depolarising(self, rates: np.ndarray) -> float:
        """The mean chance, under one model, that a shot is pure noise."""
        first = slice(self.n_depolarising)
        return float(1 - np.exp(-rates[first] @ self.exposures[first]).mean())

    def misreadings(self, rates: np.ndarray) -> np.ndarray:
        """Under one model, how often each qubit's 0 and 1 come out wrong when measured in Z."""
        by_basis = rates[self.n_depolarising :][: 3 * self.n_qubits].reshape(-1, 3)
        flipped, flips = (1 - np.exp(-by_basis[:, 2:])) / 2, self._flips(rates)
        return flips + flipped * (1 - flips.sum(axis=1, keepdims=True))

    def _flips(self, rates: np.ndarray) -> np.ndarray:
        return rates[..., len(self.exposures) :].reshape(*rates.shape[:-1], -1, 2)

    def apply(
        self, rates: np.ndarray, ideal: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
        """The noisy distributions, and their pullback to ``rates`` and ``ideal``."""
        readout = np.eye(2) + self._flips(rates)[:, :, None] * _FLIPS
        walsh, reading = np.broadcast_to(WALSH, readout[:1].shape), readout @ WALSH / 2
        damping = np.exp(self.damped @ (-rates[:, : len(self.exposures), None] * self.exposures))
        parities = damping * on_each_qubit(walsh, ideal)
        noisy = on_each_qubit(reading, parities).clip(min=1e-15)

        def pullback(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            moments = [
                (_by_bit(slopes, qubit) @ _by_bit(noisy, qubit).mT).sum(axis=1)
                for qubit in range(readout.shape[1])
            ]
            by_readout = np.stack(moments, axis=1) @ np.linalg.inv(readout).mT
            by_flips = (by_readout * _FLIPS).sum(axis=2).reshape(len(rates), -1)
            by_parities = on_each_qubit(reading.mT, slopes)
            by_damping = -np.vecdot(self.damped.T @ (by_parities * parities), self.exposures)
            return np.hstack([by_damping, by_flips]), on_each_qubit(walsh, damping * by_parities)

        return noisy, pullback


def _by_bit(values: np.ndarray, qubit: int) -> np.ndarray:
    return values.reshape(len(values), 2**qubit, 2, -1)
