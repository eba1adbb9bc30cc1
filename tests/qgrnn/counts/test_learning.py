import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest

from plain_backends import CountsOnly
from qgcore import InputError, get_backend
from qgcore.qgrnn import (
    Experiment,
    IsingGraph,
    learn_from_counts,
    run_experiment,
    write_ising_graph,
)
from qgcore.qgrnn.counts.goodness import FALSE_ALARM_RATE, judge
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.whole_search import WholeSearch

LINE = IsingGraph(
    [1.9, -2.5, 0.6, 4.1], np.diag([0.8, -1.2, 0.5], 1) + np.diag([0.8, -1.2, 0.5], -1)
)
TRIANGLE = IsingGraph.random(3, density=1, seed=1)


def assert_learned(lab, fit, graph):
    assert fit.converged, fit.message
    assert (np.abs(lab.errors(fit, graph)) <= 4 * lab.standard_errors(fit)).all()


def test_errors_are_calibrated(lab):
    scores, errors = [], []
    for _ in range(25):
        graph = IsingGraph.random(4, seed=lab.rng)
        fit = learn_from_counts(lab.counts(graph))
        assert_learned(lab, fit, graph)
        assert set(fit.edges) <= set(graph.edges)
        errors += [*lab.errors(fit, graph)]
        scores += [*(lab.errors(fit, graph) / lab.standard_errors(fit))]
    assert np.std(scores) == pytest.approx(1, abs=0.15)
    assert np.std(errors) < 0.015


def test_error_falls_with_the_root_of_the_shots(lab):
    times = np.linspace(0.01, 0.5, 60)
    few, many = (learn_from_counts(lab.counts(LINE, times, shots)) for shots in (400, 4_000_000))
    assert_learned(lab, many, LINE)
    assert few.field_errors.mean() / many.field_errors.mean() == pytest.approx(100, rel=0.2)


def test_noise_and_transverse_fields_are_learned(lab):
    graph = IsingGraph(LINE.fields, LINE.couplings, [0.6, 1, -1.4, 2])
    counts = lab.counts(graph, shots=5000, noise=(0.15, 0.01, 0.06))
    fit = learn_from_counts(counts, transverse=True)
    assert_learned(lab, fit, graph)
    assert fit.edges == LINE.edges
    assert (np.abs(fit.transverse - graph.transverse) < 4 * fit.transverse_errors).all()
    assert fit.depolarising == pytest.approx(0.15, abs=0.02)
    np.testing.assert_allclose(fit.flip_rates, [[0.01, 0.06]] * 4, atol=0.01)
    assert learn_from_counts(counts).status == "unexplained"


@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_with_transverse_fields_any_unit_of_time_will_do(lab, unit):
    counts = lab.counts(TRIANGLE)
    fit = learn_from_counts(counts.assign(time=counts.time * unit), transverse=True)
    assert fit.converged
    assert (np.abs(fit.fields - TRIANGLE.fields / unit) < 4 * fit.field_errors).all()


def test_past_the_limits(lab):
    with pytest.raises(InputError, match="Rescale the times"):
        learn_from_counts(lab.counts(TRIANGLE, [500]))
    with pytest.raises(InputError, match="past the limit"):
        run_experiment(IsingGraph.random(17), get_backend(shots=1), 30_000)


@pytest.mark.parametrize(
    ("times", "shots"),
    [([0.5] * 60, 1000), (np.linspace(0.05, 2, 40), 1000), (np.linspace(0, 0.5, 1500), 1)],
    ids=["one time", "long times", "single shots"],
)
def test_other_designs(lab, times, shots):
    assert_learned(lab, learn_from_counts(lab.counts(TRIANGLE, times, shots)), TRIANGLE)


def test_sparse_counts_raise_no_false_alarms(lab):
    """Most of the 64 outcomes are never seen in 20 shots, where a plain χ² test fails."""
    graph = IsingGraph.random(6, seed=0)
    terms, coefficients = graph.as_vector()
    p_values = []
    for seed in range(20):
        experiment = run_experiment(graph, get_backend(shots=20, seed=seed), 30)
        model = Likelihood.of(experiment, terms, get_backend())
        search = WholeSearch(model, experiment, lab.rng)
        search.polish(coefficients)
        p_values.append(judge(model, search.points[0], lab.rng).p_value)
    assert min(p_values) > 0.005
    assert sorted(p_values)[2] < 0.9


def test_wrong_models_are_unexplained(lab):
    stray = lab.counts(TRIANGLE, stray=0.4 * lab.term(3, q0="Y", q1="Y"))
    assert learn_from_counts(stray).status == "unexplained"
    counts = lab.counts(TRIANGLE)
    assert learn_from_counts(counts, edges=[(0, 1)]).status == "unexplained"
    pair = lab.counts(IsingGraph([1, -2]), shots=100)
    mirrored = pair.assign(outcome=pair.outcome.str[::-1])
    assert learn_from_counts(mirrored, nuisances="none").status == "unexplained"


def test_only_the_named_edges_are_fitted(lab):
    counts = lab.counts(LINE)
    assert_learned(lab, fit := learn_from_counts(counts, edges=[*LINE.edges, (3, 0)]), LINE)
    assert fit.couplings[0, 2] == fit.coupling_errors[0, 2] == 0


@pytest.mark.parametrize("node", range(4))
def test_a_false_minimum_cannot_hide_in_the_noise(lab, node):
    counts = Experiment.load(lab.counts(LINE, np.linspace(0.3, 0.5, 60), noise=(0.1, 0.02, 0.04)))
    terms, coefficients = LINE.as_vector()
    search = WholeSearch(Likelihood.of(counts, terms, get_backend()), counts, lab.rng)
    search.polish(coefficients - np.eye(terms.size)[node] * np.pi / 0.4)
    assert abs(search.best - coefficients).max() > 3
    assert judge(search.finely(search.points), search.points[0], lab.rng).p_value < FALSE_ALARM_RATE


@pytest.mark.parametrize("bases", ["Z", "YZ", "X"])
def test_a_sign_that_the_bases_hide_is_ambiguous(lab, bases):
    assert learn_from_counts(lab.counts(TRIANGLE, shots=5000, bases=bases)).status == "ambiguous"


def test_one_long_step_size_aliases(lab):
    """Steps of 0.5 alone cannot tell a field h from h − 2π."""
    diagonal, mixer = map(lab.propagator, lab.parts(TRIANGLE))
    lab.propagator = lambda _: lambda time: mixer(time) @ diagonal(time)
    one_size, several = (
        learn_from_counts(lab.counts(TRIANGLE, times).assign(steps=1, order=1))
        for times in ([0.5] * 60, None)
    )
    assert one_size.status == "ambiguous"
    assert_learned(lab, several, TRIANGLE)


def test_flat_directions_are_undetermined(qg, lab, tmp_path):
    lab.counts(TRIANGLE, [0.0] * 10).to_csv(path := tmp_path / "counts.csv")
    finished = qg("learn", path, "--json")
    result = json.loads(finished.out)
    assert (finished.code, result["status"]) == (1, "undetermined")
    assert result["field_errors"] == [None] * 3
    assert not learn_from_counts(lab.counts(TRIANGLE, [0.3])).converged


def test_recorded_circuit_matches_dense_matrices(lab):
    backend = CountsOnly(shots=200_000, seed=0)
    frame = run_experiment(TRIANGLE, backend, 18, steps=2).to_frame()
    assert (backend.usage.jobs, backend.usage.circuits) == (1, 18)
    diagonal, mixer = map(lab.propagator, lab.parts(TRIANGLE))
    for row in frame.itertuples():
        step = mixer(row.time / 4) @ diagonal(row.time / 2) @ mixer(row.time / 4)
        before, after = (
            reduce(np.kron, [lab.eigenstate(*qubit) for qubit in zip(*words, strict=True)])
            for words in ((row.prepare_basis, row.prepare_bits), (row.measure_basis, row.outcome))
        )
        assert abs(abs(np.vdot(after, step @ step @ before)) ** 2 - row.count / 200_000) < 0.006


def test_a_line_on_the_brisbane_twin(qg, lab, tmp_path):
    pytest.importorskip("qiskit_ibm_runtime")
    write_ising_graph(LINE, graph := tmp_path / "line.csv")
    counts = tmp_path / "counts.csv"
    made = qg("evolve", graph, "--backend", "fake_brisbane", "--out", counts, "--json").json
    assert made["jobs"] == 1
    assert 1 <= made["steps"] <= 4
    assert set(pd.read_csv(counts)["steps"]) == {made["steps"]}
    fit = learn_from_counts(counts)
    assert fit.converged
    assert fit.edges == LINE.edges
    assert np.sqrt(np.mean(lab.errors(fit, LINE) ** 2)) < 0.03


def test_commands_and_a_spreadsheets_copy(qg, tmp_path):
    graph, counts = tmp_path / "graph.csv", tmp_path / "counts.csv"
    write_ising_graph(LINE, graph)
    assert "need --shots" in qg("evolve", graph, "--out", counts).err
    assert qg("evolve", graph, "--shots", 1000, "--out", counts).code == 0
    result = qg("learn", counts, "--out", tmp_path / "fit", "--json").json
    assert (np.abs(result["fields"] - LINE.fields) < 4 * np.array(result["field_errors"])).all()
    assert (tmp_path / "fit" / "graph.png").stat().st_size > 5000
    assert "exact simulator" in qg("learn", counts, "--shots", 10).err

    resaved = pd.read_csv(counts, float_precision="round_trip").sample(frac=1, random_state=0)
    assert resaved["outcome"].min() == 0
    resaved.rename(columns=str.title).to_csv(counts, sep=";", decimal=",", index=False)
    assert qg("learn", counts, "--json").json["fields"] == result["fields"]
