"""A circuit in the form that Aer runs fastest, and how to read Aer's results of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import qiskit.circuit
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.quantum_info import Pauli
from qiskit_aer.noise import pauli_error

from qgcore.backends import Answer, Request
from qgcore.ir import Circuit, Counts, Expectation, Gate, Parameter, Probabilities, State
from qgcore_qiskit.translation import to_qiskit

_LABEL = "answer"


@dataclass(frozen=True)
class AerProgram:
    """What Aer runs once for each row. It calls each of those runs an experiment."""

    source: Circuit
    circuit: QuantumCircuit
    """Mirrored, with qubit q on Qiskit's n − 1 − q, so that Aer's answers are in qgcore's order."""
    angles: dict[qiskit.circuit.Parameter, Parameter]
    """The angle that each of its parameters stands for."""

    def starting_from(self, request: Request) -> QuantumCircuit:
        """The circuit after the preparations of the request's first row."""
        if not self.source.preparations:
            return self.circuit
        prepared = self.circuit.copy_empty_like()
        for preparation in self.source.preparations:
            amplitudes = request.amplitudes(preparation)[0]
            # Qiskit wants a norm nearer to 1 than a state of single precision has.
            qubits = mirrored(preparation.qubits, self.source)
            prepared.initialize(amplitudes, qubits, normalize=True)
        prepared.compose(self.circuit, inplace=True, copy=False)
        return prepared

    def bindings(self, request: Request) -> dict[qiskit.circuit.Parameter, list[float]]:
        """Each parameter's value in each row."""
        return {
            key: np.broadcast_to(request.angle(angle), request.rows).tolist()
            for key, angle in self.angles.items()
        }

    def read(self, experiments: Sequence[Any]) -> Answer:
        saved = [vars(experiment.data) for experiment in experiments]
        match self.source.measurement:
            case Expectation(paulis):
                return np.array([[data[str(k)] for k in range(len(paulis))] for data in saved])
            case Counts(qubits):
                return [
                    {f"{int(key, 16):0{len(qubits)}b}": n for key, n in data["counts"].items()}
                    for data in saved
                ]
        return np.array([np.asarray(data[_LABEL]) for data in saved])


@lru_cache(maxsize=32)
def compile_for_aer(circuit: Circuit, readout: float) -> AerProgram:
    # Aer binds a bare parameter in C++, but evaluates an expression in Python for every row.
    used = dict.fromkeys(g.angle for g in circuit.gate_counts if isinstance(g.angle, Parameter))
    bare = {angle: Parameter(str(index)) for index, angle in enumerate(used)}
    translated = _mirrored_gates(circuit, bare)
    _measure(translated, circuit, readout)
    meanings = {symbol.name: angle for angle, symbol in bare.items()}
    return AerProgram(circuit, translated, {p: meanings[p.name] for p in translated.parameters})


def _mirrored_gates(circuit: Circuit, bare: dict[Any, Parameter]) -> QuantumCircuit:
    last = circuit.n_qubits - 1
    moved = {
        gate: Gate(gate.name, [last - q for q in gate.qubits], bare.get(gate.angle, gate.angle))
        for gate in circuit.gate_counts
    }
    gates = [moved[gate] for gate in circuit.gates()]
    translated = to_qiskit(Circuit(circuit.n_qubits, gates, inputs=bare.values()))
    for index, step in enumerate(translated.data):
        # Aer takes a ControlledGate to have no parameters, and silently runs it at angle 0.
        if step.params and step.is_controlled_gate():
            plain = qiskit.circuit.Gate(step.name, len(step.qubits), step.params)
            translated.data[index] = step.replace(operation=plain)
    return translated


def _measure(translated: QuantumCircuit, circuit: Circuit, readout: float) -> None:
    match circuit.measurement:
        case Expectation(paulis):
            for column, pauli in enumerate(paulis):
                used = [qubit for qubit, letter in enumerate(pauli) if letter != "I"] or [0]
                operator, qubits = Pauli("".join(pauli[q] for q in used)), mirrored(used, circuit)
                translated.save_expectation_value(operator, qubits, str(column))
        case Probabilities() | Counts():
            qubits = mirrored(circuit.measurement.qubits, circuit)
            for qubit in qubits if readout else ():
                translated.append(pauli_error([("I", 1 - readout), ("X", readout)]), [qubit])
            if isinstance(circuit.measurement, Counts):
                translated.add_register(ClassicalRegister(len(qubits)))
                translated.measure(qubits, translated.clbits)
            else:
                translated.save_probabilities(qubits, _LABEL)
        case State():
            translated.save_statevector(_LABEL)


def mirrored(qubits: Sequence[int], circuit: Circuit) -> list[int]:
    """Where the mirrored circuit holds ``qubits``, least significant first as Qiskit lists them."""
    return [circuit.n_qubits - 1 - qubit for qubit in reversed(qubits)]
