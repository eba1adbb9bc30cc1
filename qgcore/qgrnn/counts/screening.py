"""Finds a large system's edges, without being told any.

Qubits start in a product state, so two of them become correlated only through a coupling or a
chain of couplings. Every correlated pair is a candidate, and a fit tells which are really edges.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from qgcore.errors import InputError
from qgcore.ir import PauliString
from qgcore.qgrnn.counts.clusters import Strengths
from qgcore.qgrnn.counts.estimate import FittedPoint
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.local_search import LocalSearch
from qgcore.qgrnn.counts.misfit import pair_statistics
from qgcore.qgrnn.counts.settings import BASES
from qgcore.qgrnn.hamiltonians.models import ModelChoice
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms

MOST_CANDIDATES = 8
"""For each qubit."""
STRAYS_PER_QUBIT = 0.2
"""How many candidates may be there by chance."""
MOST_PRUNINGS = 5
LEAST_SCORE, CLEAR_SCORE = 3.0, 4.5


def candidates(experiment: Experiment) -> Strengths:
    """For each qubit, the others that it is correlated with, and about how strongly."""
    n, shots = experiment.n_nodes, experiment.shots
    statistics, freedom = pair_statistics(experiment)
    least = chdtri(freedom.clip(min=1), min(0.01, 2 * STRAYS_PER_QUBIT / n))
    excess = np.where(statistics > least, statistics - freedom, 0)
    is_high = excess >= np.sort(excess, axis=1)[:, -min(n, MOST_CANDIDATES), None]
    times = experiment.settings.times
    phases = np.sqrt(excess / max(shots @ (times / (times.max() or 1)) ** 2, 1))
    is_taken = (is_high | is_high.T) & (excess > 0)
    return [{j: phases[i, j] for j in np.flatnonzero(is_taken[i]).tolist()} for i in range(n)]


def screen(
    experiment: Experiment,
    choice: ModelChoice,
    strengths: Strengths,
    search_for: Callable[[Terms], LocalSearch],
) -> LocalSearch:
    """A settled search on those of the candidates that it tells from zero."""
    if np.median(experiment.shots) < 10:
        raise InputError(
            "Finding the edges of a large system needs 10 shots or more in each setting. "
            "Name the edges with --edges."
        )
    edges = [(i, j) for i, own in enumerate(strengths) for j in own if i < j]
    search = search_for(choice.on(edges))
    search.start(strengths=strengths)
    tried: set[Edge] = set()
    for attempt in range(MOST_PRUNINGS):
        # Narrow clusters are enough to drop most candidates, and quick.
        search.settle(widen=attempt > 0)
        estimate = search.estimate()
        kept = set(edges).intersection(estimate.edges(n_tried(choice) if attempt else 1))
        kept |= _leaning(estimate, choice, CLEAR_SCORE if attempt else LEAST_SCORE) - tried
        if attempt and kept == set(edges):
            return search
        values = dict(
            zip(
                estimate.model.terms.strings, search.best[estimate.model.terms.owners], strict=False
            )
        )
        edges, tried = sorted(kept), tried | kept
        search = search_for(terms := choice.on(edges))
        search.start(np.array([values.get(tied[0], 0) for tied in terms.unknowns]))
    search.settle()
    return search


def _leaning(estimate: FittedPoint, choice: ModelChoice, least: float) -> set[Edge]:
    """Pairs in which each qubit's field seems to follow how the other was prepared.

    That is how a coupling acts to first order, and it shows weaker ones than correlations do.
    """
    model, n, point = estimate.model, choice.n_nodes, estimate.point[None]
    settings, best = model.settings, np.zeros((n, n))
    slopes = np.array([model.take(row, row + 1)(point)[1][0] for row in range(len(model.shots))])
    slopes, exposures = np.c_[slopes, np.zeros(len(slopes))], model.shots * settings.times**2
    signs = 1 - 2 * settings.prepare_bits
    for letters in choice.couplings:
        scores, variances = [], []
        for own, other in zip(letters, letters[::-1], strict=True):
            pulls = slopes[:, [model.terms.lone.get(PauliString(own, (q,)), -1) for q in range(n)]]
            spins = signs * (settings.prepare_bases == BASES.index(other))
            typical = np.median((pulls**2).sum(axis=0)) / max(exposures.sum(), 1e-300)
            scores.append(pulls.T @ spins)
            variances.append(typical * exposures @ spins**2)
        spreads = np.sqrt(variances[0] + variances[1][:, None]).clip(min=1e-300)
        best = np.maximum(best, np.abs(scores[0] + scores[1].T) / spreads)
    for i, j in [*model.terms.edges, *zip(range(n), range(n), strict=True)]:
        best[i, j] = best[j, i] = 0
    partners = enumerate(best.argmax(axis=1).tolist())
    return {(min(i, j), max(i, j)) for i, j in partners if best[i, j] > least}


def n_tried(choice: ModelChoice) -> int:
    return choice.n_nodes * (choice.n_nodes - 1) // 2 * len(choice.couplings)
