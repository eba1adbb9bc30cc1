"""From Cirq to the IR."""

import re
from collections.abc import Iterable, Sequence
from math import pi
from typing import Any

import cirq
import sympy

from qgcore.errors import InputError, check_choice
from qgcore.ir import Circuit, Gate, Operation, Prepare, Probabilities, linear_rotation
from qgcore_cirq.translation import FIXED_GATES

_POWERS = {
    cirq.XPowGate: "rx",
    cirq.YPowGate: "ry",
    cirq.ZPowGate: "rz",
    cirq.XXPowGate: "rxx",
    cirq.YYPowGate: "ryy",
    cirq.ZZPowGate: "rzz",
    cirq.CZPowGate: "cp",
}
_IDLE = (cirq.IdentityGate, cirq.GlobalPhaseGate, cirq.WaitGate)


def from_cirq(
    circuit: cirq.AbstractCircuit,
    inputs: Iterable[Any] = (),
    qubits: Sequence[cirq.Qid] | None = None,
) -> Circuit:
    """A Cirq circuit in the IR, up to a global phase.

    Other gates and subcircuits are decomposed, and angles must be linear in the symbols. Final
    measurements become `Probabilities`, in the order in which they appear.

    Args:
        inputs: The symbols, or their names, that take a value for each row. The others are
            weights, sorted by name with ``w2`` before ``w10``.
        qubits: Which of Cirq's qubits are 0, 1 and so on. By default, the circuit's own, sorted.
    """
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise InputError(f"from_cirq takes a cirq.Circuit, not {type(circuit).__name__}.")
    names = sorted(cirq.parameter_names(circuit), key=_counting_order)
    inputs = [str(symbol) for symbol in inputs]
    for name in inputs:
        check_choice("parameter", name, names)
    order = sorted(circuit.all_qubits()) if qubits is None else qubits
    index_of = {qubit: index for index, qubit in enumerate(order)}

    operations: list[Operation] = []
    measured: list[int] = []
    for step in cirq.decompose(circuit, keep=_is_known, on_stuck_raise=_refusal):
        if isinstance(step.gate, _IDLE):
            continue
        if strangers := [q for q in step.qubits if q not in index_of or q.dimension != 2]:
            raise InputError(f"{strangers[0]} is not among the qubits {list(order)}, or no qubit.")
        targets = [index_of[qubit] for qubit in step.qubits]
        if set(targets) & set(measured):
            raise InputError(
                f"{step} follows a measurement. qgcore runs gates and then one measurement: "
                "move it to the end, or remove it."
            )
        if isinstance(step.gate, cirq.MeasurementGate):
            flips = step.gate.full_invert_mask()
            operations += [Gate("x", q) for q, flip in zip(targets, flips, strict=True) if flip]
            measured += targets
        else:
            operations += _convert(step.gate, targets)
    return Circuit(
        len(order),
        operations,
        Probabilities(measured) if measured else None,
        inputs=inputs,
        weights=[name for name in names if name not in inputs],
    )


def _is_known(step: cirq.Operation) -> bool:
    if isinstance(step.gate, cirq.MeasurementGate):
        return not step.gate.confusion_map
    is_special = isinstance(step.gate, (*_IDLE, cirq.StatePreparationChannel))
    return is_special or bool(_fixed_name(step.gate) or _rotation(step.gate))


def _convert(gate: cirq.Gate, qubits: list[int]) -> Sequence[Operation]:
    if isinstance(gate, cirq.StatePreparationChannel):
        return [Prepare(qubits, gate.state)]
    if name := _fixed_name(gate):
        return [Gate(name, qubits)]
    rotation = _rotation(gate)
    assert rotation is not None
    name, half_turns = rotation
    if not isinstance(half_turns, sympy.Expr):
        return [Gate(name, qubits, pi * half_turns)]
    angle = half_turns * sympy.pi
    symbols = sorted(angle.free_symbols, key=str)
    slopes = {symbol.name: angle.diff(symbol) for symbol in symbols}
    if any(slope.free_symbols for slope in slopes.values()):
        raise InputError(
            f"The angle {angle} is not linear in its symbols. Give the gate a symbol of its own, "
            "and compute that value outside the circuit."
        )
    offset = float(angle.subs(dict.fromkeys(symbols, 0)))
    return linear_rotation(name, qubits, {key: float(s) for key, s in slopes.items()}, offset)


def _fixed_name(gate: cirq.Gate | None) -> str | None:
    if isinstance(gate, cirq.Rx | cirq.Ry | cirq.Rz) or cirq.is_parameterized(gate):
        return None
    return next((name for name, fixed in FIXED_GATES.items() if gate == fixed), None)


def _rotation(gate: Any) -> tuple[str, Any] | None:
    """The IR's rotation that equals the gate up to a global phase, and its angle over π."""
    if isinstance(gate, cirq.ControlledGate):
        inner = gate.sub_gate
        if isinstance(inner, cirq.Rx | cirq.Ry | cirq.Rz) and gate == cirq.ControlledGate(inner):
            return f"c{type(inner).__name__.lower()}", inner.exponent
    names = (name for kind, name in _POWERS.items() if isinstance(gate, kind))
    return next(((name, gate.exponent) for name in names), None)


def _refusal(step: cirq.Operation) -> InputError:
    return InputError(
        f"{step} cannot be built from qgcore's gates. Remove channels, resets and classical "
        "control; for noise, set the backend's depolarizing and readout."
    )


def _counting_order(name: str) -> list[str | int]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
