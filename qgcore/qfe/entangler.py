"""QFE's default ansatz."""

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
