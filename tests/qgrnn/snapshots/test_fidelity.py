import numpy as np
import pytest

from qgcore.qgrnn import IsingGraph, Snapshots, fidelity_loss

GRAPH = IsingGraph.random(3, density=1, seed=0)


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
