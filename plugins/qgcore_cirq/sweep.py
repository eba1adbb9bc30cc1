"""Any Cirq sampler or simulator, one row at a time."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import cirq
import numpy as np

from qgcore.backends import Answer, Capabilities, Request, check_memory
from qgcore.ir import GATES, Circuit, Counts, Expectation, Probabilities, State
from qgcore.simulation import (
    NOISY_GATES,
    HeldDevice,
    Noise,
    NoisySimulator,
    drawing_from,
    seeded_by,
)
from qgcore_cirq.translation import KEY, to_cirq

LOCAL_PACKAGES = ("cirq", "qsimcirq")


class SweepBackend(NoisySimulator):
    """Runs on a sampler as it is configured."""

    computed_by = "Cirq alone"

    def __init__(
        self, sampler: cirq.Sampler, noise: Noise, *, free: bool = False, **settings: Any
    ) -> None:
        super().__init__(noise, **seeded_by(sampler, settings))
        check_memory(200 * (self.shots or 0), "Cirq's record of every shot", "Use fewer shots.")
        package = type(sampler).__module__.partition(".")[0]
        is_local = isinstance(sampler, cirq.SimulatorBase) or package in LOCAL_PACKAGES
        self._sampler = HeldDevice(sampler, is_local=is_local)
        is_noisy = bool(noise) or getattr(sampler, "noise", None) != cirq.NO_NOISE
        is_pure = isinstance(sampler, cirq.Simulator) and not is_noisy
        # With noise, cirq.Simulator follows one random trajectory, which is no exact answer.
        measurements: set[type] = {Counts}
        if not self.shots and (is_pure or isinstance(sampler, cirq.DensityMatrixSimulator)):
            measurements = {Expectation, Probabilities, State} if is_pure else {Probabilities}
        self.capabilities = Capabilities(
            measurements=measurements,
            gates=NOISY_GATES if noise else frozenset(GATES),
            repeats=True,
            preparations=not (self.shots or is_noisy),
            dense=isinstance(sampler, cirq.Simulator | cirq.DensityMatrixSimulator),
            noisy=is_noisy,
            costs_money=not (free or is_local),
        )

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        return [(self._sample if self.shots else self._simulate)(request) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        width = min(circuit.n_qubits, 30)
        per_gate = 4e-4 + 4e-8 * 4**width if self.capabilities.noisy else 4e-5 + 3e-9 * 2**width
        return 2e-4 + circuit.n_gates * per_gate + 3e-6 * (self.shots or 0)

    def _sample(self, request: Request) -> Answer:
        program, sampler = _translate(request.circuit, self.noise), self._sampler.get()
        with nullcontext() if self.capabilities.costs_money else drawing_from(self.rng, sampler):
            results = sampler.run_sweep(program, _resolvers(request), self.shots)
        return [row.histogram(key=KEY, fold_func=_bit_string) for row in results]

    def _simulate(self, request: Request) -> Answer:
        circuit, simulator = request.circuit, self._sampler.get()
        program = _translate(circuit, self.noise)
        is_mixed = isinstance(simulator, cirq.DensityMatrixSimulator)
        # Cirq defaults to single precision, whose rounding would drown finite differences.
        start = partial(
            cirq.DensityMatrixSimulationState if is_mixed else cirq.StateVectorSimulationState,
            qubits=cirq.LineQubit.range(circuit.n_qubits),
            dtype=np.complex128,
        )
        if is_mixed:
            what = f"A density matrix of {circuit.n_qubits} qubits"
            check_memory(5 * 16 << 2 * circuit.n_qubits, what, "Use fewer.")
        results = (
            simulator.simulate(program, resolver, initial_state=start(initial_state=state))
            for resolver, state in zip(_resolvers(request), request.initial_states(), strict=True)
        )
        return np.array([_read(result, circuit) for result in results])


def _read(result: Any, circuit: Circuit) -> Any:
    """One row's answer, from Cirq's result by Cirq's own functions."""
    qubits = cirq.LineQubit.range(circuit.n_qubits)
    match circuit.measurement:
        case Expectation(paulis):
            state, index_of = result.final_state_vector, {qubit: qubit.x for qubit in qubits}
            strings = (cirq.DensePauliString(pauli).on(*qubits) for pauli in paulis)
            return [s.expectation_from_state_vector(state, index_of).real for s in strings]
        case Probabilities(read):
            populations = (
                result.final_density_matrix.diagonal().real
                if isinstance(result, cirq.DensityMatrixTrialResult)
                else cirq.state_vector_to_probabilities(result.final_state_vector)
            )
            by_qubit = populations.reshape([2] * len(qubits))
            return np.einsum(by_qubit, list(range(len(qubits))), list(read)).ravel()
    return result.final_state_vector


@lru_cache(maxsize=32)
def _translate(circuit: Circuit, noise: Noise) -> cirq.Circuit:
    """The gates, and a measurement only if the circuit is to be sampled."""
    translated = to_cirq(circuit.replace(operations=circuit.gates()), noise)
    return translated[:-1] if isinstance(circuit.measurement, Probabilities) else translated


def _resolvers(request: Request) -> list[cirq.ParamResolver]:
    names, weights = request.circuit.inputs + request.circuit.weights, request.weights.tolist()
    return [
        cirq.ParamResolver(dict(zip(names, row + weights, strict=True)))
        for row in request.inputs.tolist()
    ]


def _bit_string(bits: np.ndarray) -> str:
    return "".join("01"[bit] for bit in bits.tolist())
