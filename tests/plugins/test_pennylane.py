import re

import numpy as np
import pytest

import dense

qml = pytest.importorskip("pennylane")

import qgcore  # noqa: E402
from qgcore.ir import (  # noqa: E402
    GATES,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Parameter,
    Prepare,
    Probabilities,
    State,
)
from qgcore_pennylane import from_pennylane, fusion, gradients, to_pennylane  # noqa: E402
from qgcore_pennylane.devices import LOCAL_FAMILIES  # noqa: E402

LOCAL_DEVICES = [n for n in qml.plugin_devices if n.startswith((*LOCAL_FAMILIES, "null."))]


def templates(inputs, layers, extra):
    qml.AngleEmbedding(np.pi * inputs, wires=range(3), rotation="Y")
    qml.StronglyEntanglingLayers(layers, wires=range(3))
    qml.Barrier(range(3))
    qml.U3(extra[0], 2 * extra[1] - 0.3, inputs[0], wires=1)
    qml.CRot(*extra, wires=[2, 0])
    qml.adjoint(qml.SingleExcitation(extra[1], wires=[0, 1]))
    qml.ctrl(qml.RY(extra[2], 0), control=[1, 2], control_values=[0, 1])
    qml.ctrl(qml.RX(extra[0], 1), control=[0, 2])
    qml.PauliRot(extra[0] + extra[2], "XYZ", wires=range(3))
    qml.QubitUnitary(dense.matrix("h") @ dense.matrix("t"), wires=2)
    qml.QFT(range(3))
    return qml.expval(qml.X(0) @ qml.Y(2)), qml.expval(qml.Z(1))


def test_a_converted_qnode_gives_what_it_gives_in_pennylane():
    node, rng = qml.QNode(templates, qml.device("default.qubit", wires=4)), np.random.default_rng(0)
    converted = from_pennylane(node, {"layers": (2, 3, 3), "extra": 3}, n_inputs=3)
    assert converted.measurement == Expectation(["XIYI", "IZII"])
    inputs, weights = rng.normal(size=3), 3 * rng.normal(size=21)
    expected = node(inputs, weights[:18].reshape(2, 3, 3), weights[18:])
    np.testing.assert_allclose(qgcore.run(converted, [inputs], weights)[0], expected, atol=1e-10)


def test_a_template_is_an_ansatz_for_qfe():
    def ansatz(weights):
        qml.BasicEntanglerLayers(weights, wires=["a", "b", "c"])

    converted, built_in = from_pennylane(ansatz, {"weights": (2, 3)}), qgcore.QFE(3).ansatz
    assert qgcore.QFE(3, ansatz=converted).weights.shape == (6,)
    weights = np.arange(6.0)
    found, expected = (
        qgcore.run(circuit.replace(measurement=State()), weights=weights)
        for circuit in (converted, built_in)
    )
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_tape_converts_with_its_state_and_measurement():
    tape = qml.tape.QuantumScript(
        [qml.StatePrep(np.array([0.6, 0.8]), 2), qml.RX(0.3, 0)], [qml.probs(wires=[2, 0])]
    )
    expected = Circuit(3, [Prepare(2, [0.6, 0.8]), Gate("rx", 0, 0.3)], Probabilities((2, 0)))
    assert from_pennylane(tape) == expected


@pytest.mark.parametrize("kind", ["state", "probabilities", "expectation"])
def test_an_exported_function_broadcasts_and_comes_back_equivalent(kind):
    circuit, inputs, weights, _ = dense.random_problem(np.random.default_rng(0), 4, 3, kind, 80)
    circuit = circuit.replace(operations=[Prepare((3, 1), [0, 0.6, 0.8j, 0]), *circuit.gates()])
    expected = dense.simulate(circuit, inputs, weights)
    node = qml.QNode(to_pennylane(circuit), qml.device("default.qubit", wires=4))
    found = np.array(node(inputs, weights))
    np.testing.assert_allclose(found.T if kind == "expectation" else found, expected, atol=1e-12)
    back = from_pennylane(node, {"weights": 2}, n_inputs=3)
    np.testing.assert_allclose(qgcore.run(back, inputs, weights), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda w: qml.RX(w[0] * w[1], 0), "not linear"),
        (lambda w: qml.RX(abs(w[0]), 0), "not linear"),
        (lambda w: qml.AmplitudeEmbedding(w, 0, normalize=True), "gates change"),
        (lambda w: qml.BitFlip(0.1, 0), "cannot be built"),
        (lambda w: qml.cond(qml.measure(0), qml.X)(1), "cannot be built"),
        (lambda w: qml.RX(w, 0), "broadcast"),
        (lambda theta: qml.RX(theta, 0), "weight_shapes"),
    ],
)
def test_what_the_ir_cannot_hold_is_refused(function, message):
    with pytest.raises(qgcore.InputError, match=message):
        from_pennylane(function, {"w": 2})


@pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit"])
def test_the_devices_own_gradient_runs_no_shifted_circuits(device):
    rng, backend = np.random.default_rng(4), qgcore.get_backend(f"pennylane:{device}")
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 3, "expectation", 80)
    values, pullback = qgcore.differentiate(
        circuit, inputs, weights, states=states, backend=backend, gradient="backend"
    )
    dense.assert_matches(rng, problem, values, pullback, atol=1e-9)
    assert backend.usage.circuits == 3


def test_a_large_graph_is_rebuilt_in_slices(monkeypatch):
    rng = np.random.default_rng(2)
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 5, "probabilities")
    monkeypatch.setattr(gradients, "GRAPH_BYTES", 2 * 32 * (circuit.n_gates + 1) << 3)
    evaluation = qgcore.differentiate(circuit, inputs, weights, states=states, backend="pennylane")
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


@pytest.mark.parametrize("kind", ["default.qubit", "lightning.qubit"])
@pytest.mark.parametrize("wires", [None, ["b", 0, "a", 7]])
@pytest.mark.parametrize("measurement", ["state", "expectation"])
def test_a_configured_device_may_have_any_wires(kind, wires, measurement):
    rng = np.random.default_rng(1)
    backend = qgcore.get_backend("pennylane", device=qml.device(kind, wires=wires))
    circuit, inputs, weights, states = problem = dense.random_problem(rng, 3, 2, measurement, 6)
    evaluation = qgcore.differentiate(circuit, inputs, weights, states=states, backend=backend)
    dense.assert_matches(rng, problem, *evaluation, atol=1e-9)


def test_a_configured_device_keeps_its_noise_and_width():
    device = qml.noise.insert(qml.device("default.mixed", wires=2), qml.BitFlip, 1.0, "end")
    backend = qgcore.get_backend("pennylane", device=device, shots=4)
    circuit = Circuit(2, [Gate("x", 0)], Counts((0, 1)))
    assert qgcore.run(circuit, backend=backend) == [{"01": 4}]
    assert backend.capabilities.noisy
    with pytest.raises(qgcore.InputError, match="has 2"):
        qgcore.run(circuit.replace(n_qubits=3), backend=backend)


def test_a_single_precision_device_is_refused():
    device = qml.device("lightning.qubit", wires=1, c_dtype=np.complex64)
    with pytest.raises(qgcore.InputError, match="single precision"):
        qgcore.get_backend("pennylane", device=device)


def test_a_transformed_device_is_differentiated_with_its_transform():
    device = qml.noise.insert(qml.device("lightning.qubit", wires=1), qml.RX, 0.3, "end")
    circuit = Circuit(1, [Gate("rx", 0, Parameter("w"))], Expectation("Z"), weights=["w"])
    backend = qgcore.get_backend("pennylane", device=device)
    values, pullback = qgcore.differentiate(circuit, weights=[0.5], backend=backend)
    assert values.item() == pytest.approx(np.cos(0.8))
    assert pullback([[1]]).weights.item() == pytest.approx(-np.sin(0.8))


@pytest.mark.parametrize("name", LOCAL_DEVICES)
@pytest.mark.parametrize("shots", [None, 4000])
def test_every_device_is_right_or_says_what_to_do(name, shots):
    circuit = Circuit(1, [Gate("ry", 0, 2.0)], Expectation("Z"))
    try:
        backend = qgcore.get_backend(f"pennylane:{name}", shots=shots, seed=0)
        outcome = qgcore.run(circuit, backend=backend).item()
    except qgcore.InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert name not in ("default.qubit", "default.mixed", "lightning.qubit", "reference.qubit")
        assert re.search(f"{name}.*(Use 'pennylane'|Install what it needs)", outcome)
    else:
        assert outcome == pytest.approx(np.cos(2), abs=0.06)


@pytest.mark.parametrize("kind", ["expectation", "probabilities", "state"])
@pytest.mark.parametrize("wires", [None, ["b", 0, "a", 7]])
def test_a_tail_of_weights_applied_as_one_matrix_keeps_values_and_gradients(kind, wires):
    rng = np.random.default_rng(0)
    measurement = {
        "expectation": Expectation(["ZIZ", "IZI"]),
        "probabilities": Probabilities((2, 0)),
        "state": State(),
    }[kind]
    circuit = dense.chain(3, ["rx", "cry", "cx", "rzz", "p"], measurement)
    inputs, weights = rng.normal(size=(40, 3)), rng.normal(size=len(circuit.weights))
    assert fusion.split_shared_tail(circuit, len(inputs))
    backend = qgcore.get_backend("pennylane", device=qml.device("default.qubit", wires=wires))
    evaluation = qgcore.differentiate(circuit, inputs, weights, backend=backend, reuse=False)
    dense.assert_matches(rng, (circuit, inputs, weights, {}), *evaluation, atol=1e-9)


def test_an_impossible_outcome_leaves_a_mixed_states_gradient_finite():
    gates = [Gate("h", 0), Gate("p", 0, Parameter("x")), Gate("h", 0)]
    circuit = Circuit(2, gates, Probabilities((0, 1)), inputs=["x"])
    _, pullback = qgcore.differentiate(
        circuit, [[0.4], [1.0]], backend="pennylane:default.mixed", gradient="backend"
    )
    slopes = pullback(np.tile([1, 0, 0, 1], (2, 1))).inputs
    np.testing.assert_allclose(slopes, -np.sin([[0.4], [1.0]]) / 2, atol=1e-12)


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
def test_every_rotation_by_a_weight_stays_in_double_precision(device):
    names = [name for name, kind in GATES.items() if kind.takes_angle]
    rng, circuit = np.random.default_rng(0), dense.chain(2, names * 2, Probabilities((1, 0)))
    inputs, weights = rng.normal(size=(1, 2)), rng.normal(size=len(circuit.weights))
    evaluation = qgcore.differentiate(
        circuit, inputs, weights, backend=f"pennylane:{device}", gradient="backend"
    )
    dense.assert_matches(rng, (circuit, inputs, weights, {}), *evaluation, atol=1e-10)
