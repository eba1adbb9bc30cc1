"""Statistics of a circuit over random parameters, from exact simulation."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from qgcore.backends import get_backend
from qgcore.errors import InputError
from qgcore.execution import differentiate, run
from qgcore.execution.gradients import weights_as_inputs
from qgcore.ir import Circuit, Expectation, State
from qgcore.qfe.own_circuits import centres_and_scales
from qgcore.qfe.sampling import finite_ranges, seconds_per_row

BINS = 75
"""Of the histogram of fidelities, as in Sim et al. (2019). The divergence depends on it."""
MOST_STATE_QUBITS = 12
FEWEST_SAMPLES, FEWEST_PAIRS = 32, 500
WEIGHT_DRAWS, ROWS_PER_DRAW = 9, 128
GRADIENT_OUTPUTS = 3
ROUNDING_VARIANCE = 1e-29
"""Of a derivative that is zero but for rounding, relative to the output's scale."""
VALUES_AT_ONCE = 2**21


class SampledValue(NamedTuple):
    value: float
    error: float
    """Its standard error."""
    samples: int


class Spreads(NamedTuple):
    """For each output, its standard deviation over inputs, and that of one shot."""

    signal: np.ndarray
    one_shot: np.ndarray


class Fidelities(NamedTuple):
    """How the fidelities between pairs of states fall into `BINS` equal bins."""

    shares: np.ndarray
    n_qubits: int
    pairs: int

    @property
    def haar_logs(self) -> np.ndarray:
        """The logarithm of each bin's share for Haar states, where P(F > f) = (1 − f)^(N − 1)."""
        with np.errstate(divide="ignore"):
            tails = (2.0**self.n_qubits - 1) * np.log1p(-np.linspace(0, 1, BINS + 1))
        return tails[:-1] + np.log1p(-np.exp(np.diff(tails)))

    @property
    def divergence(self) -> SampledValue:
        """Kullback–Leibler, from Haar states."""
        seen = self.shares > 0
        shares = self.shares[seen]
        ratios = np.log(shares) - self.haar_logs[seen]
        value = shares @ ratios
        return SampledValue(value, np.sqrt(shares @ (ratios - value) ** 2 / self.pairs), self.pairs)


@dataclass
class Estimator:
    """Each estimate takes ``samples`` draws, or as many as ``seconds`` allow.

    Time is judged by a model and never by the clock, so that a seed decides the result. What
    cannot be computed raises `InputError` with the reason.
    """

    rng: np.random.Generator
    samples: int
    seconds: float

    def spreads(self, circuit: Circuit) -> Spreads:
        """Medians over draws of the weights."""
        of_inputs, of_weights = finite_ranges(circuit)
        rows = ceil(self._affordable(circuit, WEIGHT_DRAWS * ROWS_PER_DRAW) / WEIGHT_DRAWS)
        centres, scales = centres_and_scales(circuit)
        signals, variances = [], []
        for _ in range(WEIGHT_DRAWS):
            inputs = self.rng.uniform(*of_inputs, (rows, len(circuit.inputs)))
            values = run(circuit, inputs, self.rng.uniform(*of_weights, len(circuit.weights)))
            signals.append(values.std(axis=0, ddof=1))
            variances.append(_shot_variances(circuit, values, centres, scales).mean(axis=0))
        return Spreads(np.median(signals, axis=0), np.sqrt(np.median(variances, axis=0).clip(0)))

    def gradient_variance(self, circuit: Circuit) -> SampledValue:
        """Var ∂output/∂weight, averaged over a few outputs and the weights that each depends on."""
        if not circuit.weights:
            raise InputError("The circuit has no weights.")
        scales = centres_and_scales(circuit)[1]
        outputs = np.unique(np.linspace(0, len(scales) - 1, GRADIENT_OUTPUTS).astype(int))
        if isinstance(circuit.measurement, Expectation):
            chosen = Expectation(circuit.measurement.observables[index] for index in outputs)
            circuit, scales = circuit.replace(measurement=chosen), scales[outputs]
            outputs = np.arange(len(outputs))
        rows = self._affordable(circuit, self.samples, runs=1 + 3 * len(outputs))
        draws = self._draw(circuit, rows)
        values, pullback = differentiate(weights_as_inputs(circuit), draws, wrt="inputs")
        squares = []
        for output in outputs:
            cotangent = np.zeros_like(values)
            cotangent[:, output] = 1
            slopes = pullback(cotangent).inputs[:, len(circuit.inputs) :]
            slopes = slopes[:, slopes.var(axis=0) > ROUNDING_VARIANCE * scales[output] ** 2]
            squares.append((slopes - slopes.mean(axis=0)) ** 2 * rows / (rows - 1))
        together = np.hstack(squares)
        return _mean(together.mean(axis=1) if together.size else np.zeros(rows))

    def fidelities(self, circuit: Circuit) -> Fidelities:
        if circuit.n_qubits > MOST_STATE_QUBITS:
            raise InputError(
                f"Past {MOST_STATE_QUBITS} qubits, random states are all but orthogonal, and a "
                "histogram of fidelities says nothing."
            )
        circuit = circuit.replace(measurement=State())
        pairs = self._affordable(circuit, self.samples, runs=2, fewest=FEWEST_PAIRS)
        counts, step = np.zeros(BINS), VALUES_AT_ONCE >> circuit.n_qubits
        for done in range(0, pairs, step):
            rows = min(step, pairs - done)
            first, second = (self._run(circuit, rows) for _ in range(2))
            overlaps = np.abs(np.vecdot(first, second)) ** 2
            counts += np.histogram(overlaps.clip(0, 1), BINS, (0, 1))[0]
        return Fidelities(counts / pairs, circuit.n_qubits, pairs)

    def entanglement(self, circuit: Circuit) -> SampledValue:
        """Meyer and Wallach's Q is 1 less the mean squared length of the qubits' Bloch vectors.

        Those are local observables, so light cones give it at any width.
        """
        n_qubits = circuit.n_qubits
        paulis = [p for axis in "XYZ" for p in Expectation.each_qubit(axis, n_qubits).paulis]
        circuit = circuit.replace(measurement=Expectation(paulis))
        values = self._run(circuit, self._affordable(circuit, self.samples))
        return _mean((1 - (values**2).sum(axis=1) / n_qubits).round(12).clip(0, 1))

    def _run(self, circuit: Circuit, rows: int) -> np.ndarray:
        return run(weights_as_inputs(circuit), self._draw(circuit, rows))

    def _draw(self, circuit: Circuit, rows: int) -> np.ndarray:
        """Rows of inputs followed by weights."""
        parts = zip(finite_ranges(circuit), (circuit.inputs, circuit.weights), strict=True)
        return np.hstack([self.rng.uniform(*span, (rows, len(names))) for span, names in parts])

    def _affordable(
        self, circuit: Circuit, most: int, runs: int = 1, fewest: int = FEWEST_SAMPLES
    ) -> int:
        """How many rows there is time and room for, if each runs so many times."""
        fewest = min(fewest, most)
        try:
            each = seconds_per_row(circuit, get_backend("native"), ROWS_PER_DRAW)
        except InputError as error:
            raise InputError("Its light cones are too wide to simulate.") from error
        if (needed := fewest * runs * each) > self.seconds:
            raise InputError(f"It needs about {ceil(needed):,} s. Raise --seconds (seconds=).")
        room = 4 * VALUES_AT_ONCE // (circuit.n_qubits + len(circuit.inputs + circuit.weights))
        return max(fewest, min(most, room, int(self.seconds / max(runs * each, 1e-9))))


def _shot_variances(
    circuit: Circuit, values: np.ndarray, centres: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Exact for a probability or one string. A sum counts each string at its noisiest."""
    if not isinstance(circuit.measurement, Expectation):
        return values * (1 - values)
    is_single = [sum(bool(t.qubits) for t in each) == 1 for each in circuit.measurement.sums]
    return scales**2 - (values - centres) ** 2 * is_single


def _mean(samples: np.ndarray) -> SampledValue:
    return SampledValue(samples.mean(), samples.std(ddof=1) / np.sqrt(len(samples)), len(samples))
