"""A circuit's values and gradient as a workload."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from qgcore.backends import Backend, Gradient, Request, get_backend
from qgcore.compare.workload import FALSE_ALARM, Agreement, Assessment, Workload
from qgcore.errors import InputError, check_count
from qgcore.execution import differentiate, make_request, run_all
from qgcore.ir import Circuit, Counts, Expectation, Probabilities, State
from qgcore.qfe.own_circuits import centres_and_scales
from qgcore.qfe.sampling import finite_ranges
from qgcore.seeds import random_stream
from qgcore.testing import judging, reference

ROWS, GRADIENT_ROWS = 16, 3
MAX_ROWS = 1_000_000
MAX_PROBABILITY_QUBITS = 10
MAX_WHOLE_QUBITS = 20
"""Up to this width each backend answers the whole circuit. A wider one may run as light cones."""

REFERENCE_WORK = 2**25
"""The most amplitude updates left to the independent simulator. Past that, `native` is exact."""

IDEAL_REPEATS = 32
"""How often an ideal sampler repeats the work, for standard errors that have no formula."""


class CircuitAnswer(NamedTuple):
    values: np.ndarray
    gradient: np.ndarray | None


class CircuitWorkload(Workload):
    """A circuit's measurement for each row, then the gradient of a random ± sum of the first few.

    Inputs, weights and states that are not given are drawn at random, for ``rows`` rows. Counts
    are compared as probabilities, and so is a circuit with no measurement.
    """

    def __init__(
        self,
        circuit: Circuit,
        inputs: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        states: Mapping[str, ArrayLike] | None = None,
        rows: int = ROWS,
        gradient_rows: int = GRADIENT_ROWS,
        seed: int = 0,
    ) -> None:
        check_count("rows", rows, most=MAX_ROWS)
        check_count("gradient_rows", gradient_rows, least=0)
        rng = random_stream(seed)
        circuit = _comparable(circuit)
        if inputs is None:
            varies = circuit.inputs and states is None
            inputs = rng.uniform(
                *finite_ranges(circuit)[0], (rows if varies else 1, len(circuit.inputs))
            )
        if weights is None:
            weights = rng.uniform(*finite_ranges(circuit)[1], len(circuit.weights))
        if states is None:
            widths = circuit.state_widths.items()
            states = {name: reference.random_states(rng, 1, width) for name, width in widths}
        given = make_request(circuit, inputs, weights, states)
        if not given.rows:
            raise InputError("There are no rows to compare. Give at least one row of inputs.")
        self.request = Request(
            circuit, given.inputs.astype(float), given.weights.astype(float), given.states
        )

        self._narrow = False if circuit.n_qubits <= MAX_WHOLE_QUBITS else None
        # A state's gradient depends on its global phase, which decomposition does not keep.
        has_gradient = (circuit.inputs or circuit.weights) and circuit.measurement != State()
        self._head = self.request.take(slice(gradient_rows if has_gradient else 0))
        # Worked out first, so that nothing is spent on a circuit too large to be judged.
        work = _work(self.request) + 4 * len(circuit.inputs + circuit.weights) * _work(self._head)
        is_small, native = work <= REFERENCE_WORK, get_backend("native")
        if circuit.has_expressions or not is_small:
            self.exact = run_all([self.request], native)[0]  # It refuses what is not finite.
        if is_small:
            self.exact = reference.simulate(self.request)
        self._supplier = reference.ReferenceBackend if is_small else type(native)
        self._signs = rng.choice([-1.0, 1.0], self.exact[: self._head.rows].shape)
        if self._head.rows:
            self._exact_gradient = (
                _flat(reference.differentiate(self._head, self._signs))
                if is_small
                else self._gradient(native, narrow=None)
            )
        self._seed = seed
        self._ideal: dict[int, list[CircuitAnswer]] = {}
        self.title = f"A circuit of {circuit.n_gates:,} gates on {circuit.n_qubits} qubits"
        self.settings = {
            "qubits": circuit.n_qubits,
            "gates": circuit.n_gates,
            "rows": self.request.rows,
            "gradient_rows": self._head.rows,
            "seed": seed,
            "exact_answer": "reference simulator" if is_small else "native",
        }

    def run(self, backend: Backend) -> CircuitAnswer:
        values = run_all([self.request], backend, reuse=_reuse(backend), narrow=self._narrow)[0]
        gradient = self._gradient(backend, self._narrow) if self._head.rows else None
        return CircuitAnswer(values, gradient)

    def score(self, answer: CircuitAnswer, backend: Backend) -> Assessment:
        values = self._score_values(answer.values, backend.shots)
        gradient = signal = None
        if answer.gradient is not None:
            exact = self._exact_gradient
            allowed = judging.GRADIENT_TOLERANCE * max(1, np.abs(exact).max())
            gradient = Agreement(answer.gradient, exact, allowed)
        if shots := backend.shots:
            ideal = self._ideal_answers(shots)
            gradient = gradient and _sampled(gradient, [each.gradient for each in ideal], shots)
            if np.abs(self._contrast).max() > 1e-6:
                slope = Agreement(self._signal(answer), np.ones(1), 0.0)
                signal = _sampled(slope, list(map(self._signal, ideal)), shots * self.request.rows)
        return Assessment(values, gradient, signal, is_circular=isinstance(backend, self._supplier))

    def _gradient(self, backend: Backend, narrow: bool | None) -> np.ndarray:
        head = self._head
        _, pullback = differentiate(
            head.circuit,
            head.inputs,
            head.weights,
            states=head.states,
            backend=backend,
            reuse=_reuse(backend),
            narrow=narrow,
        )
        return _flat(pullback(self._signs))

    def _score_values(self, values: np.ndarray, shots: int | None) -> Agreement:
        measurement, exact = self.request.circuit.measurement, self.exact
        if measurement == State():
            values = values * np.exp(1j * np.angle(np.vecdot(values, exact)))[:, None]
        if isinstance(measurement, Expectation) and measurement.has_sums:
            size = max(sum(abs(term.coefficient) for term in each) for each in measurement.sums)
            agreement = Agreement(values, exact, judging.EXACT_TOLERANCE * (size or 1))
            if not shots:
                return agreement
            # The variance of a sum depends on which of its terms share their shots.
            repeats = [answer.values for answer in self._ideal_answers(shots)]
            return _sampled(agreement, repeats, shots / (size or 1))
        if not shots:
            return Agreement(values, exact, judging.EXACT_TOLERANCE)
        variance, span = judging.shot_variance(measurement, exact), judging.span(measurement)
        allowed = judging.shot_margin(variance, span, shots, FALSE_ALARM / exact.size)
        # A value that is all but certain still moves by a whole shot when it moves.
        return Agreement(
            values, exact, allowed, np.maximum(np.sqrt(variance / shots), span / shots)
        )

    @cached_property
    def _contrast(self) -> np.ndarray:
        """The exact values, less what they would be if noise had erased everything."""
        circuit = self.request.circuit
        has_centres = isinstance(circuit.measurement, Probabilities | Expectation)
        return self.exact - (centres_and_scales(circuit)[0] if has_centres else 0)

    def _signal(self, answer: CircuitAnswer) -> np.ndarray:
        lost = np.vdot(self._contrast, self.exact - answer.values)
        return np.array([1 - lost / np.vdot(self._contrast, self._contrast)])

    def _ideal_answers(self, shots: int) -> list[CircuitAnswer]:
        if shots not in self._ideal:
            sampler = get_backend("native", shots=shots, seed=self._seed + 1)
            self._ideal[shots] = [self.run(sampler) for _ in range(IDEAL_REPEATS)]
        return self._ideal[shots]


def _sampled(agreement: Agreement, repeats: list[Any], shots: float) -> Agreement:
    """Judged by how an ideal sampler's ``repeats`` scatter, in a t-test."""
    spread = np.sqrt(np.mean((repeats - agreement.exact) ** 2, axis=0))
    errors = np.maximum(spread, 2 / shots)  # The repeats may have missed a rare outcome.
    limit = stdtrit(len(repeats), 1 - FALSE_ALARM / (2 * errors.size))
    return replace(agreement, allowed=limit * errors, standard_errors=errors)


def _reuse(backend: Backend) -> bool:
    """Only if asked, since a shared row is not the backend's own answer. Noise is never shared."""
    return bool(backend.reuse) and not (backend.shots or backend.capabilities.noisy)


def _comparable(circuit: Circuit) -> Circuit:
    n_qubits = circuit.n_qubits
    match circuit.measurement:
        case Counts(qubits):
            return circuit.replace(measurement=Probabilities(qubits))
        case None if n_qubits > MAX_PROBABILITY_QUBITS:
            return circuit.replace(measurement=Expectation.each_qubit("Z", n_qubits))
        case None:
            return circuit.replace(measurement=Probabilities(range(n_qubits)))
    return circuit


def _work(request: Request) -> int:
    # A step of NumPy costs about as much as a thousand amplitudes, however few it has.
    step = 1024 + (request.rows << request.circuit.n_qubits)
    return (request.circuit.n_gates + 1) * step if request.rows else 0


def _flat(gradient: Gradient) -> np.ndarray:
    return np.concatenate([gradient.inputs.ravel(), gradient.weights])
