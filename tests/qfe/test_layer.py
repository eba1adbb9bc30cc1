import copy
import io

import pytest
import torch
from torch_geometric.nn import GCNConv, Sequential

from qgcore import QFE, InputError, get_backend
from qgcore.ir import Circuit, Gate, Parameter


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("measure", ["exp", "probs"])
@pytest.mark.parametrize(("n_qubits", "layers"), [(1, 2), (2, 4), (3, 1), (4, 2), (7, 3), (12, 2)])
def test_values_and_gradients_equal_pennylanes(n_qubits, layers, measure):
    qml = pytest.importorskip("pennylane")
    wires = range(n_qubits)

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def theirs(x, weights):
        qml.AngleEmbedding(x, wires, rotation="Y")
        qml.BasicEntanglerLayers(weights, wires)
        return qml.probs(wires) if measure == "probs" else [qml.expval(qml.Z(w)) for w in wires]

    layer = QFE(n_qubits, layers, measure).double()
    x = torch.randn(3, n_qubits, dtype=torch.float64, requires_grad=True)
    expected = theirs(x, layer.weights)
    expected = expected if measure == "probs" else torch.stack(expected, dim=1)
    cotangent = torch.randn_like(expected)
    found, wanted = (
        (values, *torch.autograd.grad(values, (x, layer.weights), cotangent))
        for values in (layer(x), expected)
    )
    torch.testing.assert_close(found, wanted, atol=1e-10, rtol=0)


def test_it_trains_inside_a_pyg_model():
    model = Sequential("x, edges", [(QFE(3), "x -> x"), (GCNConv(3, 1), "x, edges -> x")])
    x, edges = torch.rand(6, 3), torch.tensor([[0, 1, 2], [1, 0, 3]])
    model[1].requires_grad_(False)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
    losses = []
    for _ in range(30):
        optimiser.zero_grad()
        losses.append(model(x, edges).square().sum())
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] / 4


def test_state_dicts_deep_copies_and_saved_modules_give_the_same_embedding():
    layer, x = QFE(4, 3), torch.rand(5, 4)
    loaded, copied, file = QFE(4, 3), copy.deepcopy(layer), io.BytesIO()
    loaded.load_state_dict(layer.state_dict())
    torch.save(layer, file)
    file.seek(0)
    assert list(layer.state_dict()) == ["weights"]
    assert layer.weights.shape == (3, 4)
    assert copied.backend is layer.backend
    assert copied.weights is not layer.weights
    for twin in (loaded, copied, torch.load(file, weights_only=False)):
        assert torch.equal(twin(x), layer(x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_precision_follows_the_caller(dtype):
    layer, x = QFE(3).to("cpu", dtype), torch.rand(2, 5, 3).to(dtype)
    values = layer(x)
    values.sum().backward()
    assert (values.shape, values.dtype, layer.weights.grad.dtype) == ((2, 5, 3), dtype, dtype)
    torch.testing.assert_close(values, layer.double()(x.double()).to(dtype))


def test_a_circuit_is_an_ansatz_and_may_upload_the_angles_again():
    angle, weight = Parameter("angle"), Parameter("x0")
    ansatz = Circuit(
        1, [Gate("ry", 0, angle), Gate("ry", 0, weight)], inputs=[angle], weights=[weight]
    )
    layer, x = QFE(1, ansatz=ansatz), torch.rand(4, 1)
    torch.testing.assert_close(layer(x), torch.cos(2 * x + layer.weights))


def test_the_backend_can_be_swapped_for_a_sampled_one():
    layer, x = QFE(3), torch.rand(4, 3)
    results = []
    for backend in ("native", get_backend(shots=10**6, seed=0)):
        layer.backend = backend
        values = layer(x)
        results.append((values, *torch.autograd.grad(values.sum(), layer.weights)))
    torch.testing.assert_close(*results, atol=0.02, rtol=0)
    assert layer.backend.usage.circuits == 4 * (1 + 2 * 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QFE(4)(torch.zeros(2, 5)), r"takes 4 inputs.*\(2, 5\)"),
        (lambda: QFE(2)(torch.tensor([[0, float("nan")]])), "nan at index"),
        (lambda: QFE(40)(torch.zeros(1, 40)), "cannot be narrowed"),
        (lambda: QFE(0), "n_qubits must be"),
        (lambda: QFE(2, measure="prob"), "Did you mean 'probs'"),
        (lambda: QFE(2, ansatz=Circuit(3)), "needs 2 qubits"),
        (lambda: QFE(2, ansatz=QFE(2).circuit), "whole model"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
