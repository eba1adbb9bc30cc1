"""A whole backend. qgcore adds the other gates, state preparation, shots and gradients."""

from collections.abc import Sequence

import numpy as np

from qgcore.backends import Backend, Capabilities, Request
from qgcore.ir import Probabilities


class Abacus(Backend):
    """An example simulator that knows three gates and one measurement."""

    capabilities = Capabilities(measurements={Probabilities}, gates={"rx", "rz", "cx"})

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [_probabilities(request) for request in requests]


def _probabilities(request: Request) -> np.ndarray:
    circuit = request.circuit
    indices = np.arange(2**circuit.n_qubits)
    # Qubit 0 is the most significant bit of an index.
    masks = 1 << np.arange(circuit.n_qubits)[::-1]
    bits = (indices & masks[:, None]) > 0

    # A column for each row of inputs, so that every gate acts on all of them at once.
    states = np.zeros((len(indices), request.rows), complex)
    states[0] = 1
    for gate in circuit.gates():
        if gate.name == "cx":
            control, target = gate.qubits
            states = states[indices ^ (bits[control] * masks[target])]
            continue
        (qubit,) = gate.qubits
        if gate.name == "rx":
            image = states[indices ^ masks[qubit]]
        else:
            image = np.where(bits[qubit, :, None], -states, states)
        # exp(−iθP/2) = cos(θ/2) − i·sin(θ/2)·P
        half = request.angle(gate.angle) / 2
        states = np.cos(half) * states - 1j * np.sin(half) * image

    # Add up the indices that read the same on the measured qubits, in the order that was asked.
    measured = list(circuit.measurement.qubits)
    outcomes = masks[-len(measured) :] @ bits[measured]
    totals = np.zeros((2 ** len(measured), request.rows))
    np.add.at(totals, outcomes, np.abs(states) ** 2)
    return totals.T
