"""From the IR to Qiskit. It needs Qiskit alone, so Aer and IBM's devices share it."""

import os

import numpy as np
import qiskit.circuit
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from threadpoolctl import ThreadpoolController

from qgcore.backends import Request
from qgcore.ir import DELAY, Circuit, Counts, Gate, Parameter, Probabilities

REGISTER = "c"
"""The classical register that `to_qiskit` measures into."""

# The IR's gates have Qiskit's names and matrices, global phase included.
GATE_CLASSES = {name: gate.base_class for name, gate in get_standard_gate_name_mapping().items()}


def _use_one_thread() -> None:
    """In a forked child, the transpiler and Aer would wait for ever on their parent's threads."""
    os.environ["QISKIT_IN_PARALLEL"] = "TRUE"  # As Qiskit marks its own workers.
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        if "qiskit_aer" in library.filepath:
            library.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_use_one_thread)


def to_qiskit(circuit: Circuit) -> QuantumCircuit:
    """The circuit in Qiskit, with the same qubit numbers, parameter names and global phase.

    Probabilities and counts are measured into the register ``c``, last bit first, so that Qiskit's
    bit strings read as qgcore's do. Other measurements are left off.
    """
    symbols = {name: qiskit.circuit.Parameter(name) for name in circuit.inputs + circuit.weights}
    translated = QuantumCircuit(circuit.n_qubits)
    for preparation in circuit.preparations:
        translated.prepare_state(preparation.amplitudes(), preparation.qubits[::-1])
    for gate in circuit.gates():
        if gate.name == DELAY:
            append_delay(translated, gate)
            continue
        angle = gate.angle
        if isinstance(angle, Parameter):
            scaled = symbols[angle.name] if angle.scale == 1 else angle.scale * symbols[angle.name]
            angle = scaled + angle.offset if angle.offset else scaled
        arguments = () if angle is None else (angle,)
        translated.append(GATE_CLASSES[gate.name](*arguments), gate.qubits, copy=False)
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
    circuit = request.circuit
    column_of = {name: column for column, name in enumerate(circuit.inputs + circuit.weights)}
    values = np.hstack([request.inputs, np.tile(request.weights, (request.rows, 1))], dtype=float)
    return values[:, [column_of[parameter.name] for parameter in translated.parameters]]
