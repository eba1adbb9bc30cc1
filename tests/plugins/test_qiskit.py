import numpy as np
import pytest

import dense

pytest.importorskip("qiskit_aer")

from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import qgcore
from qgcore.ir import Circuit, Counts, Expectation, Gate, Parameter, Probabilities, Repeat
from qgcore_qiskit import aer, batch


def test_a_configured_simulator_keeps_its_options():
    device = AerSimulator(method="matrix_product_state", matrix_product_state_max_bond_dimension=1)
    bell = Circuit(2, [Gate("ry", 0, 1.0), Gate("cx", (0, 1))], Probabilities((0, 1)))
    found = qgcore.run(bell, backend=qgcore.get_backend("qiskit", device=device))
    np.testing.assert_allclose(found, [[1, 0, 0, 0]], atol=1e-12)


def test_a_single_precision_simulator_runs_in_double():
    backend = qgcore.get_backend("qiskit", device=AerSimulator(precision="single"))
    found = qgcore.run(Circuit(1, [Gate("rx", 0, 1.0)], Expectation("Z")), backend=backend)
    assert found.item() == pytest.approx(np.cos(1), abs=1e-14)


def test_a_configured_noise_model_is_sampled():
    model = NoiseModel()
    model.add_readout_error(ReadoutError([[0, 1], [1, 0]]), [1])
    device = AerSimulator(noise_model=model)
    backend = qgcore.get_backend("qiskit", device=device, shots=9, budget=0)
    assert qgcore.run(Circuit(3, [Gate("x", 0)], Counts(range(3))), backend=backend) == [{"110": 9}]
    with pytest.raises(qgcore.InputError, match="number of shots"):
        qgcore.run(
            Circuit(1, [], Probabilities(0)), backend=qgcore.get_backend("qiskit", device=device)
        )
    with pytest.raises(qgcore.InputError, match="as it is configured"):
        qgcore.get_backend("qiskit", device=device, shots=9, readout=0.1)


def test_a_device_with_its_own_gates_and_wiring_passes_the_conformance_kit(assert_conforms):
    line = [[qubit, qubit + 1] for qubit in range(6)]
    device = GenericBackendV2(7, coupling_map=line, noise_info=False, seed=0)
    assert_conforms("qiskit", device=device, shots=1000)


@pytest.mark.parametrize("shots", [None, 400])
def test_a_matrix_product_state_reaches_130_qubits(shots):
    """Ising couplings on a line, whose ⟨X⟩ is a product of cosines. Aer takes them to be huge."""
    n_qubits, angles = 130, np.array([[0.3], [0.6]])
    couplings = [Gate("rzz", (q, q + 1), Parameter("x")) for q in range(n_qubits - 1)]
    gates = [*(Gate("h", qubit) for qubit in range(n_qubits)), Repeat(couplings, 2)]
    circuit = Circuit(n_qubits, gates, Expectation.each_qubit("X", n_qubits), inputs=["x"])
    backend = qgcore.get_backend("qiskit:matrix_product_state", shots=shots, seed=0)
    expected = np.cos(2 * angles) ** np.array([1, *[2] * (n_qubits - 2), 1])
    found = qgcore.run(circuit, angles, backend=backend, narrow=False)
    np.testing.assert_allclose(found, expected, atol=4.5 / shots**0.5 if shots else 1e-9)


@pytest.mark.parametrize("kind", ["expectation", "probabilities", "state"])
def test_a_job_gives_what_the_register_of_rows_does(kind):
    circuit, inputs, weights, states = dense.random_problem(np.random.default_rng(0), 3, 11, kind)
    by_job, at_once = (
        qgcore.run(circuit, inputs, weights, states=states, backend=backend, reuse=False)
        for backend in (qgcore.get_backend("qiskit", device=AerSimulator()), "qiskit")
    )
    np.testing.assert_allclose(by_job, at_once, atol=1e-12)


def test_a_configured_simulator_passes_the_conformance_kit(assert_conforms):
    assert_conforms("qiskit", device=AerSimulator())


def test_a_wide_circuit_is_answered_by_a_job():
    n_qubits = batch.MAX_QUBITS + 1
    circuit = Circuit(n_qubits, [Gate("x", 1), Gate("h", 0)], Counts((1, n_qubits - 1, 0)))
    first, again = (
        qgcore.run(circuit, backend=qgcore.get_backend("qiskit", shots=99, seed=0), narrow=False)
        for _ in range(2)
    )
    assert first == again
    assert first[0].keys() == {"100", "101"}


@pytest.mark.parametrize("method", [*AerSimulator().available_methods(), "tensor_network"])
def test_every_method_works_or_says_what_to_use(method):
    circuit = Circuit(1, [Gate("ry", 0, 1.0)], Expectation("Z"))
    if method in aer.METHODS:
        assert qgcore.run(circuit, backend=f"qiskit:{method}").item() == pytest.approx(np.cos(1))
    else:
        with pytest.raises(qgcore.InputError, match=f"{method}.*statevector"):
            qgcore.get_backend(f"qiskit:{method}")


def test_a_configured_stabilizer_runs_clifford_gates_and_says_why_no_others():
    backend = qgcore.get_backend("qiskit", device=AerSimulator(method="stabilizer"), shots=5)
    assert qgcore.run(Circuit(2, [Gate("x", 0)], Counts((0, 1))), backend=backend) == [{"10": 5}]
    with pytest.raises(qgcore.RunError, match=r'invalid parameters .*"stabilizer"'):
        qgcore.run(Circuit(1, [Gate("ry", 0, 1.0)], Counts(0)), backend=backend)


def test_a_wide_gradient_survives_aers_fusion():
    rng = np.random.default_rng(0)
    circuit = dense.chain(17, ["cx", "rx", "rzz"], Expectation.each_qubit("Z", 17))
    values = rng.normal(size=(1, 17)), rng.normal(size=len(circuit.weights))
    found, expected = (
        np.hstack(
            [
                *map(
                    np.ravel,
                    qgcore.differentiate(circuit, *values, backend=b, narrow=False)[1](values[0]),
                )
            ]
        )
        for b in ("qiskit", "native")
    )
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_quench_may_carry_its_state_in_single_precision():
    places = [(0,), (1,), (2,), (0, 1), (1, 2)]
    rng, times = np.random.default_rng(0), [0.3, 0.6, 0.9]
    h = qgcore.PauliSum([(a * len(p), p, rng.uniform(-1, 1)) for p in places for a in "XYZ"])
    found = qgcore.correlations(h, times, backend="qiskit:statevector")
    np.testing.assert_allclose(found, qgcore.correlations(h, times), atol=2e-3)
