import numpy as np
import pytest

import dense
from qgcore.execution import make_request
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Probabilities
from qgcore.testing import reference


def test_qubit_zero_is_leftmost():
    circuit = Circuit(3, [Gate("x", 0)], Probabilities(range(3)))
    assert reference.simulate(make_request(circuit)).tolist() == [[0, 0, 0, 0, 1, 0, 0, 0]]


def test_rx_turns_z_towards_minus_y():
    circuit = Circuit(1, [Gate("rx", 0, Parameter("x"))], Expectation(["Y", "Z"]), inputs=["x"])
    request = make_request(circuit, [[0.3]])
    slope = reference.differentiate(request, np.array([[1.0, 0.0]])).inputs
    np.testing.assert_allclose(reference.simulate(request), [[-np.sin(0.3), np.cos(0.3)]])
    np.testing.assert_allclose(slope, [[-np.cos(0.3)]], atol=1e-10)


@pytest.mark.parametrize("kind", ["expectation", "probabilities", "state", "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_matrix_exponentials(kind, seed):
    rng = np.random.default_rng(seed)
    problem = dense.random_problem(rng, 4, 2, kind, n_gates=40)
    request = make_request(*problem)
    values = reference.simulate(request)
    dense.assert_matches(rng, problem, values, lambda c: reference.differentiate(request, c), 1e-12)
