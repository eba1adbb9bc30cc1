"""Idle qubits for the stand-in. Unlike a twin's, they are detuned, and never relax."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Idling:
    zz: dict
    """For each coupler, how many hertz |11⟩ lies above what the two qubits would have alone."""
    detunings: np.ndarray
    t2: np.ndarray
    dt: float

    def sample(self, circuit, values, shots, rng):
        """For one-qubit gates around one delay, with a qubit of each coupler in |0⟩ or |1⟩."""
        chances = np.array([self._chances(circuit.assign_parameters(row)) for row in values])
        read = sorted(
            (circuit.find_bit(step.clbits[0]).index, circuit.find_bit(step.qubits[0]).index)
            for step in circuit.get_instructions("measure")
        )
        qubits = [qubit for _, qubit in read]
        return rng.random((len(values), shots, len(qubits))) < chances[:, None, qubits], qubits

    def _chances(self, circuit):
        n = circuit.num_qubits
        halves, waited = np.tile(np.eye(2, dtype=complex), (2, n, 1, 1)), np.zeros(n)
        for step in circuit.data:
            qubit = circuit.find_bit(step.qubits[0]).index
            if step.name == "delay":
                waited[qubit] = step.params[0] * self.dt
            elif step.name not in ("barrier", "measure"):
                half = halves[int(waited[qubit] > 0)]
                half[qubit] = step.matrix @ half[qubit]
        states, reads_one = halves[0, :, :, 0], halves[1, :, 1]
        excited, hertz = abs(states[:, 1]) ** 2, self.detunings.copy()
        for (first, second), zeta in self.zz.items():
            assert min(excited[q] * (1 - excited[q]) for q in (first, second)) < 1e-6
            hertz[[first, second]] += zeta * excited[[second, first]]
        low, high = (reads_one * states).T
        turn = np.exp(-2j * np.pi * hertz * waited - waited / self.t2)
        return abs(low) ** 2 + abs(high) ** 2 + 2 * (low.conj() * high * turn).real
