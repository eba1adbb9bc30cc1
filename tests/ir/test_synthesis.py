import numpy as np
import pytest
from scipy.linalg import block_diag, expm
from scipy.stats import unitary_group

import dense
from qgcore import InputError
from qgcore.ir import GATES, Circuit, Parameter, Prepare, Unitary, fold


def assert_equals(unitary, matrix, **values):
    """On a random state, with the global phase."""
    n_qubits = len(matrix).bit_length() - 1
    (state,) = dense.random_states(np.random.default_rng(0), 1, n_qubits)
    circuit = Circuit(n_qubits, [Prepare(range(n_qubits), state), *unitary.gates], weights=values)
    phase = sum(fold(angle, values.get, {}) for angle in unitary.phases)
    found = np.exp(1j * phase) * dense.final_state(circuit, values, {}).ravel()
    np.testing.assert_allclose(found, matrix @ state, atol=1e-11)


def controlled(matrix, count):
    return block_diag(np.eye((len(matrix) << count) - len(matrix)), matrix)


@pytest.mark.parametrize("name", GATES)
def test_every_gate_takes_controls(name):
    kind = GATES[name]
    angle = 4.3 if kind.takes_angle else None
    for count in (1, 2, 3):
        gate = Unitary.gate(name, range(count, count + kind.n_qubits), angle)
        assert_equals(gate.controlled(range(count)), controlled(dense.matrix(name, angle), count))


def test_nine_controls_borrow_each_other():
    assert_equals(Unitary.gate("y", 9).controlled(range(9)), controlled(dense.matrix("y"), 9))


@pytest.mark.parametrize(
    "matrix",
    [
        *(unitary_group.rvs(2**n, random_state=n) for n in (1, 2, 4)),
        np.eye(8)[[3, 1, 0, 2, 7, 6, 4, 5]],
        np.kron(dense.matrix("h"), np.eye(4)),
        dense.matrix("rxx", 1e-9),
        -np.eye(4),
    ],
)
def test_a_matrix_is_built_exactly_even_if_degenerate(matrix):
    assert_equals(Unitary.from_matrix(matrix, range(len(matrix).bit_length() - 1)), matrix)


def test_an_evolution_is_exact_at_any_time():
    terms = [("XY", (0, 2), 0.7), ("Z", (2,), -1.1), ("", (), 0.4)]
    h = 0.7 * dense.pauli_matrix("XIY") - 1.1 * dense.pauli_matrix("IIZ") + 0.4 * np.eye(8)
    assert_equals(Unitary.evolution(terms, Parameter("t")), expm(-9j * h), t=9)


def test_a_root_is_the_principal_one():
    assert_equals(Unitary.gate("x", 0).power(0.5), dense.matrix("sx"))
    assert_equals(Unitary.gate("p", 0, 1.5 * np.pi).power(0.5), dense.matrix("tdg"))


def test_what_would_be_too_large_is_refused_at_once():
    with pytest.raises(InputError, match="8 qubits"):
        Unitary.from_matrix(np.eye(512), range(9))
    with pytest.raises(InputError, match="product formula"):
        Unitary.evolution([("X" * 9, range(9), 1.0), ("Z", (0,), 1.0)], 1.0)
    with pytest.raises(InputError, match="limit"):
        Unitary.gate("x", 0).controlled(range(1, 5000))
