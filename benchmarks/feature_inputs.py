"""The random inputs of `features.py`. Each file is written once, into the current folder."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

import qgcore
from loading import write_random_tu
from qgcore import qgrnn

SEED = 8
TRAIN = {"folds": 2, "epochs": 1, "batch_size": 256}
FRAGMENTS = ("C", "CC", "N", "O", "S", "C(=O)", "C(F)", "c1ccc(cc1)", "c1ccc(nc1)", "C1CCC(CC1)")
CHAIN = 10
"""A long line of spins is cut into chains of this many, which are quick to sample."""


@cache
def graphs(n_nodes: int) -> str:
    write_random_tu(Path(name := f"graphs{n_nodes}"), "RANDOM", n_nodes)
    return name


@cache
def molecules(count: int) -> str:
    rng = np.random.default_rng([SEED, count])
    smiles = ("".join(rng.choice(FRAGMENTS, rng.integers(3, 12))) for _ in range(count))
    rows = (f"{each},{rng.normal():.3f}" for each in smiles)
    Path(name := f"molecules{count}.csv").write_text("\n".join(["smiles,value", *rows]))
    return name


@cache
def model() -> str:
    qgcore.train(graphs(4_000), qubits=4, **TRAIN).model.save("model")
    return "model"


@cache
def circuit() -> str:
    """A feature map with products of inputs, which no grid can stand in for."""
    qubits = range(4)
    lines = ["OPENQASM 3;", 'include "stdgates.inc";', "qubit[4] q;"]
    lines += [f"input float x{q}; input float w{q}; ry(x{q}) q[{q}];" for q in qubits]
    lines += [f"crz(x{a} * x{b}) q[{a}], q[{b}];" for a, b in pairwise(qubits)]
    lines += [f"rx(w{q}) q[{q}];" for q in qubits]
    Path("own.qasm").write_text("\n".join(lines))
    return "own.qasm"


@cache
def ising(n_nodes: int) -> str:
    rng = np.random.default_rng([SEED, n_nodes])
    line = np.diag(rng.uniform(-2, 2, n_nodes - 1) * (np.arange(1, n_nodes) % CHAIN > 0), k=1)
    graph = qgrnn.IsingGraph(rng.uniform(-3, 3, n_nodes), line + line.T)
    qgrnn.write_ising_graph(graph, name := f"ising{n_nodes}.csv")
    return name


@cache
def snapshots(n_nodes: int) -> str:
    graph = qgrnn.read_ising_graph(ising(n_nodes))
    qgrnn.take_snapshots(graph).save(name := f"snapshots{n_nodes}.npz")
    return name


@cache
def counts(n_nodes: int) -> str:
    return _measured(qgrnn.read_ising_graph(ising(n_nodes)), f"counts{n_nodes}.csv")


@cache
def xyz_counts(n_nodes: int) -> str:
    return _measured(xyz(n_nodes), f"xyz{n_nodes}.csv")


@cache
def xyz(n_nodes: int) -> qgcore.PauliSum:
    rng, nodes = np.random.default_rng([SEED, n_nodes]), range(n_nodes)
    places = [*((node,) for node in nodes), *pairwise(nodes)]
    return qgcore.PauliSum([(a * len(p), p, rng.uniform(-1, 1)) for p in places for a in "XYZ"])


@cache
def table() -> str:
    np.savetxt("table.csv", np.random.default_rng(SEED).normal(size=(1500, 5)), delimiter=",")
    return "table.csv"


@cache
def message(n_bytes: int) -> str:
    Path(name := f"message{n_bytes}").write_bytes(np.random.default_rng(SEED).bytes(n_bytes))
    return name


@cache
def carrier_and_key(n_bytes: int) -> tuple[str, str]:
    names = f"carrier{n_bytes}", f"key{n_bytes}"
    qgcore.hide(Path(message(n_bytes)).read_bytes()).save(*names)
    return names


def _measured(hamiltonian: qgrnn.IsingGraph | qgcore.PauliSum, name: str) -> str:
    qgrnn.run_experiment(hamiltonian, qgcore.get_backend(shots=1000, seed=SEED)).save(name)
    return name
