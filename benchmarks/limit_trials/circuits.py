"""Circuits that users bring."""

import json
from functools import partial, reduce
from pathlib import Path

import networkx as nx
import numpy as np

import qgcore
from limit_trials import Work, rng, trial
from qgcore.ir import Circuit, Expectation, Expression, Gate, Parameter, Unitary, from_qasm, to_dict

HEADER = 'OPENQASM 3;\ninclude "stdgates.inc";\n'


@trial("Characters in an OpenQASM program", 10**6, "`from_qasm`, 59,000 gates", is_slow=True)
def qasm_characters(size: int) -> Work:
    gates = "rx(0.12345) q[0];\ncx q[0], q[1];\n" * 29_500
    return partial(from_qasm, f"{HEADER}qubit[2] q;\n{gates}".ljust(size))


@trial("Qubits, bits or parameters in OpenQASM", 100_000, "`from_qasm`, a gate on each qubit")
def qasm_qubits(size: int) -> Work:
    return partial(from_qasm, f"{HEADER}qubit[{size}] q;\nh q;")


@trial("Bytes in a circuit's JSON file", 2**27, "`load_circuit`, 1.9 million gates")
def json_bytes(size: int) -> Work:
    empty = json.dumps(to_dict(Circuit(2, [])))
    (gate,) = to_dict(Circuit(2, [Gate("rzz", (0, 1), 0.1234567890123456)]))["operations"]
    gates = ", ".join([json.dumps(gate)] * 1_900_000)
    text = empty.replace('"operations": []', f'"operations": [{gates}]')
    Path("circuit.json").write_text(text.ljust(size))
    return partial(qgcore.load_circuit, "circuit.json")


@trial("Qubits of a gate known by its matrix", 8, "A random matrix turned into gates")
def matrix_qubits(size: int) -> Work:
    shape = 2**size, 2**size
    matrix = np.linalg.qr(rng.normal(size=shape) + 1j * rng.normal(size=shape)).Q
    return partial(Unitary.from_matrix, matrix, range(size))


def run_angle(angle: object, inputs: list[Parameter]) -> object:
    circuit = Circuit(1, [Gate("ry", 0, angle)], Expectation("Z"), inputs=inputs)
    return qgcore.differentiate(circuit, np.ones((1000, len(inputs))))[1](np.ones((1000, 1)))


@trial("Terms in an angle", 10_000, "`differentiate`, 1,000 rows")
def angle_terms(size: int) -> Work:
    inputs = [Parameter(f"x{term}") for term in range(size - 1)]  # Their sum is a term too.
    return lambda: run_angle(Expression("sum", tuple(inputs)), inputs)


@trial("Depth of an angle", 100, "`differentiate`, 1,000 rows")
def angle_depth(size: int) -> Work:
    x = Parameter("x")
    return lambda: run_angle(reduce(lambda a, _: Expression("sin", (a,)), range(size), x), [x])


@trial("Samples of an inspection", 10**6, "`inspect_circuit`, 2 qubits")
def inspection_samples(size: int) -> Work:
    return partial(qgcore.inspect_circuit, "brickwork", qubits=2, samples=size)


@trial("Qubits of inspected probabilities", 14, "`inspect_circuit`, 100 samples")
def inspection_outcomes(size: int) -> Work:
    return partial(qgcore.inspect_circuit, "brickwork", qubits=size, measure="probs", samples=100)


def ring(n_nodes: int) -> object:
    from torch_geometric.utils import from_networkx

    return from_networkx(nx.cycle_graph(n_nodes))


@trial("Steps of structure", 32, "`AddQuantumPE`, a ring of 16 nodes")
def structure_steps(size: int) -> Work:
    graph = ring(16)
    return lambda: qgcore.AddQuantumPE(size)(graph)


@trial("`max_qubits` of structure", 300, "`AddQuantumPE`, a ring of 300 nodes")
def structure_qubits(size: int) -> Work:
    graph = ring(300)
    return lambda: qgcore.AddQuantumPE(max_qubits=size)(graph)


@trial("Layers of `qfe-graph`", 32, "Forward and backward, a ring of 100 nodes")
def graph_layers(size: int) -> Work:
    import torch

    from qgcore.qfe.structure.embedder import GraphEmbedder

    edges = ring(100).edge_index
    return lambda: GraphEmbedder(4, size)(torch.rand(100, 4), edges).sum().backward()
