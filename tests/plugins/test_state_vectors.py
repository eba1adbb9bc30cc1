"""What `StateVectorSimulator` supplies, on a plugin that only multiplies matrices."""

from functools import reduce

import numpy as np
import pytest

import dense
import qgcore
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Repeat, State, gate_matrix
from qgcore.simulation import Diagonal, StateVectorSimulator, fuse_diagonals, fusion, statevector
from qgcore.simulation.paulis import Paulis
from qgcore.testing import check_backend


class Matrices(StateVectorSimulator):
    applied = 0

    def bind(self, request):
        def evolve(states, steps):
            tensor = states.reshape(len(states), *[2] * request.circuit.n_qubits, -1)
            for step in steps:
                self.applied += 1
                if isinstance(step, Diagonal):
                    phases = step.phases(request).T
                    matrix = phases[:, :, None] * np.eye(phases.shape[1])
                else:
                    matrix = gate_matrix(step.name, request.angle(step.angle or 0.0))
                axes, front = [-1, *np.add(step.qubits, 1)], range(len(step.qubits) + 1)
                moved = np.moveaxis(tensor, axes, front)
                product = matrix @ moved.reshape(request.rows, matrix.shape[-1], -1)
                tensor = np.moveaxis(product.reshape(moved.shape), front, axes)
            return tensor.reshape(states.shape)

        return evolve


def test_passes_the_conformance_kit():
    report = check_backend(Matrices)
    assert report.passed, str(report)


@pytest.mark.parametrize("kind", ["expectation", "probabilities", "state", "overlap"])
@pytest.mark.parametrize("seed", range(4))
def test_gradients_in_chunks_that_are_not_kept(kind, seed, monkeypatch):
    monkeypatch.setattr(Matrices, "chunk_amplitudes", 32)
    monkeypatch.setattr(statevector, "KEPT_AMPLITUDES", 0)
    rng, backend = np.random.default_rng(seed), Matrices()
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 4, 5, kind, 30)
    evaluation = qgcore.differentiate(
        circuit, inputs, weights, states=states, backend=backend, gradient="backend"
    )
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


def test_the_way_back_stops_at_the_first_wanted_parameter():
    circuit = dense.chain(3, ["cx", "rx"], State())
    inputs, weights, backend = np.ones((2, 3)), np.ones(3), Matrices(reuse=False)
    values, pullback = qgcore.differentiate(
        circuit, inputs, weights, backend=backend, wrt="weights"
    )
    found = pullback(1j * values.conj()).weights
    assert backend.applied == circuit.n_gates
    expected = qgcore.differentiate(circuit, inputs, weights)[1](1j * values.conj()).weights
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_pauli_strings_match_their_matrices():
    rng, strings = np.random.default_rng(0), ["XYZ", "YXI", "ZIZ", "III", "IYY", "XYZ"]
    bras, kets = dense.random_states(rng, 4, 3).T, dense.random_states(rng, 4, 3).T
    images = np.array([reduce(np.kron, [dense.PAULI[p] for p in s]) @ kets for s in strings])
    paulis, shares = Paulis(strings), rng.normal(size=(6, 4))
    np.testing.assert_allclose(paulis.between(bras, kets), (bras.conj() * images).sum(axis=1))
    np.testing.assert_allclose(paulis.combined(shares, kets), (shares[:, None] * images).sum(0))


def test_a_wide_run_of_diagonal_gates_is_cut(sdk):
    n_qubits = fusion.MAX_QUBITS + 2
    ring = [Gate("crz", (q, (q + 5) % n_qubits), q * Parameter("x") + 1) for q in range(n_qubits)]
    mixer = [Gate("rx", qubit, 0.3) for qubit in range(n_qubits)]
    circuit = Circuit(n_qubits, [Repeat(mixer + ring, 2)], State(), inputs=["x"])
    diagonals = [step for step in fuse_diagonals(circuit) if isinstance(step, Diagonal)]
    assert max(len(step.qubits) for step in diagonals) == fusion.MAX_QUBITS
    found = qgcore.run(circuit, [[0.1], [0.7], [2.0]], backend=sdk)
    np.testing.assert_allclose(found, qgcore.run(circuit, [[0.1], [0.7], [2.0]]), atol=1e-12)


@pytest.mark.parametrize("name", ["qiskit", "pennylane", "cirq"], indirect=True)
@pytest.mark.parametrize("reuploads", [False, True])
def test_the_gradient_by_weights_alone_over_many_rows(name, reuploads):
    rng = np.random.default_rng(0)
    circuit = dense.chain(3, ["rx", "cry", "cx", "rzz", "h", "p"], Expectation(["ZIX", "IYI"]))
    if reuploads:
        again = Gate("rx", 1, Parameter(circuit.inputs[0]))
        circuit = circuit.replace(operations=[*circuit.operations, again, *circuit.operations[3:]])
    values = rng.normal(size=(50, 3)), rng.normal(size=len(circuit.weights))
    cotangent = rng.normal(size=(50, 2))
    found, expected = (
        qgcore.differentiate(circuit, *values, backend=b, reuse=False, wrt="weights")[1](cotangent)
        for b in (name, "native")
    )
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-10)
