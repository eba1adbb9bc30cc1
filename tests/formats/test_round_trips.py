"""Whatever is stored comes back the same."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qgcore
from qgcore import Experiment, InputError, IsingGraph, PauliSum, Snapshots
from qgcore.ir import GATES, Circuit, Gate, Parameter, Repeat, to_dict
from qgcore.qgrnn import read_ising_graph, read_terms, write_ising_graph, write_terms
from qgcore.spending import Job, read_jobs

TESTS = Path(__file__).parents[1]

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
finite = st.floats(allow_nan=False, allow_infinity=False)
seeds = st.integers(0, 2**32 - 1)
plain_data = st.dictionaries(st.text(), st.none() | finite | st.text() | st.lists(st.integers()))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("stored")


@settings(quick, max_examples=12)
@given(
    st.sampled_from(["qfe-exp", "qfe-probs", "mlp-d", "none"]),
    st.sampled_from(["gcn", "graphconv", "sage", "gat"]),
    st.lists(st.text('aé="\\,', min_size=1, max_size=2), min_size=2, max_size=3, unique=True),
    seeds,
)
def test_a_model(fresh, embedder, conv, classes, seed):
    mass = np.random.default_rng(seed).normal(size=12)
    nodes = {"graph": np.arange(12) // 2, "node": range(12), "mäss": mass, "kind": list("xyz") * 4}
    tables = {"nodes": nodes, "edges": {"source": [0, 2], "target": [1, 3]}}
    graphs = qgcore.load_graphs(tables, labels=(classes * 3)[:6])
    recipe = qgcore.make_recipe(embedder=embedder, conv=conv, hidden=4, epochs=1)
    model = qgcore.fit(graphs, recipe, seed=seed)
    model.save(path := fresh() / "model")
    loaded = qgcore.load_model(path)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert (loaded.class_names, loaded.encoding) == (tuple(sorted(classes)), graphs.encoding)
    np.testing.assert_array_equal(*(m.predict(tables).probabilities for m in (loaded, model)))


@quick
@given(st.integers(1, 4), st.integers(1, 5), seeds.map(np.int64))
def test_snapshots(fresh, n_nodes, count, seed):
    snapshots = qgcore.take_snapshots(IsingGraph.random(n_nodes, seed=seed), count, seed=seed)
    snapshots.save(path := fresh() / "snapshots")
    for ours, theirs in zip(Snapshots.load(path), snapshots, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-15)


@quick
@given(st.integers(1, 4), st.integers(1, 5), st.integers(1, 50), st.floats(1e-6, 10), seeds)
def test_counts(fresh, n_nodes, count, shots, max_time, seed):
    graph, backend = IsingGraph.random(n_nodes, seed=seed), qgcore.get_backend(shots=shots, seed=0)
    experiment = qgcore.run_experiment(graph, backend, count, max_time=max_time, steps=2, seed=seed)
    experiment.save(path := fresh() / "counts.csv")
    for source in path, pd.read_csv(path, float_precision="round_trip"):
        loaded = Experiment.load(source)
        pd.testing.assert_frame_equal(loaded.to_frame(), experiment.to_frame())
        assert (loaded.origin["design_seed"], loaded.origin["shots"]) == (seed, shots)


def test_counts_of_version_1_open_alone_joined_or_in_whole_settings():
    frame = pd.read_csv(path := TESTS / "formats/counts-1.csv")
    stored = Experiment.load(path)
    assert str(stored) == "3 settings of 2 nodes, 300 shots in all, 2 Trotter steps"
    assert stored.origin == {"device": "native", "shots": 100, "design_seed": 7, "data": str(path)}

    other = frame.assign(origin=frame["origin"].str.replace('seed": 7', 'seed": 8'))
    joined = Experiment.load(pd.concat([frame, other]))
    assert joined.shots.tolist() == [200] * 3
    assert joined.origin.keys() == {"device", "shots", "data"}
    assert Experiment.load(frame[frame["time"] < frame["time"].max()]).shots.tolist() == [100] * 2
    with pytest.raises(InputError, match="Upgrade"):
        Experiment.load(frame.assign(origin=frame["origin"].str.replace('n": 1', 'n": 2')))


@settings(quick, max_examples=100)
@given(
    st.lists(
        st.text("aAb01.-=#' ,", max_size=4) | st.integers(), min_size=1, max_size=4, unique=True
    ),
    st.data(),
)
def test_an_ising_graph(fresh, nodes, data):
    numbers = data.draw(arrays(float, (len(nodes) + 2, len(nodes)), elements=st.floats(-1e9, 1e9)))
    upper = np.triu(numbers[2:], 1)
    graph = IsingGraph(numbers[0], upper + upper.T, numbers[1], nodes)
    write_ising_graph(graph, path := fresh() / "graph.csv")
    loaded = read_ising_graph(path)
    for name in "fields", "couplings", "transverse":
        np.testing.assert_array_equal(getattr(loaded, name), getattr(graph, name))


@quick
@given(st.binary() | st.text())
def test_a_carrier_and_its_key(fresh, message):
    paths = (folder := fresh()) / "carrier", folder / "key"
    qgcore.hide(message).save(*paths)
    assert qgcore.reveal(*paths) == message


@quick
@given(st.text(), st.integers(0), finite, plain_data, st.none() | st.text())
def test_a_job_record(fresh, device, shots, seconds, contents, job_id):
    job = Job("0f3c", "call", device, 3, shots, seconds, contents=contents)
    expected = asdict(job) | {"id": job_id}
    with patch.dict(os.environ, XDG_STATE_HOME=str(fresh())):
        job.save(id=job_id)
        assert list(map(asdict, read_jobs())) == [expected]


@quick
@given(st.lists(st.lists(st.dictionaries(st.text("01"), st.integers(0)) | st.lists(finite))))
def test_a_job_result(fresh, answers):
    job = Job("0f3c", "call", "device", 3, 0, 0)
    with patch.dict(os.environ, XDG_STATE_HOME=str(fresh())):
        job.keep_answers(answers)
        assert job.answers() == answers


@quick
@given(
    st.dictionaries(
        st.text("IXYZ", min_size=3, max_size=3), st.floats(-1e6, 1e6).filter(bool), max_size=8
    )
)
def test_a_file_of_terms(fresh, values):
    strings = {f"{string}Z": value for string, value in values.items()} | {"XIIX": 1.0}
    write_terms(hamiltonian := PauliSum.from_strings(strings), path := fresh() / "terms.csv")
    assert read_terms(path) == hamiltonian


x, w = Parameter("x"), Parameter("w")
angles = st.floats(-10, 10).flatmap(lambda k: st.sampled_from([k, 2 * w + k, x * w + k]))
gates = st.builds(
    lambda name, qubits, angle: Gate(name, qubits[: GATES[name].n_qubits], angle),
    st.sampled_from(["rx", "p", "rzz", "crx"]),
    st.permutations(range(3)),
    angles,
)
repeats = st.builds(Repeat, st.lists(gates, min_size=1, max_size=3), st.integers(1, 4))


@quick
@given(st.lists(gates | repeats, max_size=5))
def test_a_circuit_as_json(fresh, operations):
    circuit = Circuit(3, operations, inputs=[x], weights=[w])
    (path := fresh() / "circuit.json").write_text(json.dumps(to_dict(circuit)))
    assert qgcore.load_circuit(path) == circuit
