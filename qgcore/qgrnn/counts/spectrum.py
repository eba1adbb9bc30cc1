"""The frequencies in a *record*, where the same few settings are measured at many times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qgcore.qgrnn.counts.experiment import Experiment

LEAST_TIMES = 16
LEAST_PHASE = 3 * np.pi
MOST_FREQUENCIES = 2048


@dataclass(frozen=True, eq=False)
class Spectrum:
    experiment: Experiment
    series: list[np.ndarray]

    @classmethod
    def of(cls, experiment: Experiment) -> "Spectrum | None":
        """None unless most settings belong to long series in which some qubit oscillates."""
        times = experiment.settings.times
        series = [
            rows for rows in experiment.settings.series() if len(set(times[rows])) >= LEAST_TIMES
        ]
        if 2 * sum(map(len, series)) < len(times):
            return None
        spectrum = cls(experiment, series)
        return spectrum if spectrum.top * times.max() > LEAST_PHASE else None

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Up to Nyquist's, with two to the width of a line."""
        times = [np.unique(self.experiment.settings.times[rows]) for rows in self.series]
        highest = np.pi / min(np.median(np.diff(own)) for own in times)
        count = highest * max(map(np.ptp, times)) / np.pi * 2
        return np.linspace(0, highest, int(min(count, MOST_FREQUENCIES)) + 1)

    @cached_property
    def measured(self) -> np.ndarray:
        return self.amplitudes(self.experiment.spins[0])

    @cached_property
    def top(self) -> float:
        """The highest frequency that is strong."""
        peaks, shots = self.measured.max(axis=-1, keepdims=True), self.experiment.spins[1]
        totals = np.stack([shots[:, rows].sum(axis=1, keepdims=True) for rows in self.series])
        is_clear = (peaks > 0.3 * peaks.max()) & (peaks**2 * totals > 25)
        is_strong = (is_clear & (self.measured > 0.7 * peaks)).any(axis=(0, 1))
        return float(self.frequencies[is_strong].max(initial=0))

    def amplitudes(self, spins: np.ndarray) -> np.ndarray:
        """From (…, qubits, settings) to (…, series, qubits, frequencies)."""
        parts, times = [], self.experiment.settings.times
        for rows in self.series:
            shots, own = self.experiment.spins[1][:, rows], spins[..., rows]
            weights = shots / shots.sum(axis=1, keepdims=True).clip(min=1)
            swings = weights * (own - np.vecdot(weights, own)[..., None])
            parts.append(np.abs(swings @ np.exp(1j * np.outer(times[rows], self.frequencies))))
        return np.stack(parts, axis=-3)

    def likeness(self, spins: np.ndarray) -> np.ndarray:
        """How like the measured spectrum each model's is, whatever its phases and its decay."""
        own = self.amplitudes(spins).reshape(len(spins), -1)
        return own @ self.measured.ravel() / np.linalg.norm(own, axis=1).clip(min=1e-300)
