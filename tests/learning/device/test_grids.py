"""The layer that answers from a measured grid, against the circuit itself."""

import numpy as np
import pytest
import torch

import qgcore
from qgcore.ir import Circuit, Expectation, Gate, parameters
from qgcore.learning.device.grids import REACH, MeasuredLayer, measure_grids

X, W = parameters("x", 2), parameters("w", 3)
# Scaled inputs, a shared weight, a controlled one and an unused one.
AWKWARD = Circuit(
    2,
    [
        Gate("ry", 0, 2 * X[0]),
        Gate("rx", 1, 0.3 - X[1]),
        Gate("rx", 0, 3 * W[0]),
        Gate("cry", (0, 1), W[1]),
        Gate("ry", 1, W[0]),
    ],
    Expectation(["ZI", "XZ", "IZ"]),
    inputs=X,
    weights=W,
)


def layers(circuit):
    torch.manual_seed(0)
    exact = qgcore.QuantumLayer(circuit).double()
    weights = [exact.weights.numpy(force=True).copy()]
    (grid,) = measure_grids(circuit, weights, qgcore.get_backend(), shifts=True)
    return exact, MeasuredLayer(circuit, grid).double()


@pytest.mark.parametrize("circuit", [qgcore.QFE(3, measure="probs").circuit, AWKWARD])
def test_values_and_both_gradients_are_the_circuits(circuit):
    exact, measured = layers(circuit)
    x = 4 * torch.randn(7, exact.in_features, dtype=torch.double).requires_grad_()
    cotangent = torch.randn(7, exact.out_features, dtype=torch.double)
    torch.testing.assert_close(measured(x), exact(x))
    by_x, by_weights = torch.autograd.grad(exact(x), [x, exact.weights], cotangent)
    ours = torch.autograd.grad(measured(x), [x, measured.steps], cotangent)
    torch.testing.assert_close(ours, (by_x, by_weights * measured.reach / REACH))


def test_it_is_exact_however_far_one_weight_moves_and_that_is_bounded():
    exact, measured = layers(qgcore.QFE(3).circuit)
    x = torch.randn(5, 3, dtype=torch.double)
    with torch.no_grad():
        measured.steps[4] = -100
        exact.weights[4] -= REACH
    np.testing.assert_allclose(measured.moves.detach(), -REACH * np.eye(6)[4])
    torch.testing.assert_close(measured(x), exact(x))


@pytest.mark.parametrize("repeats", [1, 4])
def test_repeats_leave_the_noise_of_that_many_times_the_shots(repeats):
    circuit, weights = qgcore.QFE(4, measure="probs").circuit, [np.linspace(-1, 1, 8)]
    (exact,) = measure_grids(circuit, weights, qgcore.get_backend())
    sampler = qgcore.get_backend(shots=500, seed=0)
    (grid,) = measure_grids(circuit, weights, sampler, repeats=repeats)
    variance = np.mean(exact.answers * (1 - exact.answers)) / (500 * repeats)
    assert np.mean((grid.answers - exact.answers) ** 2) == pytest.approx(variance, rel=0.2)
