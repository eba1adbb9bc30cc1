"""An ansatz is a function of a width and a depth. It knows nothing of backends."""

from qgcore import Ansatz, Circuit
from qgcore.ir import Gate, Parameter


class Ladder(Ansatz):
    """In each layer, CZ between neighbours and then RY(w) on every qubit: it fits a line."""

    def build(self, n_qubits: int, layers: int) -> Circuit:
        gates, weights = [], []
        for layer in range(layers):
            gates += [Gate("cz", (qubit, qubit + 1)) for qubit in range(n_qubits - 1)]
            for qubit in range(n_qubits):
                weights.append(Parameter(f"w{layer}_{qubit}"))
                gates.append(Gate("ry", qubit, weights[-1]))
        return Circuit(n_qubits, gates, weights=weights)
