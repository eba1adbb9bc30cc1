import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch_geometric import nn as pyg

import qgcore
from qgcore import InputError, load_model, make_recipe
from qgcore.ir import Ansatz, Circuit, Gate, parameters

SAMPLES = Path(__file__).parent / "samples"


class Ladder(Ansatz):
    def build(self, n_qubits, layers):
        weights = parameters("t", layers)
        gates = [Gate("crx", (q, q + 1), w) for w in weights for q in range(n_qubits - 1)]
        return Circuit(n_qubits, gates, weights=weights)


class RandomWaves(qgcore.Embedder):
    def __init__(self, in_features):
        super().__init__(in_features, out_features=7)
        self.register_buffer("frequencies", torch.randn(in_features, 7))

    def forward(self, x):
        return (x @ self.frequencies).cos()


def saved(graphs, folder, **settings):
    model = qgcore.fit(graphs, make_recipe(hidden=4, epochs=2, **settings))
    model.save(folder / "model.safetensors")
    return model


def assert_same_predictions(first, second, graphs):
    np.testing.assert_array_equal(*(m.predict(graphs).probabilities for m in (first, second)))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"protocol": "paper", "qubits": 2, "conv": "gat"},
        {"embedder": "mlp-2d", "conv": pyg.GATv2Conv, "layers": np.int64(1)},
        {"ansatz": Ladder()},
        {"ansatz": Ladder().build(3, 4)},
    ],
)
def test_a_saved_model_predicts_the_same(toy, tmp_path, settings):
    model = saved(toy, tmp_path, **settings)
    load_model(tmp_path).save(tmp_path / "again")
    loaded = load_model(tmp_path / "again")
    assert_same_predictions(model, loaded, toy)
    assert (loaded.class_names, loaded.history) == (("=hot", "cold"), model.history)


@pytest.mark.parametrize(
    "code", [{"embedder": RandomWaves}, {"conv": lambda i, o: pyg.ChebConv(i, o, K=2)}]
)
def test_custom_code_is_asked_for_and_never_stored(toy, tmp_path, code):
    model = saved(toy, tmp_path, **code)
    with pytest.raises(InputError, match="holds no code"):
        load_model(tmp_path)
    assert_same_predictions(model, load_model(tmp_path, **code), toy)


def test_a_version_1_file_still_predicts_the_same():
    expected = json.loads((SAMPLES / "model-1.json").read_text())
    prediction = load_model(SAMPLES / "model-1.safetensors").predict(expected["tables"])
    np.testing.assert_allclose(prediction.probabilities, expected["probabilities"], atol=1e-5)


def test_a_version_1_model_can_be_refitted_and_never_claims_a_held_out_score(tmp_path):
    model = load_model(SAMPLES / "model-1.safetensors")
    tables = json.loads((SAMPLES / "model-1.json").read_text())["tables"]
    graphs = model.read(tables)
    graphs = replace(graphs, labels=np.arange(len(graphs)) % 2, class_names=model.class_names)
    qgcore.refit(model, graphs, model.embed(graphs), epochs=1).save(tmp_path / "model")
    assert "perhaps not held out" in str(load_model(tmp_path / "model").predict(graphs))


def test_a_version_2_file_still_predicts_the_same():
    expected = json.loads((SAMPLES / "model-2.json").read_text())
    prediction = load_model(SAMPLES / "model-2.safetensors").predict(expected["tables"])
    np.testing.assert_allclose(prediction.values, expected["values"], atol=1e-5)
    assert prediction.trained_on.all()


def test_a_file_that_is_not_a_whole_model_is_refused(toy_model, tmp_path):
    toy_model.save(path := tmp_path / "model")
    whole, tensors = path.read_bytes(), load_file(path)
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["qgcore"])

    def refused(message):
        with pytest.raises(InputError, match=message):
            load_model(bad)

    bad = tmp_path / "bad"
    refused("no model at")
    for length in (0, 5, 200, len(whole) - 1):
        bad.write_bytes(whole[:length])
        refused("cut short")
    torch.save(tensors, bad)
    refused("not a qgcore model")
    save_file(tensors, bad)
    refused("not a qgcore model")
    save_file(tensors, bad, {"qgcore": json.dumps(header | {"version": 3})})
    refused("Upgrade qgcore")
    save_file(
        tensors,
        bad,
        {
            "qgcore": json.dumps(
                header | {"task": header["task"] | {"class_names": ["a", "b", "c"]}}
            )
        },
    )
    refused("damaged.*size mismatch")
