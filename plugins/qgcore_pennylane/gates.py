"""PennyLane's operators as the IR's gates, each known by what it does and not by its name."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pennylane as qml

from qgcore.errors import InputError
from qgcore.ir import MAX_MATRIX_QUBITS, Unitary
from qgcore_pennylane.observables import pauli_terms, qubits_of
from qgcore_pennylane.tracing import Traced, is_traced, traced
from qgcore_pennylane.translation import OPERATIONS

_NAMES = {kind: name for name, kind in OPERATIONS.items()}
_IDLE = (qml.Identity, qml.Barrier, qml.Snapshot, qml.WireCut)
_DYNAMIC = (qml.ops.Conditional, qml.ops.MidMeasure, qml.operation.Channel, qml.operation.CV)
_DECOMPOSITIONS = {"decomposition", "compute_decomposition"}
_MEANINGS = {"matrix", "compute_matrix", *_DECOMPOSITIONS}


def to_unitary(step: Any, index_of: Mapping[Hashable, int]) -> Unitary:
    """The operator, with the phase that `qml.matrix` gives it."""
    if isinstance(step, _IDLE):
        return Unitary()
    if isinstance(step, _DYNAMIC):
        raise _refusal(step)
    check_single(step)
    kind = defining_class(step)
    is_pennylanes = _is_pennylanes(kind)
    if is_pennylanes and (known := _known(kind, step, index_of)) is not None:
        return known

    # A simulator prefers a gate's matrix. PennyLane's own decompositions equal it, and are shorter.
    has_gates = step.has_decomposition and (is_pennylanes or _DECOMPOSITIONS & vars(kind).keys())
    has_matrix = step.has_matrix and not _varies(step) and len(step.wires) <= MAX_MATRIX_QUBITS
    if has_matrix and not (has_gates and is_pennylanes):
        return Unitary.from_matrix(_matrix(step), qubits_of(step.wires, index_of))
    if has_gates:
        return Unitary.join(to_unitary(part, index_of) for part in step.decomposition())
    if "generator" in vars(kind) and step.num_params == 1:
        return _exponential(Traced(0.0, traced(step.data[0]).angle), step.generator(), index_of)
    raise _refusal(step)


def defining_class(step: Any) -> type:
    """The nearest class that says what the operator does. A subclass may only rename it."""
    kinds = type(step).__mro__
    return next(kind for kind in kinds if _is_pennylanes(kind) or _MEANINGS & vars(kind).keys())


def check_single(step: Any) -> None:
    if step.batch_size not in (None, 1):
        raise InputError(
            f"The circuit is broadcast, at {step.name}. Convert one row of it, and declare inputs."
        )


def _known(kind: type, step: Any, index_of: Mapping[Hashable, int]) -> Unitary | None:
    if kind is qml.GlobalPhase:
        return Unitary(phases=(-traced(step.data[0]).angle,))
    if kind not in _NAMES and issubclass(kind, qml.ops.Controlled):
        controls = qubits_of(step.control_wires, index_of)
        return to_unitary(step.base, index_of).controlled(controls, step.control_values)
    if issubclass(kind, qml.ops.Adjoint):
        return to_unitary(step.base, index_of).inverse()
    qubits = qubits_of(step.wires, index_of)
    if kind in _NAMES:
        return Unitary.gate(_NAMES[kind], qubits, *(traced(value).angle for value in step.data))
    if kind in (qml.PauliRot, qml.MultiRZ):
        pauli = step.hyperparameters.get("pauli_word", "Z" * len(qubits))
        return Unitary.rotation(pauli, qubits, traced(step.data[0]).angle)
    if kind is qml.SelectPauliRot and _varies(step):
        *controls, target = qubits
        axis, patterns = step.hyperparameters["rot_axis"], np.ndindex(*[2] * len(controls))
        return Unitary.join(
            Unitary.rotation(axis, [target], traced(angle).angle).controlled(controls, pattern)
            for angle, pattern in zip(np.ravel(step.data[0]), patterns, strict=True)
        )
    if issubclass(kind, qml.ops.Pow):
        return to_unitary(step.base, index_of).power(traced(step.z).angle)
    if issubclass(kind, qml.ops.Exp):
        return _exponential(traced(step.coeff), step.base, index_of)
    if kind in (qml.QubitUnitary, qml.DiagonalQubitUnitary, qml.SpecialUnitary):
        if _varies(step):
            raise _refusal(step)
        if kind is qml.DiagonalQubitUnitary and np.allclose(abs(qml.math.toarray(step.data[0])), 1):
            return Unitary.diagonal(-np.angle(qml.math.toarray(step.data[0])), qubits)
        return Unitary.from_matrix(_matrix(step), qubits)
    return None


def _exponential(c: Traced, base: Any, index_of: Mapping[Hashable, int]) -> Unitary:
    """exp(c·B) is exp(−i·t·H), where the i is in either c or B."""
    time = c.re if c.im == 0 else -c.im
    terms = pauli_terms(base, index_of)
    if c.im == 0:
        terms = [(pauli, qubits, Traced(-size.im, size.re)) for pauli, qubits, size in terms]
    if time == 0:
        return Unitary()
    if (c.re != 0 and c.im != 0) or any(size.im != 0 for *_, size in terms):
        raise InputError(
            f"The exponential of {base.name} is not unitary. Give it an imaginary coefficient."
        )
    return Unitary.evolution([(p, qubits, size.re) for p, qubits, size in terms], time)


def _matrix(step: Any) -> np.ndarray:
    matrix = step.matrix() if step.has_matrix else step.sparse_matrix()
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else qml.math.toarray(matrix))


def _varies(step: Any) -> bool:
    return any(map(is_traced, step.data))


def _is_pennylanes(kind: type) -> bool:
    return kind.__module__.startswith("pennylane.")


def _refusal(step: Any) -> InputError:
    return InputError(
        f"{step.name} cannot be built from qgcore's gates. Remove channels, mid-circuit "
        "measurements, and matrices that depend on the arguments or act on over "
        f"{MAX_MATRIX_QUBITS} qubits. For noise, set the backend's depolarizing and readout."
    )
