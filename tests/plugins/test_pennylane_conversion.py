import numpy as np
import pytest
import torch

import dense

pytest.importorskip("pennylane")

import pennylane as qml

import qgcore
from qgcore.ir import (
    Circuit,
    Expectation,
    Gate,
    Parameter,
    PauliSum,
    Prepare,
    Probabilities,
    parameters,
)
from qgcore_pennylane import from_pennylane, to_pennylane


def turned(w):
    qml.RX(w[0], 0)
    qml.RX(w[1], 0)
    return qml.expval(qml.Z(0))


NODE = qml.QNode(turned, qml.device("default.qubit", wires=1))


@pytest.mark.parametrize(
    "node",
    [
        qml.noise.insert(NODE, qml.RX, 0.5),
        qml.compile(qml.noise.insert(NODE, qml.RY, 0.5, position="end")),
        qml.transforms.split_non_commuting(qml.transforms.merge_rotations(NODE)),
    ],
)
def test_a_qnode_keeps_its_transforms(node):
    found = qgcore.run(from_pennylane(node, {"w": 2}), weights=[0.4, 0.2])
    assert found.item() == pytest.approx(node(np.array([0.4, 0.2])), abs=1e-12)


@qml.transform
def doubled(tape):
    return [tape], lambda results: 2 * results[0]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (doubled(NODE), "transform doubled"),
        (qml.gradients.param_shift(NODE), "transform"),
        (qml.noise.insert(NODE, qml.BitFlip, 0.1), "cannot be built"),
        (qml.QNode(turned, qml.device("default.mixed", wires=1, readout_prob=0.1)), "readout"),
    ],
)
def test_a_qnode_that_is_more_than_a_circuit_is_refused(node, message):
    with pytest.raises(qgcore.InputError, match=message):
        from_pennylane(node, {"w": 2})


def test_shots_are_not_dropped_in_silence():
    with pytest.warns(UserWarning, match=r"get_backend\(shots=100\)"):
        from_pennylane(qml.set_shots(NODE, 100), {"w": 2})


def assert_agrees(function, shape=4, wires=None, kind=np.asarray):
    node, rng = qml.QNode(function, qml.device("default.qubit", wires)), np.random.default_rng(0)
    converted = from_pennylane(node, {"w": shape})
    for weights in rng.uniform(-8, 8, (2, *np.atleast_1d(shape))):
        found = qgcore.run(converted, weights=weights.ravel())[0]
        np.testing.assert_allclose(found, np.ravel(node(kind(weights))), atol=1e-10)


def unitary(n_qubits):
    return np.linalg.qr(dense.random_states(np.random.default_rng(1), 2**n_qubits, n_qubits))[0]


class Renamed(qml.RY):
    pass


class RX(qml.operation.Operation):
    @staticmethod
    def compute_decomposition(angle, wires):
        return [qml.H(wires), qml.PhaseShift(angle**2, wires)]


class NotReallyRot(qml.Rot):
    @staticmethod
    def compute_matrix(*_):
        return unitary(1)


OWN_GATES = """U1 U2 U3 Rot CRot CRX CH CCZ CSWAP ECR ISWAP SISWAP PSWAP IsingXY CPhaseShift00
    CPhaseShift01 CPhaseShift10 SingleExcitation SingleExcitationPlus SingleExcitationMinus
    DoubleExcitation DoubleExcitationPlus DoubleExcitationMinus OrbitalRotation FermionicSWAP
    QubitCarry QubitSum SX"""
H = 0.7 * qml.X(0) @ qml.Y(1) + qml.Z(1) + 0.2 * qml.I(0)


def own_gate(name):
    kind = getattr(qml, name)
    return lambda w: kind(*w[: kind.num_params], wires=range(kind.num_wires)[::-1])


OPERATORS = {
    **{name: own_gate(name) for name in OWN_GATES.split()},
    "renamed": lambda w: Renamed(w[0], 0),
    "named RX": lambda w: RX(w[0], wires=0),
    "subclass": lambda w: NotReallyRot(1, 2, 3, wires=0),
    "phase": lambda w: qml.GlobalPhase(w[0]),
    "pauli": lambda w: qml.PauliRot(w[0] * w[1], "XIYZ", [3, 1, 0, 2]),
    "many Z": lambda w: qml.MultiRZ(w[0], range(3)),
    "many controls": lambda w: qml.MultiControlledX(range(4), [0, 1, 0]),
    "adjoint": lambda w: qml.adjoint(qml.U3(*w[:3], wires=0)),
    "whole power": lambda w: qml.pow(qml.Rot(*w[:3], wires=0), -3),
    "root": lambda w: qml.pow(qml.ISWAP([0, 1]), 0.3),
    "root of a rotation": lambda w: qml.pow(qml.RX(2 * w[0], 0), 0.3),
    "root of a phase": lambda w: qml.pow(qml.PhaseShift(w[0], 0), 0.3),
    "trained power": lambda w: qml.SWAP([0, 1]) ** w[0],
    "product": lambda w: qml.RX(w[0], 0) @ qml.CNOT([0, 1]) @ qml.s_prod(1j, qml.S(1)),
    "matrix": lambda w: qml.QubitUnitary(unitary(3), [2, 0, 1]),
    "controlled matrix": lambda w: qml.ControlledQubitUnitary(unitary(1), [2, 0, 1], [0, 1]),
    "diagonal": lambda w: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4) ** 2), [1, 0]),
    "special": lambda w: qml.SpecialUnitary(np.arange(15) / 7, [1, 0]),
    "block": lambda w: qml.BlockEncode(np.array([[0.1, 0.2], [0.3, 0.4]]), [0, 1]),
    "projector phase": lambda w: qml.PCPhase(w[0], 3, range(3)),
    "evolution": lambda w: qml.evolve(H, w[0]),
    "exponential": lambda w: qml.exp(qml.X(0) @ qml.Z(2), 0.5j * w[0]),
    "trained terms": lambda w: qml.exp(w[0] * qml.Z(0) + w[1] * qml.Z(0) @ qml.X(1), 1j),
    "trotter": lambda w: qml.TrotterProduct(H, w[0], n=2, order=2),
    "approximate": lambda w: qml.ApproxTimeEvolution(H, w[0], 2),
    "fourier": lambda w: qml.QFT(range(3)),
    "grover": lambda w: qml.GroverOperator(range(3)),
    "permutation": lambda w: qml.Permute([2, 0, 1], range(3)),
    "selection": lambda w: qml.Select([qml.X(1), qml.RY(w[0], 2)], control=[0]),
    "multiplexer": lambda w: qml.SelectPauliRot(w, [1, 0], 2, "Y"),
    "late state": lambda w: qml.StatePrep(unitary(2)[0], [1, 0]),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_is_what_it_does_and_keeps_its_phase_under_controls(name):
    def function(w):
        qml.StatePrep(dense.random_states(np.random.default_rng(0), 1, 6)[0], range(6))
        qml.Barrier(range(6))
        OPERATORS[name](w)
        qml.ctrl(OPERATORS[name](w), control=[5, 4], control_values=[0, 1])
        return qml.state()

    assert_agrees(function, wires=6)


@pytest.mark.parametrize(
    ("angle", "kind"),
    [
        (lambda w: w[0] * w[1] - 2 / (1 + w[2] ** 2) + 2 ** w[3] - abs(w[0]), np.asarray),
        (lambda w: np.arctan2(w[0], 2) * np.tanh(w)[1] + np.float64(2) * w[2], np.asarray),
        (lambda w: np.sin(w).sum() + w @ np.arange(4) + np.prod(w[:2]) + w.mean(), np.asarray),
        (lambda w: qml.math.arccos(w / qml.math.norm(w))[0] + qml.math.cos(w[1]), np.asarray),
        (lambda w: qml.numpy.sin(w[0]) + qml.numpy.exp(w / 8)[1], qml.numpy.array),
        (lambda w: torch.atan(w)[0] * torch.tensor(2.0) + torch.sigmoid(w[1]), torch.tensor),
        (lambda w: (torch.ones(4) - w / torch.arange(1, 5)).sum() + w[0].cos(), torch.tensor),
        (lambda w: torch.nn.functional.linear(w.sin(), torch.eye(4).double())[1], torch.tensor),
        (lambda w: w[0] + 1e-9 * w[1] ** 3, np.asarray),
    ],
)
def test_angles_are_traced_through_each_librarys_functions(angle, kind):
    def function(w):
        qml.RX(angle(w), 0)
        return qml.expval(qml.Y(0)), qml.expval(qml.Z(0))

    assert_agrees(function, kind=kind)


@pytest.mark.parametrize("device_wires", [None, [2, "a", 7, 0]])
@pytest.mark.parametrize(
    "measure",
    [
        qml.state,
        qml.probs,
        lambda: qml.probs(wires=[0, 7]),
        lambda: qml.probs(op=qml.X(7) @ qml.Y(0)),
        lambda: [qml.expval(qml.Z(7)), qml.expval(0.5 * qml.X(0) @ qml.Y(2) - qml.H(7) + 2)],
        lambda: qml.expval(qml.Hermitian(unitary(2) + unitary(2).conj().T, [7, 2])),
        lambda: qml.expval(qml.Projector([1, 0], [0, 7]) @ qml.X(2)),
    ],
)
def test_wires_and_measurements_read_as_in_pennylane(measure, device_wires):
    def function(w):
        qml.BasisState(np.array([1, 0]), [7, 0])
        qml.StronglyEntanglingLayers(w, [7, 0, 2])
        return measure()

    assert_agrees(function, (2, 3, 3), device_wires)


def test_a_tape_converts_with_its_state_and_measurement():
    tape = qml.tape.QuantumScript(
        [qml.StatePrep(np.array([0.6, 0.8]), 2), qml.RX(0.3, 0)], [qml.probs(wires=[2, 0])]
    )
    expected = Circuit(3, [Prepare(2, [0.6, 0.8]), Gate("rx", 0, 0.3)], Probabilities((2, 0)))
    assert from_pennylane(tape) == expected


def test_a_template_is_an_ansatz_for_qfe():
    def ansatz(weights):
        qml.BasicEntanglerLayers(weights, wires=["a", "b", "c"])

    assert qgcore.QFE(3, ansatz=from_pennylane(ansatz, {"weights": (2, 3)})).weights.shape == (6,)


def test_a_long_amplitude_embedding_stays_one_step():
    converted = from_pennylane(
        lambda inputs: qml.AmplitudeEmbedding(inputs, range(13), pad_with=0), n_inputs=5000
    )
    (step,) = converted.operations
    assert step.state[:5000] == tuple(map(Parameter, converted.inputs))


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


@pytest.mark.parametrize("kind", [np.asarray, torch.tensor])
def test_embeddings_rotations_and_sums_are_exported_and_come_back(kind):
    x, w = parameters("x", 2), Parameter("w")
    h = PauliSum([("XZ", (0, 2), 0.5), ("Y", 1, -2), ("", (), 0.3)])
    steps = [Prepare((2, 0), [x[0], 0.5, x[1] * w]), Gate("rxyz", (1, 2, 0), np.tanh(w) * x[1])]
    circuit = Circuit(3, steps, Expectation([h, "ZIY"]), inputs=x, weights=[w])
    rows, weights = np.array([[0.3, -1.2], [2, 0.4], [0, 1]]), np.array([0.6])
    expected = qgcore.run(circuit, rows, weights)
    node = qml.QNode(to_pennylane(circuit), qml.device("default.qubit"))
    np.testing.assert_allclose(np.array(node(kind(rows), kind(weights))).T, expected, atol=1e-10)
    back = from_pennylane(node, {"weights": 1}, n_inputs=2)
    np.testing.assert_allclose(qgcore.run(back, rows, weights), expected, atol=1e-10)
    np.testing.assert_allclose(qml.matrix(to_pennylane(h), range(3)), h.matrix())
    assert from_pennylane(to_pennylane(h)) == h


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda w: qml.RX(w[0] if w[0] < 1e6 else 0, 0), "branches"),
        (lambda w: qml.RX(np.clip(w[0], -100, 100), 0), "compares"),
        (lambda w: qml.RX(float(w[0]), 0), "float"),
        (lambda w: qml.RX(w.astype(int)[0], 0), "rounds"),
        (lambda w: qml.RX(1 if np.allclose(w[0], 1.0) else 2, 0), "close to 1"),
        (lambda w: qml.RX(w[0] * 1j, 0), "complex"),
        (lambda w: qml.RX(np.random.default_rng().normal(), 0), "random seed"),
        (lambda w: NotReallyRot(w[0], 2, 3, wires=0), "cannot be built"),
        (lambda w: qml.QubitUnitary(np.ones((2, 2)), 0), "not unitary"),
        (lambda w: qml.exp(qml.X(0), w[0]), "not unitary"),
        (lambda w: qml.Projector([0], 0), "not unitary"),
        (lambda w: qml.X(0) + qml.Z(0), "not unitary"),
        (lambda w: qml.BitFlip(0.1, 0), "cannot be built"),
        (lambda w: qml.cond(qml.measure(0), qml.X)(1), "cannot be built"),
        (lambda w: qml.RX(w, 0), "broadcast"),
        (lambda w: qml.var(qml.Z(0)), "cannot measure"),
        (lambda w: [qml.probs(0), qml.expval(qml.Z(1))], "cannot measure"),
        (lambda w: qml.density_matrix(0), "cannot measure"),
        (lambda w: qml.expval(w[0] * qml.Z(0)), "depends on"),
        (lambda theta: qml.RX(theta, 0), "weight_shapes"),
    ],
)
def test_what_the_ir_cannot_hold_is_refused(function, message):
    with pytest.raises(qgcore.InputError, match=message):
        from_pennylane(function, {"w": 2})


def test_a_device_that_adds_gates_or_noise_is_not_passed_over():
    device = qml.noise.insert(qml.device("default.mixed", wires=1), qml.BitFlip, 0.2)

    @qml.qnode(device)
    def flip():
        qml.X(0)
        return qml.expval(qml.Z(0))

    assert flip() == pytest.approx(-0.6)
    with pytest.raises(qgcore.InputError, match="device is transformed"):
        from_pennylane(flip)


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (lambda inputs, theta: None, r"as in weight_shapes = \{'theta': \(2, 4\)\}\. Or"),
        (lambda x, params: None, r"\{'params': \(2, 4\)\} and n_inputs = 4\. .* called 'inputs'"),
    ],
)
def test_a_qnode_without_shapes_is_advised_in_its_own_names(function, cure):
    with pytest.raises(qgcore.InputError, match=cure):
        qgcore.load_circuit(qml.QNode(function, qml.device("default.qubit", wires=4)))
