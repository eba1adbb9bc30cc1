"""Files that this release wrote, and that every later one must read alike."""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import qgcore
from qgcore import InputError, PauliSum
from qgcore.ir import Circuit, Expectation, Gate, Parameter, Prepare, Repeat
from qgcore.qgrnn import read_terms
from qgcore.spending import Job

SAMPLES = Path(__file__).with_name("samples")


def test_a_circuit():
    x, y, w = map(Parameter, "xyw")
    operations = [
        Prepare([2], [0.6, 0.8j]),
        Gate("ry", 0, x * y),
        Gate("ry", 1, 2 * y + 0.25),
        Repeat([Gate("cx", (0, 1)), Gate("rx", 0, w)], 2),
    ]
    observables = Expectation([PauliSum([("ZZ", (0, 1), 0.5), ("Y", (2,), -2.0)], 3), "IZI"])
    expected = Circuit(3, operations, observables, inputs=[x, y], weights=[w])
    assert qgcore.load_circuit(SAMPLES / "circuit.json") == expected


def test_a_file_of_terms():
    assert read_terms(SAMPLES / "terms.csv") == PauliSum.from_strings({"ZZ": 0.5, "XI": -2})


def test_a_model_with_its_own_circuit_and_structure():
    expected = json.loads((SAMPLES / "model-2-circuit.json").read_text())
    model = qgcore.load_model(SAMPLES / "model-2-circuit.safetensors")
    assert (model.recipe.circuit.inputs, model.recipe.structure) == (("x", "y"), "quantum")
    assert_allclose(model.predict(expected["tables"]).outputs, expected["outputs"], atol=1e-5)


def test_a_study_of_version_2(tmp_path):
    summary = qgcore.load_study(shutil.copytree(SAMPLES / "study-2", tmp_path / "study")).summary()
    scores = [arm["score"] for arm in summary["embedders"].values()]
    assert (summary["task"], summary["verdict"]) == ("regression", "not distinguishable")
    assert_allclose(scores, [2.425636, 2.344982], atol=1e-6)


def test_a_job_result_is_read_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    job, whole = Job("0f3c", "", "", 0, 0, 0), (SAMPLES / "job-result-1.json").read_bytes()
    job.keep_answers([])
    job.result_path.write_bytes(whole)
    assert job.answers() == [[{"01": 3, "10": 5}], [[0.25, -1.0]]]
    for length in range(0, len(whole), 7):
        job.result_path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is cut short"):
            job.answers()
