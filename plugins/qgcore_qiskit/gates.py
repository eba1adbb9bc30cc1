"""Qiskit's unitary operations as the IR's gates, each known by what it does and not by its name."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    BoxOp,
    BreakLoopOp,
    CircuitInstruction,
    ContinueLoopOp,
    ControlFlowOp,
    ControlModifier,
    Delay,
    ForLoopOp,
    Instruction,
    InverseModifier,
    ParameterExpression,
    library,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, SparseObservable, SparsePauliOp

from qgcore.errors import InputError
from qgcore.ir import GATES, MAX_MATRIX_QUBITS, Angle, Parameter, PauliSum, Unitary, from_sympy
from qgcore_qiskit.translation import GATE_CLASSES

_NAMES = {GATE_CLASSES[name]: name for name in GATES if name in GATE_CLASSES}
_SNAPSHOTS = "qiskit_aer.library.save_instructions"
_MANY_CONTROLS = (library.MCXGate, library.C3XGate, library.C4XGate, library.MCPhaseGate)


def to_unitary(operation: Any, qubits: Sequence[int]) -> Unitary:
    """The operation on these qubits, with the phase that Qiskit's `Operator` gives it."""
    kind = getattr(operation, "base_class", type(operation))
    if isinstance(operation, Barrier) or kind is library.IGate or _is_from(kind, _SNAPSHOTS):
        return Unitary()
    if isinstance(operation, Delay):
        raise InputError(
            "A delay lies inside another operation, where it cannot be kept. Move it out with "
            "circuit.decompose(), or remove it."
        )
    if kind in _NAMES and not _has_open_controls(operation):
        return Unitary.gate(_NAMES[kind], qubits, *map(to_angle, operation.params))
    if kind is library.UGate:
        return Unitary.euler(qubits[0], *map(to_angle, operation.params))
    if kind is library.PauliProductRotationGate:
        return Unitary.rotation(
            operation.pauli().to_label()[::-1], qubits, to_angle(*operation.params)
        )
    if kind in _MANY_CONTROLS:
        target = to_unitary(operation.base_gate, qubits[-1:])
        return target.controlled(qubits[:-1], _control_values(operation))
    if kind is library.PauliEvolutionGate:
        return _evolution(operation, qubits)
    if kind is library.PermutationGate:
        return Unitary.join(_swaps(operation.pattern, qubits))
    if kind is library.DiagonalGate:
        return Unitary.diagonal(-np.angle(np.array(operation.params, complex)), qubits[::-1])
    if isinstance(operation, AnnotatedOperation):
        return _annotated(operation, qubits)
    if (matrix := _defining_matrix(operation)) is not None:
        return Unitary.from_matrix(matrix, qubits[::-1])
    return Unitary.join(_circuit(body, qubits) for body in bodies(operation))


def to_angle(angle: float | ParameterExpression) -> Angle:
    if not isinstance(angle, ParameterExpression):
        return from_sympy(angle)
    return Parameter(angle.name) if hasattr(angle, "name") else from_sympy(angle.sympify())


def to_pauli_sum(observable: Any) -> PauliSum:
    if isinstance(observable, SparseObservable):
        observable = observable.as_paulis()
    else:
        try:
            observable = SparsePauliOp(observable)
        except QiskitError as error:
            raise InputError(f"{observable!r} is no observable. Give a SparsePauliOp.") from error
        if not observable.parameters:
            observable = observable.simplify(atol=0, rtol=0)  # Imaginary parts may cancel.
    return PauliSum(observable.to_sparse_list(), observable.num_qubits)


def operation_of(step: CircuitInstruction) -> Any:
    """What Qiskit runs for the step. It runs a subclass of a standard gate as that gate."""
    if step.is_standard_gate() and step.operation.base_class is not GATE_CLASSES.get(step.name):
        alone = QuantumCircuit.from_instructions([step])
        return alone.copy().data[0].operation
    return step.operation


def bodies(operation: Any) -> Iterator[QuantumCircuit]:
    """The circuits, on the operation's own qubits and bits, that it runs one after another."""
    if isinstance(operation, ForLoopOp):
        values, counter, body = operation.params
        for value in values:
            yield body.assign_parameters({counter: value}) if counter in body.parameters else body
    elif isinstance(operation, BoxOp):
        if operation.duration is not None or operation.annotations:
            raise InputError(
                "A box has a duration or annotations, which qgcore cannot keep. Remove them; to "
                "wait, use a delay."
            )
        yield operation.body
    elif isinstance(operation, ControlFlowOp | BreakLoopOp | ContinueLoopOp):
        raise InputError(
            f"The circuit runs gates on a condition ({operation.name}), which qgcore cannot. "
            "Use a controlled gate."
        )
    elif isinstance(operation, Clifford):
        yield operation.to_circuit()
    elif getattr(operation, "definition", None) is not None:
        yield operation.definition
    else:
        raise InputError(
            f"{operation.name!r} on {operation.num_qubits} qubit(s) cannot be built from qgcore's "
            "gates: it has no definition in gates, and no unitary matrix. Remove it; for noise, "
            "set the backend's depolarizing and readout."
        )


def is_sub_circuit(operation: Any) -> bool:
    """Whether it is only a wrapper, whose bodies may measure, reset or initialise."""
    return type(operation) in (Instruction, ForLoopOp, BoxOp)


def _circuit(circuit: QuantumCircuit, qubits: Sequence[int]) -> Unitary:
    index_of = dict(zip(circuit.qubits, qubits, strict=True))
    steps = (
        to_unitary(operation_of(step), [index_of[q] for q in step.qubits]) for step in circuit.data
    )
    return Unitary.join([*steps, Unitary(phases=(to_angle(circuit.global_phase),))])


def _defining_matrix(operation: Any) -> np.ndarray | None:
    """The matrix, if it is the operation's meaning: Qiskit's simulators prefer it to gates."""
    if not hasattr(operation, "__array__") or getattr(operation, "is_parameterized", bool)():
        return None
    is_own = _is_from(getattr(operation, "base_class", Clifford), "qiskit")
    if not isinstance(operation, library.UnitaryGate):
        has_gates = isinstance(operation, Clifford) or operation.definition is not None
        if has_gates and (is_own or operation.num_qubits > MAX_MATRIX_QUBITS):
            return None
    try:
        return operation.to_matrix()
    except QiskitError:
        return None


def _annotated(operation: AnnotatedOperation, qubits: Sequence[int]) -> Unitary:
    # Each control modifier puts its qubits in front of those that it controls.
    start = len(qubits) - operation.base_op.num_qubits
    unitary = to_unitary(operation.base_op, qubits[start:])
    for modifier in operation.modifiers:
        if isinstance(modifier, ControlModifier):
            start, end = start - modifier.num_ctrl_qubits, start
            unitary = unitary.controlled(qubits[start:end], _control_values(modifier))
        elif isinstance(modifier, InverseModifier):
            unitary = unitary.inverse()
        else:
            unitary = unitary.power(float(modifier.power))
    return unitary


def _evolution(gate: library.PauliEvolutionGate, qubits: Sequence[int]) -> Unitary:
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    terms = [
        (pauli, [qubits[place] for place in places], size)
        for pauli, places, size in sum(map(to_pauli_sum, parts), PauliSum([]))
    ]
    return Unitary.evolution(terms, to_angle(gate.time))


def _swaps(pattern: Sequence[int], qubits: Sequence[int]) -> Iterator[Unitary]:
    """Swaps that bring the state of qubit ``pattern[k]`` to qubit ``k``."""
    held = list(range(len(qubits)))
    for place, wanted in enumerate(pattern):
        if (source := held.index(wanted)) != place:
            held[place], held[source] = wanted, held[place]
            yield Unitary.gate("swap", (qubits[place], qubits[source]))


def _control_values(controlled: Any) -> list[int]:
    return [controlled.ctrl_state >> bit & 1 for bit in range(controlled.num_ctrl_qubits)]


def _is_from(kind: type, package: str) -> bool:
    return kind.__module__.startswith(f"{package}.")


def _has_open_controls(gate: Any) -> bool:
    return hasattr(gate, "ctrl_state") and not all(_control_values(gate))
