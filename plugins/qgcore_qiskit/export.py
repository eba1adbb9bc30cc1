"""The IR's circuits and observables, for people who work in Qiskit."""

from collections.abc import Sequence
from operator import methodcaller
from typing import Any, overload

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import PauliProductRotationGate
from qiskit.quantum_info import Pauli, SparsePauliOp

from qgcore.ir import DELAY, GATES, Circuit, PauliSum, fold_elementary
from qgcore_qiskit import translation

_METHODS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign")
_FUNCTIONS = {name: methodcaller(name) for name in _METHODS}


class AmplitudeEmbedding(Gate):
    """Prepares its parameters, padded and normalised, as amplitudes, once they are bound."""

    def __init__(self, n_qubits: int, amplitudes: Sequence[Any]) -> None:
        super().__init__("amplitude_embedding", n_qubits, list(amplitudes))

    def _define(self) -> None:
        if not self.is_parameterized():
            padding = [0.0] * (2**self.num_qubits - len(self.params))
            definition = QuantumCircuit(self.num_qubits)
            definition.prepare_state(np.array([*self.params, *padding], float), normalize=True)
            self.definition = definition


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

    def symbolic(angle: Any) -> Any:
        return fold_elementary(angle, symbols.__getitem__, _FUNCTIONS)

    body = QuantumCircuit(circuit.n_qubits)
    for step in circuit.preparations:
        if step.is_embedding:
            embedding = AmplitudeEmbedding(len(step.qubits), [*map(symbolic, step.state)])
            body.append(embedding, step.qubits[::-1])
        else:
            body.prepare_state(step.amplitudes(), step.qubits[::-1])
    for gate in circuit.gates():
        angles = [] if gate.angle is None else [symbolic(gate.angle)]
        if gate.name == DELAY:
            translation.append_delay(body, gate)
        elif gate.name in GATES:
            body.append(translation.GATE_CLASSES[gate.name](*angles), gate.qubits, copy=False)
        else:
            pauli = Pauli(gate.name[1:].upper())
            body.append(PauliProductRotationGate(pauli, *angles), gate.qubits[::-1], copy=False)
    # Qiskit forgets a parameter that nothing uses, and those after it would move up.
    used = set(body.parameters)
    body.global_phase += sum(0 * symbol for symbol in symbols.values() if symbol not in used)
    ending = translation.to_qiskit(Circuit(circuit.n_qubits, (), circuit.measurement))
    return ending.compose(body, front=True, copy=False)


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
