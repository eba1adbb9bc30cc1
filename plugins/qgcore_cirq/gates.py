"""Cirq's unitary operations as the IR's gates, each known by what it does and not by its name."""

from collections.abc import Mapping, Sequence
from math import pi
from typing import Any

import cirq
import numpy as np
import sympy

from qgcore.errors import InputError
from qgcore.ir import MAX_MATRIX_QUBITS, Angle, Gate, Unitary, from_sympy
from qgcore_cirq.translation import FIXED_GATES

# Each is this rotation by π·exponent, times a phase of π·exponent·(global_shift + the number).
_POWERS = {
    cirq.XPowGate: ("rx", 0.5),
    cirq.YPowGate: ("ry", 0.5),
    cirq.ZPowGate: ("rz", 0.5),
    cirq.XXPowGate: ("rxx", 0.5),
    cirq.YYPowGate: ("ryy", 0.5),
    cirq.ZZPowGate: ("rzz", 0.5),
    cirq.CZPowGate: ("cp", 0.0),
}


def to_unitary(step: cirq.Operation, index_of: Mapping[cirq.Qid, int]) -> Unitary:
    """The operation, with the phase that `cirq.unitary` gives it."""
    step = step.untagged
    gate, qubits = step.gate, [index_of[qubit] for qubit in step.qubits]
    if isinstance(step, cirq.ControlledOperation):
        return _controlled(step.sub_operation, step.controls, step.control_values, index_of)
    if type(gate) is cirq.ControlledGate:
        controls, targets = step.qubits[: gate.num_controls()], step.qubits[gate.num_controls() :]
        return _controlled(gate.sub_gate.on(*targets), controls, gate.control_values, index_of)
    is_cirqs = type(gate or step).__module__.startswith("cirq.")
    if is_cirqs and (known := _known(gate, qubits)) is not None:
        return known

    # Cirq decomposes a matrix only roughly, and its simulators trust a gate's matrix first.
    is_small = gate is not None and len(qubits) <= (2 if is_cirqs else MAX_MATRIX_QUBITS)
    by_matrix = isinstance(gate, cirq.MatrixGate) or (is_small and hasattr(gate, "_unitary_"))
    if by_matrix and cirq.has_unitary(step):
        return Unitary.from_matrix(cirq.unitary(step), qubits)
    if (parts := decomposition(step)) is not None:
        return Unitary.join(to_unitary(part, index_of) for part in parts)
    if isinstance(gate, cirq.EigenGate):
        return _eigen_gate(gate, qubits)
    if len(qubits) <= MAX_MATRIX_QUBITS and cirq.has_unitary(step):
        return Unitary.from_matrix(cirq.unitary(step), qubits)
    raise InputError(
        f"{step} cannot be built from qgcore's gates. Remove channels, classical control "
        f"and matrices on over {MAX_MATRIX_QUBITS} qubits; for noise, set the backend's "
        "depolarizing and readout."
    )


def decomposition(step: cirq.Operation) -> list[cirq.Operation] | None:
    """The operation's parts, unless it has none, or they need further qubits or a measured bit."""
    if cirq.control_keys(step) or getattr(step, "repeat_until", None):
        return None
    if isinstance(step, cirq.CircuitOperation) and cirq.is_parameterized(step.repetitions):
        raise InputError(f"A subcircuit repeats {step.repetitions} times. Give it a number.")
    parts = cirq.decompose_once(step, None)
    own = set(step.qubits)
    return parts if parts is not None and all(own.issuperset(p.qubits) for p in parts) else None


def _known(gate: Any, qubits: Sequence[int]) -> Unitary | None:
    if isinstance(gate, cirq.IdentityGate):
        return Unitary()
    if isinstance(gate, cirq.WaitGate):
        raise InputError(
            "A wait lies inside another gate or under a control, where it cannot be kept. Make it "
            "a step of the circuit itself, or remove it."
        )
    if isinstance(gate, cirq.GlobalPhaseGate):
        return Unitary(phases=tuple(_phases(gate.coefficient)))
    if not isinstance(gate, cirq.Rx | cirq.Ry | cirq.Rz) and not cirq.is_parameterized(gate):
        for name, fixed in FIXED_GATES.items():
            if gate == fixed and getattr(gate, "global_shift", 0) == 0:
                return Unitary.gate(name, qubits)
    for kind, (name, shift) in _POWERS.items():
        if isinstance(gate, kind):
            angle, shift = _radians(gate.exponent), shift + gate.global_shift
            return Unitary((Gate(name, qubits, angle),), (shift * angle,) if shift else ())
    if isinstance(gate, cirq.CXPowGate | cirq.CCXPowGate | cirq.CCZPowGate):
        power = cirq.Z if isinstance(gate, cirq.CCZPowGate) else cirq.X
        target = _known(power**gate.exponent, qubits[-1:])
        assert target is not None
        phase = _radians(gate.global_shift * gate.exponent)
        return Unitary.join([target.controlled(qubits[:-1]), Unitary(phases=(phase,))])
    # Cirq runs an I in such a gate as a Z, which its decomposition shows.
    if isinstance(gate, cirq.PauliStringPhasorGate) and all(gate.dense_pauli_string.pauli_mask):
        pauli = "".join("IXYZ"[code] for code in gate.dense_pauli_string.pauli_mask)
        rotation = Unitary.rotation(pauli, qubits, _radians(gate.exponent_neg - gate.exponent_pos))
        phase = _radians((gate.exponent_neg + gate.exponent_pos) / 2)
        return Unitary.join([rotation, Unitary(phases=(phase,))])
    return None


def _controlled(
    inner: cirq.Operation,
    controls: Sequence[cirq.Qid],
    values: cirq.ops.AbstractControlValues,
    index_of: Mapping[cirq.Qid, int],
) -> Unitary:
    target, qubits = to_unitary(inner, index_of), [index_of[qubit] for qubit in controls]
    return Unitary.join(target.controlled(qubits, pattern) for pattern in values.expand())


def _eigen_gate(gate: cirq.EigenGate, qubits: Sequence[int]) -> Unitary:
    components = gate._eigen_components()  # The method by which every EigenGate defines itself.
    generator = sum((turns + gate.global_shift) * projector for turns, projector in components)
    return Unitary.exponential(-np.asarray(generator), qubits, _radians(gate.exponent))


def _phases(coefficient: Any) -> list[Angle]:
    """Angles that add up to the argument of a number of modulus 1, such as ``1j ** (2 * t)``."""
    if not cirq.is_parameterized(coefficient):
        return [float(np.angle(complex(coefficient)))]
    if coefficient.is_Mul:
        return [angle for factor in coefficient.args for angle in _phases(factor)]
    base, exponent = coefficient.as_base_exp()
    real, imaginary = (
        (sympy.log(base) * exponent)
        .xreplace({s: sympy.Symbol(s.name, real=True) for s in coefficient.free_symbols})
        .as_real_imag()
    )
    if base.free_symbols or any(abs(size) > 1e-12 for size in real.evalf().atoms(sympy.Number)):
        raise InputError(f"The global phase {coefficient} must be written as exp(1j * angle).")
    return [from_sympy(imaginary)]


def _radians(half_turns: Any) -> Angle:
    return from_sympy(half_turns * (sympy.pi if isinstance(half_turns, sympy.Expr) else pi))
