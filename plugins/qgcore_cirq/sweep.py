"""Any Cirq sampler or simulator, one row at a time."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import cirq
import numpy as np

from qgcore.backends import Answer, Capabilities, Request, check_memory
from qgcore.ir import GATES, Circuit, Counts, Probabilities, State
from qgcore.simulation import (
    NOISY_GATES,
    HeldDevice,
    Noise,
    NoisySimulator,
    drawing_from,
    marginal,
    seed_from,
)
from qgcore_cirq.translation import KEY, to_cirq

LOCAL_PACKAGES = ("cirq", "qsimcirq")


class SweepBackend(NoisySimulator):
    """Runs on a sampler as it is configured, or on a new Cirq simulator if there is none."""

    def __init__(
        self,
        sampler: cirq.Sampler | None,
        noise: Noise,
        *,
        free: bool = False,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(noise, seed=seed_from(sampler) if seed is None else seed, **settings)
        check_memory(200 * (self.shots or 0), "Cirq's record of every shot", "Use fewer shots.")
        if sampler is None:
            kind = cirq.DensityMatrixSimulator if noise else cirq.Simulator
            sampler = kind(dtype=np.complex128, seed=0)  # `drawing_from` seeds each run.
        package = type(sampler).__module__.partition(".")[0]
        is_local = isinstance(sampler, cirq.SimulatorBase) or package in LOCAL_PACKAGES
        self._sampler = HeldDevice(sampler, is_local=is_local)
        is_noisy = bool(noise) or getattr(sampler, "noise", None) != cirq.NO_NOISE
        is_pure = isinstance(sampler, cirq.Simulator) and not is_noisy
        # With noise, cirq.Simulator follows one random trajectory, which is no exact answer.
        measurements: set[type] = {Counts}
        if not self.shots and (is_pure or isinstance(sampler, cirq.DensityMatrixSimulator)):
            measurements = {Probabilities, State} if is_pure else {Probabilities}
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
        results = [
            simulator.simulate(program, resolver, initial_state=start(initial_state=state))
            for resolver, state in zip(_resolvers(request), request.initial_states(), strict=True)
        ]
        if isinstance(circuit.measurement, State):
            return np.array([result.final_state_vector for result in results])
        assert isinstance(circuit.measurement, Probabilities)
        populations = [
            row.final_density_matrix.diagonal().real
            if is_mixed
            else abs(row.final_state_vector) ** 2
            for row in results
        ]
        return marginal(np.column_stack(populations), circuit.measurement.qubits)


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
