import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from qgcore import InputError, get_backend
from qgcore.qgrnn import reconstruct
from qgcore.qgrnn.features.reconstruction import embed


def test_every_iris_row():
    result = reconstruct("iris")
    np.testing.assert_allclose(result.recovered, load_iris().data, atol=1e-5)
    assert result.converged
    assert result.row_metrics()["mse"].max() < 1e-10
    # The paper's Table 2, first sample.
    np.testing.assert_allclose(result.targets[18].fields, [1.944, 3.75, 0.593, 0.417], atol=1e-3)
    assert (result.held_out, len(result.accuracies)) == (30, 5)
    assert all(0.8 < pair.original == pair.recovered for pair in result.accuracies.values())


def test_mnist_takes_every_digit(real_data):
    real_data("mnist-5k.csv.gz")
    result = reconstruct("mnist", rows=20)
    assert np.bincount(result.indices // 500).tolist() == [2] * 10
    assert result.recovered.shape == (20, 6)
    assert result.row_metrics()["mse"].max() < 1e-10


def test_metrics_are_on_the_scale_of_the_fields():
    values = np.array([[10.0, -1], [20, 3], [30, 0]])
    result = reconstruct(pd.DataFrame(values), backend=get_backend(shots=500, seed=0))
    true, learned = ((rows - [10, -1]) / [4, 0.8] for rows in (values, result.recovered))
    summary = result.summary()
    assert summary["mse"] == pytest.approx(np.mean((true - learned) ** 2))
    assert summary["mae"] == pytest.approx(np.mean(np.abs(true - learned)))
    assert 1e-4 < summary["max_error"] < 0.1
    cosine = true[1] @ learned[1] / np.linalg.norm(true[1]) / np.linalg.norm(learned[1])
    assert result.row_metrics()["cosine"][1] == pytest.approx(cosine)


def test_command_on_a_file_with_a_constant_column(qg, tmp_path):
    (path := tmp_path / "rows.csv").write_text("a;same;b\n1,5;7;-2e6\n0,25;7;3e6\n1;7;0\n")
    result = qg("reconstruct", path, "--out", tmp_path / "out", "--json").json
    expected = [[1.5, 7, -2e6], [0.25, 7, 3e6], [1, 7, 0]]
    assert (np.abs(np.subtract(result["recovered"], expected)) <= [1e-6, 0, 1]).all()
    assert (result["rows"], result["accuracies"]) == (3, {})
    stored = pd.read_csv(tmp_path / "out" / "recovered.csv", float_precision="round_trip")
    assert stored.to_numpy().tolist() == result["recovered"]
    assert json.loads((tmp_path / "out" / "result.json").read_text())["mse"] == result["mse"]
    assert (tmp_path / "out" / "hamiltonians.png").stat().st_size > 5000
    assert qg("reconstruct", path, "--out", tmp_path / "out").code == 2


def test_held_out_rows_do_not_shape_the_components():
    frame = pd.DataFrame(load_iris().data).assign(label=load_iris().target)
    before = embed(frame, label=None, pca=2, rows=None, seed=0)
    frame.loc[before.is_held_out, 0] = 100
    after, kept = embed(frame, label=None, pca=2, rows=None, seed=0), ~before.is_held_out
    np.testing.assert_array_equal(before.features.values[kept], after.features.values[kept])


def test_bad_tables():
    with pytest.raises(InputError, match="is text"):
        reconstruct(pd.DataFrame({"x": [1, 2], "kind": ["a", "b"]}))
    with pytest.raises(InputError, match="--pca"):
        reconstruct(pd.DataFrame(np.eye(21)))
    with pytest.raises(InputError, match="from 1 to 4"):
        reconstruct("iris", pca=5)


def test_on_a_twin_it_is_one_job_of_counts(qg):
    pytest.importorskip("qiskit_ibm_runtime")
    command = "reconstruct", "iris", "--rows", 3, "--backend", "fake_brisbane", "--json"
    cost, result = qg(*command, "--dry-run").json, qg(*command).json
    assert (cost["jobs"], cost["circuits"]) == (1, result["circuits"])
    assert result["converged"]
    assert result["rmse"] < 0.04


def test_torch_is_not_imported():
    code = "import sys, qgcore.qgrnn as q; q.round_trip(q.IsingGraph([1])); q.Hidden, q.reconstruct"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)
