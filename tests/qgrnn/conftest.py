"""A laboratory that shares no code with the product: dense matrices, diagonalised by NumPy."""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from dense import PAULI, pauli_matrix, random_states

# Each basis's +1 and −1 eigenstates, as rows.
EIGENSTATES = {letter: np.linalg.eigh(PAULI[letter])[1].T[::-1] for letter in "XYZ"}
COLUMNS = "time", "prepare_basis", "prepare_bits", "measure_basis", "outcome", "count"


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
        if isinstance(graph, dict):  # From strings with a letter for every qubit to values.
            return sum(value * pauli_matrix(letters) for letters, value in graph.items())
        return sum(self.parts(graph))

    @staticmethod
    def width(graph):
        return len(next(iter(graph))) if isinstance(graph, dict) else graph.n_nodes

    def random_terms(self, n, edges, fields="XYZ", couplings=("XX", "YY", "ZZ")):
        places = [{q: letter} for q in range(n) for letter in fields]
        places += [dict(zip(edge, own, strict=True)) for edge in edges for own in couplings]
        return {"".join(p.get(q, "I") for q in range(n)): self.rng.uniform(-1, 1) for p in places}

    @staticmethod
    def scores(fit, truth):
        """How many standard errors each learned term is out."""
        n = len(fit.fields)
        return np.array([(t.value - truth.get(t.string.dense(n), 0)) / t.error for t in fit.terms])

    def record(self, terms, configurations, times, *, decay=(), offset=0, shots=1000):
        """Counts from Lindblad's equation. ``decay`` has each qubit's 1/Tφ and 1/T1."""
        n, matrix = self.width(terms), self.hamiltonian(terms)
        one = np.eye(2**n)
        flow = -1j * (np.kron(matrix, one) - np.kron(one, matrix.T))
        for qubit, (dephasing, relaxation) in enumerate(decay):
            x, y, z = (self.term(n, **{f"q{qubit}": letter}) for letter in "XYZ")
            for jump in z * np.sqrt(dephasing / 2), (x + 1j * y) / 2 * np.sqrt(relaxation):
                loss = jump.conj().T @ jump
                flow += np.kron(jump, jump.conj()) - (np.kron(loss, one) + np.kron(one, loss.T)) / 2
        rows = []
        for time in times:
            channel = expm(flow * (time + offset))
            for prepare, bits, measure in configurations:
                state = reduce(np.kron, map(self.eigenstate, prepare, bits))
                after = (channel @ np.outer(state, state.conj()).ravel()).reshape(one.shape)
                bras = reduce(np.kron, [EIGENSTATES[a].conj() for a in measure.replace("I", "Z")])
                chances = np.einsum("ij,jk,ik->i", bras, after, bras.conj()).real.clip(min=0)
                for k, tally in enumerate(self.rng.multinomial(shots, chances / chances.sum())):
                    pairs = zip(f"{k:0{n}b}", measure, strict=True)
                    outcome = "".join("-" if letter == "I" else bit for bit, letter in pairs)
                    rows.append((time, prepare, bits, measure, outcome, tally))
        return pd.DataFrame(rows, columns=COLUMNS)

    @staticmethod
    def propagator(matrix):
        energies, vectors = np.linalg.eigh(matrix)
        return lambda time: vectors * np.exp(-1j * time * energies) @ vectors.conj().T

    def snapshots(self, graph, times=None, initial=None, stray=0):
        times = self.rng.uniform(0, 0.5, 15) if times is None else np.array(times, float)
        if initial is None:
            initial = random_states(self.rng, len(times), self.width(graph))
        evolution = self.propagator(self.hamiltonian(graph) + stray)
        evolved = [evolution(time) @ state for time, state in zip(times, initial, strict=True)]
        return initial, np.array(evolved), times

    def counts(
        self, graph, times=None, shots=1000, bases="XYZ", stray=0, noise=(0, 0, 0), bits="01"
    ):
        """``noise`` is the depolarising chance, and how often a 0 and a 1 are misread."""
        n, rng, (depolarising, up, down) = self.width(graph), self.rng, noise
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
        return pd.DataFrame(rows, columns=COLUMNS)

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
