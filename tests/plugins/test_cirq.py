import numpy as np
import pytest

import dense

cirq = pytest.importorskip("cirq")
sympy = pytest.importorskip("sympy")

import qgcore  # noqa: E402
from qgcore.ir import Circuit, Counts, Gate, Prepare, Probabilities, State  # noqa: E402
from qgcore_cirq import batch, from_cirq, to_cirq  # noqa: E402


def test_a_converted_circuit_acts_on_any_state_as_it_does_in_cirq():
    (a, b, c), w = cirq.GridQubit.rect(1, 3), sympy.symbols("w:12")
    block = cirq.FrozenCircuit(cirq.ry(w[0] * 2 - 0.1)(a), cirq.CZ(a, b) ** w[10])
    original = cirq.Circuit(
        cirq.CircuitOperation(block, repetitions=3),
        cirq.X(c) ** (w[1] + w[2] / 2),
        cirq.H(b) ** w[3],
        cirq.ISWAP(c, a) ** w[4],
        cirq.FSimGate(w[5], w[6])(a, b),
        cirq.PhasedXZGate(x_exponent=w[7], z_exponent=0.3, axis_phase_exponent=w[8])(c),
        cirq.CNOT(b, c) ** w[9],
        cirq.rx(w[11])(a).controlled_by(c),
        cirq.ry(0.4)(a).controlled_by(b, control_values=[0]),
        cirq.rz(0.7)(b).controlled_by(a, c),
        cirq.MatrixGate(cirq.testing.random_unitary(4, random_state=0))(c, a),
        cirq.CCZ(a, b, c),
        cirq.SWAP(a, c) ** 0.5,
        (cirq.X(a) * cirq.Y(b)) ** 0.3,
        cirq.S(a).with_tags("tagged"),
        cirq.global_phase_operation(1j),
        cirq.wait(a, nanos=5),
    )
    rng = np.random.default_rng(0)
    converted, weights = from_cirq(original), rng.normal(size=12)
    (state,) = dense.random_states(rng, 1, 3)
    steps = [Prepare(range(3), state), *converted.operations]
    (found,) = qgcore.run(converted.replace(operations=steps, measurement=State()), None, weights)
    unitary = cirq.unitary(cirq.resolve_parameters(original, dict(zip(w, weights, strict=True))))
    assert abs(np.vdot(unitary @ state, found)) == pytest.approx(1, abs=1e-10)


def test_an_exported_circuit_has_the_same_state_and_comes_back_equivalent():
    circuit, inputs, weights, _ = dense.random_problem(np.random.default_rng(0), 4, 1, "state", 150)
    circuit = circuit.replace(n_qubits=5, operations=circuit.gates())
    values = dict(zip(circuit.inputs + circuit.weights, [*inputs[0], *weights], strict=True))
    found = to_cirq(circuit).final_state_vector(param_resolver=values)
    np.testing.assert_allclose(found, dense.final_state(circuit, values, {}).ravel(), atol=1e-12)

    steps = [Prepare(4, [0.6, 0.8j]), *circuit.operations]
    circuit = circuit.replace(operations=steps, measurement=Probabilities((2, 4, 0)))
    back = from_cirq(to_cirq(circuit), inputs=circuit.inputs)
    expected = dense.simulate(circuit, inputs, weights)
    np.testing.assert_allclose(qgcore.run(back, inputs, weights), expected, atol=1e-12)


def test_qubits_can_be_ordered_and_measurements_inverted():
    a, b, c = cirq.NamedQubit.range(3, prefix="q")
    original = cirq.Circuit(cirq.X(a), cirq.measure(b, a, invert_mask=(True,)))
    expected = Circuit(3, [Gate("x", 2), Gate("x", 0)], Probabilities((0, 2)))
    assert from_cirq(original, qubits=[b, c, a]) == expected
    with pytest.raises(qgcore.InputError, match="not among"):
        from_cirq(original, qubits=[b])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (cirq.rx(sympy.Symbol("a") * sympy.Symbol("b")), "not linear"),
        (cirq.depolarize(0.1), "cannot be built"),
        (cirq.ResetChannel(), "cannot be built"),
        (cirq.MeasurementGate(1, "m"), "follows a measurement"),
    ],
)
def test_what_the_ir_cannot_hold_is_refused(step, message):
    qubit = cirq.LineQubit(0)
    with pytest.raises(qgcore.InputError, match=message):
        from_cirq(cirq.Circuit(step(qubit), cirq.X(qubit)))


def test_rows_in_several_slices_keep_their_order(monkeypatch):
    monkeypatch.setattr(batch.StateVectorBackend, "chunk_amplitudes", 16)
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
