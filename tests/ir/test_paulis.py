import numpy as np
import pytest
from scipy.linalg import expm

import dense
from qgcore import InputError, PauliSum, run
from qgcore.ir import Circuit, Gate, Parameter, Prepare, State, decompose, pauli_rotation

H = PauliSum([("ZY", (2, 0), 0.8), ("X", 1, -1.1), ("XIZ", (0, 2, 1), 0.4), ("YXZ", range(3), 0.5)])
MATRIX = sum(
    c * dense.pauli_matrix(p) for p, c in {"YIZ": 0.8, "IXI": -1.1, "XZI": 0.4, "YXZ": 0.5}.items()
)


def test_a_sum_has_the_matrix_of_its_terms_with_qubit_zero_leftmost():
    np.testing.assert_allclose(H.matrix(), MATRIX)
    combined = sum([H, np.float64(2) * H]) - 1
    np.testing.assert_allclose(combined.matrix(), 3 * MATRIX - np.eye(8), atol=1e-15)
    assert len(combined) == 5


@pytest.mark.parametrize(("order", "error"), [(1, 2e-2), (2, 2e-4)])
def test_evolution_approaches_the_exponential(order, error):
    time = Parameter("t")
    circuit = Circuit(3, [H.evolution(time, 50, order)], State(), inputs=[time])
    np.testing.assert_allclose(run(circuit, [[0.7]])[0], expm(-0.7j * MATRIX)[:, 0], atol=error)


@pytest.mark.parametrize("letters", ["XYZI", "YYIY", "IZIX", "ZZZZ", "IIYI"])
def test_a_rotation_about_any_string_keeps_its_meaning_when_decomposed(letters):
    (state,) = dense.random_states(np.random.default_rng(0), 1, 4)
    circuit = Circuit(
        4, [Prepare(range(4), state), pauli_rotation(letters, range(4), 0.9)], State()
    )
    expected = expm(-0.45j * dense.pauli_matrix(letters)) @ state
    np.testing.assert_allclose(run(circuit)[0], expected, atol=1e-12)
    assert abs(np.vdot(run(decompose(circuit, {"rz", "sx", "cz"})), expected)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PauliSum([("ZZ", (0,), 1)]), "for each of its qubits"),
        (lambda: PauliSum([("ZQZ", range(3), 1)]), "one of I, X, Y and Z"),
        (lambda: PauliSum([("ZZ", (1, 1), 1)]), "distinct"),
        (lambda: PauliSum([("Z", 3, 1)], n_qubits=2), "at least 4"),
        (lambda: PauliSum([("Z", 0, 1j)]), "Z0 must be a finite real number"),
        (lambda: PauliSum([("ZZ", 1.0)]), "from_strings"),
        (lambda: pauli_rotation("II", (0, 1), 1), "global phase"),
        (lambda: Gate("rxq", (0, 1), 1), "Unknown gate"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
