import numpy as np
import pytest

import dense

cirq = pytest.importorskip("cirq")

import qgcore  # noqa: E402
from qgcore.ir import Circuit, Counts, Gate, Probabilities  # noqa: E402
from qgcore_cirq import batch  # noqa: E402


def test_rows_in_several_slices_keep_their_order(monkeypatch):
    monkeypatch.setattr(batch.CirqStateBackend, "chunk_amplitudes", 16)
    circuit, inputs, weights, states = problem = dense.random_problem(
        np.random.default_rng(2), 3, 5, "state"
    )
    found = qgcore.run(circuit, inputs, weights, states=states, backend="cirq")
    np.testing.assert_allclose(found, dense.simulate(*problem), atol=1e-12)


def test_a_configured_simulator_keeps_its_noise():
    device = cirq.DensityMatrixSimulator(noise=cirq.amplitude_damp(0.25), dtype=np.complex128)
    backend = qgcore.get_backend("cirq", device=device)
    found = qgcore.run(Circuit(1, [Gate("x", 0)], Probabilities(0)), backend=backend)
    np.testing.assert_allclose(found, [[0.25, 0.75]], atol=1e-12)
    assert backend.capabilities.noisy


@pytest.mark.parametrize("kind", [cirq.Simulator, cirq.DensityMatrixSimulator])
def test_a_single_precision_simulator_runs_in_double(kind):
    rng, backend = np.random.default_rng(2), qgcore.get_backend("cirq", device=kind())
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 2, 2, "probabilities", 6)
    evaluation = qgcore.differentiate(
        circuit, inputs, weights, states=states, backend=backend, gradient="difference"
    )
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


def test_a_configured_sampler_is_sampled():
    backend = qgcore.get_backend("cirq", device=cirq.CliffordSimulator(), shots=3, budget=0)
    circuit = Circuit(40, [Gate("x", 39)], Counts((39, 0)))
    assert qgcore.run(circuit, backend=backend) == [{"10": 3}]


def test_one_noisy_trajectory_is_not_passed_off_as_exact():
    backend = qgcore.get_backend("cirq", device=cirq.Simulator(noise=cirq.depolarize(0.1)))
    with pytest.raises(qgcore.InputError, match="number of shots"):
        qgcore.run(Circuit(1, [], Probabilities(0)), backend=backend)
