import numpy as np
import pytest
from scipy.linalg import expm

from qgcore.qgrnn import (
    IsingGraph,
    take_snapshots,
)


@pytest.mark.parametrize("states", ["random", "product", "low-energy"])
@pytest.mark.parametrize(("n", "max_time"), [(1, 1e-3), (3, 30), (5, 0.5)])
def test_snapshots_match_scipy(lab, states, n, max_time):
    base = IsingGraph.random(n, seed=n)
    graph = IsingGraph(base.fields, base.couplings, lab.rng.normal(size=n))
    snapshots = take_snapshots(graph, 4, max_time=max_time, states=states)
    for initial, evolved, time in zip(*snapshots, strict=True):
        expected = expm(-1j * time * lab.hamiltonian(graph)) @ initial
        np.testing.assert_allclose(evolved, expected, atol=1e-12)


def test_kinds_of_initial_state(lab):
    graph = IsingGraph.random(4, seed=0)
    product = take_snapshots(graph, states="product").initial
    assert np.linalg.svd(product.reshape(-1, 4, 4), compute_uv=False)[:, 1].max() < 1e-12
    cold, matrix = take_snapshots(graph, states="low-energy").initial, lab.hamiltonian(graph)
    assert np.vecdot(cold, cold @ matrix).real.mean() < 0.7 * np.linalg.eigvalsh(matrix)[0]
