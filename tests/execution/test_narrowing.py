import numpy as np
import pytest
from scipy.stats import chisquare

import dense
from plain_backends import ProbabilitiesOnly
from qgcore import QFE, InputError, PauliSum, differentiate, get_backend, run
from qgcore.backends import Backend, Capabilities
from qgcore.execution import narrowing, tracing
from qgcore.execution.cones import cut
from qgcore.ir import (
    GATES,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Prepare,
    Probabilities,
    Repeat,
    parameters,
    pauli_rotation,
)

X, W = parameters("x", 3), parameters("w", 2)


def local_problem(rng, n_qubits, kind, rows=3):
    """Any gates among near neighbours, often with angles and axes that commute."""
    names = list(GATES) if rng.random() < 0.5 else ["rz", "rzz", "cz", "cx", "rxx", "h", "s", "ry"]

    def gate():
        name = names[rng.integers(len(names))]
        qubits = rng.integers(n_qubits - 2) + rng.permutation(3)
        variable = [*X, *W, X[0] * W[1]][rng.integers(6)]
        angle = [
            rng.normal() * variable + rng.normal(),
            variable,
            rng.integers(5) * np.pi / 2,
            rng.normal(),
        ][rng.integers(4)]
        if rng.random() < 0.05:
            return pauli_rotation("".join(rng.choice(list("XYZ"), 3)), qubits, angle)
        kind = GATES[name]
        return Gate(name, qubits[: kind.n_qubits], angle if kind.takes_angle else None)

    def string():
        size = rng.integers(4)
        return "".join(rng.choice(list("XYZZZ"), size)), rng.permutation(n_qubits)[:size]

    operations = [Gate("ry", q, rng.normal() * X[q % 3] + 1) for q in range(n_qubits - 1)]
    operations += [gate() for _ in range(rng.integers(3 * n_qubits))]
    operations.insert(n_qubits, Repeat([gate(), gate()], 2))
    states = {}
    if rng.random() < 0.3:
        operations.insert(0, Prepare(rng.permutation(n_qubits)[:2]))
        states["initial"] = dense.random_states(rng, rows, 2)
    if kind == "expectation":
        sums = [PauliSum([(*string(), rng.normal()) for _ in range(3)], n_qubits) for _ in range(4)]
        measurement = Expectation([*sums, *Expectation.each_qubit("Z", n_qubits).paulis])
    else:
        measurement = Probabilities(rng.permutation(n_qubits)[: rng.integers(1, n_qubits + 1)])
    circuit = Circuit(n_qubits, operations, measurement, inputs=X, weights=W)
    return circuit, rng.normal(size=(rows, 3)), rng.normal(size=2), states


@pytest.mark.parametrize("kind", ["expectation", "probabilities"])
@pytest.mark.parametrize("make_backend", [get_backend, ProbabilitiesOnly])
@pytest.mark.parametrize("seed", range(4))
def test_narrowed_equals_the_dense_simulator(monkeypatch, kind, make_backend, seed):
    if seed % 2:
        monkeypatch.setattr(narrowing, "CHUNK_VALUES", 1)
        monkeypatch.setattr(tracing, "MAX_GENERATORS", -100)
    rng = np.random.default_rng(seed)
    circuit, inputs, weights, states = problem = local_problem(rng, 6, kind)
    evaluated = differentiate(
        circuit, inputs, weights, states=states, backend=make_backend(), narrow=True
    )
    dense.assert_matches(rng, problem, *evaluated, atol=1e-12)


@pytest.mark.parametrize("kind", ["expectation", "probabilities"])
@pytest.mark.parametrize("n_qubits", range(3, 17))
def test_narrowed_equals_whole(kind, n_qubits):
    rng = np.random.default_rng(n_qubits)
    for _ in range(5):
        *problem, states = local_problem(rng, n_qubits, kind)
        (whole, back), (narrowed, narrowed_back) = (
            differentiate(*problem, states=states, narrow=narrow) for narrow in (False, True)
        )
        np.testing.assert_allclose(narrowed, whole, atol=1e-12)
        cotangent = rng.normal(size=whole.shape)
        for found, expected in zip(narrowed_back(cotangent), back(cotangent), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("kind", ["brickwork", "random"])
def test_120_qubits_equal_aers_matrix_product_state(kind):
    pytest.importorskip("qiskit_aer")
    rng = np.random.default_rng(0)
    circuit = QFE(120, layers=3, ansatz="brickwork").circuit
    if kind == "random":
        circuit = local_problem(rng, 120, "expectation")[0]
        circuit = circuit.replace(operations=list(circuit.gates()))
    values = rng.normal(size=(2, len(circuit.inputs))), rng.normal(size=len(circuit.weights))
    expected = run(circuit, *values, backend="qiskit:matrix_product_state")
    np.testing.assert_allclose(run(circuit, *values), expected, atol=1e-7)


def widths(circuit):
    return sorted((s.circuit.n_qubits, s.n_cones) for s in cut(circuit, 30, False).shapes)


def test_cones_of_one_shape_are_rows_of_one_circuit():
    assert widths(QFE(1000, layers=2, ansatz="brickwork").circuit) == [(4, 1), (4, 1), (4, 497)]


def test_commuting_gates_stay_outside_a_cone_even_when_written_with_cnots():
    inputs = parameters("x", 50)
    layer = [Gate("h", q) for q in range(50)]
    for q in range(49):
        link = Gate("cx", (q, q + 1))
        layer += [link, Gate("p", q + 1, inputs[q]), link]
    circuit = Circuit(50, layer * 2, Expectation.each_qubit("Z", 50), inputs=inputs)
    assert max(widths(circuit))[0] <= 6


def test_equal_cones_run_once():
    ring = [Gate("rzz", (q, (q + 1) % 500), 0.6) for q in range(500)]
    gates = [*(Gate("ry", q, 1.1) for q in range(500)), *ring]
    backend = get_backend()
    values = run(Circuit(500, gates, Expectation.each_qubit("X", 500)), backend=backend)
    np.testing.assert_allclose(
        values, np.sin(1.1) * (np.cos(0.6) ** 2 - (np.sin(0.6) * np.cos(1.1)) ** 2)
    )
    assert backend.usage.circuits <= 3


def test_counts_of_independent_parts_are_joined_as_one_runs():
    gates = [Gate("ry", 90, 1.0), Gate("cx", (90, 3)), Gate("ry", 40, 1.0), Gate("ry", 41, 1.0)]
    circuit = Circuit(127, [*gates, Gate("x", 126)], Counts((126, 40, 3, 0, 41, 90)))
    (counts,) = run(circuit, backend=get_backend(shots=20_000, seed=0))
    one = np.sin(0.5) ** 2
    expected = {
        f"1{a}{b}0{c}{b}": 20_000 * one ** (a + b + c) * (1 - one) ** (3 - a - b - c)
        for a, b, c in np.ndindex(2, 2, 2)
    }
    assert counts.keys() == expected.keys()
    assert chisquare([counts[bits] for bits in expected], list(expected.values())).pvalue > 1e-3


def test_sampled_cones_each_have_their_own_shot_noise():
    circuit = Circuit(400, [Gate("h", q) for q in range(400)], Expectation.each_qubit("Z", 400))
    values = run(circuit, backend=get_backend(shots=100, seed=0))
    assert values.std() == pytest.approx(0.1, rel=0.15)


def test_a_circuit_runs_whole_where_that_is_quicker():
    for ansatz, n_qubits, circuits in (
        ("entangler", 14, 50),
        ("brickwork", 14, 300),
        ("brickwork", 4, 50),
    ):
        layer, backend = QFE(n_qubits, ansatz=ansatz), get_backend(reuse=False)
        run(layer.circuit, np.ones((50, n_qubits)), np.ones(2 * n_qubits), backend=backend)
        assert backend.usage.circuits == circuits


def test_a_circuit_that_stays_too_wide_is_refused_with_its_widest_cone():
    ladder = [
        Gate(name, range(q, q + size))
        for q in range(59)
        for name, size in (("t", 1), ("h", 1), ("cx", 2))
    ]
    circuit = Circuit(100, ladder, Expectation.each_qubit("Z", 100))
    with pytest.raises(InputError, match=r"⟨Z59⟩, has 60 qubits.*qiskit:matrix_product_state"):
        run(circuit)


@pytest.mark.parametrize("backend", [get_backend(shots=50), ProbabilitiesOnly()])
def test_a_whole_circuit_that_cannot_fit_is_refused_before_any_table_is_built(backend):
    circuit = Circuit(80, [], Expectation.each_qubit("Z", 80))
    with pytest.raises(InputError, match=r"80 qubits would need.*matrix_product_state"):
        run(circuit, backend=backend, narrow=False)


def test_a_wide_backend_is_asked_for_few_qubits_at_once():
    class Wide(Backend):
        capabilities = Capabilities(dense=False)

        def run(self, requests):
            assert max(len(request.circuit.measurement.qubits) for request in requests) <= 12
            return [run(request.circuit, request.inputs) for request in requests]

    observables = [*Expectation.each_qubit("X", 40).paulis, "X" * 14 + "I" * 26]
    circuit = Circuit(40, [Gate("ry", q, 1.0) for q in range(40)], Expectation(observables))
    np.testing.assert_allclose(run(circuit, backend=Wide())[0], np.sin(1) ** np.r_[[1] * 40, 14])
    with pytest.raises(InputError, match="exact state-vector simulator"):
        run(circuit, backend=Wide(), narrow=True)
