"""Counts of many spins from Aer's matrix product state. Nothing here uses qgcore.

A Hamiltonian is a dictionary from (letters, qubits) to values. Aer evolves each setting, and its
shots are drawn from the state's tensors all at once, which is far quicker than Aer's own sampling.
"""

from functools import reduce

import networkx as nx
import numpy as np
import pandas as pd
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit_aer import AerSimulator

PAULI = {"X": np.array([[0, 1], [1, 0]]), "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1])}
PAULI["I"] = np.eye(2)
EIGENSTATES = np.array([np.linalg.eigh(PAULI[letter])[1][:, ::-1] for letter in "XYZ"])
SUZUKI = np.array([1, 1, -(4 ** (1 / 3)), 1, 1]) / (4 - 4 ** (1 / 3))
LONGEST_STEP = 0.25


def ising(rng, n, edges, strongest=2):
    terms = {("Z", (q,)): rng.uniform(-4, 5) for q in range(n)}
    terms |= {("ZZ", edge): rng.uniform(-strongest, strongest) for edge in edges}
    return terms | {("X", (q,)): 1.0 for q in range(n)}


def xyz(rng, n, edges):
    terms = {(a, (q,)): rng.uniform(-1, 1) for q in range(n) for a in "XYZ"}
    return terms | {(a + a, edge): rng.uniform(-1, 1) for edge in edges for a in "XYZ"}


def line(n):
    return [(q, q + 1) for q in range(n - 1)]


def heavy_hex(rows, columns):
    """Row by row, as IBM's Eagle is with 7 and 15. A strip is numbered column by column."""
    graph = nx.Graph()
    for row in range(rows):
        is_last = row == rows - 1
        nx.add_path(graph, [(row, column, 0) for column in range(is_last, columns - (row == 0))])
        for column in range(2 * (row % 2), columns * (not is_last), 4):
            graph.add_edges_from(((r, column, 0), (row, column, 1)) for r in (row, row + 1))
    order = sorted(graph, key=lambda node: node if rows > 2 else (node[1], node[0], node[2]))
    return sorted(tuple(sorted(map(order.index, edge))) for edge in graph.edges)


def cubic(rng, n):
    """A line with random chords, which give nearly every spin three neighbours."""
    edges, free = line(n), list(range(n))
    while free:
        first = free.pop(0)
        if near := [q for q in free if 2 <= q - first <= 4]:
            free.remove(second := int(rng.choice(near)))
            edges.append((first, second))
    return sorted(edges)


def measure(terms, rng, *, steps=0, max_time=0.5, settings=60, shots=1000):
    """A table of counts, in which each qubit misreads its 0 and its 1 up to 2% and 5% of the time.

    Without ``steps``, fourth-order steps stand for exact evolution.
    """
    n = 1 + max(max(qubits) for _, qubits in terms)
    simulator = AerSimulator(
        method="matrix_product_state",
        max_memory_mb=-1,
        matrix_product_state_truncation_threshold=1e-7,
    )
    misread = rng.uniform(0, [[0.02], [0.05]], (2, n))
    layers, tables = _layers(terms, n), []
    for time in (max_time * ((np.arange(settings) + 1) / settings) ** 0.75).round(4):
        prepared, measured, bits = *rng.integers(3, size=(2, n)), rng.integers(2, size=n)
        circuit = QuantumCircuit(n)
        for q in range(n):
            # Aer misreads a matrix that is a reversed view.
            circuit.unitary(EIGENSTATES[prepared[q]][:, :: 1 - 2 * bits[q]].copy(), q)
        _evolve(circuit, layers, time, steps)
        circuit.save_matrix_product_state()
        state = simulator.run(circuit, shots=1).result().data()["matrix_product_state"]
        outcomes = _sample(*state, measured, shots, rng)
        outcomes ^= rng.random(outcomes.shape) < misread[outcomes, np.arange(n)]
        words = ["".join("XYZ"[k] for k in own) for own in (prepared, measured)]
        seen, counts = np.unique((outcomes + ord("0")).view(f"S{n}"), return_counts=True)
        columns = {"time": time, "prepare_basis": words[0], "prepare_bits": "".join(map(str, bits))}
        columns |= {"measure_basis": words[1], "outcome": seen.astype(str), "count": counts}
        tables.append(pd.DataFrame(columns | ({"steps": steps} if steps else {})))
    return pd.concat(tables, ignore_index=True)


def _layers(terms, n):
    """The fields, and then sets of couplings that commute. Each is {qubits: eigensystem}."""
    is_ising = all(letters in ("X", "Z", "ZZ") for letters, _ in terms)
    matrices = {}
    for (letters, qubits), value in terms.items():
        matrix = value * reduce(np.kron, [PAULI[letter] for letter in letters[::-1]])
        key = qubits, letters == "X" if is_ising else len(qubits) == 1
        matrices[key] = matrices.get(key, 0) + matrix
    pairs = nx.Graph(qubits for qubits, _ in matrices if len(qubits) == 2)
    colors = nx.greedy_color(nx.line_graph(pairs), lambda graph, _: sorted(graph, key=sorted))
    colors = {tuple(sorted(edge)): color for edge, color in colors.items()}
    layers = {}
    for (qubits, is_outer), matrix in matrices.items():
        layer = 0 if is_outer else 1 if is_ising else 1 + colors[qubits]
        layers.setdefault(layer, {})[qubits] = np.linalg.eigh(matrix)
    return [layers[layer] for layer in sorted(layers)]


def _evolve(circuit, layers, time, steps):
    shares = np.ones(steps) if steps else np.tile(SUZUKI, int(np.ceil(time / LONGEST_STEP)))
    turns = []
    for share in time * shares / shares.sum():
        for layer in [*range(len(layers)), *reversed(range(len(layers)))]:
            if turns and turns[-1][0] == layer:
                turns[-1][1] += share / 2
            else:
                turns.append([layer, share / 2])
    for layer, span in turns:
        for qubits, (energies, vectors) in sorted(layers[layer].items()):
            gate = vectors * np.exp(-1j * span * energies) @ vectors.conj().T
            # Aer would swap distant qubits together and leave them there, which entangles the line.
            route = range(qubits[-1] - 1, qubits[0], -1)
            for q in route:
                circuit.swap(q, q + 1)
            near = range(qubits[0], qubits[0] + len(qubits))
            circuit.append(UnitaryGate(gate, check_input=False), near, copy=False)
            for q in reversed(route):
                circuit.swap(q, q + 1)


def _sample(gammas, lambdas, bases, shots, rng):
    outcomes, left = np.empty((shots, len(gammas)), np.uint8), np.ones((shots, 1))
    for q, (gamma, weights) in enumerate(zip(gammas, [*lambdas, 1], strict=True)):
        zero, one = left @ (np.tensordot(EIGENSTATES[bases[q]].conj().T, gamma, 1) * weights)
        norms = np.vecdot(zero, zero).real, np.vecdot(one, one).real
        outcomes[:, q] = is_one = rng.random(shots) * sum(norms) < norms[1]
        left = np.where(is_one[:, None], one, zero)
        left /= np.sqrt(np.where(is_one, *norms[::-1]))[:, None]
    return outcomes
