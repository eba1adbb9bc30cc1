import numpy as np
import pytest

import dense
import qgcore
from plain_backends import CountsOnly, ProbabilitiesOnly
from qgcore import differentiate, get_backend, run
from qgcore.execution import reuse
from qgcore.ir import Circuit, Counts, Expectation, Gate, Probabilities, Repeat, parameters

a, b = parameters("x", 2)
(w,) = parameters("w", 1)
ONE_ROTATION_EACH = [Gate("ryy", (0, 1), 0.3 - 2 * a), Gate("p", 1, b / 3)]


def circuit_with(encoding, measurement=None):
    rest = [Gate("crx", (0, 1), w), Gate("h", 1), Gate("ry", 0, w)]
    measurement = measurement or Expectation(["ZX", "YI", "IZ"])
    return Circuit(2, [Gate("h", 1), *encoding, *rest], measurement, inputs=[a, b], weights=[w])


@pytest.mark.parametrize("make_backend", [get_backend, ProbabilitiesOnly])
@pytest.mark.parametrize(
    ("encoding", "name", "circuits"),
    [
        (ONE_ROTATION_EACH, "grid", 9),
        ([Gate("cry", (1, 0), a), Gate("rx", 1, b)], "distinct", 12),
        ([Repeat([Gate("ry", 0, a)], 2), Gate("rx", 1, b)], "distinct", 12),
        ([Gate("ry", 0, a), Gate("rz", 1, a), Gate("rx", 1, b)], "distinct", 12),
    ],
)
def test_reuse_is_exact_and_takes_the_grid_only_where_it_holds(
    monkeypatch, make_backend, encoding, name, circuits
):
    monkeypatch.setattr(reuse, "CHUNK_WEIGHTS", 1)
    rng, backend = np.random.default_rng(0), make_backend(reuse=True)
    inputs = rng.normal(scale=30, size=(12, 2))[rng.permutation(72) % 12]
    circuit = circuit_with(encoding, Probabilities((1, 0)))
    evaluated = differentiate(circuit, inputs, [0.4], backend=backend)
    assert (backend.usage.reuse, backend.usage.circuits) == (name, circuits)
    dense.assert_matches(rng, (circuit, inputs, np.array([0.4]), {}), *evaluated, atol=1e-12)


@pytest.mark.parametrize(
    ("backend", "measurement", "circuits"),
    [
        (ProbabilitiesOnly(), Probabilities(0), 9),
        (ProbabilitiesOnly(reuse=False), Probabilities(0), 200),
        (CountsOnly(shots=10), Probabilities(0), 200),
        (CountsOnly(shots=10, reuse=True), Probabilities(0), 9),
        (CountsOnly(shots=10, reuse=True), Counts(0), 200),
    ],
)
def test_rows_share_shot_noise_only_on_request_and_counts_never_do(backend, measurement, circuits):
    inputs = np.random.default_rng(0).normal(size=(200, 2))
    assert (
        len(run(circuit_with(ONE_ROTATION_EACH, measurement), inputs, [0.4], backend=backend))
        == 200
    )
    assert backend.usage.circuits == circuits


def test_a_node_on_the_sampled_grid_has_the_noise_of_one_direct_run():
    circuit = circuit_with(ONE_ROTATION_EACH, Expectation("IZ"))
    inputs = np.random.default_rng(1).normal(size=(20, 2))
    backend = get_backend(shots=400, seed=0, reuse=True)
    errors = [run(circuit, inputs, [0.4], backend=backend) for _ in range(100)] - dense.simulate(
        circuit, inputs, [0.4]
    )
    assert 0.6 / 20 < errors.std() < 1.1 / 20


def test_a_plain_run_takes_distinct_rows_where_they_are_fewer_than_the_grid():
    circuit = qgcore.QFE(2, measure="probs").circuit
    rows, backend = np.tile(np.arange(16.0).reshape(8, 2), (5, 1)), qgcore.get_backend(reuse=True)
    qgcore.run(circuit, rows, np.ones(4), backend=backend)
    assert (backend.usage.reuse, backend.usage.circuits) == ("distinct", 8)
