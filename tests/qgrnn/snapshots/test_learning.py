import json
from pathlib import Path

import numpy as np
import pytest

from dense import random_states
from plain_backends import ProbabilitiesOnly
from qgcore import InputError, get_backend
from qgcore.qgrnn import (
    IsingGraph,
    Snapshots,
    learn_from_counts,
    learn_hamiltonian,
    read_ising_graph,
    reconstruct,
    take_snapshots,
    write_ising_graph,
)

GRAPH = IsingGraph.random(4, seed=3)
SAMPLES = Path(__file__).parents[1] / "samples"


def assert_learned(lab, fit, graph, within=1e-5):
    assert fit.converged, fit.message
    assert np.abs(lab.errors(fit, graph)).max() <= min(within, fit.error)
    assert fit.edges == graph.edges


@pytest.mark.parametrize("n", range(1, 8))
def test_random_graphs(lab, n):
    for _ in range(4):
        graph = IsingGraph.random(n, seed=lab.rng)
        assert_learned(lab, learn_hamiltonian(*lab.snapshots(graph)), graph)


@pytest.mark.parametrize(
    "times", [[0.5], [2.0] * 15, np.linspace(3, 5, 15), [0, 1e-12, 0.3, 0.2], [1e-3, 2e-3]]
)
def test_awkward_times(lab, times):
    assert_learned(lab, learn_hamiltonian(*lab.snapshots(GRAPH, times)), GRAPH)


def test_step_size_follows_the_scale_of_the_data(lab):
    strong = IsingGraph(20 * GRAPH.fields, 20 * GRAPH.couplings)
    assert_learned(lab, learn_hamiltonian(*lab.snapshots(strong, np.arange(1, 9) / 100)), strong)


@pytest.mark.parametrize("kind", ["zeros", "plus", "ground"])
def test_one_shared_initial_state(lab, kind):
    ground = np.linalg.eigh(lab.hamiltonian(GRAPH))[1][:, 0]
    state = {"zeros": np.eye(16)[0], "plus": np.full(16, 0.25), "ground": ground}[kind]
    _, evolved, times = lab.snapshots(GRAPH, initial=[state] * 15)
    assert_learned(lab, learn_hamiltonian(state, evolved, times), GRAPH, within=1e-4)


def test_global_phases_and_single_precision_do_no_harm(lab):
    initial, evolved, times = lab.snapshots(GRAPH)
    evolved = evolved * np.exp(1j * lab.rng.normal(size=(15, 1)))
    fit = learn_hamiltonian(initial.astype("F"), evolved.astype("F"), times)
    assert_learned(lab, fit, GRAPH)


def test_noisy_states_need_a_wider_tolerance(lab):
    initial, evolved, times = lab.snapshots(GRAPH)
    evolved = evolved + 3e-3 * random_states(lab.rng, 15, 4)
    evolved /= np.linalg.norm(evolved, axis=1, keepdims=True)
    assert learn_hamiltonian(initial, evolved, times).status == "unexplained"
    assert_learned(lab, learn_hamiltonian(initial, evolved, times, tolerance=0.05), GRAPH, 0.01)


def test_data_from_another_hamiltonian_is_unexplained(lab):
    initial, evolved, times = lab.snapshots(GRAPH)
    spoiled = evolved.copy()
    spoiled[times.argmax()] = initial[0]
    for data in (
        lab.snapshots(GRAPH, stray=0.01 * lab.term(4, q0="Y", q2="Y")),
        lab.snapshots(IsingGraph(GRAPH.fields, GRAPH.couplings, 1.02)),
        (evolved, initial, times),
        (initial, evolved, 2 * times),
        (initial, spoiled, times),
        (initial, evolved, 0 * times),
    ):
        assert learn_hamiltonian(*data).status == "unexplained"


def test_too_little_data_is_undetermined(lab):
    for data in (
        lab.snapshots(GRAPH, [0, 0]),
        lab.snapshots(GRAPH, [1e-9] * 3),
        lab.snapshots(GRAPH, [1e-3], np.eye(16)[:1]),
    ):
        assert learn_hamiltonian(*data).status == "undetermined"


def test_a_whole_turn_is_ambiguous(lab):
    graph = IsingGraph([np.sqrt(np.pi**2 - 1)])
    assert learn_hamiltonian(*lab.snapshots(graph, [1.0, 1.0])).status == "ambiguous"


class Slow(type(get_backend())):
    def seconds_per_row(self, circuit):
        return 1e3


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ([1, 1], {"backend": Slow()}),
        ([1, 2], {}),
        ([1, 1], {"backend": get_backend(shots=10**9, seed=0), "tolerance": 0.05}),
        ([1, 1], {"protocol": "paper"}),
    ],
    ids=["slow", "two times", "sampled", "paper"],
)
def test_no_backend_or_protocol_certifies_a_whole_turn(lab, times, options):
    data = lab.snapshots(IsingGraph([np.sqrt(4 * np.pi**2 - 1)]), times)
    assert not learn_hamiltonian(*data, **options).converged


def test_a_backends_speed_changes_no_result(lab):
    graph = IsingGraph.random(2, density=1, seed=0)
    data, counts = lab.snapshots(graph, [3, 3.5]), lab.counts(graph, [0.5] * 20)
    for learn in (
        lambda backend: learn_hamiltonian(*data, backend),
        lambda backend: learn_from_counts(counts, backend),
        lambda backend: reconstruct("iris", rows=3, backend=backend).fits[-1],
    ):
        np.testing.assert_allclose(learn(Slow()).history, learn(get_backend()).history, atol=1e-7)


def test_known_edges(lab):
    data = lab.snapshots(GRAPH)
    assert_learned(lab, learn_hamiltonian(*data, edges=GRAPH.edges), GRAPH)
    assert not learn_hamiltonian(*data, edges=GRAPH.edges[1:]).converged
    with pytest.raises(InputError, match="from 0 to 3"):
        learn_hamiltonian(*data, edges=[(0, 4)])


def test_a_backend_with_only_probabilities_runs_few_circuits(lab):
    graph, backend = IsingGraph.random(2, density=1, seed=0), ProbabilitiesOnly()
    assert_learned(lab, learn_hamiltonian(*take_snapshots(graph), backend), graph)
    assert 0 < backend.usage.circuits < 200


def test_one_rich_snapshot_is_all_that_the_backend_runs(lab):
    backend = get_backend()
    fit = learn_hamiltonian(*lab.snapshots(GRAPH, np.arange(1, 16) / 30), backend)
    assert_learned(lab, fit, GRAPH)
    assert backend.usage.circuits == len(fit.history) <= 4


def test_shot_noise_is_not_called_converged(lab):
    fit = learn_hamiltonian(*lab.snapshots(GRAPH, [0.2, 0.3]), get_backend(shots=1000, seed=0))
    assert not fit.converged
    assert "backend's noise" in fit.message


def test_paper_protocol(lab):
    graph = IsingGraph.random(3, seed=2)
    fit = learn_hamiltonian(*lab.snapshots(graph), protocol="paper")
    assert fit.converged
    assert (len(fit.history), fit.settings["method"]) == (150, "swap")
    assert 1e-5 < np.abs(lab.errors(fit, graph)).max() < 0.02


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b, t: (2 * a, b, t), "Row . of the initial states is not normalised"),
        (lambda a, b, t: (a, b[:2], t), r"not \(3, 16\), \(2, 16\)"),
        (lambda a, b, t: (a, b, t[:2]), r"and \(2,\)"),
        (lambda a, b, t: (a[:, :15], b, t), r"shape \(k, 2\*\*n\)"),
        (lambda a, b, t: (a, b, -t), "negative"),
        (lambda a, b, t: (a, b * np.nan, t), "NaN"),
        (lambda a, b, t: (a, b, ["x"] * 3), "real numbers"),
        (lambda a, b, t: (a[:0], b[:0], t[:0]), "number of snapshots"),
        (lambda a, b, t: (a, b, t * 1e9), "past the limit"),
    ],
)
def test_bad_snapshots(lab, spoil, message):
    with pytest.raises(InputError, match=message):
        learn_hamiltonian(*spoil(*lab.snapshots(GRAPH, [0.1, 0.2, 0.3])))


def test_commands_from_graph_to_graph(qg, tmp_path):
    graph, data, out = tmp_path / "graph.csv", tmp_path / "data.npz", tmp_path / "fit"
    write_ising_graph(GRAPH, graph)
    assert qg("evolve", graph, "--out", data, "--states", "low-energy").code == 0
    assert qg("evolve", graph, "--out", data).code == 2
    from_python = take_snapshots(graph, states="low-energy")
    np.testing.assert_array_equal(Snapshots.load(data).times, from_python.times)
    np.testing.assert_allclose(Snapshots.load(data).evolved, from_python.evolved, atol=1e-12)
    result = qg("learn", data, "--out", out, "--json").json
    assert result["converged"]
    np.testing.assert_allclose(result["couplings"], GRAPH.couplings, atol=1e-4)
    assert json.loads((out / "fit.json").read_text())["fields"] == result["fields"]
    assert read_ising_graph(out / "graph.csv").edges == GRAPH.edges
    assert (out / "graph.png").stat().st_size > 5000
    assert "Converged" in qg("learn", data, "--edges", graph).out

    assert "neither a file nor pairs" in qg("learn", data, "--edges", "a-b").err
    failed = qg("learn", data, "--edges", "0-1", "--json")
    assert "Check the edges" in failed.err
    assert (failed.code, json.loads(failed.out)["converged"]) == (1, False)


def test_files_that_users_wrote(qg, lab, tmp_path):
    initial, evolved, times = lab.snapshots(GRAPH)
    path = tmp_path / "own.npz"
    np.savez_compressed(path, initial=initial, evolved=evolved, times=times, note="mine")
    np.testing.assert_allclose(qg("learn", path, "--json").json["fields"], GRAPH.fields, atol=1e-5)

    path.write_bytes(path.read_bytes()[:-200])
    assert "damaged" in qg("learn", path).err
    np.savez(path, initial=initial, evolved=evolved)
    assert "no array 'times'" in qg("learn", path).err
    np.savez(path, initial=initial, evolved=evolved, times=times.astype(object))
    assert qg("learn", path).code == 2


def test_stored_sample_opens():
    fit = learn_hamiltonian(*Snapshots.load(SAMPLES / "snapshots.npz"))
    np.testing.assert_allclose([*fit.fields, fit.couplings[0, 1]], [1, -2, 0.5], atol=1e-5)
