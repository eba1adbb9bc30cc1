"""Qiskit's and PennyLane's own templates as layers, against those SDKs' values and gradients."""

from functools import cache

import numpy as np
import pytest
import torch

pytest.importorskip("qiskit_aer")
pytest.importorskip("pennylane")
pytest.importorskip("cirq")

import pennylane as qml
from qiskit.circuit import Parameter, library
from qiskit.quantum_info import SparsePauliOp, Statevector

import qgcore
from qgcore_pennylane import from_pennylane
from qgcore_qiskit import from_qiskit

WIRES = range(4)
BITS = np.array([1, 1, 0, 0])
COST = SparsePauliOp(["ZZII", "IZIZ", "XIYI"], [0.5, -2, 0.7])

FEATURE_MAPS = {
    "z_feature_map": lambda: library.z_feature_map(4),
    "zz_feature_map": lambda: library.zz_feature_map(4),
    "pauli_feature_map": lambda: library.pauli_feature_map(4, 1, paulis=["Y", "XZ", "ZYX"]),
    "own data map": lambda: library.zz_feature_map(
        4, 1, data_map_func=lambda x: np.prod([np.sin(each) for each in x])
    ),
    "ZFeatureMap": lambda: library.ZFeatureMap(4),
    "ZZFeatureMap": lambda: library.ZZFeatureMap(4, 1),
    "PauliFeatureMap": lambda: library.PauliFeatureMap(4, 1, paulis=["X", "YZ"]),
}
N_LOCAL = {
    "n_local": lambda: library.n_local(4, ["u", "h"], ["crx", "rzx"], "sca", reps=1),
    "efficient_su2": lambda: library.efficient_su2(4, insert_barriers=True),
    "real_amplitudes": lambda: library.real_amplitudes(4),
    "pauli_two_design": lambda: library.pauli_two_design(4, seed=0),
    "excitation_preserving": lambda: library.excitation_preserving(4, "fsim", reps=1),
    "qaoa_ansatz": lambda: library.qaoa_ansatz(SparsePauliOp(["ZZII", "IZIZ"], [0.5, -2]), 2),
    "evolved_operator_ansatz": lambda: library.evolved_operator_ansatz(list(COST), 2),
    "hamiltonian_variational_ansatz": lambda: library.hamiltonian_variational_ansatz(COST, 2),
    "TwoLocal": lambda: library.TwoLocal(4, "ry", "cz", reps=1),
    "NLocal": lambda: library.NLocal(4, library.RXGate(Parameter("a")), library.CCXGate(), reps=1),
    "EfficientSU2": lambda: library.EfficientSU2(4, reps=1),
    "RealAmplitudes": lambda: library.RealAmplitudes(4, reps=1),
    "PauliTwoDesign": lambda: library.PauliTwoDesign(4, 1, seed=0),
    "ExcitationPreserving": lambda: library.ExcitationPreserving(4, reps=1),
    "QAOAAnsatz": lambda: library.QAOAAnsatz(SparsePauliOp(["ZZII", "IZIZ"])),
    "EvolvedOperatorAnsatz": lambda: library.EvolvedOperatorAnsatz([COST]),
}
EMBEDDINGS = {
    "AngleEmbedding": (4, lambda x: qml.AngleEmbedding(x, WIRES)),
    "IQPEmbedding": (4, lambda x: qml.IQPEmbedding(x, WIRES, n_repeats=2)),
    "AmplitudeEmbedding": (16, lambda x: qml.AmplitudeEmbedding(x, WIRES, normalize=True)),
    "padded": (11, lambda x: qml.AmplitudeEmbedding(x, WIRES, pad_with=0.3)),
    "normalised": (16, lambda x: qml.AmplitudeEmbedding(x / qml.math.norm(x), WIRES)),
}
LAYERS = {
    "QAOAEmbedding": ((2, 8), lambda x, w: qml.QAOAEmbedding(x[:3], w, WIRES)),
    "BasicEntanglerLayers": ((2, 4), lambda x, w: qml.BasicEntanglerLayers(w, WIRES)),
    "StronglyEntanglingLayers": ((2, 4, 3), lambda x, w: qml.StronglyEntanglingLayers(w, WIRES)),
    "RandomLayers": ((2, 5), lambda x, w: qml.RandomLayers(w, WIRES)),
    "SimplifiedTwoDesign": ((2, 3, 2), lambda x, w: qml.SimplifiedTwoDesign(x, w, WIRES)),
    "GateFabric": ((1, 1, 2), lambda x, w: qml.GateFabric(w, WIRES, BITS, include_pi=True)),
    "ParticleConservingU1": ((1, 3, 2), lambda x, w: qml.ParticleConservingU1(w, WIRES, BITS)),
    "ParticleConservingU2": ((1, 7), lambda x, w: qml.ParticleConservingU2(w, WIRES, BITS)),
}


def qiskit_template(name):
    """The circuit, and Qiskit's values for a row of inputs and the weights."""
    encoding = FEATURE_MAPS.get(name, FEATURE_MAPS["z_feature_map"])()
    ansatz = N_LOCAL.get(name, N_LOCAL["real_amplitudes"])()
    original, observables = encoding.compose(ansatz), [COST, SparsePauliOp("IXIZ")]

    def values(x, w):
        symbols = [*encoding.parameters, *ansatz.parameters]
        state = Statevector(original.assign_parameters(dict(zip(symbols, [*x, *w], strict=True))))
        return [state.expectation_value(each).real for each in observables]

    return from_qiskit(original, encoding.parameters, observables=observables), values


def pennylane_template(name):
    n_inputs, embed = EMBEDDINGS.get(name, EMBEDDINGS["AngleEmbedding"])
    shape, layer = LAYERS.get(name, LAYERS["BasicEntanglerLayers"])

    @qml.qnode(qml.device("default.qubit", wires=4))
    def node(inputs, weights):
        embed(inputs)
        layer(inputs, weights)
        return qml.expval(0.5 * qml.X(0) @ qml.Y(2) - qml.Z(3)), qml.expval(qml.Z(1))

    circuit = from_pennylane(node, {"weights": shape}, n_inputs=n_inputs)
    return circuit, lambda x, w: node(x, w.reshape(shape))


@cache
def problem(name):
    """A circuit, values for it, a direction, and the SDK's results with their slopes along it."""
    is_qiskits = name in FEATURE_MAPS or name in N_LOCAL
    circuit, values = (qiskit_template if is_qiskits else pennylane_template)(name)
    rng = np.random.default_rng(0)
    x, dx = rng.normal(size=(2, 2, len(circuit.inputs)))
    w, dw = rng.normal(size=(2, len(circuit.weights)))

    def at(t):
        return np.array([values(row, w + t * dw) for row in x + t * dx])

    h = 2e-5
    slopes = (8 * (at(h) - at(-h)) - (at(2 * h) - at(-2 * h))) / (12 * h)
    return circuit, x, w, dx, dw, at(0), slopes


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::scipy.sparse.SparseWarning")
@pytest.mark.parametrize("backend", ["native", "qiskit", "pennylane", "cirq"])
@pytest.mark.parametrize("template", [*FEATURE_MAPS, *N_LOCAL, *EMBEDDINGS, *LAYERS])
def test_a_template_is_a_layer_with_its_sdks_values_and_gradients(template, backend):
    circuit, x, w, dx, dw, expected, slopes = problem(template)
    layer = qgcore.QuantumLayer(circuit, backend=backend).double()
    layer.weights.data = torch.tensor(w)
    rows, cotangent = torch.tensor(x, requires_grad=True), np.array([[1, -2], [0.5, 3]])
    found = layer(rows)
    np.testing.assert_allclose(found.detach(), expected, atol=1e-10, rtol=0)
    found.backward(torch.tensor(cotangent))
    slope = np.vdot(rows.grad, dx) + np.vdot(layer.weights.grad, dw)
    assert slope == pytest.approx(np.vdot(cotangent, slopes), abs=1e-7)


@pytest.mark.parametrize(
    "template",
    [qml.BasisEmbedding, qml.DisplacementEmbedding, qml.SqueezingEmbedding],
)
def test_embeddings_of_bits_and_of_light_are_refused(template):
    with pytest.raises(qgcore.InputError):
        from_pennylane(lambda inputs: template(inputs, WIRES), n_inputs=4)


def test_layers_of_light_are_refused():
    weights = [np.ones(shape) for shape in qml.CVNeuralNetLayers.shape(1, 4)]
    with pytest.raises(qgcore.InputError, match="cannot be built"):
        from_pennylane(lambda: qml.CVNeuralNetLayers(*weights, wires=WIRES))
