"""The IR's circuits for people who work in Qiskit."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qgcore.ir import Circuit
from qgcore_qiskit import translation


def to_qiskit(circuit: Circuit) -> QuantumCircuit:
    """The circuit in Qiskit, with the same qubit numbers and global phase.

    Qiskit binds a list of values to parameters sorted by name, and would put ``w10`` before
    ``w2``. Where that would reorder the inputs or the weights, they become a vector, named
    ``inputs`` or ``weights``. Otherwise they keep their names.

    Probabilities and counts are measured into the register ``c``, last bit first, so that Qiskit's
    bit strings read as qgcore's do. Other measurements are left off.
    """
    symbols = _symbols(circuit.inputs, "inputs", taken=circuit.weights)
    symbols |= _symbols(circuit.weights, "weights", taken=circuit.inputs)
    exported = translation.to_qiskit(circuit)
    used = {parameter: symbols.pop(parameter.name) for parameter in exported.parameters}
    exported = _renamed(exported, used)
    # Qiskit forgets a parameter that nothing uses, and those after it would move up.
    exported.global_phase += sum(0 * symbol for symbol in symbols.values())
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


def _renamed(circuit: QuantumCircuit, symbols: dict[Parameter, Parameter]) -> QuantumCircuit:
    # Two steps, since Qiskit refuses two parameters of one name even for a moment.
    between = ParameterVector("\0", len(symbols))
    circuit = circuit.assign_parameters(dict(zip(symbols, between, strict=True)))
    return circuit.assign_parameters(dict(zip(between, symbols.values(), strict=True)))
