"""QFE's ansatze: the paper's ring, and a brickwork that keeps its signal at any width."""

from qgcore.ir import Ansatz, Circuit, Gate, parameters


class Entangler(Ansatz):
    """In each layer, RX(w) on every qubit and then a ring of CNOTs.

    As in PennyLane's ``BasicEntanglerLayers``, two qubits have one CNOT and one qubit has none.

    >>> print(Entangler().build(n_qubits=3, layers=1))
    0: ─RX(w0)──●─────X─
    1: ─RX(w1)──X──●──┼─
    2: ─RX(w2)─────X──●─
    """

    def build(self, n_qubits: int, layers: int) -> Circuit:
        weights = parameters("w", layers * n_qubits)
        links = n_qubits if n_qubits > 2 else n_qubits - 1
        ring = [Gate("cx", (qubit, (qubit + 1) % n_qubits)) for qubit in range(links)]
        gates = []
        for start in range(0, len(weights), n_qubits):
            gates += [Gate("rx", qubit, weights[start + qubit]) for qubit in range(n_qubits)]
            gates += ring
        return Circuit(n_qubits, gates, weights=weights)


class Brickwork(Ansatz):
    """In each layer, CZ on every other pair of neighbours, and then RY(w) on every qubit.

    The pairs alternate from layer to layer. An output then depends on at most two qubits for each
    layer, so its signal does not fade with width, and light cones simulate any width exactly.

    >>> print(Brickwork().build(n_qubits=3, layers=2))
    0: ─●───────RY(w0)──RY(w3)─────────
    1: ─Z───────RY(w1)──●───────RY(w4)─
    2: ─RY(w2)──────────Z───────RY(w5)─
    """

    def build(self, n_qubits: int, layers: int) -> Circuit:
        weights = parameters("w", layers * n_qubits)
        gates = []
        for layer in range(layers):
            first = layer % 2 if n_qubits > 2 else 0
            gates += [Gate("cz", (qubit, qubit + 1)) for qubit in range(first, n_qubits - 1, 2)]
            gates += [Gate("ry", q, weights[layer * n_qubits + q]) for q in range(n_qubits)]
        return Circuit(n_qubits, gates, weights=weights)
