"""One forward and backward pass of QFE (`exp`, float32), beside PennyLane and TensorCircuit-NG.

Every call gets rows that no contender has seen. TensorCircuit-NG runs in plain JAX, jitted and
vectorised, except at one row, where it is called through torch like the others.
Name workloads on the command line to run only those.
"""

import sys
import time
from collections.abc import Callable
from statistics import median

import jax
import numpy as np
import pennylane as qml
import tensorcircuit as tc
import torch

import qgcore
from timing import duration, print_table, ratio

Pass = Callable[[np.ndarray], np.ndarray]
"""From rows to the gradient of the summed squared embeddings by the weights."""

# Each is (a data set or a number of random rows, qubits, layers).
WORKLOADS = {
    "proteins": ("PROTEINS", 4, 2),
    "enzymes": ("ENZYMES", 4, 2),
    "8": (4096, 8, 3),
    "12": (512, 12, 3),
    "16": (32, 16, 3),
    "20": (2, 20, 3),
    "row": (1, 4, 2),
}
rng = np.random.default_rng(0)


def through_torch(embed: Callable[[torch.Tensor], torch.Tensor], weights: torch.Tensor) -> Pass:
    def one_pass(rows: np.ndarray) -> np.ndarray:
        weights.grad = None
        embed(torch.from_numpy(rows)).square().sum().backward()
        return weights.grad.numpy()

    return one_pass


def ours(weights: np.ndarray) -> Pass:
    layer = qgcore.QFE(n_qubits=weights.shape[1], layers=len(weights))
    layer.load_state_dict({"weights": torch.tensor(weights)})
    return through_torch(layer, layer.weights)


def pennylane(weights: np.ndarray, device: str = "default.qubit") -> Pass:
    wires = range(weights.shape[1])

    @qml.qnode(qml.device(device, wires=wires), interface="torch")
    def circuit(rows: torch.Tensor, weights: torch.Tensor) -> list:
        qml.AngleEmbedding(rows, wires, rotation="Y")
        qml.BasicEntanglerLayers(weights, wires)
        return [qml.expval(qml.Z(wire)) for wire in wires]

    tensor = torch.tensor(weights, requires_grad=True)
    return through_torch(lambda rows: torch.stack(circuit(rows, tensor)), tensor)


def tensorcircuit(weights: np.ndarray, *, use_torch: bool) -> Pass:
    layers, n = weights.shape
    tc.set_backend("jax")

    def embed(row: jax.Array, weights: jax.Array) -> jax.Array:
        circuit = tc.Circuit(n)
        for qubit in range(n):
            circuit.ry(qubit, theta=row[qubit])
        for layer in range(layers):
            for qubit in range(n):
                circuit.rx(qubit, theta=weights[layer, qubit])
            for qubit in range(n):
                circuit.cnot(qubit, (qubit + 1) % n)
        return jax.numpy.stack([circuit.expectation_ps(z=[qubit]).real for qubit in range(n)])

    batched = jax.vmap(embed, in_axes=(0, None))
    if use_torch:
        function = tc.interfaces.torch_interface(batched, jit=True)
        tensor = torch.tensor(weights, requires_grad=True)
        return through_torch(lambda rows: function(rows, tensor), tensor)
    step = jax.jit(jax.value_and_grad(lambda w, rows: (batched(rows, w) ** 2).sum()))
    return lambda rows: np.asarray(step(weights, rows)[1])


def seconds_on_fresh_rows(one_pass: Pass, rows: np.ndarray) -> float:
    times: list[float] = []
    while sum(times) < 1:
        fresh = rows + rng.normal(size=rows.shape[1]).astype(np.float32)
        start = time.perf_counter()
        one_pass(fresh)
        times.append(time.perf_counter() - start)
    return median(times)


def measure(source: str | int, n_qubits: int, layers: int) -> list[str]:
    if isinstance(source, str):
        features = qgcore.load_graphs(source).features[:, :n_qubits]
        rows = (features - features.mean(axis=0)) / features.std(axis=0)
    else:
        rows = rng.uniform(0, np.pi, (source, n_qubits)).astype(np.float32)
    weights = rng.uniform(0, 2 * np.pi, (layers, n_qubits)).astype(np.float32)
    # Lightning runs row by row, which wins only where rows are few.
    device = "lightning.qubit" if len(rows) <= 32 else "default.qubit"
    passes = [
        ours(weights),
        pennylane(weights, device),
        tensorcircuit(weights, use_torch=len(rows) == 1),
    ]
    expected, seconds = passes[0](rows), []
    for one_pass in passes:
        np.testing.assert_allclose(one_pass(rows), expected, atol=2e-3 * np.abs(expected).max())
        seconds.append(seconds_on_fresh_rows(one_pass, rows))
    name = f"{source} " if isinstance(source, str) else ""
    return [
        f"{name}{len(rows):,} × {n_qubits}, {layers}",
        duration(seconds[0]),
        f"{duration(seconds[1])} ({device})",
        duration(seconds[2]),
        ratio(min(seconds[1:]), seconds[0]),
    ]


if __name__ == "__main__":
    print_table(
        ["Rows × qubits, layers", "qgcore", "PennyLane", "TensorCircuit-NG", "Speed-up"],
        (measure(*WORKLOADS[name]) for name in sys.argv[1:] or WORKLOADS),
    )
