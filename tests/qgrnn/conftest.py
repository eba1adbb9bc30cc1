"""A laboratory that shares no code with the product: dense matrices, diagonalised by NumPy."""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from dense import PAULI, pauli_matrix, random_states

# Each basis's +1 and −1 eigenstates, as rows.
EIGENSTATES = {letter: np.linalg.eigh(PAULI[letter])[1].T[::-1] for letter in "XYZ"}


class Lab:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    @staticmethod
    def term(n, **letters):
        """``term(3, q0="Z", q2="Z")`` is ZIZ."""
        return pauli_matrix([letters.get(f"q{qubit}", "I") for qubit in range(n)])

    @staticmethod
    def eigenstate(letter, bit):
        return EIGENSTATES[letter][int(bit)]

    def parts(self, graph):
        n = graph.n_nodes
        z = [self.term(n, **{f"q{i}": "Z"}) for i in range(n)]
        diagonal = sum(field * z[i] for i, field in enumerate(graph.fields))
        diagonal += sum(graph.couplings[i, j] * z[i] * z[j] for i, j in combinations(range(n), 2))
        mixer = sum(g * self.term(n, **{f"q{i}": "X"}) for i, g in enumerate(graph.transverse))
        return diagonal, mixer

    def hamiltonian(self, graph):
        return sum(self.parts(graph))

    @staticmethod
    def propagator(matrix):
        energies, vectors = np.linalg.eigh(matrix)
        return lambda time: vectors * np.exp(-1j * time * energies) @ vectors.conj().T

    def snapshots(self, graph, times=None, initial=None, stray=0):
        times = self.rng.uniform(0, 0.5, 15) if times is None else np.array(times, float)
        if initial is None:
            initial = random_states(self.rng, len(times), graph.n_nodes)
        evolution = self.propagator(self.hamiltonian(graph) + stray)
        evolved = [evolution(time) @ state for time, state in zip(times, initial, strict=True)]
        return initial, np.array(evolved), times

    def counts(
        self, graph, times=None, shots=1000, bases="XYZ", stray=0, noise=(0, 0, 0), bits="01"
    ):
        """``noise`` is the depolarising chance, and how often a 0 and a 1 are misread."""
        n, rng, (depolarising, up, down) = graph.n_nodes, self.rng, noise
        evolution = self.propagator(self.hamiltonian(graph) + stray)
        readout = reduce(np.kron, [np.array([[1 - up, down], [up, 1 - down]])] * n)
        rows = []
        for time in rng.uniform(0, 0.5, 60) if times is None else times:
            prepare, measure = ("".join(rng.choice(list(bases), n)) for _ in range(2))
            flipped = "".join(rng.choice(list(bits), n))
            qubits = map(self.eigenstate, prepare, flipped)
            bras = reduce(np.kron, [EIGENSTATES[letter].conj() for letter in measure])
            ideal = np.abs(bras @ (evolution(time) @ reduce(np.kron, qubits))) ** 2
            chances = readout @ ((1 - depolarising) * ideal + depolarising / 2**n)
            tallies = rng.multinomial(shots, chances / chances.sum())
            rows += [
                (time, prepare, flipped, measure, f"{outcome:0{n}b}", tallies[outcome])
                for outcome in np.flatnonzero(tallies)
            ]
        columns = "time", "prepare_basis", "prepare_bits", "measure_basis", "outcome", "count"
        return pd.DataFrame(rows, columns=columns)

    @staticmethod
    def errors(fit, graph):
        upper = np.triu_indices(graph.n_nodes, 1)
        return np.r_[fit.fields - graph.fields, (fit.couplings - graph.couplings)[upper]]

    @staticmethod
    def standard_errors(fit):
        return np.r_[fit.field_errors, fit.coupling_errors[np.triu_indices(len(fit.fields), 1)]]


@pytest.fixture
def lab():
    return Lab()
