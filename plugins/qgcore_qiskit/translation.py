"""From the IR to Qiskit. It needs Qiskit alone, so Aer and IBM's devices share it."""

import os
from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
import qiskit.circuit
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.library import PauliProductRotationGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Pauli
from threadpoolctl import ThreadpoolController

from qgcore.backends import Request
from qgcore.ir import DELAY, GATES, Circuit, Counts, Gate, Probabilities, fold_elementary

REGISTER = "c"
"""The classical register that `to_qiskit` measures into."""

# The IR's gates have Qiskit's names and matrices, global phase included.
GATE_CLASSES = {name: gate.base_class for name, gate in get_standard_gate_name_mapping().items()}

_METHODS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign")
_FUNCTIONS = {name: methodcaller(name) for name in _METHODS}


def _use_one_thread() -> None:
    """In a forked child, the transpiler and Aer would wait for ever on their parent's threads."""
    os.environ["QISKIT_IN_PARALLEL"] = "TRUE"  # As Qiskit marks its own workers.
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        if "qiskit_aer" in library.filepath:
            library.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_thread)


class AmplitudeEmbedding(qiskit.circuit.Gate):
    """Prepares its parameters, padded and normalised, as amplitudes, once they are bound."""

    def __init__(self, n_qubits: int, amplitudes: Sequence[Any]) -> None:
        super().__init__("amplitude_embedding", n_qubits, list(amplitudes))

    def _define(self) -> None:
        if not self.is_parameterized():
            padding = [0.0] * (2**self.num_qubits - len(self.params))
            definition = QuantumCircuit(self.num_qubits)
            definition.prepare_state(np.array([*self.params, *padding], float), normalize=True)
            self.definition = definition


def to_qiskit(circuit: Circuit, symbols: Mapping[str, Any] | None = None) -> QuantumCircuit:
    """The circuit in Qiskit, with the same qubit numbers and global phase.

    Parameters become ``symbols``, which by default have the same names. Probabilities and counts
    are measured into the register ``c``, last bit first, so that Qiskit's bit strings read as
    qgcore's do. Other measurements are left off.
    """
    known = symbols or {name: qiskit.circuit.Parameter(name) for name in circuit.columns}

    def symbolic(angle: Any) -> Any:
        return fold_elementary(angle, known.__getitem__, _FUNCTIONS)

    translated = QuantumCircuit(circuit.n_qubits)
    for step in circuit.preparations:
        if step.is_embedding:
            embedding = AmplitudeEmbedding(len(step.qubits), [*map(symbolic, step.state)])
            translated.append(embedding, step.qubits[::-1])
        else:
            translated.prepare_state(step.amplitudes(), step.qubits[::-1])
    for gate in circuit.gates():
        angles = [] if gate.angle is None else [symbolic(gate.angle)]
        if gate.name == DELAY:
            append_delay(translated, gate)
        elif gate.name in GATES:
            translated.append(GATE_CLASSES[gate.name](*angles), gate.qubits, copy=False)
        else:
            rotation = PauliProductRotationGate(Pauli(gate.name[1:].upper()), *angles)
            translated.append(rotation, gate.qubits[::-1], copy=False)
    if isinstance(circuit.measurement, Probabilities | Counts):
        qubits = circuit.measurement.qubits
        register = ClassicalRegister(len(qubits), REGISTER)
        translated.add_register(register)
        translated.measure(qubits[::-1], register)
    return translated


def append_delay(circuit: QuantumCircuit, delay: Gate) -> None:
    """Barriers make its qubits start and stop waiting together."""
    circuit.barrier(delay.qubits)
    circuit.delay(delay.angle, delay.qubits, "s")
    circuit.barrier(delay.qubits)


def parameter_values(request: Request, translated: QuantumCircuit) -> np.ndarray:
    """The request's rows as float64, with a column for each of ``translated.parameters``.

    Qiskit sorts parameters by name and forgets unused ones, so pass the circuit that will run.
    """
    columns = request.circuit.columns
    values = np.hstack([request.inputs, np.tile(request.weights, (request.rows, 1))], dtype=float)
    return values[:, [columns[parameter.name] for parameter in translated.parameters]]
