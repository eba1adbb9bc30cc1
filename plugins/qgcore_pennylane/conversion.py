"""From PennyLane to the IR.

A quantum function has no symbols. It is called at several values of its arguments, which shows
how each gate's angle depends on them.
"""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import CountsMP, ExpectationMP, ProbabilityMP, SampleMP, StateMP
from pennylane.tape import QuantumScript

from qgcore.errors import InputError
from qgcore.ir import (
    Circuit,
    Expectation,
    Gate,
    Measurement,
    Operation,
    Prepare,
    Probabilities,
    State,
    linear_rotation,
)
from qgcore_pennylane.qnodes import check_settings, transformed
from qgcore_pennylane.translation import OPERATIONS

_NAMES = {kind.__name__: name for name, kind in OPERATIONS.items()}
_NAMES |= {f"Adjoint({OPERATIONS[name].__name__})": f"{name}dg" for name in ("s", "t", "sx")}
_IDLE = (qml.Identity, qml.GlobalPhase, qml.Barrier, qml.Snapshot, qml.WireCut)

Shape = int | Sequence[int]


def from_pennylane(
    circuit: Callable[..., Any] | QuantumScript,
    weight_shapes: Mapping[str, Shape] | None = None,
    *,
    n_inputs: int = 0,
    wires: Sequence[Hashable] | None = None,
) -> Circuit:
    """A quantum function, `QNode` or tape in the IR, up to a global phase.

    Templates are decomposed, and angles must be linear in the arguments. Expectations of Pauli
    words, or one measurement of probabilities, samples or the state, are kept; others are refused.

    Args:
        weight_shapes: The shape of each trainable argument, as for `TorchLayer`. The weights are
            these arrays, flattened and joined in this order.
        n_inputs: The length of the argument called ``inputs``, if there is one.
        wires: Which wires are qubits 0, 1 and so on. By default they are the device's; else, whole
            numbers stand for themselves, and other labels come in the order of first use.
    """
    check_settings(circuit)
    if isinstance(circuit, qml.QNode) and wires is None:
        wires = circuit.device.wires
    given = ({"inputs": n_inputs} if n_inputs else {}) | dict(weight_shapes or {})
    shapes = {name: tuple(np.atleast_1d(shape).astype(int)) for name, shape in given.items()}
    names = [
        name + (f"[{','.join(map(str, index))}]" if index else "")
        for name, shape in shapes.items()
        for index in np.ndindex(shape)
    ]
    record = _recorder(circuit, shapes)
    tape, slopes, offsets = _fit_angles(record, len(names))

    index_of = {wire: index for index, wire in enumerate(_wire_order(tape, wires))}
    rotations = zip(slopes, offsets.tolist(), strict=True)
    operations: list[Operation] = []
    for step in tape.operations:
        qubits = [index_of[wire] for wire in step.wires]
        if isinstance(step, _IDLE):
            continue
        if isinstance(step, qml.StatePrep):
            operations.append(Prepare(qubits, np.ravel(step.state_vector())))
        elif step.num_params:
            row, offset = next(rotations)
            used = {names[column]: float(row[column]) for column in np.flatnonzero(row)}
            operations += linear_rotation(_NAMES[step.name], qubits, used, offset)
        else:
            operations.append(Gate(_NAMES[step.name], qubits))
    measurement = _measurement(tape.measurements, index_of)
    return Circuit(
        len(index_of), operations, measurement, inputs=names[:n_inputs], weights=names[n_inputs:]
    )


def _recorder(
    circuit: Any, shapes: Mapping[str, tuple[int, ...]]
) -> Callable[[np.ndarray], QuantumScript]:
    """A function from all the arguments' values, as one vector, to a tape of the IR's gates."""
    if isinstance(circuit, QuantumScript) and not shapes:
        return lambda _: _decomposed(circuit)
    try:
        inspect.signature(circuit).bind(**shapes)
    except TypeError as error:
        raise InputError(
            f"from_pennylane cannot call {circuit!r} with the arguments {list(shapes)}: {error}. "
            "Pass a quantum function, and its arguments' shapes as weight_shapes and n_inputs."
        ) from error
    ends = np.cumsum([prod(shape) for shape in shapes.values()], dtype=int)

    def record(values: np.ndarray) -> QuantumScript:
        parts = zip(shapes.items(), np.split(values, ends), strict=False)
        arguments = {name: part.reshape(shape) for (name, shape), part in parts}
        if not isinstance(circuit, qml.QNode):
            return _decomposed(qml.tape.make_qscript(circuit)(**arguments))
        return _decomposed(transformed(qml.tape.make_qscript(circuit.func)(**arguments), circuit))

    return record


def _decomposed(tape: QuantumScript) -> QuantumScript:
    def expand(step: Any) -> Iterator[Any]:
        if step.name in _NAMES or isinstance(step, (*_IDLE, qml.StatePrep)):
            yield step
        elif step.has_decomposition and not isinstance(step, qml.ops.Conditional):
            for part in _decomposition(step):
                yield from expand(part)
        else:
            raise InputError(
                f"{step.name} cannot be built from qgcore's gates. Remove channels and mid-circuit "
                "measurements; for noise, set the backend's depolarizing and readout."
            )

    with qml.QueuingManager.stop_recording():
        return tape.copy(operations=[part for step in tape.operations for part in expand(step)])


def _decomposition(step: Any) -> Sequence[Any]:
    if not (isinstance(step, qml.ops.Controlled) and step.base.name in ("RX", "RY", "RZ")):
        return step.decomposition()
    # PennyLane builds these from the rotation's matrix, whose Euler angles are not linear.
    rotation, half, target = type(step.base), step.base.data[0] / 2, step.base.wires
    pauli = qml.Z(target) if rotation is qml.RX else qml.X(target)
    reverse = qml.ctrl(pauli, step.control_wires, step.control_values)
    return [rotation(half, target), reverse, rotation(-half, target), reverse]


def _fit_angles(
    record: Callable[[np.ndarray], QuantumScript], count: int
) -> tuple[QuantumScript, np.ndarray, np.ndarray]:
    """A tape, and for its rotations the slopes (rotations, count) and offsets (rotations,)."""
    # Generic values avoid the shortcuts that decompositions take at special angles.
    rng = np.random.default_rng(0)
    base, *trials = rng.uniform(0.1, 1, count), *rng.uniform(-10, 10, (3, count))
    tape = record(base)
    layout, at_base = _layout_and_angles(tape)
    refusal = InputError(
        "The function's gates change with its arguments, or its angles are not linear in them. "
        "Give each such gate an argument of its own, and compute that value outside the circuit."
    )

    def angles(values: np.ndarray) -> np.ndarray:
        own_layout, found = _layout_and_angles(record(values))
        if own_layout != layout:
            raise refusal
        return found

    slopes = np.zeros((len(at_base), count))
    for column in range(count):
        slopes[:, column] = (angles(base + np.eye(1, count, column)[0]) - at_base).round(13)
    offsets = np.where(slopes.any(axis=1), (at_base - slopes @ base).round(12) + 0.0, at_base)
    for values in trials:
        if not np.allclose(angles(values), slopes @ values + offsets, rtol=0, atol=1e-9):
            raise refusal
    return tape, slopes, offsets


def _layout_and_angles(tape: QuantumScript) -> tuple[list[Any], np.ndarray]:
    steps = [step for step in tape.operations if not isinstance(step, _IDLE)]
    if any(step.batch_size for step in steps):
        raise InputError("The circuit is broadcast. Convert one row of it, and declare inputs.")
    layout = [s.hash if isinstance(s, qml.StatePrep) else (s.name, s.wires) for s in steps]
    angles = [float(s.data[0]) for s in steps if s.name in _NAMES and s.num_params]
    return layout, np.array(angles)


def _wire_order(tape: QuantumScript, wires: Sequence[Hashable] | None) -> Sequence[Hashable]:
    if wires is None:
        are_indices = all(isinstance(wire, int | np.integer) and wire >= 0 for wire in tape.wires)
        return range(max(tape.wires, default=0) + 1) if are_indices else tape.wires
    if missing := [wire for wire in tape.wires if wire not in wires]:
        raise InputError(f"The circuit uses wire {missing[0]!r}. Add it to wires={list(wires)}.")
    return wires


def _measurement(taken: Sequence[Any], index_of: Mapping[Hashable, int]) -> Measurement | None:
    match taken:
        case [StateMP() as only] if not only.wires:
            return State()
        case [ProbabilityMP() | CountsMP() | SampleMP() as only] if only.obs is None:
            return Probabilities(index_of[wire] for wire in only.wires or index_of)
    words: list[Any] = [m.obs.pauli_rep if isinstance(m, ExpectationMP) else None for m in taken]
    if not words:
        return None
    if not all(word and list(word.values()) == [1] for word in words):
        raise InputError(f"qgcore cannot measure {list(taken)}. Return expectations, or probs.")
    return Expectation("".join(word[wire] for wire in index_of) for (word,) in words)
