from dataclasses import replace

import numpy as np
import pytest

from qgcore import get_backend
from qgcore.qgrnn import Experiment, IsingGraph, run_experiment
from qgcore.qgrnn.counts.clusters import strengths_of
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.settings import LOST
from qgcore.qgrnn.hamiltonians.models import ModelChoice


def random_model(lab, kind):
    """A likelihood with lost qubits, ties, fixed terms and every nuisance, and a point in it."""
    n = 5 if kind == "marginals" else 3
    experiment = run_experiment(IsingGraph.random(n, seed=1), get_backend(shots=50, seed=0), 6)
    steps = np.array([0, 0, 1, 2, 2, 5]) * (kind != "open")
    outcomes = np.where(lab.rng.random(experiment.outcomes.shape) < 0.1, LOST, experiment.outcomes)
    settings = experiment.settings._replace(steps=steps)
    experiment = replace(experiment, settings=settings, outcomes=outcomes)
    terms = ModelChoice.of(n, "ising,Y0=Y1,X1Y2").on([(0, 1), (1, 2), (2, 3)][: n - 1])
    views = [*terms.edges, (4,)] if kind == "marginals" else None
    model = Likelihood.of(experiment, terms, get_backend(), views)
    if views:
        model = model.clustered(strengths_of(terms, np.ones(len(terms.strings))), 3)
    point = np.r_[lab.rng.normal(size=terms.size), lab.rng.uniform(0, 0.2, model.rates.size)]
    return model.allowing("decay", "offset", "clock"), point


@pytest.mark.parametrize("kind", ["whole", "open", "marginals"])
def test_likelihood_gradient(lab, kind):
    model, point = random_model(lab, kind)
    nudges = 1e-6 * np.eye(len(point))
    slopes = (model(point + nudges)[0] - model(point - nudges)[0]) / 2e-6
    np.testing.assert_allclose(model(point[None])[1][0], slopes, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("kind", ["whole", "open", "marginals"])
def test_the_information_is_the_curvature_at_perfect_counts(lab, kind):
    model, point = random_model(lab, kind)
    blocks = [replace(own, tallies=own.chances(point) * own.shots) for own in model.blocks]
    model = replace(model, blocks=blocks)
    above, below = (model(point + nudge * np.eye(len(point)))[1] for nudge in (1e-5, -1e-5))
    information = model.information(point).toarray()
    np.testing.assert_allclose(information, (above - below) / 2e-5, rtol=1e-4, atol=1e-2)


def test_marginals_in_clusters_of_everything_are_sums_of_the_whole(lab):
    """With mixed strings in recorded steps, whose order a cluster must keep."""
    terms = ModelChoice.of(4, "all").on("line")
    point = lab.rng.normal(size=terms.size)
    experiment = run_experiment(terms.hamiltonian(point), get_backend(shots=1), 5, steps=2)
    whole = Likelihood.of(experiment, terms, get_backend())
    pairs = Likelihood.of(experiment, terms, get_backend(), list(terms.edges))
    pairs = pairs.clustered(strengths_of(terms, point), 4)
    point = np.r_[point, lab.rng.uniform(0, 0.1, whole.rates.size)]
    chances = whole.blocks[0].chances(point).reshape(2, 2, 2, 2, -1)
    for edge, own in zip(terms.edges, pairs.blocks[0].chances(point), strict=True):
        summed = chances.sum(axis=tuple({0, 1, 2, 3} - set(edge)))
        np.testing.assert_allclose(own, summed.reshape(4, -1), atol=1e-12)


def test_open_evolution_is_lindblads(lab):
    truth, decay = lab.random_terms(2, [(0, 1)]), [(0.3, 0.1), (0.05, 0.4)]
    settings = [("XZ", "01", "YZ"), ("YX", "10", "ZI")]
    counts = lab.record(truth, settings, [0.5, 2.0], decay=decay, offset=0.1, shots=10**10)
    terms = ModelChoice.of(2, "xyz").on(None)
    model = Likelihood.of(Experiment.load(counts), terms, get_backend()).allowing("decay")
    rates = np.r_[np.zeros(model.rates.size - 6), 2 * np.ravel(decay), 0.05, 0]
    point = np.r_[[truth[string.dense(2)] for string in terms.strings], rates]
    (block,) = model.blocks
    np.testing.assert_allclose(block.chances(point), block.tallies / 1e10, atol=3e-5)
