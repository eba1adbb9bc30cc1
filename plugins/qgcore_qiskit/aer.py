"""Aer as a backend: one job binds every row into a circuit that was translated once."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import qiskit.circuit
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.quantum_info import Pauli
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, QuantumError, pauli_error

from qgcore.backends import NOISY_GATES, Answer, Backend, Capabilities, Noise, Request, check_memory
from qgcore.errors import InputError, RunError
from qgcore.ir import (
    GATES,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Parameter,
    Probabilities,
    State,
    parameters,
)
from qgcore_qiskit.translation import to_qiskit

METHODS = ("statevector", "density_matrix", "matrix_product_state")


class AerBackend(Backend):
    """Runs on an `AerSimulator` that has no noise model of its own, by one of `METHODS`."""

    def __init__(self, simulator: AerSimulator, method: str, noise: Noise, **settings: Any) -> None:
        super().__init__(**settings)
        if noise and method != "density_matrix" and not self.shots:
            raise InputError(
                f"Aer's {method} method can only sample noise. Set shots, or use "
                "'qiskit:density_matrix'."
            )
        self.simulator, self.method, self.noise = simulator, method, noise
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
        return 5e-5 + circuit.n_gates * per_gate * trajectories + 1e-7 * shots * width

    def _answer(self, request: Request) -> Answer:
        circuit = request.circuit
        if self.method == "density_matrix":
            what = f"A density matrix of {circuit.n_qubits} qubits"
            check_memory(16 << 2 * circuit.n_qubits, what, "Sample on 'qiskit:statevector'.")
        program = _translate(circuit, self.noise.readout)
        angles = {
            symbol: np.broadcast_to(request.angle(angle), request.rows)
            for symbol, angle in program.angles.items()
        }
        experiments, bindings, order = [], [], []
        for experiment, rows in _by_initial_state(request, program.circuit):
            # Aer runs a circuit once for each binding, so once in all if nothing is bound.
            copies = 1 if angles else len(rows)
            experiments += [experiment] * copies
            bindings += [{symbol: row[rows].tolist() for symbol, row in angles.items()}] * copies
            order += rows
        result = self.simulator.run(
            experiments,
            parameter_binds=bindings if angles else None,
            runtime_parameter_bind_enable=self.method != "matrix_product_state",
            method=self.method,
            # Gradients by finite differences would drown in single precision's rounding.
            precision="double",
            noise_model=_gate_noise(self.noise.depolarizing) if self.noise.depolarizing else None,
            shots=self.shots if isinstance(circuit.measurement, Counts) else 1,
            seed_simulator=int(self.rng.integers(2**31)),
        ).result()
        if not result.success:
            raise RunError(f"Aer could not run the circuit: {result.status}")
        return _read([result.results[index].data for index in np.argsort(order)], circuit)


class _Program(NamedTuple):
    circuit: QuantumCircuit
    """Mirrored, with qubit q on Qiskit's n − 1 − q, so that Aer's answers are in qgcore's order."""
    angles: dict[Any, Parameter]
    """What each of its parameters stands for."""


@lru_cache(maxsize=32)
def _translate(circuit: Circuit, readout: float) -> _Program:
    # Aer binds a bare parameter in C++, but evaluates an expression in Python for every row.
    angles = dict.fromkeys(g.angle for g in circuit.gate_counts if isinstance(g.angle, Parameter))
    bare = dict(zip(angles, parameters("angle", len(angles)), strict=True))
    mirrored = {
        gate: Gate(gate.name, _mirror(gate.qubits, circuit), bare.get(gate.angle, gate.angle))
        for gate in circuit.gate_counts
    }
    gates = [mirrored[gate] for gate in circuit.gates()]
    translated = to_qiskit(Circuit(circuit.n_qubits, gates, inputs=bare.values()))
    for index, step in enumerate(translated.data):
        # Aer takes a ControlledGate to have no parameters, and silently runs it at angle 0.
        if step.params and step.is_controlled_gate():
            plain = qiskit.circuit.Gate(step.name, len(step.qubits), step.params)
            translated.data[index] = step.replace(operation=plain)

    match circuit.measurement:
        case Expectation(paulis):
            for column, pauli in enumerate(paulis):
                used = [qubit for qubit, letter in enumerate(pauli) if letter != "I"] or [0]
                operator = Pauli("".join(pauli[qubit] for qubit in used))
                translated.save_expectation_value(
                    operator, _mirror(used, circuit)[::-1], f"{column}"
                )
        case Probabilities(qubits) | Counts(qubits):
            read = _mirror(qubits, circuit)[::-1]
            for qubit in read if readout else ():
                translated.append(pauli_error([("I", 1 - readout), ("X", readout)]), [qubit])
            if isinstance(circuit.measurement, Counts):
                translated.add_register(ClassicalRegister(len(read)))
                translated.measure(read, translated.clbits)
            else:
                translated.save_probabilities(read)
        case State():
            translated.save_statevector()
    meanings = {symbol.name: angle for angle, symbol in bare.items()}
    return _Program(translated, {symbol: meanings[symbol.name] for symbol in translated.parameters})


def _mirror(qubits: Sequence[int], circuit: Circuit) -> list[int]:
    return [circuit.n_qubits - 1 - qubit for qubit in qubits]


def _by_initial_state(
    request: Request, translated: QuantumCircuit
) -> Iterator[tuple[QuantumCircuit, list[int]]]:
    """Aer cannot bind amplitudes, so each distinct initial state needs its own circuit."""
    preparations = request.circuit.preparations
    if not preparations:
        yield translated, list(range(request.rows))
        return
    amplitudes = [request.amplitudes(preparation) for preparation in preparations]
    groups: dict[bytes, list[int]] = {}
    for row, state in enumerate(np.hstack(amplitudes)):
        groups.setdefault(state.tobytes(), []).append(row)
    for rows in groups.values():
        experiment = translated.copy_empty_like()
        for preparation, states in zip(preparations, amplitudes, strict=True):
            qubits = _mirror(preparation.qubits, request.circuit)[::-1]
            experiment.initialize(states[rows[0]], qubits)
        experiment.compose(translated, inplace=True, copy=False)
        yield experiment, rows


@lru_cache(maxsize=8)
def _gate_noise(rate: float) -> NoiseModel:
    error: QuantumError = pauli_error([("I", 1 - rate), *((p, rate / 3) for p in "XYZ")])
    model = NoiseModel()
    for width, channel in ((1, error), (2, error.tensor(error))):
        names = [name for name in NOISY_GATES if GATES[name].n_qubits == width]
        model.add_all_qubit_quantum_error(channel, names)
    return model


def _read(rows: Sequence[Any], circuit: Circuit) -> Answer:
    match circuit.measurement:
        case Expectation(paulis):
            labels = [f"{column}" for column in range(len(paulis))]
            return np.array([[getattr(row, label) for label in labels] for row in rows])
        case Probabilities():
            return np.array([row.probabilities for row in rows])
        case Counts(qubits):
            return [
                {f"{int(outcome, 16):0{len(qubits)}b}": n for outcome, n in row.counts.items()}
                for row in rows
            ]
    return np.array([row.statevector.data for row in rows])
