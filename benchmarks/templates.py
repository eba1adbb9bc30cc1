"""Qiskit's and PennyLane's templates as layers on ``native``, beside the fastest peers.

Each pass is forward and backward in float32, on fresh rows, with ⟨Z⟩ on every qubit. The peers in
JAX are jitted and vectorised. Their compilation is not timed; it takes some minutes, and is kept in
the temporary folder for later runs. Peers that run row by row are timed on two rows and scaled up.
Give widths or encodings on the command line to run only those, and ``--cpu`` to compare CPU time on
a busy machine.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pennylane as qml
import tensorcircuit as tc
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN

import qgcore
from qgcore.ir import Circuit, fold
from qgcore_pennylane import from_pennylane, to_pennylane
from qgcore_qiskit import from_qiskit
from timing import Race, print_races

Pass = Callable[[np.ndarray], np.ndarray]
"""From rows to the weights' gradient of the summed squared results."""

ROWS = {4: 1024, 8: 256, 14: 16}
FEW_ROWS = 2

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter
rng = np.random.default_rng(0)
jax.config.update("jax_compilation_cache_dir", f"{tempfile.gettempdir()}/qgcore-templates-jax")


class Layer(NamedTuple):
    circuit: Circuit
    function: Callable[[Any, Any], Any]
    """The layer in PennyLane, as a quantum function of rows and flat weights."""
    original: QuantumCircuit | None = None


def each_z(n_qubits: int) -> list[SparsePauliOp]:
    return [SparsePauliOp.from_sparse_list([("Z", [q], 1)], n_qubits) for q in range(n_qubits)]


def in_qiskit(encoding: QuantumCircuit, ansatz: QuantumCircuit) -> Layer:
    original = encoding.compose(ansatz)
    circuit = from_qiskit(original, "x", observables=each_z(original.num_qubits))
    return Layer(circuit, to_pennylane(circuit), original)


def in_pennylane(embed: Any, ansatz: Any, n_qubits: int, n_inputs: int) -> Layer:
    wires, shape = range(n_qubits), ansatz.shape(2, n_qubits)

    def function(inputs: Any, weights: Any) -> Any:
        embed(inputs, wires)
        ansatz(qml.math.reshape(weights, shape), wires)
        return [qml.expval(qml.Z(wire)) for wire in wires]

    return Layer(from_pennylane(function, {"weights": shape}, n_inputs=n_inputs), function)


LAYERS: dict[str, Callable[[int], Layer]] = {
    "zz_feature_map + real_amplitudes": lambda n: in_qiskit(
        library.zz_feature_map(n, 1, "linear"), library.real_amplitudes(n, reps=2)
    ),
    "IQPEmbedding + StronglyEntanglingLayers": lambda n: in_pennylane(
        qml.IQPEmbedding, qml.StronglyEntanglingLayers, n, n
    ),
    "AmplitudeEmbedding + BasicEntanglerLayers": lambda n: in_pennylane(
        partial(qml.AmplitudeEmbedding, normalize=True), qml.BasicEntanglerLayers, n, 2**n
    ),
}


def through_torch(forward: Callable[[torch.Tensor], Any], weights: torch.Tensor) -> Pass:
    def one_pass(rows: np.ndarray) -> np.ndarray:
        loss = forward(torch.from_numpy(rows)).square().sum()
        return torch.autograd.grad(loss, weights)[0].numpy()

    return one_pass


def through_jax(forward: Callable[[Any, Any], Any], weights: torch.Tensor) -> Pass:
    step = jax.jit(jax.value_and_grad(lambda w, rows: (forward(rows, w) ** 2).sum()))
    return lambda rows: np.asarray(step(weights.detach().numpy(), rows)[1])


def pennylane(layer: Layer, weights: torch.Tensor, device: str) -> Pass:
    wires, is_lightning = layer.circuit.n_qubits, device == "lightning.qubit"
    simulator = qml.device(device, wires, **({"c_dtype": np.complex64} if is_lightning else {}))
    node = qml.QNode(layer.function, simulator, interface="torch", device_vjp=is_lightning)

    def forward(rows: torch.Tensor) -> torch.Tensor:
        # Lightning runs rows singly anyway, and its gradient of a broadcast Rot is wrong.
        batches = rows if is_lightning else [rows]
        return torch.stack([value for batch in batches for value in node(batch, weights)])

    return through_torch(forward, weights)


def pennylane_in_jax(layer: Layer, weights: torch.Tensor) -> Pass:
    node = qml.QNode(layer.function, qml.device("default.qubit"), interface="jax")
    return through_jax(lambda rows, w: jax.numpy.stack(node(rows, w)), weights)


def tensorcircuit(layer: Layer, weights: torch.Tensor) -> Pass:
    tc.set_backend("jax")
    circuit, n_qubits = layer.circuit, layer.circuit.n_qubits
    column_of = {name: column for column, name in enumerate(circuit.inputs + circuit.weights)}
    bits = np.arange(2**n_qubits)[:, None] >> np.arange(n_qubits)[::-1] & 1

    def forward(row: jax.Array, w: jax.Array) -> jax.Array:
        values = jax.numpy.concatenate([row, w])
        state = row / jax.numpy.linalg.norm(row) if circuit.preparations else None
        theirs = tc.Circuit(n_qubits, inputs=state)
        for gate in circuit.gates():
            angle = fold(gate.angle, lambda name: values[column_of[name]], {})
            name = {"p": "phase"}.get(gate.name, gate.name)
            getattr(theirs, name)(*gate.qubits, **({} if angle is None else {"theta": angle}))
        return theirs.probability() @ (1 - 2 * bits).astype(np.float32)

    return through_jax(jax.vmap(forward, in_axes=(0, None)), weights)


def qiskit_machine_learning(original: QuantumCircuit, weights: torch.Tensor) -> Pass:
    network = EstimatorQNN(
        circuit=original,
        estimator=EstimatorV2(),
        observables=each_z(original.num_qubits),
        input_params=original.parameters[: original.num_qubits],
        weight_params=original.parameters[original.num_qubits :],
        default_precision=0,
    )
    connector = TorchConnector(network, weights.detach().numpy())
    return through_torch(connector, connector.weight)


def seconds(one_pass: Pass, rows: np.ndarray, scale: float) -> float:
    fresh, start = rows + rng.random(rows.shape[1], np.float32), clock()
    one_pass(fresh)
    return (clock() - start) * scale


def race(name: str, n_qubits: int) -> Race:
    layer = LAYERS[name](n_qubits)
    torch.manual_seed(0)
    ours = qgcore.QuantumLayer(layer.circuit)
    weights, rows = (
        ours.weights,
        rng.random((ROWS[n_qubits], len(layer.circuit.inputs)), np.float32),
    )
    passes = {
        "qgcore": (through_torch(ours, weights), rows),
        "PennyLane": (pennylane(layer, weights, "default.qubit"), rows),
        "PennyLane in JAX": (pennylane_in_jax(layer, weights), rows),
        "TensorCircuit-NG": (tensorcircuit(layer, weights), rows),
        "Lightning": (pennylane(layer, weights, "lightning.qubit"), rows[:FEW_ROWS]),
    }
    # Its parameter shift is thousands of times slower, and takes minutes on a wider circuit.
    if layer.original and n_qubits == 4:
        connected = qiskit_machine_learning(layer.original, weights)
        passes["qiskit-machine-learning"] = connected, rows[:FEW_ROWS]
    for peer, (one_pass, own) in passes.items():
        expected = passes["qgcore"][0](own)
        tolerance = 2e-3 * np.abs(expected).max()
        np.testing.assert_allclose(one_pass(own), expected, atol=tolerance, err_msg=peer)
    timers = {
        peer: partial(seconds, one_pass, own, len(rows) / len(own))
        for peer, (one_pass, own) in passes.items()
    }
    return Race.run(f"{name}, {n_qubits} qubits, {len(rows):,} rows", timers, least=1)


def races(words: list[str] | None = None) -> Iterator[Race]:
    words = words or []
    widths = [width for width in ROWS if str(width) in words] or ROWS
    names = [name for name in LAYERS if name.split()[0] in words] or LAYERS
    return (race(name, width) for name in names for width in widths)


if __name__ == "__main__":
    print_races(races(sys.argv[1:]))
