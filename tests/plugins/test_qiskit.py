import numpy as np
import pytest

import dense

pytest.importorskip("qiskit_aer")

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, random_unitary
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import qgcore
from qgcore.ir import Circuit, Counts, Expectation, Gate, Prepare, Probabilities, State
from qgcore_qiskit import aer, batch, from_qiskit, to_qiskit


def handwritten():
    theta, circuit = ParameterVector("θ", 12), QuantumCircuit(3)
    for angle in theta:
        circuit.ry(2 * angle - 0.3, angle.index % 3)
        circuit.cx(angle.index % 3, (angle.index + 1) % 3)
    circuit.barrier()
    circuit.u(theta[0], theta[10] + theta[2] / 3, 0.2, 1)
    circuit.cu(*theta[:4], 2, 0)
    circuit.r(theta[4], theta[5], 0)
    circuit.rzx(theta[6], 2, 1)
    circuit.ecr(0, 2)
    circuit.id(0)
    circuit.delay(100, 1)
    circuit.unitary(random_unitary(4, seed=0), [2, 0])
    circuit.append(library.PauliEvolutionGate(SparsePauliOp("XYZ"), theta[7]), [0, 1, 2])
    return circuit


def many_controls():
    circuit = QuantumCircuit(6)
    circuit.mcx([0, 1, 2], 3)
    return circuit


@pytest.mark.parametrize(
    "build",
    [
        handwritten,
        many_controls,
        lambda: library.efficient_su2(3, reps=2, insert_barriers=True),
        lambda: library.excitation_preserving(3, mode="fsim", reps=1),
        lambda: library.qaoa_ansatz(SparsePauliOp(["ZZI", "IZZ"], [0.5, -2]), reps=2),
    ],
)
def test_a_converted_circuit_acts_on_any_state_as_it_does_in_qiskit(build):
    original, rng = build(), np.random.default_rng(0)
    weights = rng.normal(size=original.num_parameters)
    converted = from_qiskit(original)
    (state,) = dense.random_states(rng, 1, original.num_qubits)
    steps = [Prepare(range(original.num_qubits), state), *converted.operations]
    (found,) = qgcore.run(converted.replace(operations=steps, measurement=State()), None, weights)
    expected = Operator(original.assign_parameters(weights)).reverse_qargs().data @ state
    assert abs(np.vdot(expected, found)) == pytest.approx(1, abs=1e-10)


def test_an_exported_circuit_has_the_same_state_and_comes_back_with_its_gates():
    circuit, inputs, weights, _ = dense.random_problem(np.random.default_rng(0), 4, 1, "state", 150)
    circuit = circuit.replace(operations=circuit.gates(), measurement=Probabilities((2, 0, 3)))
    exported = to_qiskit(circuit)
    back = from_qiskit(exported, inputs=circuit.inputs)
    assert back.gate_counts == circuit.gate_counts
    np.testing.assert_allclose(*(qgcore.run(c, inputs, weights) for c in (back, circuit)))

    values = dict(zip(circuit.inputs + circuit.weights, [*inputs[0], *weights], strict=True))
    bound = exported.remove_final_measurements(inplace=False).assign_parameters(values)
    expected = dense.final_state(circuit, values, {}).ravel()
    np.testing.assert_allclose(Statevector(bound).reverse_qargs().data, expected, atol=1e-12)


def test_measured_outcomes_read_as_qiskits_do():
    original = QuantumCircuit(3)
    original.initialize([0, 1], 0)
    with original.for_loop(range(3)):
        original.x(1)
    original.measure_all()
    converted = from_qiskit(original)
    counted = converted.replace(measurement=Counts(converted.measurement.qubits))
    assert qgcore.run(counted, backend=qgcore.get_backend(shots=5)) == [{"011": 5}]


def test_a_library_circuit_is_an_ansatz_for_qfe():
    layer = qgcore.QFE(3, ansatz=from_qiskit(library.real_amplitudes(3, reps=2)))
    assert layer.weights.shape == (9,)


def test_what_the_ir_cannot_hold_is_refused():
    with pytest.raises(qgcore.InputError, match="not linear"):
        from_qiskit(library.zz_feature_map(2))
    curved = QuantumCircuit(1)
    curved.rx(Parameter("a").sin(), 0)
    with pytest.raises(qgcore.InputError, match="not linear"):
        from_qiskit(curved)
    with pytest.raises(qgcore.InputError, match="Unknown parameter 'b'"):
        from_qiskit(curved, inputs=["b"])

    measured = QuantumCircuit(2, 1)
    measured.measure(0, 0)
    conditional = measured.copy()
    measured.x(0)
    with pytest.raises(qgcore.InputError, match="part-way"):
        from_qiskit(measured)
    with conditional.if_test((0, 1)):
        conditional.x(1)
    with pytest.raises(qgcore.InputError, match="condition"):
        from_qiskit(conditional)
    with pytest.raises(qgcore.InputError, match="run-time states"):
        to_qiskit(Circuit(1, [Prepare(0)]))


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


def test_a_matrix_product_state_reaches_sixty_qubits():
    chain = [Gate("h", 0), *(Gate("cx", (qubit, qubit + 1)) for qubit in range(59))]
    circuit = Circuit(60, chain, Expectation(["X" * 60, "Z" + "I" * 58 + "Z", "Z" + "I" * 59]))
    found = qgcore.run(circuit, backend="qiskit:matrix_product_state")
    np.testing.assert_allclose(found, [[1, 1, 0]], atol=1e-9)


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


def test_a_wide_circuit_is_sampled_by_a_job():
    n_qubits = batch.MAX_QUBITS + 1
    circuit = Circuit(n_qubits, [Gate("x", 1), Gate("h", 0)], Counts((1, n_qubits - 1, 0)))
    first, again = (
        qgcore.run(circuit, backend=qgcore.get_backend("qiskit", shots=99, seed=0))
        for _ in range(2)
    )
    assert first == again
    assert first[0].keys() == {"100", "101"}


@pytest.mark.parametrize("method", [*AerSimulator().available_methods(), "tensor_network"])
def test_every_method_works_or_says_what_to_use(method):
    circuit = Circuit(1, [Gate("ry", 0, 1.0)], Expectation("Z"))
    if method == "automatic" or method in aer.METHODS:
        assert qgcore.run(circuit, backend=f"qiskit:{method}").item() == pytest.approx(np.cos(1))
    else:
        with pytest.raises(qgcore.InputError, match=f"{method} method .*qiskit:statevector"):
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
        np.hstack([*map(np.ravel, qgcore.differentiate(circuit, *values, backend=b)[1](values[0]))])
        for b in ("qiskit", "native")
    )
    np.testing.assert_allclose(found, expected, atol=1e-10)
