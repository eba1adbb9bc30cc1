"""The IR's circuits and observables, for people who work in Qiskit."""

from collections.abc import Sequence
from typing import Any, overload

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp

from qgcore.ir import Circuit, PauliSum
from qgcore_qiskit import translation


@overload
def to_qiskit(circuit: Circuit) -> QuantumCircuit: ...
@overload
def to_qiskit(circuit: PauliSum) -> SparsePauliOp: ...
def to_qiskit(circuit: Circuit | PauliSum) -> Any:
    """A circuit, with its global phase, or a `PauliSum` in Qiskit, on the same qubit numbers.

    Qiskit binds a list of values to parameters sorted by name, and would put ``w10`` before
    ``w2``. Where that would reorder the inputs or the weights, they become a vector, named
    ``inputs`` or ``weights``. Otherwise they keep their names.

    Probabilities and counts are measured into the register ``c``, last bit first, so that Qiskit's
    bit strings read as qgcore's do. A Qiskit circuit holds no other measurement.
    """
    if isinstance(circuit, PauliSum):
        return SparsePauliOp.from_sparse_list(list(circuit), circuit.n_qubits)
    symbols = _symbols(circuit.inputs, "inputs", taken=circuit.weights)
    symbols |= _symbols(circuit.weights, "weights", taken=circuit.inputs)
    exported = translation.to_qiskit(circuit, symbols)
    # Qiskit forgets a parameter that nothing uses, and those after it would move up.
    used = set(exported.parameters)
    exported.global_phase += sum(0 * symbol for symbol in symbols.values() if symbol not in used)
    return exported


def _symbols(names: Sequence[str], group: str, taken: Sequence[str]) -> dict[str, Parameter]:
    """A parameter for each name, which Qiskit sorts in the order given."""
    stem = names[0].partition("[")[0] if names else group
    if list(names) == [f"{stem}[{index}]" for index in range(len(names))]:
        group = stem
    elif list(names) == sorted(names):
        return {name: Parameter(name) for name in names}
    else:
        while any(name.startswith(f"{group}[") for name in taken):
            group += "_"
    return dict(zip(names, ParameterVector(group, len(names)), strict=True))
