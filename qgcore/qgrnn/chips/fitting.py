"""Fits the idle experiment with the learner for counts, and reads off a chip's own quantities.

The learner's H = Σ h·Z + Σ J·ZZ is in radians a microsecond. The chip's is 2π(Σ Δ·n + Σ ζ·n₁n₂) in
megahertz, where n = (1 − Z)/2. So ζ = 2J/π, and a qubit's Δ is −(h + the sum of its J)/π.
"""

from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csr_array, diags_array

from qgcore.backends import get_backend
from qgcore.ir import PauliString
from qgcore.qgrnn.chips.fringes import Peaks, find_peaks, readout
from qgcore.qgrnn.counts.estimate import FittedPoint, spread_of, what_is_known
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.rates import Rates
from qgcore.qgrnn.counts.settings import LOST, Z
from qgcore.qgrnn.fitting.descent import minimize
from qgcore.qgrnn.hamiltonians.terms import Terms

DEAD_CONTRAST = 0.3
"""A qubit is dead if exciting it raises the chance of reading 1 by less."""
FIRST_FLIPS = 0.02
SHORT_T2 = 5.0
"""Microseconds. The learner expects rates of decay up to about 1 in the unit that it is given."""


class Estimates(NamedTuple):
    """Each has a row of values and a row of standard errors, with NaN for what is not known."""

    zz: np.ndarray
    """Megahertz, for the edges that were asked for."""
    detuning: np.ndarray
    decoherence: np.ndarray
    """1/T2, per microsecond."""
    relaxation: np.ndarray
    """1/T1."""


class _IdleLikelihood(Likelihood):
    """Every basis is read with the same pulses, so no error depends on it.

    Otherwise a qubit that hardly turns could not be told from one whose Y is read poorly.
    """

    @cached_property
    def is_free(self) -> np.ndarray:
        return np.r_[np.ones(self.terms.size, bool), self.rates.among(["flips", "decay"])]


def fit_idling(experiment: Experiment, edges: list[tuple[int, int]]) -> Estimates:
    """Given its neighbours' states, each qubit evolves alone, so each is one view of the fit."""
    graph = nx.empty_graph(experiment.n_nodes)
    graph.add_edges_from(edges)
    adjacency, is_alive = nx.to_scipy_sparse_array(graph), readout(experiment)[1] >= DEAD_CONTRAST
    n_nodes, n_edges = len(graph), len(edges)
    found = np.full((2, n_edges + 3 * n_nodes), np.nan)
    if is_alive.any():
        is_kept, number = (
            is_alive[np.reshape(edges, (-1, 2)).astype(int)].all(1),
            is_alive.cumsum() - 1,
        )
        kept = [tuple(number[[*edge]].tolist()) for edge in compress(edges, is_kept)]
        sure = _with_sure_neighbours(experiment, adjacency, is_alive)
        found[:, np.r_[is_kept, np.tile(is_alive, 3)]] = _fit(
            sure.on(np.flatnonzero(is_alive)), kept
        )
    estimates = Estimates(*np.split(found, n_edges + n_nodes * np.arange(3), axis=1))
    # A dead qubit's state is anyone's guess, and through their ZZ it dephases its neighbours.
    estimates.decoherence[:, adjacency @ ~is_alive > 0] = np.nan
    return estimates


def _with_sure_neighbours(
    experiment: Experiment, adjacency: csr_array, is_alive: np.ndarray
) -> Experiment:
    """Without a probe's outcome wherever a spectator may not have been in its prepared state.

    One that decays part-way leaves the probe a phase in between, which would bias ζ.
    """
    settings = experiment.settings.take(experiment.sources)
    has_changed = (settings.measure_bases == Z) & (experiment.outcomes != settings.prepare_bits)
    is_unsure = np.where(is_alive, has_changed, settings.prepare_bits == 1)
    is_lost = (settings.measure_bases != Z) & (is_unsure @ adjacency > 0)
    return replace(experiment, outcomes=np.where(is_lost, np.int8(LOST), experiment.outcomes))


def _fit(experiment: Experiment, edges: list[tuple[int, ...]]) -> np.ndarray:
    """The values and errors of each ζ, and then of each Δ, each 1/T2 and each 1/T1."""
    nodes: list[tuple[int, ...]] = [(node,) for node in range(experiment.n_nodes)]
    strings = [PauliString("Z" * len(on), tuple(sorted(on))) for on in nodes + edges]
    neighbours: list[dict[int, float]] = [{} for _ in nodes]
    for first, second in edges:
        neighbours[first][second] = neighbours[second][first] = 1.0
    terms = Terms.untied(len(nodes), strings)
    rates = replace(Rates.of(terms, experiment.settings), longest=SHORT_T2)
    model = _IdleLikelihood.of(experiment, terms, get_backend(), nodes, rates)
    model = model.clustered(neighbours, 1 + max(map(len, neighbours))).allowing("decay")

    peaks, rng = find_peaks(experiment, edges), np.random.default_rng(0)
    point = _descend(model, _start(model, peaks, edges))
    spread = FittedPoint.at(model, point, spread_of(model, experiment, point, rng), rng).spread
    readings = _readings(model, edges)
    found = np.array([readings @ point, np.linalg.norm(readings @ spread, axis=1)])
    found[:, np.flatnonzero(~peaks.is_clear)] = np.nan
    return found


def _descend(model: Likelihood, start: np.ndarray) -> np.ndarray:
    stride = np.where(np.arange(len(start)) < model.terms.size, 0.5 / model.settings.times[-1], 0.1)
    least, most = (np.where(model.is_free, bound, 0) for bound in model.bounds())
    floor = diags_array(what_is_known(model))
    return minimize(
        model,
        start[None].clip(least, most),
        lambda point: model.information(point) + floor,
        tolerance=1e-5 * stride,
        stride=stride,
        iterations=40,
        bounds=(least, most),
    ).points[0]


def _readings(model: Likelihood, edges: list[tuple[int, ...]]) -> np.ndarray:
    """The matrix that takes a point to what `_fit` returns."""
    n, rates = model.terms.n_nodes, model.rates
    coefficients, others = model.split(np.eye(model.terms.size + rates.size))
    fields, couplings = coefficients[:, :n].T, coefficients[:, n:].T
    dephasing, relaxation = rates.by_qubit(others, "decay").T / rates.longest
    detunings = -(fields + _incidence(n, edges) @ couplings) / np.pi
    return np.vstack([2 / np.pi * couplings, detunings, dephasing + relaxation / 2, relaxation])


def _start(model: Likelihood, peaks: Peaks, edges: list[tuple[int, ...]]) -> np.ndarray:
    zz, detunings = np.split(peaks.megahertz, [len(edges)])
    rates = FIRST_FLIPS * model.rates.among(["flips"])
    model.rates.by_qubit(rates, "decay")[:] = np.outer(SHORT_T2 * peaks.decays, [0.8, 0.4])
    fields = -np.pi * (detunings + _incidence(len(detunings), edges) @ zz / 2)
    return np.r_[fields, np.pi / 2 * zz, rates]


def _incidence(n_nodes: int, edges: list[tuple[int, ...]]) -> np.ndarray:
    matrix = np.zeros((n_nodes, len(edges)))
    for place, edge in enumerate(edges):
        matrix[edge, place] = 1
    return matrix
