"""PennyLane's own gradients: backpropagation through torch, and the adjoint method."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices import ExecutionConfig

from qgcore.backends import Gradient, Pullback, Request
from qgcore.ir import Parameter
from qgcore_pennylane.tapes import Runner, numpy_values, split_values


def trace(runner: Runner, request: Request) -> tuple[np.ndarray, Pullback]:
    """The answer, and a pullback that holds torch's graph of it."""
    import torch

    # The caller may be inside torch's own forward or backward pass, where recording is off.
    with torch.inference_mode(False), torch.enable_grad():
        leaves = {
            kind: torch.tensor(getattr(request, kind), dtype=torch.float64)
            for kind in Gradient._fields
        }
        wanted = {kind: leaves[kind].requires_grad_() for kind in request.wrt}
        answer: Any = runner.exact(request, split_values(**leaves))

    def pullback(cotangent: np.ndarray) -> Gradient:
        gradient = Gradient(np.zeros_like(request.inputs), np.zeros_like(request.weights))
        if not getattr(answer, "requires_grad", False):
            return gradient
        seed = torch.tensor(cotangent, dtype=answer.dtype)
        slopes = torch.autograd.grad(
            answer, list(wanted.values()), seed, retain_graph=True, materialize_grads=True
        )
        return gradient._replace(**{k: s.numpy() for k, s in zip(wanted, slopes, strict=True)})

    return np.array(qml.math.unwrap([answer])[0]), pullback


def adjoint(runner: Runner, request: Request) -> tuple[np.ndarray, Pullback]:
    """For expectations. The device gives a slope for each rotation, one row at a time."""
    circuit = request.circuit
    angles = [gate.angle for gate in circuit.gates() if gate.angle is not None]
    first = 1 if circuit.preparations else 0
    free = {first + k: angle for k, angle in enumerate(angles) if isinstance(angle, Parameter)}
    columns = [circuit.columns[angle.name] for angle in free.values()]
    scales = [angle.scale for angle in free.values()]

    def pullback(cotangent: np.ndarray) -> Gradient:
        config = runner.device.setup_execution_config(ExecutionConfig(gradient_method="adjoint"))
        by_row = np.zeros((request.rows, len(circuit.columns)))
        for row in np.flatnonzero(cotangent.any(axis=1)):
            single = request.take(slice(row, row + 1))
            tape = runner.tape(single, numpy_values(single))
            tape.trainable_params = list(free)
            (slopes,) = runner.device.compute_vjp([tape], [tuple(cotangent[row].tolist())], config)
            np.add.at(by_row[row], columns, np.ravel(slopes) * scales)
        by_inputs, by_weights = np.hsplit(by_row, [len(circuit.inputs)])
        return Gradient(by_inputs, by_weights.sum(axis=0))

    return runner.exact(request, numpy_values(request)), pullback
