"""QFE by both routes through each SDK, and written in that SDK.

A pass is forward and backward over 40 ENZYMES nodes at 4 qubits and 2 layers, with no row reuse.
Each contender must give the gradient that `native` does.
"""

from collections.abc import Callable
from functools import partial

import cirq
import numpy as np
import pennylane as qml
import sympy
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
from qiskit_machine_learning.neural_networks import EstimatorQNN

import qgcore
from timing import duration, median_seconds, print_table

Pass = Callable[[np.ndarray], np.ndarray]
"""From rows to the gradient of the summed squared embeddings by the weights."""

QUBITS, LAYERS, ROWS = 4, 2, 40
WEIGHTS = np.random.default_rng(0).uniform(0, 2 * np.pi, (LAYERS, QUBITS)).astype(np.float32)
RING = [(qubit, (qubit + 1) % QUBITS) for qubit in range(QUBITS)]


def module_pass(layer: torch.nn.Module) -> Pass:
    (weights,) = layer.parameters()
    weights.data = torch.tensor(WEIGHTS).view_as(weights)
    return lambda rows: (
        torch.autograd.grad(layer(torch.from_numpy(rows)).square().sum(), weights)[0]
        .numpy()
        .ravel()
    )


def ours(name: str) -> Pass:
    return module_pass(qgcore.QFE(QUBITS, LAYERS, backend=qgcore.get_backend(name, reuse=False)))


def torch_layer() -> Pass:
    @qml.qnode(qml.device("default.qubit", wires=QUBITS), diff_method="backprop")
    def circuit(inputs: torch.Tensor, weights: torch.Tensor) -> list:
        qml.AngleEmbedding(inputs, range(QUBITS), rotation="Y")
        qml.BasicEntanglerLayers(weights, range(QUBITS))
        return [qml.expval(qml.Z(wire)) for wire in range(QUBITS)]

    return module_pass(qml.qnn.TorchLayer(circuit, {"weights": WEIGHTS.shape}))


def torch_connector() -> Pass:
    x, w = ParameterVector("x", QUBITS), ParameterVector("w", WEIGHTS.size)
    circuit = QuantumCircuit(QUBITS)
    for qubit in range(QUBITS):
        circuit.ry(x[qubit], qubit)
    for layer in range(LAYERS):
        for qubit in range(QUBITS):
            circuit.rx(w[layer * QUBITS + qubit], qubit)
        circuit.cx(*zip(*RING, strict=True))
    estimator = EstimatorV2()
    network = EstimatorQNN(
        circuit=circuit,
        estimator=estimator,
        observables=[
            SparsePauliOp.from_sparse_list([("Z", [q], 1)], QUBITS) for q in range(QUBITS)
        ],
        input_params=x,
        weight_params=w,
        gradient=ParamShiftEstimatorGradient(estimator),
        default_precision=0.0,
    )
    return module_pass(TorchConnector(network))


def cirq_sweep() -> Pass:
    qubits = cirq.LineQubit.range(QUBITS)
    x, w = sympy.symbols(f"x:{QUBITS}"), sympy.symbols(f"w:{WEIGHTS.size}")
    circuit = cirq.Circuit(cirq.ry(angle)(qubit) for angle, qubit in zip(x, qubits, strict=True))
    for layer in range(LAYERS):
        circuit += [cirq.rx(w[layer * QUBITS + q])(qubits[q]) for q in range(QUBITS)]
        circuit += [cirq.CNOT(qubits[control], qubits[target]) for control, target in RING]
    simulator, names = cirq.Simulator(), [symbol.name for symbol in x + w]
    signs = 1 - 2 * np.indices([2] * QUBITS).reshape(QUBITS, -1).T

    def embed(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sweep = [dict(zip(names, row + weights.tolist(), strict=True)) for row in rows.tolist()]
        states = [result.final_state_vector for result in simulator.simulate_sweep(circuit, sweep)]
        return np.abs(states) ** 2 @ signs

    def one_pass(rows: np.ndarray) -> np.ndarray:
        weights, shifts = WEIGHTS.ravel(), np.pi / 2 * np.eye(WEIGHTS.size)
        values = embed(rows, weights)
        changes = [embed(rows, weights + shift) - embed(rows, weights - shift) for shift in shifts]
        return np.array([np.vdot(values, change) for change in changes])

    return one_pass


def timed(one_pass: Pass, rows: np.ndarray) -> str:
    expected = ours("native")(rows)
    np.testing.assert_allclose(one_pass(rows), expected, atol=1e-3 * np.abs(expected).max())
    return duration(median_seconds(partial(one_pass, rows), warm_ups=0))


def compare(rows: np.ndarray, name: str, peer: str, peer_pass: Pass) -> list[str]:
    own = str(qgcore.get_backend(name).counterpart)
    bare_time, own_time, peer_time = (timed(p, rows) for p in (ours(name), ours(own), peer_pass))
    return [f"`{name}`", bare_time, f"`{own}`", own_time, peer, peer_time]


if __name__ == "__main__":
    features = qgcore.load_graphs("ENZYMES").features[:, :QUBITS]
    angles = ((features - features.mean(axis=0)) / features.std(axis=0)).astype(np.float32)
    peers = [
        ("pennylane", "`TorchLayer` on `default.qubit`", torch_layer()),
        ("qiskit", "`TorchConnector` on Aer", torch_connector()),
        ("cirq", "A sweep with parameter shift", cirq_sweep()),
    ]
    print_table(
        ["Plain name", "Time", "The SDK alone", "Time", "Written in the SDK", "Time"],
        (compare(angles[:ROWS], *peer) for peer in peers),
    )
