"""One forward and backward pass of QFE in float32, beside PennyLane and TensorCircuit-NG.

Every call gets rows that no contender has seen. TensorCircuit-NG runs in plain JAX, jitted and
vectorised, except at one row, where it is called through torch like the others. With shots, the
pass is forward only. Name workloads on the command line to run only those.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pennylane as qml
import tensorcircuit as tc
import torch

import qgcore
from qgcore.ir import Circuit, Gate, Parameter, parameters
from simulators import pennylane_gate
from timing import Race, print_races, time_once

Pass = Callable[[np.ndarray], np.ndarray]
"""From rows to the weights' gradient of the summed squared embeddings; with shots, the mean row."""

rng = np.random.default_rng(0)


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
    "enzymes": Workload("ENZYMES", 4, 2),
    "8": Workload(4096, 8, 3),
    "12": Workload(512, 12, 3),
    "16": Workload(32, 16, 3),
    "20": Workload(2, 20, 3),
    "row": Workload(1, 4, 2),
    "many": Workload(400_000, 5, 1, "probs"),
    "few": Workload(40, 3, 2, "probs"),
    "numpy": Workload(40, 3, 2, "probs", in_torch=False),
    "cz": Workload(2000, 7, 2, ansatz=Layered("rz", "ry", "cz")),
    "ising": Workload(300, 10, 2, "probs", Layered("h", "rzz", "crx")),
    "shots": Workload(20_000, 6, 2, "probs", shots=1024),
    "deep": Workload(10_000, 6, 12),
    "dense": Workload(1000, 8, 6, "probs", Layered("rx", "ry", "rz", "cx")),
    "mixed": Workload(100, 11, 4, ansatz=Layered("h", "rxx", "cp", "ccx", "ry")),
    # The engine was not tuned on these.
    "wide": Workload(64, 13, 2, ansatz=Layered("rx", "rz", "cry")),
    "hopping": Workload(3000, 7, 3, "probs", Layered("ry", "rxx", "ryy", "crz")),
    "batch": Workload(1200, 5, 3),
}


def bound(layer: qgcore.QFE, row: Any, weights: Any) -> Iterator[tuple[Gate, list[Any]]]:
    """The layer's gates, each with its angle taken from a peer's own arrays."""
    circuit = layer.circuit
    values = {name: row[..., column] for column, name in enumerate(circuit.inputs)}
    values |= {name: weights[column] for column, name in enumerate(circuit.weights)}
    for gate in circuit.gates():
        yield gate, [values[gate.angle.name]] if isinstance(gate.angle, Parameter) else []


def through_torch(embed: Callable[..., torch.Tensor], layer: qgcore.QFE) -> Pass:
    def one_pass(rows: np.ndarray) -> np.ndarray:
        if layer.backend.shots:
            with torch.no_grad():
                return np.asarray(embed(torch.from_numpy(rows))).mean(axis=0)
        loss = embed(torch.from_numpy(rows)).square().sum()
        return torch.autograd.grad(loss, layer.weights)[0].numpy().ravel()

    return one_pass


def through_numpy(layer: qgcore.QFE) -> Pass:
    circuit, backend, weights = layer.circuit, layer.backend, layer.weights.detach().numpy()

    def one_pass(rows: np.ndarray) -> np.ndarray:
        values, back = qgcore.differentiate(circuit, rows, weights, backend=backend, wrt="weights")
        return back(2 * values).weights

    return one_pass


def pennylane(layer: qgcore.QFE, rows: int) -> Pass:
    wires = range(layer.n_qubits)
    # Lightning runs row by row, which wins only where rows are few.
    is_lightning = rows <= 32 and layer.measure == "exp"
    device = qml.device("lightning.qubit" if is_lightning else "default.qubit", wires=wires)

    @qml.qnode(device, interface="torch", device_vjp=is_lightning, shots=layer.backend.shots)
    def circuit(rows: torch.Tensor, weights: torch.Tensor) -> Any:
        for gate, angle in bound(layer, rows, weights):
            pennylane_gate(gate.name)(*angle, wires=gate.qubits)
        if layer.measure == "probs":
            return qml.probs(wires)
        return [qml.expval(qml.Z(wire)) for wire in wires]

    def embed(rows: torch.Tensor) -> torch.Tensor:
        values = circuit(rows, layer.weights.view(-1))
        return values if layer.measure == "probs" else torch.stack(values)

    return through_torch(embed, layer)


def tensorcircuit(layer: qgcore.QFE, rows: int) -> Pass:
    tc.set_backend("jax")

    def embed(row: jax.Array, weights: jax.Array) -> jax.Array:
        circuit = tc.Circuit(layer.n_qubits)
        for gate, angle in bound(layer, row, weights):
            getattr(circuit, {"cp": "cphase"}.get(gate.name, gate.name))(
                *gate.qubits, **({"theta": angle[0]} if angle else {})
            )
        if layer.measure == "probs":
            return circuit.probability()
        return jax.numpy.stack([circuit.expectation_ps(z=[q]).real for q in range(layer.n_qubits)])

    batched, weights = jax.vmap(embed, in_axes=(0, None)), layer.weights.detach().numpy().ravel()
    if rows == 1:
        function = tc.interfaces.torch_interface(batched, jit=True)
        return through_torch(lambda rows: function(rows, layer.weights.view(-1)), layer)
    if shots := layer.backend.shots:
        forward = jax.jit(batched)

        def sample(rows: np.ndarray) -> np.ndarray:
            exact = np.asarray(forward(rows, weights), float)
            return rng.multinomial(shots, exact / exact.sum(axis=1)[:, None]).mean(axis=0) / shots

        return sample
    step = jax.jit(jax.value_and_grad(lambda w, rows: (batched(rows, w) ** 2).sum()))
    return lambda rows: np.asarray(step(weights, rows)[1])


def seconds_on_fresh_rows(one_pass: Pass, rows: np.ndarray) -> float:
    fresh = rows + rng.normal(size=rows.shape[1]).astype(np.float32)
    return time_once(partial(one_pass, fresh))


def race(workload: Workload) -> Race:
    source, n_qubits, layers, measure, ansatz, shots, in_torch = workload
    if isinstance(source, str):
        features = qgcore.load_graphs(source).features[:, :n_qubits]
        rows = (features - features.mean(axis=0)) / features.std(axis=0)
    else:
        rows = rng.uniform(0, np.pi, (source, n_qubits)).astype(np.float32)
    torch.manual_seed(0)
    layer = qgcore.QFE(n_qubits, layers, measure, qgcore.get_backend(shots=shots, seed=0), ansatz)
    passes = {
        "qgcore": through_torch(layer, layer) if in_torch else through_numpy(layer),
        "PennyLane": pennylane(layer, len(rows)),
        "TensorCircuit-NG": tensorcircuit(layer, len(rows)),
    }
    expected = passes["qgcore"](rows)
    # At 20 qubits the gradient is near 1e-7, so single precision's rounding is a share of it.
    rounding = 2e-3 * np.abs(expected).max() + 2e-9
    tolerance = 5 / np.sqrt(shots * len(rows)) if shots else rounding
    for one_pass in passes.values():
        np.testing.assert_allclose(one_pass(rows), expected, atol=tolerance)
    timers = {name: partial(seconds_on_fresh_rows, each, rows) for name, each in passes.items()}
    words = [
        f"QFE: {source if isinstance(source, str) else f'{source:,} row' + 's' * (source > 1)}",
        f"{n_qubits} qubits × {layers}",
        measure,
        ansatz != "entangler" and str(ansatz),
        shots and f"{shots:,} shots",
        not in_torch and "from NumPy",
    ]
    return Race.run(", ".join(filter(None, words)), timers, least=1)


def races(names: list[str] | None = None) -> Iterator[Race]:
    return (race(WORKLOADS[name]) for name in names or WORKLOADS)


if __name__ == "__main__":
    print_races(races(sys.argv[1:]))
