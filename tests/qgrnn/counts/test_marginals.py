from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from qgcore import InputError, PauliSum, get_backend
from qgcore.qgrnn import Experiment, IsingGraph, learn_from_counts, run_experiment
from qgcore.qgrnn.counts.files import COLUMNS
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.local_search import LocalSearch

LINE = list(pairwise(range(7)))


def test_errors_allow_for_the_overlap(lab):
    scores = []
    for _ in range(6):
        truth = lab.random_terms(7, LINE, "XZ", ["ZZ"])
        counts = lab.counts(truth, noise=(0, 0.01, 0.04))
        fit = learn_from_counts(counts, transverse=True, edges="line", marginals=True)
        assert fit.converged, fit.message
        scores += [*lab.scores(fit, truth)]
    assert np.std(scores) == pytest.approx(1, abs=0.17)


def test_edges_are_found_and_a_planted_term_is_named(lab):
    edges = [(0, 4), (1, 2), (2, 5), (4, 5)]
    truth = lab.random_terms(6, edges, "XZ", ["ZZ"])
    truth |= {name: np.sign(v) * 0.2 + v for name, v in truth.items() if name.count("Z") == 2}
    assert learn_from_counts(lab.counts(truth), transverse=True, marginals=True).edges == edges
    planted = lab.counts(truth | {"IXYIII": 0.4})
    fit = learn_from_counts(planted, transverse=True, edges=edges, marginals=True)
    assert fit.status == "unexplained"
    assert (fit.omitted[0]["pauli"], fit.omitted[0]["qubits"]) == ("XY", (1, 2))


def test_times_too_long_for_the_clusters(lab, monkeypatch):
    monkeypatch.setattr("qgcore.qgrnn.counts.local_search.MOST_WIDTH", 6)
    counts = lab.counts(lab.random_terms(7, LINE), np.linspace(0.05, 2, 40), shots=20_000)
    fit = learn_from_counts(counts, terms="xyz", edges="line", marginals=True, nuisances="none")
    assert fit.status == "undetermined"
    assert "times are too long" in fit.message


def test_a_wide_experiment_on_a_matrix_product_state(lab, tmp_path):
    pytest.importorskip("qiskit_aer")
    couplings = np.diag(lab.rng.uniform(-1, 1, 69), 1)
    graph = IsingGraph(lab.rng.uniform(-2, 2, 70), couplings + couplings.T)
    backend = get_backend("qiskit:matrix_product_state", shots=20, seed=0)
    run_experiment(graph, backend, 3, steps=1, max_time=1e-4).save(path := tmp_path / "counts.csv")
    counts = Experiment.load(path)
    _, prepared, bits, measured, *_ = counts.settings.take(counts.sources)
    assert (counts.outcomes == bits)[prepared == measured].all()
    with pytest.raises(InputError, match="full likelihood takes up to 16"):
        learn_from_counts(counts, marginals=False)


def test_qubits_that_no_term_touches():
    h = PauliSum([("X", 0, 1.0), ("ZZ", (0, 1), 0.7), ("Y", 1, 0.5)], 4)
    counts = run_experiment(h, get_backend(shots=1000, seed=0))
    fit = learn_from_counts(counts, terms=h, marginals=True)
    assert fit.coefficients == pytest.approx([1, 0.7, 0.5], abs=0.06)


@pytest.mark.parametrize("flaw", ["a turn too many", "time reversed on one side"])
def test_a_false_minimum_is_left(lab, flaw):
    fields, couplings = np.array([2.1, -3.7, 1.2, 4.0]), np.array([1.9, 0.3, -1.1])
    graph = IsingGraph(fields, np.diag(couplings, 1) + np.diag(couplings, -1))
    counts = Experiment.load(lab.counts(graph, np.linspace(0.45, 0.5, 40)))
    terms, truth = graph.as_vector()
    false = truth + np.array([1, 1, 0, 0, -1, 0, 0]) * np.pi / (2 * 0.475)
    if flaw != "a turn too many":
        false = truth * [-1, -1, 1, 1, -1, -1, 1]
    model = Likelihood.of(counts, terms, get_backend(), terms.edges)
    search = LocalSearch(model, counts, lab.rng)
    search.start(false)
    search.settle()
    assert not search.estimate().explains
    search.escape()
    np.testing.assert_allclose(search.best, truth, atol=0.06)


def test_time_is_reversed_in_a_part_behind_a_weak_edge(lab):
    """Qubits that are measured as they were prepared hardly show the direction of time."""
    fields, couplings = np.array([0.2, -0.9, 3.6, 4.6, 4.5]), np.array([-0.9, -0.6, 0.1, -1.2])
    graph = IsingGraph(fields, np.diag(couplings, 1) + np.diag(couplings, -1))
    terms, truth = graph.as_vector()
    evolution, rows = lab.propagator(lab.hamiltonian(graph)), []
    for time in np.linspace(0.05, 0.25, 60):
        bases, bits = ("".join(lab.rng.choice(list(own), 5)) for own in ("XYZ", "01"))
        bras = reduce(np.kron, [[lab.eigenstate(a, bit) for bit in "01"] for a in bases]).conj()
        chances = np.abs(bras @ evolution(time) @ bras[int(bits, 2)].conj()) ** 2
        tallies = enumerate(lab.rng.multinomial(1000, chances))
        rows += [(time, bases, bits, bases, f"{k:05b}", tally) for k, tally in tallies]
    false = terms.hamiltonian(truth * [-1, -1, -1, 1, 1, -1, -1, 0, 1])
    counts = pd.DataFrame(rows, columns=COLUMNS)
    fit = learn_from_counts(counts, edges="line", marginals=True, start=false)
    assert fit.status in ("converged", "ambiguous")
    assert not fit.converged or (np.abs(fit.coefficients - truth) < 5 * fit.errors).all()
