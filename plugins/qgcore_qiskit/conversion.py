"""From Qiskit to the IR."""

from collections.abc import Iterable
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterExpression
from qiskit.exceptions import QiskitError
from qiskit.transpiler.passes import UnrollForLoops

from qgcore.errors import InputError, check_choice
from qgcore.ir import GATES, Circuit, Gate, Probabilities, linear_rotation

_IDLE = ("barrier", "delay", "id", "global_phase")


def from_qiskit(circuit: QuantumCircuit, inputs: Iterable[Any] = ()) -> Circuit:
    """A Qiskit circuit in the IR, with the same qubit numbers, up to a global phase.

    Library and custom gates are decomposed, and angles must be linear in the parameters. Final
    measurements become `Probabilities`, whose outcomes read as Qiskit's bit strings do.

    Args:
        inputs: The parameters, or their names, that take a value for each row. The others are
            weights, in the order of ``circuit.parameters``.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"from_qiskit takes a QuantumCircuit, not {type(circuit).__name__}.")
    names = [parameter.name for parameter in circuit.parameters]
    inputs = [getattr(parameter, "name", parameter) for parameter in inputs]
    for name in inputs:
        check_choice("parameter", name, names)

    flat = _flatten(circuit)
    gates: list[Gate] = []
    touched: set[int] = set()
    qubit_in_bit: dict[int, int] = {}
    for step in flat.data:
        qubits = [flat.find_bit(qubit).index for qubit in step.qubits]
        if step.name in _IDLE or (step.name == "reset" and touched.isdisjoint(qubits)):
            continue
        if step.name == "reset" or any(qubit in qubit_in_bit.values() for qubit in qubits):
            raise InputError(
                f"The circuit measures or resets part-way, at {step.name!r} on qubits {qubits}. "
                "qgcore runs gates and then one measurement: move it to the end, or remove it."
            )
        if step.is_control_flow():
            raise InputError(
                f"The circuit runs gates on a condition ({step.name}), which qgcore cannot. "
                "Use a controlled gate."
            )
        touched.update(qubits)
        if step.name == "measure":
            qubit_in_bit[flat.find_bit(step.clbits[0]).index] = qubits[0]
        elif step.params:
            gates += linear_rotation(step.name, qubits, *_slopes_and_offset(step.params[0]))
        else:
            gates.append(Gate(step.name, qubits))
    measured = [qubit_in_bit[bit] for bit in sorted(qubit_in_bit, reverse=True)]
    return Circuit(
        circuit.num_qubits,
        gates,
        Probabilities(measured) if measured else None,
        inputs=inputs,
        weights=[name for name in names if name not in inputs],
    )


def _flatten(circuit: QuantumCircuit) -> QuantumCircuit:
    try:
        return transpile(
            UnrollForLoops()(circuit),
            basis_gates=[*GATES, "id", "measure", "reset", "delay"],
            optimization_level=0,
            # An ansatz follows other gates, so no qubit may be borrowed as a clean ancilla.
            qubits_initially_zero=False,
        )
    except QiskitError as error:
        raise InputError(
            "The circuit holds something other than gates, such as a noise channel or a gate "
            f"with no definition. Remove it. Qiskit says: {error.message}"
        ) from error


def _slopes_and_offset(angle: float | ParameterExpression) -> tuple[dict[str, float], float]:
    if not isinstance(angle, ParameterExpression):
        return {}, float(angle)
    symbols = sorted(angle.parameters, key=lambda symbol: symbol.name)
    try:
        slopes = {symbol.name: float(angle.gradient(symbol)) for symbol in symbols}
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The angle {angle} is not linear in its parameters. Give the gate a parameter of "
            "its own, and compute that value outside the circuit."
        ) from error
    return slopes, float(angle.bind(dict.fromkeys(symbols, 0.0)))
