"""Aer as a backend: one job binds every row into a circuit that was translated once."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error

from qgcore.backends import Answer, Capabilities, Request, check_memory
from qgcore.errors import InputError, RunError
from qgcore.ir import GATES, Circuit, Counts, Expectation, Probabilities, State
from qgcore.simulation import NOISY_GATES, Noise, NoisySimulator
from qgcore_qiskit.program import compile_for_aer

METHODS = ("statevector", "density_matrix", "matrix_product_state")


class AerBackend(NoisySimulator):
    """Runs on an `AerSimulator` that has no noise model of its own, by one of `METHODS`."""

    computed_by = "Aer alone"

    def __init__(self, simulator: AerSimulator, method: str, noise: Noise, **settings: Any) -> None:
        super().__init__(noise, **settings)
        if noise and method != "density_matrix" and not self.shots:
            raise InputError(
                f"Aer's {method} method can only sample noise. Set shots, or use "
                "'qiskit:density_matrix'."
            )
        check_memory(64 * (self.shots or 0), "Aer's record of every shot", "Use fewer shots.")
        self.simulator, self.method = simulator, method
        # A matrix product state loads amplitudes wrongly onto scattered qubits, so it gets gates.
        is_pure = method == "statevector" and not noise
        measurements: set[type] = {Probabilities, Counts}
        if not noise:
            measurements |= {Expectation, State} if is_pure else {Expectation}
        supported = AerSimulator(method=method).configuration().basis_gates
        self.capabilities = Capabilities(
            measurements=measurements,
            gates=NOISY_GATES if noise else GATES.keys() & supported,
            preparations=is_pure,
            dense=method != "matrix_product_state",
            noisy=bool(noise),
        )

    def run(self, requests: Sequence[Request]) -> list[Answer]:
        return [self._answer(request) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        width = min(circuit.n_qubits, 30)
        per_gate = {
            "statevector": 3e-7 + 2e-9 * 2**width,
            "density_matrix": 3e-7 + 1e-8 * 4**width,
            "matrix_product_state": 2e-5,
        }[self.method]
        shots = self.shots or 0
        trajectories = shots if self.noise and self.method != "density_matrix" else 1
        return 6e-5 + 1e-7 * shots * width + circuit.n_gates * per_gate * trajectories

    def _answer(self, request: Request) -> Answer:
        circuit = request.circuit
        if self.method == "density_matrix":
            what = f"A density matrix of {circuit.n_qubits} qubits"
            check_memory(16 << 2 * circuit.n_qubits, what, "Sample on 'qiskit:statevector'.")
        program = compile_for_aer(circuit, self.noise.readout)
        groups = _by_initial_state(request)
        experiments, bindings = [], []
        for part in map(request.take, groups):
            # Aer runs a circuit once for each binding, so once in all if nothing is bound.
            experiments += [program.starting_from(part)] * (1 if program.angles else part.rows)
            bindings.append(program.bindings(part))
        # Aer refuses a wide matrix product state on a wild estimate of its memory.
        is_unchecked = not (self.capabilities.dense or self.simulator.options.max_memory_mb)
        result = self.simulator.run(
            experiments,
            parameter_binds=bindings if program.angles else None,
            runtime_parameter_bind_enable=self.method != "matrix_product_state",
            method=self.method,
            # Gradients by finite differences would drown in single precision's rounding.
            precision="double",
            noise_model=_gate_noise(self.noise.depolarizing) if self.noise.depolarizing else None,
            shots=self.shots if isinstance(circuit.measurement, Counts) else 1,
            seed_simulator=int(self.rng.integers(2**31)),
            **({"max_memory_mb": -1} if is_unchecked else {}),
        ).result()
        if not result.success:
            raise RunError(f"Aer could not run the circuit: {result.status}")
        return program.read([result.results[row] for row in np.argsort(np.concatenate(groups))])


def _by_initial_state(request: Request) -> list[np.ndarray]:
    """The rows in groups: Aer cannot bind amplitudes, so each state needs its own circuit."""
    amplitudes = [request.amplitudes(step) for step in request.circuit.preparations]
    if not amplitudes:
        return [np.arange(request.rows)]
    groups: dict[bytes, list[int]] = {}
    for row, state in enumerate(np.hstack(amplitudes)):
        groups.setdefault(state.tobytes(), []).append(row)
    return [np.array(rows) for rows in groups.values()]


@lru_cache(maxsize=8)
def _gate_noise(rate: float) -> NoiseModel:
    error = pauli_error([("I", 1 - rate), *((p, rate / 3) for p in "XYZ")])
    model = NoiseModel()
    for width, channel in ((1, error), (2, error.tensor(error))):
        names = [name for name in NOISY_GATES if GATES[name].n_qubits == width]
        model.add_all_qubit_quantum_error(channel, names)
    return model
