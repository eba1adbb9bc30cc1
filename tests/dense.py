"""An independent simulator and random circuits, for tests. Its matrices come from SciPy's expm."""

from functools import reduce

import numpy as np
from scipy.linalg import block_diag, expm

from qgcore.ir import (
    GATES,
    Circuit,
    Expectation,
    Expression,
    Fidelity,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    Repeat,
    State,
    parameters,
)

PAULI = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
FIXED = {
    **{letter.lower(): PAULI[letter] for letter in "XYZ"},
    "h": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "s": np.diag([1, 1j]),
    "t": np.diag([1, np.exp(1j * np.pi / 4)]),
    "sx": np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2,
    "swap": np.eye(4)[[0, 2, 1, 3]],
}


def pauli_matrix(letters):
    return reduce(np.kron, [PAULI[letter] for letter in letters])


def matrix(name, angle=None):
    if name in FIXED:
        return FIXED[name]
    if name.endswith("dg"):
        return FIXED[name[:-2]].conj().T
    if name == "p":
        return np.diag([1, np.exp(1j * angle)])
    if name.startswith("r"):
        return expm(-0.5j * angle * pauli_matrix(name[1:].upper()))
    target = matrix(name[1:], angle)
    return block_diag(np.eye(len(target)), target)


def apply(operator, qubits, state):
    moved = np.moveaxis(state, qubits, range(len(qubits)))
    result = (operator @ moved.reshape(len(operator), -1)).reshape(state.shape)
    return np.moveaxis(result, range(len(qubits)), qubits)


def value(angle, values):
    if isinstance(angle, Parameter):
        return angle.scale * values[angle.name] + angle.offset
    if isinstance(angle, Expression):
        arguments = [value(argument, values) for argument in angle.arguments]
        if angle.function in ("sum", "product"):
            result = {"sum": np.sum, "product": np.prod}[angle.function](arguments)
        else:
            result = getattr(np, angle.function)(*arguments)
        return angle.scale * result + angle.offset
    return angle


def expectation(observable, state):
    if isinstance(observable, str):
        observable = [(observable, range(len(observable)), 1)]
    total = 0
    for letters, qubits, coefficient in observable:
        image = state
        for qubit, letter in zip(qubits, letters, strict=True):
            image = apply(PAULI[letter], [qubit], image)
        total += coefficient * np.vdot(state, image).real
    return total


def final_state(circuit, values, states):
    state = np.zeros([2] * circuit.n_qubits, complex)
    state.flat[0] = 1
    for preparation in circuit.preparations:
        vector = states.get(preparation.state, preparation.state)
        if preparation.is_embedding:
            vector = np.zeros(2 ** len(preparation.qubits))
            vector[: len(preparation.state)] = [value(a, values) for a in preparation.state]
            vector /= np.linalg.norm(vector)
        state = apply(np.outer(vector, np.eye(1, len(vector))), preparation.qubits, state)
    for gate in circuit.gates():
        state = apply(matrix(gate.name, value(gate.angle, values)), gate.qubits, state)
    return state


def measure(measurement, state, states):
    match measurement:
        case Expectation(observables=observables):
            return [expectation(observable, state) for observable in observables]
        case Probabilities(qubits):
            moved = np.moveaxis(abs(state) ** 2, qubits, range(len(qubits)))
            return moved.reshape(2 ** len(qubits), -1).sum(axis=1)
        case Fidelity(target):
            return abs(np.vdot(states[target], state)) ** 2
    return state.ravel()


def simulate(circuit, inputs, weights, states=None):
    answers = []
    for row, angles in enumerate(inputs):
        values = dict(zip(circuit.inputs + circuit.weights, [*angles, *weights], strict=True))
        own = {name: rows[row] for name, rows in (states or {}).items()}
        answers.append(measure(circuit.measurement, final_state(circuit, values, own), own))
    return np.array(answers)


def slope_along(circuit, inputs, weights, states, cotangent, input_step, weight_step):
    """The derivative of Re⟨cotangent, answer⟩ in one direction, by a fourth-order difference."""

    def loss(t):
        answer = simulate(circuit, inputs + t * input_step, weights + t * weight_step, states)
        return np.vdot(cotangent, answer).real

    h = 1e-4
    return (8 * (loss(h) - loss(-h)) - (loss(2 * h) - loss(-2 * h))) / (12 * h)


def random_states(rng, rows, n_qubits):
    states = rng.normal(size=(rows, 2**n_qubits, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def random_problem(rng, n_qubits, rows, kind, n_gates=20):
    """A circuit over the whole gate set, with repeats and preparations, and values for it."""
    inputs, weights = parameters("x", 3), parameters("w", 2)
    names = [name for name, gate in GATES.items() if gate.n_qubits <= n_qubits]

    def gate(choices=names):
        name = choices[rng.integers(len(choices))]
        angle = None
        if GATES[name].takes_angle:
            angle = rng.normal() * [*inputs, *weights, 1.0][rng.integers(6)] + rng.normal()
        return Gate(name, rng.permutation(n_qubits)[: GATES[name].n_qubits], angle)

    diagonal = [name for name in names if name in ("rz", "rzz", "cp", "crz", "cz", "t")]
    block = Repeat(
        [Gate("h", 0), *(gate(diagonal) for _ in range(4)), gate(["rx"]), Repeat([gate()], 2)], 3
    )
    operations = [gate() for _ in range(n_gates)]
    operations.insert(rng.integers(n_gates), block)

    states, order = {}, rng.permutation(n_qubits)
    if rng.random() < 0.5:
        width = rng.integers(1, n_qubits + 1)
        states["initial"] = random_states(rng, rows, width)
        operations.insert(0, Prepare(order[:width]))
        if width < n_qubits:
            operations.insert(0, Prepare(order[-1], random_states(rng, 1, 1)[0]))

    if kind == "expectation":
        measurement = Expectation("".join(rng.choice(list("IXYZ"), n_qubits)) for _ in range(4))
    elif kind == "probabilities":
        measurement = Probabilities(rng.permutation(n_qubits)[: rng.integers(1, n_qubits + 1)])
    elif kind == "state":
        measurement = State()
    else:
        measurement = Fidelity(method=kind)
        states["target"] = random_states(rng, rows, n_qubits)
    circuit = Circuit(n_qubits, operations, measurement, inputs=inputs, weights=weights)
    return circuit, rng.normal(size=(rows, 3)), rng.normal(size=2), states


def chain(n_qubits, names, measurement):
    """RY of an input on each qubit, then each named gate all along the line, with own weights."""
    inputs, weights = parameters("x", n_qubits), []
    gates = [Gate("ry", qubit, angle) for qubit, angle in enumerate(inputs)]
    for name in names:
        kind = GATES[name]
        for first in range(n_qubits + 1 - kind.n_qubits):
            weights += [Parameter(f"w{len(weights)}")] * kind.takes_angle
            angle = weights[-1] if kind.takes_angle else None
            gates.append(Gate(name, range(first, first + kind.n_qubits), angle))
    return Circuit(n_qubits, gates, measurement, inputs=inputs, weights=weights)


def assert_matches(rng, problem, values, pullback, atol):
    """Values against the dense simulator, and both gradients along a random direction."""
    circuit, inputs, weights, states = problem
    np.testing.assert_allclose(values, simulate(*problem), atol=atol, rtol=0)
    cotangent = rng.normal(size=values.shape)
    if np.iscomplexobj(values):
        cotangent = cotangent + 1j * rng.normal(size=values.shape)
    gradient = pullback(cotangent)
    input_step, weight_step = rng.normal(size=inputs.shape), rng.normal(size=weights.shape)
    expected = slope_along(circuit, inputs, weights, states, cotangent, input_step, weight_step)
    found = np.vdot(gradient.inputs, input_step) + np.vdot(gradient.weights, weight_step)
    assert abs(found - expected) <= max(1e-7, 100 * atol) * max(1, abs(expected))
