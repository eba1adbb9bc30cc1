"""From PennyLane to the IR."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import MeasurementProcess, StateMP
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qgcore.errors import InputError, QGError
from qgcore.ir import Circuit, CircuitBuilder, Prepare, State, element_names
from qgcore_pennylane import tracing
from qgcore_pennylane.gates import check_single, defining_class, to_unitary
from qgcore_pennylane.observables import qubits_of, to_measurement, to_pauli_sum
from qgcore_pennylane.qnodes import check_settings, transformed

Shape = int | Sequence[int]
Wires = Sequence[Hashable]

_STATES = (qml.StatePrep, qml.AmplitudeEmbedding, qml.MottonenStatePreparation)


def from_pennylane(
    circuit: Callable[..., Any] | QuantumScript | Operator,
    weight_shapes: Mapping[str, Shape] | None = None,
    *,
    n_inputs: int = 0,
    wires: Wires | None = None,
) -> Any:
    """A quantum function, `QNode` or tape as a `Circuit`, or an observable as a `PauliSum`.

    The function is called with arguments that record its arithmetic, so its angles are exact.
    Expectations, or one measurement of probabilities, samples or the state, are kept. The global
    phase is kept only where the state is measured.

    Args:
        weight_shapes: The shape of each trainable argument, as for `TorchLayer`. The weights are
            these arrays, flattened and joined in this order.
        n_inputs: The length of the argument called ``inputs``, if there is one.
        wires: Which wires are qubits 0, 1 and so on. By default they are the device's; else, whole
            numbers stand for themselves, and other labels come in the order of first use.
    """
    given = ({"inputs": n_inputs} if n_inputs else {}) | dict(weight_shapes or {})
    if isinstance(circuit, Operator | qml.pauli.PauliSentence | qml.pauli.PauliWord) and not given:
        return to_pauli_sum(circuit, _indices(_default_order(circuit.wires), wires))
    shapes = {name: tuple(np.atleast_1d(shape).astype(int)) for name, shape in given.items()}
    _check_signature(circuit, shapes)
    check_settings(circuit)
    try:
        first, second = (_convert(circuit, shapes, n_inputs, wires) for _ in range(2))
    except QGError:
        raise
    except Exception as error:
        raise InputError(
            f"from_pennylane cannot follow the function: {error}. Its gates may not change with "
            "its arguments, and its angles may use arithmetic and the usual functions of NumPy, "
            "qml.math or torch. Compute anything else outside the circuit, and pass it as an input."
        ) from error
    if first != second:
        raise InputError("The function gives another circuit on each call. Fix its random seed.")
    return first


def _check_signature(circuit: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
    if isinstance(circuit, QuantumScript) and not shapes:
        return
    try:
        inspect.signature(circuit).bind(**shapes)
    except TypeError as error:
        raise InputError(
            f"from_pennylane cannot call {circuit!r} with the arguments {list(shapes)}: {error}. "
            "Pass a quantum function, and its arguments' shapes as weight_shapes and n_inputs."
        ) from error


def _convert(
    source: Any, shapes: Mapping[str, tuple[int, ...]], n_inputs: int, wires: Wires | None
) -> Circuit:
    names = {name: element_names(name, shape) for name, shape in shapes.items()}
    arguments = {name: tracing.arguments(names[name], shape) for name, shape in shapes.items()}
    tape = source if isinstance(source, QuantumScript) else _record(source, arguments)
    own_wires = source.device.wires if isinstance(source, qml.QNode) else None
    every_wire = own_wires or wires or _simulated_order(tape)
    gives_state = any(isinstance(each, StateMP) for each in tape.measurements)
    index_of = _indices(
        every_wire if own_wires or gives_state else _default_order(tape.wires), wires
    )

    builder = CircuitBuilder()
    with qml.QueuingManager.stop_recording():
        change_of_basis, measurement = to_measurement(tape.measurements, index_of, every_wire)
        for step in [*tape.operations, *change_of_basis]:
            if defining_class(step) in _STATES and _prepares(step, builder, index_of):
                builder.prepare(Prepare(qubits_of(step.wires, index_of), _state(step)), step.name)
            else:
                builder.apply(to_unitary(step, index_of), step.name)
    if isinstance(measurement, State):
        builder.keep_phase()
    flat = [element for elements in names.values() for element in elements]
    return builder.build(len(index_of), flat[:n_inputs], flat[n_inputs:], measurement)


def _record(source: Any, arguments: Mapping[str, Any]) -> QuantumScript:
    is_node = isinstance(source, qml.QNode)
    with qml.queuing.AnnotatedQueue() as queue, tracing.assuming_unit_norms() as checks:
        returned = (source.func if is_node else source)(**arguments)
    tape = QuantumScript.from_queue(queue)
    states = [s for s in tape.operations if isinstance(s, _STATES) and tracing.is_traced(s.data[0])]
    if len(checks) > sum(map(_checks_norm, states)):
        raise tracing.UntraceableError("it asks whether an argument, or its norm, is close to 1")
    leaves, _ = qml.pytrees.flatten(returned, lambda each: isinstance(each, MeasurementProcess))
    if measured := [leaf for leaf in leaves if isinstance(leaf, MeasurementProcess)]:
        tape = tape.copy(measurements=measured)
    return transformed(tape, source) if is_node else tape


def _checks_norm(state: Any) -> bool:
    settings = state.hyperparameters
    asks = settings.get("normalize") or settings.get("pad_with") is not None
    return bool(asks or settings.get("validate_norm", True))


def _prepares(step: Any, builder: CircuitBuilder, index_of: Mapping[Hashable, int]) -> bool:
    """Whether a state is loaded. On wires in use, PennyLane runs the gates that would build it."""
    check_single(step)
    if tracing.is_traced(step.data[0]):
        return True
    is_gates = isinstance(step, qml.MottonenStatePreparation)
    return not is_gates and builder.is_fresh(qubits_of(step.wires, index_of))


def _state(step: Any) -> Any:
    (state,) = step.data
    if tracing.is_traced(state):
        return [tracing.traced(amplitude).angle for amplitude in np.ravel(state)]
    return np.ravel(state.toarray() if hasattr(state, "toarray") else qml.math.toarray(state))


def _default_order(wires: Wires) -> Wires:
    are_indices = all(isinstance(wire, int | np.integer) and wire >= 0 for wire in wires)
    return range(max(wires, default=0) + 1) if are_indices else wires  # type: ignore[type-var,operator]


def _simulated_order(tape: QuantumScript) -> Wires:
    """The order in which a device without wires of its own holds the tape's."""
    used = [wire for step in tape.operations for wire in step.wires]
    is_standard = set(used) == set(range(len(set(used))))
    return list(dict.fromkeys([*(sorted(used) if is_standard else used), *tape.wires]))


def _indices(default: Wires, wires: Wires | None) -> dict[Hashable, int]:
    order = list(default if wires is None else wires)
    if len(set(order)) < len(order):
        raise InputError(f"A wire is listed twice in {order}. List each once.")
    return {wire: index for index, wire in enumerate(order)}
