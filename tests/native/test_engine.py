import numpy as np
import pytest

import dense
from qgcore import differentiate

KINDS = ["expectation", "probabilities", "state"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_qubits", "rows"),
    [(1, 1), (1, 9), (2, 3), (3, 1), (3, 19), (5, 2), (6, 5), (11, 3), (15, 1)],
)
@pytest.mark.parametrize(("dtype", "atol"), [(np.float64, 1e-12), (np.float32, 3e-5)])
def test_values_and_gradients_match_dense_matrices(kind, n_qubits, rows, dtype, atol):
    rng = np.random.default_rng([n_qubits, rows, KINDS.index(kind)])
    circuit, inputs, weights, states = problem = dense.random_problem(rng, n_qubits, rows, kind)
    values, pullback = differentiate(
        circuit, inputs.astype(dtype), weights.astype(dtype), states=states, reuse=False
    )
    assert values.real.dtype == dtype
    dense.assert_matches(rng, problem, values, pullback, atol)
