"""What random flips, decay and misreading do to a distribution. Each acts simply on parities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qgcore.qgrnn.counts.rates import Rates
from qgcore.qgrnn.counts.settings import Settings, Z
from qgcore.qgrnn.hamiltonians.terms import bit_mask, walsh


@dataclass(frozen=True, eq=False)
class CountsNoise:
    """The noise on some views of k qubits each, in some columns.

    It takes rates (models, views, size) and distributions (models, views, 2**k, columns). One
    model of either may serve all of the other.
    """

    rates: Rates
    settings: Settings
    """Of each column, on (views, k) qubits."""
    kept: np.ndarray | None
    """(2**k, columns): 0 for the parities of a qubit that has no outcome."""
    has_decay: bool
    """Whether decay acts here, after the evolution, and not during it."""

    def blinded(self, values: np.ndarray) -> np.ndarray:
        """Spread evenly over the bits that have no outcome, which leaves the others' marginal."""
        if self.kept is None:
            return values
        return walsh(self.kept * walsh(values, -2), -2) / len(self.kept)

    def apply(
        self, rates: np.ndarray, ideal: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
        """The noisy distributions, and their pullback to ``rates`` and ``ideal``."""
        order, (channels, damped, exposures) = self.rates, self._channels
        bases, decays = self._bases, self._decays
        flips, decay = order.by_qubit(rates, "flips"), order.by_qubit(rates, "decay")
        up, down, relaxing = flips[..., :1], flips[..., 1:], decays[:, :, 1] * bases[:, :, Z]
        fading = order.by_qubit(rates, "bases")[..., None, :] @ bases + decay[..., None, :] @ decays
        unrelaxed, contrast = np.exp(-decay[..., 1:] * relaxing), 1 - up - down
        # Each qubit's ⟨σ⟩ becomes gain × ⟨σ⟩ + bias.
        gains = (contrast * np.exp(-fading[..., 0, :]))[..., None, None, :]
        biases = (contrast * (1 - unrelaxed) + down - up)[..., None, None, :]
        damping = np.exp(damped @ (-rates[..., channels, None] * exposures))
        before = damping * walsh(ideal, -2)
        after, qubits = before.copy(), range(order.n_qubits)
        for qubit in qubits:
            even, odd = _halves(after, qubit)
            odd *= gains[:, :, qubit]
            odd += biases[:, :, qubit] * even
        kept = (1 if self.kept is None else self.kept) / len(damped)

        def pullback(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            pulled = kept * walsh(slopes, -2)
            by_bias, by_log_gain = np.empty((2, *pulled.shape[:2], len(qubits), pulled.shape[-1]))
            for qubit in qubits:  # The qubits' maps commute, so each may count as the last.
                halves = zip((by_bias, by_log_gain), _halves(after, qubit), strict=True)
                for out, half in halves:
                    out[:, :, qubit] = np.einsum(
                        "mvabc,mvabc->mvc", _halves(pulled, qubit)[1], half
                    )
            by_log_gain -= biases[..., 0, 0, :] * by_bias
            for qubit in qubits:
                even, odd = _halves(pulled, qubit)
                even += biases[:, :, qubit] * odd
                odd *= gains[:, :, qubit]
            by_contrast = (by_log_gain / contrast + by_bias * (1 - unrelaxed)).sum(axis=-1)
            by_decay = -np.vecdot(by_log_gain[..., None, :], decays)
            by_decay[..., 1] += np.vecdot(by_bias * contrast * unrelaxed, relaxing)
            by_qubit = {
                "bases": -np.vecdot(by_log_gain[..., None, :], bases),
                "flips": by_bias.sum(axis=-1)[..., None] * [-1, 1] - by_contrast[..., None],
                "decay": by_decay,
            }
            by_rates = np.zeros((*pulled.shape[:2], order.size))
            by_rates[..., channels] = -np.vecdot(damped.T @ (pulled * before), exposures)
            for name, values in by_qubit.items():
                by_rates[..., order.parts[name]] = values.reshape(*pulled.shape[:2], -1)
            return by_rates, walsh(damping * pulled, -2)

        return walsh(kept * after, -2), pullback

    @cached_property
    def _channels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rates that strike several qubits; the parities that each damps; its exposures."""
        order, spans = self.rates, self.rates.spans(self.settings)
        parities = np.arange(2**order.n_qubits)[:, None]
        masks = np.array([bit_mask(edge, order.n_qubits) for edge in order.edges], np.int64)
        damped = np.tile(parities > 0, len(spans)), np.bitwise_count(parities & masks) % 2
        exposures = np.vstack([spans, np.tile(self.settings.steps > 0, (len(masks), 1))])
        channels = np.flatnonzero(order.among(["depolarising", "edges"]))
        return channels, np.hstack(damped, dtype=float), exposures

    @cached_property
    def _bases(self) -> np.ndarray:
        """(views, k, 3, columns): 1 for the basis that is measured."""
        measured = self.settings.measure_bases.transpose(1, 2, 0)[:, :, None]
        return (measured == np.arange(3)[:, None]).astype(float)

    @cached_property
    def _decays(self) -> np.ndarray:
        """(views, k, 2, columns): how far dephasing and relaxation each shrink what is measured."""
        times = self.settings.times / self.rates.longest * self.has_decay
        return np.array([[1, 1, 0], [0.5, 0.5, 1]]) @ self._bases * times


def _halves(parities: np.ndarray, qubit: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of the parities without the qubit, and with it."""
    models, views, size, columns = parities.shape
    split = parities.reshape(models, views, 2**qubit, 2, size >> qubit + 1, columns)
    return split[:, :, :, 0], split[:, :, :, 1]
