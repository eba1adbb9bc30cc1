"""The simulator that backends are checked against: textbook matrices, applied one by one.

It shares no arithmetic with the rest of qgcore, so that a fault there cannot hide here.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from qgcore.backends import Backend, Capabilities, Gradient, Request
from qgcore.ir import (
    DELAY,
    Counts,
    Expectation,
    Expression,
    Fidelity,
    Parameter,
    PauliSum,
    Prepare,
    Probabilities,
    State,
    parameter_names,
)

DIFFERENCE_TURN = 1e-3
"""How far a difference turns all of one parameter's gates together, in radians."""

CURVATURE_TURN = 10
"""Counted for a parameter of an expression or an embedding, whose slope may change quickly."""

_FIXED = {
    "x": np.array([[0, 1], [1, 0]]),
    "y": np.array([[0, -1j], [1j, 0]]),
    "z": np.diag([1, -1]),
    "h": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "s": np.diag([1, 1j]),
    "t": np.diag([1, np.exp(1j * np.pi / 4)]),
    "sx": np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2,
    "swap": np.eye(4)[[0, 2, 1, 3]],
}


class ReferenceBackend(Backend):
    """The conformance kit's simulator: slow, exact and short enough to read."""

    capabilities = Capabilities(
        measurements={Expectation, Probabilities, State}, repeats=True, preparations=True
    )

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [simulate(request) for request in requests]


def simulate(request: Request) -> np.ndarray:
    """The exact answer. For `Counts`, the probabilities that they should follow."""
    states = _final_states(request)
    match request.circuit.measurement:
        case Expectation(sums=observables):
            return np.stack([_expectation(each, states) for each in observables], axis=1)
        case Probabilities(qubits) | Counts(qubits):
            return (np.abs(_grouped(states, qubits)) ** 2).sum(axis=2)
        case Fidelity(target):
            return np.abs(np.vecdot(request.states[target], states.reshape(request.rows, -1))) ** 2
    return states.reshape(request.rows, -1)


def differentiate(request: Request, cotangent: np.ndarray) -> Gradient:
    """The gradient of Re⟨cotangent, answer⟩, by fourth-order central differences."""
    n_inputs = request.inputs.shape[1]

    def row_losses(step: np.ndarray) -> np.ndarray:
        inputs, weights = request.inputs + step[:n_inputs], request.weights + step[n_inputs:]
        answer = simulate(replace(request, inputs=inputs, weights=weights))
        return (cotangent.conj() * answer).real.reshape(request.rows, -1).sum(axis=1)

    turns = _turns(request)
    slopes = np.zeros((request.rows, len(turns)))
    for column, step in enumerate(np.diag([DIFFERENCE_TURN / turn for turn in turns.values()])):
        near, far = (row_losses(k * step) - row_losses(-k * step) for k in (1, 2))
        slopes[:, column] = (8 * near - far) / (12 * step[column])
    return Gradient(slopes[:, :n_inputs], slopes[:, n_inputs:].sum(axis=0))


def matrix(name: str, angle: np.ndarray) -> np.ndarray:
    """A gate's unitary, or one for each row if there is an angle for each."""
    if name in _FIXED:
        return _FIXED[name]
    if name.endswith("dg"):
        return _FIXED[name.removesuffix("dg")].conj().T
    if name.startswith("c"):
        target = matrix(name[1:], angle)
        size = target.shape[-1]
        controlled = np.zeros((*target.shape[:-2], 2 * size, 2 * size), complex)
        controlled[..., :size, :size], controlled[..., size:, size:] = np.eye(size), target
        return controlled
    angle = angle[..., None, None]
    if name == "p":
        return np.diag([1, 0]) + np.exp(1j * angle) * np.diag([0, 1])
    pauli = reduce(np.kron, (_FIXED[letter] for letter in name.removeprefix("r")))
    return np.cos(angle / 2) * np.eye(len(pauli)) - 1j * np.sin(angle / 2) * pauli


def random_states(rng: np.random.Generator, rows: int, n_qubits: int) -> np.ndarray:
    """Haar-random amplitudes, (rows, 2**n)."""
    states = rng.normal(size=(rows, 2**n_qubits, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def _values(request: Request) -> dict[str, Any]:
    """Each input as a column, and each weight as a number."""
    names = request.circuit.inputs + request.circuit.weights
    values = *request.inputs.T.astype(float), *request.weights.astype(float)
    return dict(zip(names, values, strict=True))


def _angle(angle: Any, values: dict[str, Any]) -> np.ndarray:
    if isinstance(angle, Parameter):
        return np.asarray(angle.scale * values[angle.name] + angle.offset)
    if not isinstance(angle, Expression):
        return np.asarray(angle or 0.0)
    arguments = [_angle(argument, values) for argument in angle.arguments]
    joining: Any = {"sum": sum, "product": prod}.get(angle.function)
    value = joining(arguments) if joining else getattr(np, angle.function)(*arguments)
    return np.asarray(angle.scale * value + angle.offset)


def _turns(request: Request) -> dict[str, float]:
    """How fast each parameter turns all of its gates together."""
    values, nudge = _values(request), 1e-7
    turns = dict.fromkeys(values, 1.0)
    for angle in [gate.angle for gate in request.circuit.gates()]:
        if isinstance(angle, Parameter):
            turns[angle.name] += abs(angle.scale)
        for name in parameter_names(angle) if isinstance(angle, Expression) else ():
            moved = _angle(angle, values | {name: values[name] + nudge}) - _angle(angle, values)
            turns[name] += np.abs(moved).max() / nudge + CURVATURE_TURN
    for embedding in request.circuit.embeddings:
        for name in {name for entry in embedding.state for name in parameter_names(entry)}:
            turns[name] += CURVATURE_TURN
    return turns


def _amplitudes(preparation: Prepare, request: Request) -> np.ndarray:
    if not preparation.is_embedding:
        return request.amplitudes(preparation)
    values, rows = _values(request), np.zeros((request.rows, 2 ** len(preparation.qubits)))
    for column, entry in enumerate(preparation.state):
        rows[:, column] = _angle(entry, values)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _final_states(request: Request) -> np.ndarray:
    """An axis for the rows, then one for each qubit."""
    circuit, values = request.circuit, _values(request)
    states = np.zeros((request.rows, *[2] * circuit.n_qubits), complex)
    states.reshape(request.rows, -1)[:, 0] = 1
    for preparation in circuit.preparations:
        from_zeros = _grouped(states, preparation.qubits)[:, :1]
        prepared = _amplitudes(preparation, request)[:, :, None] * from_zeros
        states = _ungrouped(prepared, preparation.qubits, states.shape)
    for gate in circuit.gates():
        if gate.name != DELAY:
            states = _apply(matrix(gate.name, _angle(gate.angle, values)), gate.qubits, states)
    return states


def _expectation(observable: PauliSum, states: np.ndarray) -> np.ndarray:
    images = np.zeros_like(states)
    for letters, qubits, coefficient in observable.terms:
        image = states
        for letter, qubit in zip(letters.lower(), qubits, strict=True):
            image = _apply(_FIXED[letter], [qubit], image)
        images += coefficient * image
    return (states.conj() * images).real.reshape(len(states), -1).sum(axis=1)


def _apply(operator: np.ndarray, qubits: Sequence[int], states: np.ndarray) -> np.ndarray:
    return _ungrouped(operator @ _grouped(states, qubits), qubits, states.shape)


def _grouped(states: np.ndarray, qubits: Sequence[int]) -> np.ndarray:
    """(rows, the values of ``qubits``, the values of all the others)."""
    moved = np.moveaxis(states, np.add(qubits, 1).tolist(), range(1, len(qubits) + 1))
    return moved.reshape(len(states), 2 ** len(qubits), -1)


def _ungrouped(grouped: np.ndarray, qubits: Sequence[int], shape: tuple[int, ...]) -> np.ndarray:
    return np.moveaxis(
        grouped.reshape(shape), range(1, len(qubits) + 1), np.add(qubits, 1).tolist()
    )
