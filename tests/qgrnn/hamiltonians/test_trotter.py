import numpy as np
import pytest

import qgcore
from dense import random_states
from qgcore.ir import Prepare, State, get_ansatz
from qgcore.qgrnn import IsingGraph, Trotter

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
