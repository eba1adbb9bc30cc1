"""A training pass through a circuit on PennyLane and TensorCircuit-NG, in each form worth trying.

Passes are in float32. JAX's compilation is never timed, and is kept in the temporary folder.
"""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
import pennylane as qml
import tensorcircuit as tc
import torch

from qgcore.ir import Circuit, Expectation, fold
from qgcore.simulation import z_signs
from timing import Race, fastest, time_once

Pass = Callable[[np.ndarray], np.ndarray]
"""From rows to the weights' gradient of the summed squared results."""
Forward = Callable[[Any, Any], Any]
"""From rows and flat weights to results."""

# Peers that run row by row are timed on this many, and scaled up.
FEW_ROWS = 2
ROW_BY_ROW = ("Lightning", "qiskit-machine-learning")

rng = np.random.default_rng(0)
jax.config.update("jax_compilation_cache_dir", f"{tempfile.gettempdir()}/qgcore-benchmarks-jax")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def through_torch(forward: Callable[[torch.Tensor], Any], weights: torch.Tensor) -> Pass:
    def one_pass(rows: np.ndarray) -> np.ndarray:
        loss = forward(torch.from_numpy(rows)).square().sum()
        return torch.autograd.grad(loss, weights)[0].numpy().ravel()

    return one_pass


def through_jax(forward: Forward, weights: torch.Tensor) -> Pass:
    step = jax.jit(jax.value_and_grad(lambda w, rows: (forward(rows, w) ** 2).sum()))
    values = weights.detach().numpy().ravel()
    return lambda rows: np.asarray(step(values, rows)[1])


def pennylane(function: Forward, n_qubits: int, weights: torch.Tensor, device: str) -> Pass:
    is_lightning = device == "lightning.qubit"
    simulator = qml.device(device, n_qubits, **({"c_dtype": np.complex64} if is_lightning else {}))
    node = qml.QNode(function, simulator, interface="torch", device_vjp=is_lightning)

    def forward(rows: torch.Tensor) -> torch.Tensor:
        # Lightning runs rows singly anyway, and its gradient of a broadcast Rot is wrong.
        batches = rows if is_lightning else [rows]
        return torch.stack([qml.math.stack(node(batch, weights.view(-1))) for batch in batches])

    return through_torch(forward, weights)


def pennylane_in_jax(function: Forward) -> Forward:
    node = qml.QNode(function, qml.device("default.qubit"), interface="jax")

    def forward(rows: jax.Array, weights: jax.Array) -> jax.Array:
        values = node(rows, weights)
        return jax.numpy.stack(values) if isinstance(values, list | tuple) else values

    return forward


def tensorcircuit(circuit: Circuit, *, from_state: bool) -> Forward:
    """All probabilities, or ⟨Z⟩ on each qubit: from one state vector, or by a contraction each."""
    tc.set_backend("jax")
    n_qubits = circuit.n_qubits

    def forward(row: jax.Array, weights: jax.Array) -> jax.Array:
        # Joined into one array, the weights' gates would be built again for every row.
        values = {name: weights[column] for column, name in enumerate(circuit.weights)}
        if not circuit.preparations:
            values |= {name: row[column] for column, name in enumerate(circuit.inputs)}
        state = row / jax.numpy.linalg.norm(row) if circuit.preparations else None
        theirs = tc.Circuit(n_qubits, inputs=state)
        for gate in circuit.gates():
            angle = fold(gate.angle, values.__getitem__, {})
            name = {"p": "phase", "cp": "cphase"}.get(gate.name, gate.name)
            getattr(theirs, name)(*gate.qubits, **({} if angle is None else {"theta": angle}))
        if not from_state:
            return jax.numpy.stack([theirs.expectation_ps(z=[q]).real for q in range(n_qubits)])
        final = theirs.state()
        probabilities = final.real**2 + final.imag**2
        return (
            _each_z(probabilities)
            if isinstance(circuit.measurement, Expectation)
            else probabilities
        )

    return jax.vmap(forward, in_axes=(0, None))


def _each_z(probabilities: jax.Array) -> jax.Array:
    """Through the marginals of each half of the qubits, which takes two passes."""
    n_qubits = len(probabilities).bit_length() - 1
    halves = n_qubits // 2, n_qubits - n_qubits // 2
    high, low = (z_signs(np.eye(half)).astype(np.float32) for half in halves)
    table = probabilities.reshape(len(high), len(low))
    return jax.numpy.concatenate([table.sum(axis=1) @ high, table.sum(axis=0) @ low])


def race(
    workload: str,
    ours: Pass,
    peers: Iterable[Mapping[str, Pass]],
    rows: np.ndarray,
    noise: float = 0,
) -> Race:
    """Each peer is its forms, by name. All must agree with ours, but for rounding or ``noise``."""

    def timer(name: str, one_pass: Pass) -> Callable[[], float]:
        own = rows[:FEW_ROWS] if name in ROW_BY_ROW else rows
        expected = ours(own)
        # At 20 qubits the gradient is near 1e-7, so single precision's rounding is a share of it.
        tolerance = noise or 2e-3 * np.abs(expected).max() + 2e-9
        np.testing.assert_allclose(one_pass(own), expected, atol=tolerance, err_msg=name)
        return partial(_seconds_on_fresh_rows, one_pass, own, len(rows) / len(own))

    timers = {"qgcore": timer("qgcore", ours)}
    for forms in peers:
        timers |= fastest({name: timer(name, each) for name, each in forms.items()})
    return Race.run(workload, timers, least=1)


def _seconds_on_fresh_rows(one_pass: Pass, rows: np.ndarray, scale: float) -> float:
    fresh = rows + rng.random(rows.shape[1], np.float32)
    return scale * time_once(partial(one_pass, fresh))
