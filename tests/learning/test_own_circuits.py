import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import qgcore
from qgcore import InputError, PauliSum, ir, make_recipe
from qgcore.ir import Circuit, Expectation, Gate, Prepare, Probabilities
from toy_graphs import make_tables

TOY = qgcore.load_graphs(make_tables())
X, W = ir.parameters("x", 3), ir.parameters("w", 2)
GATES = [Gate("ry", 0, X[0] * X[1] + W[0]), Gate("rx", 1, X[2] + W[1]), Gate("cx", (0, 1))]
OWN = Circuit(2, GATES, inputs=X, weights=W)
ENERGY = PauliSum([("ZZ", (0, 1), 0.003), ("X", (0,), 0.004), ("", (), 7)], 2)
AMPLITUDES = Circuit(2, [Prepare((0, 1), X), Gate("ry", 0, W[0])], inputs=X, weights=W[:1])


def fitted(circuit, **settings):
    return qgcore.fit(TOY, make_recipe(circuit=circuit, epochs=1, hidden=4, **settings))


@pytest.mark.parametrize(
    ("circuit", "settings", "measurement"),
    [
        (OWN, {}, Probabilities((0, 1))),
        (AMPLITUDES, {"embedder": "qfe-exp"}, Expectation(["ZI", "IZ"])),
        (OWN.replace(measurement=ir.Counts(1)), {}, Probabilities(1)),
        (OWN.replace(measurement=Probabilities(1)), {"embedder": "qfe-exp"}, Expectation("IZ")),
        (OWN.replace(measurement=Expectation(ENERGY)), {}, Expectation(ENERGY)),
        (OWN.replace(measurement=Expectation("IZ")), {"embedder": "qfe-frozen"}, Expectation("IZ")),
    ],
)
def test_a_circuit_with_inputs_runs_as_it_is_and_is_saved(circuit, settings, measurement, tmp_path):
    model = fitted(circuit, **settings)
    assert model.circuits[0].circuit == circuit.replace(measurement=measurement)
    model.save(tmp_path / "model")
    loaded = qgcore.load_model(tmp_path / "model")
    assert loaded.recipe == model.recipe
    np.testing.assert_array_equal(loaded.embed(TOY), model.embed(TOY))


def test_a_circuit_without_inputs_is_qfes_ansatz():
    own = fitted("brickwork", qubits=3, circuit_layers=1).circuits[0]
    assert own.circuit == qgcore.QFE(3, 1, "probs", ansatz="brickwork").circuit


def test_an_observables_offset_and_units_do_not_reach_the_network():
    embedder = fitted(OWN.replace(measurement=Expectation(ENERGY))).embedder.double()
    values = embedder.layer.weights.new_tensor([[7.0], [7.005]])
    np.testing.assert_allclose(embedder.rescale(values), [[0], [1]], atol=1e-9)


@pytest.mark.parametrize(
    ("circuit", "settings", "message"),
    [
        (OWN, {"ansatz": "entangler"}, "place of the ansatz"),
        (OWN, {"qubits": 3}, "2 qubits, not 3"),
        (OWN, {"circuit_layers": 2}, "depth .* is fixed"),
        (OWN, {"embedder": "mlp-d"}, "would not run your circuit"),
        (OWN, {"embedder": "fourier"}, "multiples of the inputs"),
        (OWN.replace(measurement=Expectation("ZZ")), {"embedder": "qfe-probs"}, "observables of"),
        (OWN.replace(measurement=ir.State()), {}, "measures a State"),
    ],
)
def test_conflicts_are_errors(circuit, settings, message):
    with pytest.raises(InputError, match=message):
        fitted(circuit, **settings)


def test_loading_a_model_never_imports_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()")
    fitted(OWN).save("model")
    with safe_open("model", "pt") as file:
        header = json.loads(file.metadata()["qgcore"])
    header["recipe"]["circuit"] = "mine:circuit"
    save_file(load_file("model"), "edited", {"qgcore": json.dumps(header)})
    with pytest.raises(InputError, match="damaged"):
        qgcore.load_model("edited")
    assert not (tmp_path / "ran").exists()
