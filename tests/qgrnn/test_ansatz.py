import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

import qgcore
from dense import random_states
from qgcore.ir import Prepare, State, get_ansatz
from qgcore.qgrnn import IsingGraph, Snapshots, Trotter, fidelity_loss
from qgcore.qgrnn.fitting.descent import minimize

GRAPH = IsingGraph.random(3, density=1, seed=0)


def trotterised(ansatz, state, time, steps):
    circuit = ansatz.build(3, steps)
    circuit = circuit.replace(
        operations=[Prepare(range(3), state), *circuit.operations], measurement=State()
    )
    return qgcore.run(circuit, weights=np.r_[GRAPH.as_vector()[1], 1] * time / steps)[0]


def test_steps_are_the_documented_products(lab):
    diagonal, mixer = map(lab.propagator, lab.parts(GRAPH))
    state = random_states(lab.rng, 1, 3)[0]
    steps = {1: mixer(0.2) @ diagonal(0.2), 2: mixer(0.1) @ diagonal(0.2) @ mixer(0.1)}
    for ansatz, step in (Trotter(1), steps[1]), (get_ansatz("trotter"), steps[2]):
        expected = step @ step @ step @ state
        np.testing.assert_allclose(trotterised(ansatz, state, 0.6, 3), expected, atol=1e-12)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_error_falls_with_the_order(lab, order):
    (state,), (exact,), _ = lab.snapshots(GRAPH, [0.5])
    coarse, fine = (
        np.linalg.norm(trotterised(Trotter(order), state, 0.5, steps) - exact) for steps in (16, 32)
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.05)


@pytest.mark.parametrize("method", ["overlap", "uncompute", "swap"])
def test_loss_and_gradient_by_each_method(lab, method):
    snapshots = Snapshots(*lab.snapshots(IsingGraph.random(3, seed=1), [0.1, 0.3]))
    terms, point = GRAPH.as_vector()

    def dense_loss(point):
        diagonal, mixer = map(lab.propagator, lab.parts(IsingGraph(*terms.split(point))))
        overlaps = [
            np.vdot(b, np.linalg.matrix_power(mixer(t / 4) @ diagonal(t / 4), 4) @ a)
            for a, b, t in zip(*snapshots, strict=True)
        ]
        return 1 - np.mean(np.abs(overlaps) ** 2)

    loss, gradient = fidelity_loss(GRAPH, snapshots, 4, order=1, method=method)
    slopes = [(dense_loss(point + d) - dense_loss(point - d)) / 2e-5 for d in 1e-5 * np.eye(6)]
    assert loss == pytest.approx(dense_loss(point), abs=1e-12)
    np.testing.assert_allclose(gradient, slopes, atol=1e-8)


def test_a_flat_direction_does_not_stall_the_others():
    bends = np.array([1e4, 1e-8])

    def objective(points, _):
        return points**2 @ bends / 2 - points[:, 1], points * bends - [0, 1]

    bounds = np.full(2, -np.inf), np.full(2, np.inf)
    options = {"tolerance": 1e-6, "stride": 1, "iterations": 3, "bounds": bounds}
    found = minimize(objective, np.array([[0.5, 0]]), np.diag(bends), **options)
    np.testing.assert_allclose(found.points, [[0, 3]], atol=1e-6)


def test_minimize_solves_each_problem_within_its_bounds():
    shifts = np.array([[0, 0], [-1, 0.5], [3, 0]])

    def objective(points, problems):
        moved = (points - shifts[problems]).T
        return rosen(moved), rosen_der(moved).T

    bounds = np.full(2, -np.inf), np.array([3.5, np.inf])
    found = minimize(
        objective, shifts - 0.5, np.eye(2), tolerance=1e-9, stride=1, iterations=300, bounds=bounds
    )
    np.testing.assert_allclose(found.points, [[1, 1], [0, 1.5], [3.5, 0.25]], atol=1e-6)
