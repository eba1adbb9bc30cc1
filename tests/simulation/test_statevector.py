"""What `StateVectorSimulator` supplies, on a plugin that only multiplies matrices."""

import gc

import numpy as np
import pytest

import dense
import qgcore
from qgcore.ir import State, gate_matrix
from qgcore.simulation import Diagonal, StateVectorSimulator, keeping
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
    monkeypatch.setattr(keeping, "KEPT_BYTES", 0)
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


def test_what_pullbacks_keep_is_bounded_and_given_back(monkeypatch):
    circuit, backend = dense.chain(3, ["cx", "rx"], State()), Matrices(reuse=False)
    gc.collect()
    monkeypatch.setattr(keeping, "KEPT_BYTES", keeping._held + 16 * 8)

    def pullback():
        return qgcore.differentiate(circuit, np.ones((1, 3)), np.ones(3), backend=backend)[1]

    def steps_taken(pullback):
        backend.applied = 0
        pullback(np.ones((1, 8)))
        return backend.applied

    kept, dropped = pullback(), pullback()
    way_back = steps_taken(kept)
    assert steps_taken(dropped) == way_back + circuit.n_gates
    del kept
    gc.collect()
    assert steps_taken(pullback()) == way_back


def test_plugins_may_import_the_helpers_from_backends():
    from qgcore import backends

    assert (backends.Diagonal, backends.StateVectorSimulator) == (Diagonal, StateVectorSimulator)
