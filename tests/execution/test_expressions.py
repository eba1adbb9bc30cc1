import json
import pickle

import numpy as np
import pytest

import dense
from plain_backends import CountsOnly, ProbabilitiesOnly
from qgcore import InputError, PauliSum, differentiate, get_backend, ir, run
from qgcore.execution import amplitudes
from qgcore.ir import (
    FUNCTIONS,
    Circuit,
    Expectation,
    Gate,
    Prepare,
    Probabilities,
    apply_function,
    parameters,
    pauli_rotation,
)

X, W = parameters("x", 3), parameters("w", 2)
BACKENDS = [get_backend, ProbabilitiesOnly]


def random_angle(rng, depth=2):
    if not depth:
        return rng.normal() * [*X, *W][rng.integers(5)] + rng.normal()
    a, b = random_angle(rng, depth - 1), random_angle(rng, rng.integers(depth))
    return [a + b, a * b, a - 2 * b + a * a, np.sin(a) / (2 + np.cos(b)), np.tanh(a) ** 2][
        rng.integers(5)
    ]


def with_expressions(rng, circuit):
    def rewrite(gate):
        is_kept = gate.angle is None or rng.random() < 0.4
        return [gate if is_kept else Gate(gate.name, gate.qubits, random_angle(rng))]

    letters = "".join(rng.choice(list("XYZ"), 3))
    turn = pauli_rotation(letters, rng.permutation(3), random_angle(rng))
    return circuit.replace(operations=[*ir.rewrite_gates(circuit.operations, rewrite), turn])


@pytest.mark.parametrize("make_backend", BACKENDS)
@pytest.mark.parametrize("kind", ["expectation", "probabilities", "uncompute"])
@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_match_the_dense_simulator(make_backend, kind, seed):
    rng = np.random.default_rng(seed)
    circuit, inputs, weights, states = dense.random_problem(rng, 3, 3, kind)
    circuit = with_expressions(rng, circuit)
    evaluated = differentiate(circuit, inputs, weights, states=states, backend=make_backend())
    dense.assert_matches(rng, (circuit, inputs, weights, states), *evaluated, atol=1e-12)
    assert ir.from_dict(json.loads(json.dumps(ir.to_dict(circuit)))) == circuit
    assert pickle.loads(pickle.dumps(circuit)) == circuit


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_its_value_and_slope(name):
    arguments = [X[0] * W[0], X[1]][: len(FUNCTIONS[name].slopes)]
    gate = Gate("rx", 0, 1.5 * apply_function(name, *arguments) - 0.2)
    problem = (
        Circuit(1, [gate], Expectation("Y"), inputs=X, weights=W),
        np.array([[0.6, 0.8, 0]]),
        np.array([0.9, 0]),
        {},
    )
    dense.assert_matches(
        np.random.default_rng(0), problem, *differentiate(*problem[:3]), atol=1e-12
    )


def test_a_weight_that_scales_an_input_has_a_gradient_without_the_inputs():
    circuit = Circuit(
        1, [Gate("ry", 0, W[0] * np.arccos(X[0]))], Expectation("Z"), inputs=X[:1], weights=W[:1]
    )
    _, pullback = differentiate(circuit, [[-1.0]], [0.5], wrt="weights")
    assert pullback([[1.0]]).weights == pytest.approx([-np.pi])


def test_a_long_sum_is_one_angle():
    inputs = parameters("x", 784)
    circuit = Circuit(1, [Gate("ry", 0, sum(inputs))], Expectation("Z"), inputs=inputs)
    assert run(circuit, np.full((1, 784), 0.001)) == pytest.approx(np.cos(0.784))


@pytest.mark.parametrize("make_backend", BACKENDS)
def test_sums_of_strings_are_observables(make_backend):
    rng = np.random.default_rng(1)
    circuit, inputs, weights, states = dense.random_problem(rng, 3, 3, "expectation")
    h = PauliSum([("ZZ", (2, 0), 0.8), ("Y", 1, -1.1), ("", (), 0.3), ("XYZ", (0, 1, 2), 2)])
    circuit = circuit.replace(measurement=Expectation([h, "IYI", 2 * h - 1, PauliSum([])]))
    evaluated = differentiate(circuit, inputs, weights, states=states, backend=make_backend())
    dense.assert_matches(rng, (circuit, inputs, weights, states), *evaluated, atol=1e-12)
    assert ir.from_dict(json.loads(json.dumps(ir.to_dict(circuit)))) == circuit


@pytest.mark.parametrize(
    ("make_backend", "kind"),
    [(get_backend, "state")]
    + [(make, kind) for make in BACKENDS for kind in ("expectation", "probabilities", "auto")],
)
def test_an_embedding_has_gradients_even_at_zero_amplitudes(monkeypatch, make_backend, kind):
    monkeypatch.setattr(amplitudes, "CHUNK_AMPLITUDES", 100)
    rng = np.random.default_rng(4)
    circuit, inputs, weights, states = dense.random_problem(rng, 5, 4, kind)
    starts = [
        Prepare((3, 0, 4), [X[0], X[1], 0.0, 0.0, X[2], W[0] * X[0]]),
        Prepare(1, dense.random_states(rng, 1, 1)[0]),
        Prepare(2, [W[1], 0.5]),
    ]
    circuit = circuit.replace(operations=[*starts, *circuit.gates()])
    states.pop("initial", None)
    inputs[0] = [0, 0, -3]
    evaluated = differentiate(circuit, inputs, weights, states=states, backend=make_backend())
    dense.assert_matches(rng, (circuit, inputs, weights, states), *evaluated, atol=1e-12)
    assert ir.from_dict(json.loads(json.dumps(ir.to_dict(circuit)))) == circuit


EMBEDDED = Circuit(1, [Prepare(0, X[:2])], Probabilities(0), inputs=X[:2])


def test_an_embedding_has_a_gradient_from_counts():
    _, pullback = differentiate(EMBEDDED, [[3.0, 4.0]], backend=CountsOnly(shots=10**6, seed=0))
    # P(0) = a² / (a² + b²)
    assert pullback([[1.0, 0]]).inputs[0] == pytest.approx([96 / 625, -72 / 625], abs=1e-3)


def turning(angle):
    return Circuit(1, [Gate("ry", 0, angle)], Expectation("Z"), inputs=X[:1], weights=W[:1])


def nested(depth):
    return np.sin(nested(depth - 1)) if depth else X[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(turning(np.log(X[0])), [[1.0], [-1.0]], [0]), r"log\(x0\) is nan in row 1"),
        (lambda: run(turning(1 / W[0]), [[1.0]], [0]), "is inf at these weights"),
        (lambda: run(EMBEDDED, [[1.0, 0], [1, 1], [0, 0]]), "all zero in row 2"),
        (
            lambda: differentiate(turning(np.sqrt(X[0]) + 1), [[1.0], [0]], [0])[1]([[1], [1]]),
            "no finite slope by 'x0' in row 1",
        ),
        (lambda: turning(X[0] * X[1]), "'x1' is not declared"),
        (lambda: Prepare(0, X), "hold 2 amplitudes, not 3"),
        (lambda: nested(101), "at most 100 deep"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
