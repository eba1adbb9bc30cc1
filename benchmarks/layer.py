"""One forward and backward pass of QFE in float32, beside PennyLane and TensorCircuit-NG.

Every call gets rows that no contender has seen, and each peer's quickest form counts. They run in
plain JAX, jitted and vectorised, except at one row, where every contender is called through torch.
With shots, the pass is forward only. Name workloads on the command line to run only those.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
import tensorcircuit as tc
import torch

import peers
import qgcore
from peers import Forward, Pass, rng, through_jax, through_torch
from qgcore.ir import Circuit, Gate, parameters
from qgcore_pennylane import to_pennylane
from timing import Race, print_races

# Wider circuits take PennyLane half a minute to compile, and it stays far behind TensorCircuit-NG.
MOST_JITTED_QUBITS = 6


class Layered(qgcore.Ansatz):
    """Each layer has these gates on every qubit, or on every neighbouring pair."""

    def __init__(self, *names: str) -> None:
        self.names = names

    def build(self, n_qubits: int, layers: int) -> Circuit:
        gates, fresh = [], iter(parameters("w", layers * n_qubits * len(self.names)))
        for name in self.names * layers:
            kind = qgcore.ir.GATES[name]
            for first in range(n_qubits + 1 - kind.n_qubits):
                qubits = range(first, first + kind.n_qubits)
                gates.append(Gate(name, qubits, next(fresh) if kind.takes_angle else None))
        return Circuit(n_qubits, gates, weights=[gate.angle for gate in gates if gate.angle])

    def __str__(self) -> str:
        return "–".join(self.names).upper()


class Workload(NamedTuple):
    source: str | int
    """A data set, or a number of random rows."""
    n_qubits: int
    layers: int
    measure: str = "exp"
    ansatz: str | Layered = "entangler"
    shots: int | None = None
    in_torch: bool = True


WORKLOADS = {
    "proteins": Workload("PROTEINS", 4, 2),
    "8": Workload(4096, 8, 3),
    "14x2": Workload(64, 14, 2),
    "14x3": Workload(64, 14, 3),
    "20": Workload(2, 20, 3),
    "row": Workload(1, 4, 2),
    "many": Workload(400_000, 5, 1, "probs"),
    "few": Workload(40, 3, 2, "probs"),
    "numpy": Workload(40, 3, 2, "probs", in_torch=False),
    "shots": Workload(20_000, 6, 2, "probs", shots=1024),
    "ising": Workload(300, 10, 2, "probs", Layered("h", "rzz", "crx")),
    "dense": Workload(1000, 8, 6, "probs", Layered("rx", "ry", "rz", "cx")),
    "mixed": Workload(100, 11, 4, ansatz=Layered("h", "rxx", "cp", "ccx", "ry")),
    "hopping": Workload(3000, 7, 3, "probs", Layered("ry", "rxx", "ryy", "crz")),
}


def through_numpy(layer: qgcore.QFE) -> Pass:
    circuit, backend, weights = layer.circuit, layer.backend, layer.weights.detach().numpy()

    def one_pass(rows: np.ndarray) -> np.ndarray:
        values, back = qgcore.differentiate(circuit, rows, weights, backend=backend, wrt="weights")
        return back(2 * values).weights

    return one_pass


def sampled(forward: Forward, weights: torch.Tensor, shots: int) -> Pass:
    """The mean row of frequencies. NumPy draws them far faster than the peers' own samplers."""
    jitted, values = jax.jit(forward), weights.detach().numpy().ravel()

    def one_pass(rows: np.ndarray) -> np.ndarray:
        exact = np.asarray(jitted(rows, values), float)
        return rng.multinomial(shots, exact / exact.sum(axis=1)[:, None]).mean(axis=0) / shots

    return one_pass


def peer_forms(layer: qgcore.QFE, rows: int) -> list[dict[str, Pass]]:
    circuit, weights, function = layer.circuit, layer.weights, to_pennylane(layer.circuit)

    def as_pass(forward: Forward) -> Pass:
        if shots := layer.backend.shots:
            return sampled(forward, weights, shots)
        if rows > 1:
            return through_jax(forward, weights)
        bridged = tc.interfaces.torch_interface(forward, jit=True)
        return through_torch(lambda rows: bridged(rows, weights.view(-1)), weights)

    tensorcircuit = {"TensorCircuit-NG": as_pass(peers.tensorcircuit(circuit, from_state=True))}
    pennylane = {}
    if layer.n_qubits <= MOST_JITTED_QUBITS:
        pennylane["PennyLane in JAX"] = as_pass(peers.pennylane_in_jax(function))
    elif layer.measure == "probs":
        pennylane["PennyLane"] = peers.pennylane(function, layer.n_qubits, weights, "default.qubit")
    if layer.measure == "exp":
        contracted = peers.tensorcircuit(circuit, from_state=False)
        tensorcircuit["TensorCircuit-NG by `expectation_ps`"] = as_pass(contracted)
        lightning = peers.pennylane(function, layer.n_qubits, weights, "lightning.qubit")
        pennylane["Lightning"] = lightning
    return [tensorcircuit, pennylane]


def race(workload: Workload) -> Race:
    source, n_qubits, layers, measure, ansatz, shots, in_torch = workload
    if isinstance(source, str):
        features = qgcore.load_graphs(source).features[:, :n_qubits]
        rows = (features - features.mean(axis=0)) / features.std(axis=0)
    else:
        rows = np.random.default_rng(0).uniform(0, np.pi, (source, n_qubits)).astype(np.float32)
    torch.manual_seed(0)
    layer = qgcore.QFE(n_qubits, layers, measure, qgcore.get_backend(shots=shots, seed=0), ansatz)

    @torch.no_grad()
    def mean_row(rows: np.ndarray) -> np.ndarray:
        return layer(torch.from_numpy(rows)).numpy().mean(axis=0)

    exact = through_torch(layer, layer.weights) if in_torch else through_numpy(layer)
    words = [
        f"QFE: {source if isinstance(source, str) else f'{source:,} row' + 's' * (source > 1)}",
        f"{n_qubits} qubits × {layers}",
        measure,
        ansatz != "entangler" and str(ansatz),
        shots and f"{shots:,} shots",
        not in_torch and "from NumPy",
    ]
    name, noise = ", ".join(filter(None, words)), 5 / np.sqrt(shots * len(rows)) if shots else 0
    return peers.race(name, mean_row if shots else exact, peer_forms(layer, len(rows)), rows, noise)


def races(names: Sequence[str] = ()) -> Iterator[Race]:
    return (race(WORKLOADS[name]) for name in names or WORKLOADS)


if __name__ == "__main__":
    print_races(races([word for word in sys.argv[1:] if word != "--cpu"]))
