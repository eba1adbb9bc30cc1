from functools import reduce

import numpy as np
import pytest
from scipy.linalg import expm

import dense
from plain_backends import CountsOnly, ProbabilitiesOnly
from qgcore import InputError, PauliSum, correlations, get_backend, rydberg_hamiltonian


def random_terms(rng, n_qubits):
    strings = ["".join(rng.choice(list("IIXYZ"), n_qubits)) for _ in range(2 * n_qubits + 1)]
    return {string: rng.normal() * 3 ** rng.normal() for string in strings}


def exact(matrix, times):
    n_qubits = len(matrix).bit_length() - 1
    z = 1 - 2 * np.array(list(np.ndindex(*[2] * n_qubits)))
    populations = [np.abs(expm(-1j * time * matrix)[:, 0]) ** 2 for time in times]
    return np.array([z.T * p @ z + np.diag(p @ z - 1) for p in populations])


def problem(seed, n_qubits, longest):
    rng = np.random.default_rng(seed)
    terms, times = random_terms(rng, n_qubits), [*rng.uniform(0, longest, 3), 0, longest, 0]
    matrix = sum(value * dense.pauli_matrix(string) for string, value in terms.items())
    return PauliSum.from_strings(terms), times, exact(matrix, times)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-3, 1e-7])
@pytest.mark.parametrize("seed", range(6))
def test_any_hamiltonian_is_within_the_tolerance(seed, tolerance):
    h, times, expected = problem(seed, 1 + seed, 2)
    np.testing.assert_allclose(
        correlations(h, times, tolerance=tolerance), expected, atol=tolerance
    )


def test_a_backend_without_states_runs_each_time_from_the_start():
    h, times, expected = problem(7, 3, 0.5)
    np.testing.assert_allclose(
        correlations(h, times, backend=ProbabilitiesOnly()), expected, atol=1e-3
    )


def test_sampled_correlations_are_one_job_within_shot_noise():
    h, times, expected = problem(8, 4, 0.7)
    backend = CountsOnly(shots=10_000, seed=0)
    np.testing.assert_allclose(correlations(h, times, backend=backend), expected, atol=0.045)
    assert (backend.usage.jobs, backend.usage.circuits) == (1, 5)


def test_a_rydberg_quench_matches_the_matrix_written_in_occupations():
    positions = np.array([[0, 0], [5.01, 0], [7.5, 4.4], [12.6, 4.4], [5.2, 8.9], [-2.6, 4.4]])

    def on(atom, operator):
        return reduce(np.kron, [operator if other == atom else np.eye(2) for other in range(6)])

    n = [on(atom, np.diag([0, 1])) for atom in range(6)]
    matrix = sum(8.2 * on(atom, dense.PAULI["X"]) - 3 * n[atom] for atom in range(6))
    for i, j in zip(*np.triu_indices(6, 1), strict=True):
        matrix += 865_723 / np.linalg.norm(positions[i] - positions[j]) ** 6 * n[i] @ n[j]
    h, times = rydberg_hamiltonian(positions, omega=16.4, delta=3), np.linspace(0.2, 4, 20)
    np.testing.assert_allclose(h.matrix(), matrix, atol=1e-10)
    np.testing.assert_allclose(correlations(h, times), exact(matrix, times), atol=1e-3)


def test_parts_that_never_interact_may_be_wider_than_any_state():
    h = PauliSum([("X", qubit, qubit / 40) for qubit in range(40)])
    z = np.cos(np.arange(40) / 20)
    (values,) = correlations(h, [1.0], backend=get_backend())
    np.testing.assert_allclose(values, np.outer(z, z) + np.diag(z - z * z), atol=1e-9)


H = PauliSum([("X", 0, 1.0)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: correlations(np.eye(2), [1]), "must be a PauliSum"),
        (lambda: correlations(H, [-1]), "finite numbers from 0"),
        (lambda: correlations(H, [np.nan]), "finite numbers from 0"),
        (lambda: correlations(H, []), "list of 1 to"),
        (lambda: correlations(H, [1e9]), "same unit"),
        (lambda: correlations(H, [1], tolerance=0), "tolerance must be"),
        (
            lambda: rydberg_hamiltonian([[0, 0], [1, 0], [0, 0]], 1),
            "Atoms 0 and 2 .* same position",
        ),
        (lambda: rydberg_hamiltonian([[0, 0], [np.inf, 0]], 1), "atom 1 is not finite"),
        (lambda: rydberg_hamiltonian([[0, 0]], np.nan), "finite real number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
