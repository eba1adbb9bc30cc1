import json
from pathlib import Path

import pytest
import torch

import qgcore
from qgcore.data import read_table

QUICK = ["--epochs", 3, "--hidden", 4, "--folds", 2]


def write(tables, folder):
    folder.mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture
def data(toy_tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(toy_tables(), tmp_path / "toy")


@pytest.fixture
def model(toy_model, tmp_path):
    toy_model.save(path := tmp_path / "model.safetensors")
    return path


def test_train_gives_what_python_gives_and_saves_it(qg, data):
    printed = qg("train", data, *QUICK, "--seed", 3, "--out", "run", "--json").json
    expected = qgcore.train(data, epochs=3, hidden=4, folds=2, seed=3)
    assert expected.summary().items() <= printed.items()
    assert (printed["graphs"], printed["features"]) == (40, 3)
    assert Path(printed["curves"]).read_bytes().startswith(b"\x89PNG")
    assert [len(f["epochs"]) for f in json.loads(Path("run/result.json").read_text())["folds"]] == [
        3,
        3,
    ]
    predicted = qg("predict", printed["model"], data, "--json").json
    assert predicted["probabilities"] == expected.model.predict(data).probabilities.tolist()


def test_train_replaces_no_result_unless_forced(qg, data):
    for number in (1, 2):
        assert f"toy-{number}" in qg("train", data, *QUICK, "--protocol", "paper").out
    before = Path("runs/toy-1/model.safetensors").read_bytes()
    refused = qg("train", data, *QUICK, "--out", "runs/toy-1")
    assert (refused.code, "--force" in refused.err) == (2, True)
    assert Path("runs/toy-1/model.safetensors").read_bytes() == before
    assert qg("train", data, *QUICK, "--out", "runs/toy-1", "--force").code == 0
    assert Path("runs/toy-1/model.safetensors").read_bytes() != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--backend", "nativ"], "Did you mean 'native'"),
        (["--folds", 21], "too few for 21 folds"),
        (["--qubits", 50], "fewer qubits"),
        (["--splits", "missing.json"], "Cannot read missing.json"),
        (["--device", "gpu"], "Unknown device"),
        (["--device", f"cuda:{torch.cuda.device_count()}"], "--device cpu"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(qg, data, options, message):
    finished = qg("train", data, *options)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err
    assert list(Path().iterdir()) == [Path("toy")]


def test_predict_needs_no_labels_and_keeps_class_names(qg, model, toy_model, toy_tables, tmp_path):
    tables = toy_tables(n_graphs=6, seed=5)
    del tables["graphs"]
    unlabelled, out = write(tables, tmp_path / "new"), tmp_path / "out.csv"
    printed = qg("predict", model, unlabelled, "--out", out, "--json").json
    assert (printed["predictions"], printed["accuracy"]) == (["cold", "=hot"] * 3, None)
    assert list(read_table(out).text("prediction")) == printed["predictions"]
    assert "=hot" in qg("predict", model, unlabelled).out


def test_predict_counts_circuits_and_follows_its_seed(qg, model, data):
    def sampled(*options):
        return qg("predict", model, data, "--shots", 100, "--json", *options).json

    shared = sampled("--reuse")
    assert (shared["circuits"], shared["shots"], shared["reuse"]) == (27, 2700, "grid")
    assert shared == sampled("--reuse") != sampled("--reuse", "--seed", 1)
    assert sampled()["circuits"] == qgcore.load_graphs(data).n_nodes


def test_predict_refuses_other_features(qg, model, toy_tables, tmp_path):
    finished = qg("predict", model, write(toy_tables(n_features=4), tmp_path / "wide"))
    assert (finished.code, "remove 'f3'" in finished.err) == (2, True)


def test_predictions_never_replace_the_model(qg, data, model):
    before = model.read_bytes()
    assert qg("predict", model.parent, data, "--out", model, "--force").code == 2
    assert model.read_bytes() == before
