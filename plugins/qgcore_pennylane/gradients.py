"""PennyLane's own gradients: backpropagation through torch, and the adjoint method."""

from typing import Any

import numpy as np
from pennylane.devices import ExecutionConfig

from qgcore.backends import Gradient, Pullback, Request
from qgcore.ir import Circuit, Parameter
from qgcore_pennylane.tapes import Runner, numpy_values, split_values

# Backpropagation keeps every gate's state. Past this size, the backward pass runs the rows again
# in slices, so that memory does not grow with their number.
GRAPH_BYTES = 2**28


def graph_bytes_per_row(circuit: Circuit) -> int:
    return 32 * (circuit.n_gates + 1) << circuit.n_qubits


def backpropagate(runner: Runner, request: Request) -> tuple[np.ndarray, Pullback]:
    size = max(1, GRAPH_BYTES // graph_bytes_per_row(request.circuit))
    if request.rows <= size:
        return _trace(runner, request)
    slices = [slice(start, start + size) for start in range(0, request.rows, size)]

    def pullback(cotangent: np.ndarray) -> Gradient:
        parts = [_trace(runner, request.take(rows))[1](cotangent[rows]) for rows in slices]
        by_inputs, by_weights = zip(*parts, strict=True)
        return Gradient(np.vstack(by_inputs), np.sum(by_weights, axis=0))

    parts = map(request.take, slices)
    return np.vstack([runner.exact(part, numpy_values(part)) for part in parts]), pullback


def _trace(runner: Runner, request: Request) -> tuple[np.ndarray, Pullback]:
    import torch

    # The caller may be inside torch's own forward or backward pass, where recording is off.
    with torch.inference_mode(False), torch.enable_grad():
        leaves = [
            torch.tensor(array, dtype=torch.float64, requires_grad=True)
            for array in (request.inputs, request.weights)
        ]
        answer: Any = runner.exact(request, split_values(*leaves), "backprop")

    def pullback(cotangent: np.ndarray) -> Gradient:
        seed = torch.tensor(cotangent, dtype=answer.dtype)
        slopes = torch.autograd.grad(
            answer, leaves, seed, retain_graph=True, materialize_grads=True
        )
        return Gradient(*(slope.numpy() for slope in slopes))

    return answer.numpy(force=True).copy(), pullback


def adjoint(runner: Runner, request: Request) -> tuple[np.ndarray, Pullback]:
    """For expectations. The device gives a slope for each rotation, one row at a time."""
    circuit = request.circuit
    column_of = {name: column for column, name in enumerate(circuit.inputs + circuit.weights)}
    angles = [gate.angle for gate in circuit.gates() if gate.angle is not None]
    first = 1 if circuit.preparations else 0
    free = {first + k: angle for k, angle in enumerate(angles) if isinstance(angle, Parameter)}
    columns = [column_of[angle.name] for angle in free.values()]
    scales = [angle.scale for angle in free.values()]

    def pullback(cotangent: np.ndarray) -> Gradient:
        config = runner.device.setup_execution_config(ExecutionConfig(gradient_method="adjoint"))
        by_row = np.zeros((request.rows, len(column_of)))
        for row in np.flatnonzero(cotangent.any(axis=1)):
            single = request.take(slice(row, row + 1))
            tape = runner.tape(single, numpy_values(single))
            tape.trainable_params = list(free)
            (slopes,) = runner.device.compute_vjp([tape], [tuple(cotangent[row].tolist())], config)
            np.add.at(by_row[row], columns, np.ravel(slopes) * scales)
        by_inputs, by_weights = np.hsplit(by_row, [len(circuit.inputs)])
        return Gradient(by_inputs, by_weights.sum(axis=0))

    return runner.exact(request, numpy_values(request)), pullback
