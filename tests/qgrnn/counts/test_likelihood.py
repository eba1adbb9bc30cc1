from dataclasses import replace

import numpy as np

from qgcore import get_backend
from qgcore.qgrnn import (
    IsingGraph,
    run_experiment,
)
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.hamiltonians.terms import Terms

TRIANGLE = IsingGraph.random(3, density=1, seed=1)


def test_likelihood_gradient(lab):
    experiment = run_experiment(TRIANGLE, get_backend(shots=50, seed=0), 6)
    steps = np.array([0, 0, 1, 2, 2, 5])
    experiment = replace(experiment, settings=experiment.settings._replace(steps=steps))
    model = Likelihood.of(experiment, Terms.of(3, transverse=True), get_backend())
    point = np.r_[lab.rng.normal(size=9), lab.rng.uniform(0, 0.2, model.noise.size)]
    nudges = 1e-6 * np.eye(len(point))
    slopes = (model(point + nudges)[0] - model(point - nudges)[0]) / 2e-6
    np.testing.assert_allclose(model(point[None])[1][0], slopes, rtol=1e-5, atol=1e-5)


def test_the_information_is_the_curvature_at_perfect_counts(lab):
    counts = run_experiment(TRIANGLE, get_backend(shots=10, seed=0), 7)
    model = Likelihood.of(counts, Terms.of(3), get_backend())
    point = np.r_[lab.rng.normal(size=6), lab.rng.uniform(0, 0.2, model.noise.size)]
    coefficients, rates = model.split(point[None])
    model = replace(model, tallies=model.noise.apply(rates, model.ideal(coefficients)[0])[0][0])
    above, below = (model(point + nudge * np.eye(len(point)))[1] for nudge in (1e-5, -1e-5))
    np.testing.assert_allclose(model.information(point), (above - below) / 2e-5, atol=1e-3)
