"""Qiskit's and PennyLane's templates as layers on ``native``, beside the fastest peers.

Each pass is forward and backward in float32, on fresh rows, with ⟨Z⟩ on every qubit. Give widths or
encodings on the command line to run only those.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.neural_networks import EstimatorQNN

import peers
import qgcore
from peers import Forward, Pass, through_jax, through_torch
from qgcore.ir import Circuit
from qgcore_pennylane import from_pennylane, to_pennylane
from qgcore_qiskit import from_qiskit
from timing import Race, print_races

ROWS = {4: 1024, 14: 16}


class Layer(NamedTuple):
    circuit: Circuit
    function: Forward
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


def race(name: str, n_qubits: int) -> Race:
    circuit, function, original = LAYERS[name](n_qubits)
    torch.manual_seed(0)
    ours = qgcore.QuantumLayer(circuit)
    weights, shape = ours.weights, (ROWS[n_qubits], len(circuit.inputs))
    tensorcircuit = peers.tensorcircuit(circuit, from_state=True)
    forms = [
        {"TensorCircuit-NG": through_jax(tensorcircuit, weights)},
        {
            "PennyLane": peers.pennylane(function, n_qubits, weights, "default.qubit"),
            "PennyLane in JAX": through_jax(peers.pennylane_in_jax(function), weights),
            "Lightning": peers.pennylane(function, n_qubits, weights, "lightning.qubit"),
        },
    ]
    # Its parameter shift is thousands of times slower, and takes minutes on a wider circuit.
    if original and n_qubits == 4:
        forms.append({"qiskit-machine-learning": qiskit_machine_learning(original, weights)})
    rows = np.random.default_rng(0).random(shape, np.float32)
    workload = f"{name}, {n_qubits} qubits, {len(rows):,} rows"
    return peers.race(workload, through_torch(ours, weights), forms, rows)


def races(words: Sequence[str] = ()) -> Iterator[Race]:
    widths = [width for width in ROWS if str(width) in words] or ROWS
    names = [name for name in LAYERS if name.split()[0] in words] or LAYERS
    return (race(name, width) for name in names for width in widths)


if __name__ == "__main__":
    print_races(races(sys.argv[1:]))
