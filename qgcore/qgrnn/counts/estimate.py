"""A fitted point with its errors, and the nuisances that it calls for."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import chdtri, ndtri

from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.goodness import FALSE_ALARM_RATE, SCATTER_RATE, Goodness, judge
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.tallies import cells_of
from qgcore.qgrnn.fitting.curvature import solver, sparse_step
from qgcore.qgrnn.hamiltonians.terms import Edge

FALSE_EDGE_RATE = 1e-3
"""The chance that a fit names any edge that is not there."""

NEEDLESS_NUISANCE_RATE = 3e-3
LEAST_SHARE = 0.3
"""Of a misfit, that a nuisance must explain to be fitted."""

REPLICATES = 512

GATE_BIAS = 0.4
"""Errors in mid-circuit weaken a coupling by about this share of its edge's rate of errors: 0.2 to
0.55 on IBM's twins. The model puts them at the end, so only the standard error can allow for it."""


class FittedPoint(NamedTuple):
    model: Likelihood
    point: np.ndarray
    spread: np.ndarray
    """Its product with its transpose is the covariance of the point, widened for any scatter."""
    goodness: Goodness

    @classmethod
    def at(
        cls, model: Likelihood, point: np.ndarray, spread: np.ndarray, rng: np.random.Generator
    ) -> "FittedPoint":
        goodness = judge(model, point, rng)
        dispersions = np.full(len(point), goodness.dispersion)
        by_node = (model.membership * goodness.by_view[:, None]).max(axis=0).toarray()
        strings, nodes = model.terms.incidence
        is_learned = strings < len(model.terms.owners)
        np.maximum.at(
            dispersions, model.terms.owners[strings[is_learned]], by_node[nodes[is_learned]]
        )
        spread = np.c_[spread * np.sqrt(dispersions)[:, None], _gate_bias(model, point)]
        return cls(model, point, spread, goodness)

    @property
    def explains(self) -> bool:
        return self.goodness.p_value >= self.least_p_value

    @property
    def least_p_value(self) -> float:
        """Records are nearly always real data, so one whose errors had to be widened fails."""
        return SCATTER_RATE if self.model.is_analogue else FALSE_ALARM_RATE

    @property
    def coefficients(self) -> np.ndarray:
        return self.model.split(self.point)[0]

    @property
    def errors(self) -> np.ndarray:
        """Of the coefficients, and infinite along a flat direction."""
        errors = np.linalg.norm(self.spread[: self.model.terms.size], axis=1)
        return np.where(errors * self.model.rates.longest < 10, errors, np.inf)

    def edges(self, n_tried: int = 0) -> list[Edge]:
        """Those with a significant term, among the model's own or ``n_tried`` such terms."""
        terms = self.model.terms
        n_tried = n_tried or sum(len(tied[0].qubits) > 1 for tied in terms.unknowns)
        threshold = -ndtri(FALSE_EDGE_RATE / 2 / max(1, n_tried))
        return terms.edges_among(np.abs(self.coefficients) > threshold * self.errors)


def _gate_bias(model: Likelihood, point: np.ndarray) -> np.ndarray:
    """About how far noisy gates have moved each coordinate."""
    bias, (coefficients, rates) = np.zeros(len(point)), model.split(point)
    if model.rates.edges:
        own = rates[model.rates.parts["edges"]]
        # One edge's rate is poorly known, so it is taken halfway to the mean.
        by_edge = dict(zip(model.rates.edges, (own + own.mean()) / 2, strict=True))
        exposures = [by_edge.get(tied[0].qubits[:2], 0) for tied in model.terms.unknowns]  # type: ignore[arg-type]
        bias[: len(coefficients)] = GATE_BIAS * coefficients * exposures
    return bias


def spread_of(
    model: Likelihood, experiment: Experiment, point: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A root of the covariance: the inverse of the information or, where views share their shots,
    the sandwich of that around the scatter of each shot's score."""
    free, information = np.flatnonzero(model.is_free), model.information(point)
    known = (what_is_known(model) + 1e-13 * information.diagonal())[free]
    information = information[free][:, free] + diags_array(known)
    if model.is_whole:
        units = np.sqrt(information.diagonal())
        values, vectors = np.linalg.eigh(information.toarray() / np.outer(units, units))
        root = vectors / np.sqrt(values.clip(min=1e-14)) / units[:, None]
    else:
        of_prior = np.sqrt(known / REPLICATES)[:, None] * rng.normal(size=(len(free), REPLICATES))
        root = solver(information)(_scores(model, experiment, point, rng)[free] + of_prior)
    spread = np.zeros((len(point), root.shape[1]))
    spread[free] = root
    return spread


def what_is_known(model: Likelihood) -> np.ndarray:
    """Information that needs no data. Rates are bounded, so they are never a flat direction."""
    return np.r_[
        np.full(model.terms.size, (1e-5 * model.rates.longest) ** 2), np.ones(model.rates.size)
    ]


def _scores(
    model: Likelihood, experiment: Experiment, point: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The shots' scores, summed with random signs in random groups. The sums scatter as the total
    score does, and there are few enough of them to solve for each."""
    count = len(experiment.counts)
    order, ends = rng.permutation(count), np.linspace(0, count, REPLICATES + 1).astype(int)
    weights = (np.sqrt(experiment.counts[order]) * rng.choice([-1, 1], count)).astype(np.float32)
    total = np.zeros((len(point), REPLICATES))
    for block in model.blocks:
        parts = [(slopes / noisy).astype(np.float32) for _, noisy, slopes in block.jacobians(point)]
        scores = np.concatenate(parts, axis=-1).transpose(1, 2, 3, 0)
        sums = np.empty((REPLICATES, *block.wiring.fixed.shape), np.float32)
        for place, (view, own) in enumerate(zip(block.qubits, scores, strict=True)):
            cells = cells_of(experiment, view, block.columns)[order]
            groups = csr_array((weights, cells, ends), (REPLICATES, block.tallies[0].size))
            sums[:, place] = groups @ own.reshape(-1, own.shape[-1])
        total += block.wiring.collect(sums).T
    return total


def needed_nuisances(estimate: FittedPoint) -> list[str]:
    """Those that are held at zero, and that would raise the likelihood by more than chance."""
    model, point = estimate.model, estimate.point
    # Only a known term can tell a fast clock from strong terms.
    timing = ["offset", "clock"] if model.terms.fixed else ["offset"]
    trials = [(timing, len(timing)), (["decay"], 1 + model.terms.n_nodes)]
    trials = [trial for trial in trials if not model.nuisances.issuperset(trial[0])]
    if not trials or not model.settings.times.any():
        return []
    slopes = model(point[None])[1][0]
    information = model.information(point) + diags_array(what_is_known(model) + model.prior**-2)
    lower, upper = (bound - point for bound in model.bounds())

    def gain(names: list[str]) -> float:
        free = np.flatnonzero(model.allowing(*names).is_free)
        fall = sparse_step(information[free][:, free], slopes[free], lower[free], upper[free])[1]
        return 2 * fall / model.overlap

    least = gain([]) + (
        0 if estimate.explains else LEAST_SHARE * estimate.goodness.excess / model.overlap
    )
    return [
        name
        for names, freedom in trials
        if gain(names) > least + chdtri(freedom, NEEDLESS_NUISANCE_RATE)
        for name in names
    ]
