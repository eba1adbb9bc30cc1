"""Learning a Hamiltonian from counts by maximum likelihood, with its errors and a verdict."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.goodness import FALSE_ALARM_RATE, judge
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.search import CountsSearch
from qgcore.qgrnn.counts.symmetries import mirrors, windings
from qgcore.qgrnn.fitting.results import CountsFit, Status
from qgcore.qgrnn.fitting.simulators import check_exact
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.seeds import random_stream
from qgcore.storage import PathLike

if TYPE_CHECKING:
    import pandas as pd

FALSE_EDGE_RATE = 1e-3
"""The chance that a fit names any edge that is not there."""

FIRST_STARTS, FEW_HOPS, ROUNDS = 4, 3, 5
FEW_SETTINGS, HEAVY_NOISE = 40, 0.25

# A rival is within this log-likelihood of the best. It is this many standard errors away, or this
# many further than its loss would put it in the best's own valley.
RIVAL_LOSS, RIVAL_DISTANCE, RIVAL_EXCESS = 9.0, 5.0, 2.0

PLAUSIBLE = 10.0
"""Aliases count up to this many transverse fields or, if those are learned, radians."""

# An error bar means little once it spans this many radians in the longest time, or exceeds a
# typical coefficient.
MOST_ERROR_PHASE = 0.15


class _Estimate(NamedTuple):
    point: np.ndarray
    errors: np.ndarray
    p_value: float

    @property
    def explains(self) -> bool:
        return self.p_value >= FALSE_ALARM_RATE


def learn_from_counts(
    data: "Experiment | PathLike | pd.DataFrame",
    backend: str | Backend = "native",
    *,
    edges: Iterable[Iterable[int]] | None = None,
    transverse: bool = False,
    seed: int | None = 0,
) -> CountsFit:
    """The likeliest fields and couplings, allowing for depolarising and readout noise.

    Args:
        data: What `run_experiment` returned, or a file or table that `Experiment.load` reads.
        backend: The exact simulator that computes the model's probabilities.
        edges: The only pairs of nodes that may be coupled. By default, all.
        transverse: Whether to learn the transverse fields too, which are otherwise 1.

    >>> from qgcore.qgrnn import IsingGraph, run_experiment
    >>> counts = run_experiment(IsingGraph([1, -2]), get_backend(shots=1000, seed=0))
    >>> fit = learn_from_counts(counts)
    >>> fit.converged, fit.fields.round(1).tolist(), fit.edges
    (True, [1.0, -2.0], [])
    """
    backend = get_backend(backend)
    check_exact(backend, "The counts are measured already, and fitting them needs")
    experiment, rng = Experiment.load(data), random_stream(seed)
    terms = Terms.of(experiment.n_nodes, edges, transverse)
    search = CountsSearch(Likelihood.of(experiment, terms, backend))
    no_graph = np.arange(terms.size) >= terms.n_diagonal
    others = terms.draw(rng, min(search.width, FIRST_STARTS) - 1)
    search.follow(search.unit * np.vstack([no_graph, others]))
    estimate = _estimate(search, rng)
    if not estimate.explains and experiment.settings.times.any():
        # Most false minima are a turn or two away from the true one.
        search.hop(FEW_HOPS)
        estimate = _estimate(search, rng)
    for attempt in range(ROUNDS):
        if estimate.explains and len(_twins(search, estimate)):
            break  # No search could settle this.
        is_wide = not estimate.explains or _is_scant(search, estimate)
        before = search.losses[0]
        _look_around(search, estimate, rng, is_wide=is_wide)
        if search.losses[0] < before - 0.1:
            estimate = _estimate(search, rng)
        elif estimate.explains or (attempt and len(search.model.shots) >= FEW_SETTINGS):
            break
    search.admit(_twins(search, estimate))
    settings = {
        **experiment.origin,
        "backend": backend.name,
        "transverse": transverse,
        "seed": seed,
    }
    return _fit(search, estimate, settings)


def _estimate(search: CountsSearch, rng: np.random.Generator) -> _Estimate:
    point = search.points[0]
    model = search.finely(point[None])
    goodness, size = judge(model, point, rng), model.terms.size
    # Rates lie between 0 and about 1 whatever the data says, so they are never a flat direction.
    known = np.r_[np.full(size, (1e-5 * search.longest) ** 2), np.ones(model.noise.size)]
    information = model.information(point)
    known += 1e-13 * information.diagonal()
    variances = np.linalg.inv(information + np.diag(known)).diagonal()[:size]
    errors = np.sqrt(goodness.dispersion * np.abs(variances))
    return _Estimate(
        point, np.where(errors * search.longest < 10, errors, np.inf), goodness.p_value
    )


def _is_scant(search: CountsSearch, estimate: _Estimate) -> bool:
    """Whether a false minimum might pass the test of fit, so that passing is not enough."""
    settings, shots = search.model.settings, search.model.shots
    bases = settings.prepare_bases, settings.measure_bases
    return bool(
        len(shots) < FEW_SETTINGS
        or search.model.split(estimate.point)[1].max() > HEAVY_NOISE
        or np.median(shots) < 100
        or len(np.unique(settings.times)) < 5
        or estimate.errors.max() * search.longest > 0.02
        or any(len(np.unique(qubit)) < 3 for used in bases for qubit in used.T)
    )


def _images(
    search: CountsSearch, estimate: _Estimate, is_edge: np.ndarray, *, exact: bool
) -> np.ndarray:
    """The best graph's distant images: those that the design cannot tell from it, or the others."""
    terms, settings, best = search.model.terms, search.model.settings, search.best
    both = mirrors(terms, settings, best, is_edge), windings(terms, settings, best)
    points = np.vstack([images.points[images.is_exact == exact] for images in both])
    most = max(PLAUSIBLE / (search.longest if terms.transverse else 1), 2 * np.abs(best).max())
    is_distant = (np.abs(points - best) > RIVAL_EXCESS * estimate.errors).any(axis=1)
    return points[is_distant & (np.abs(points).max(axis=1) < most)]


def _twins(search: CountsSearch, estimate: _Estimate) -> np.ndarray:
    return _images(search, estimate, np.ones(len(search.model.terms.edges), bool), exact=True)


def _look_around(
    search: CountsSearch, estimate: _Estimate, rng: np.random.Generator, *, is_wide: bool
) -> None:
    """Try the images that few settings or weak couplings tell apart and, if wide, other starts."""
    terms = search.model.terms
    is_edge = _are_edges(terms, estimate)
    near = [_images(search, estimate, edges, exact=False) for edges in (is_edge, is_edge | True)]
    if is_wide:
        # A graph's own symmetries, as when it has no fields, can hide any one sign.
        near.append(search.best * (1 - 2 * np.eye(terms.size)))
    search.try_near(
        np.unique(np.vstack(near), axis=0), margin=np.inf if is_wide else 10 * RIVAL_LOSS
    )
    if is_wide and search.model.settings.times.any():
        search.hop(max(search.width, FEW_HOPS))
        search.follow(search.unit * terms.draw(rng, search.width))
        search.shake(rng)


def _is_disputed(search: CountsSearch, estimate: _Estimate) -> np.ndarray:
    """For each coefficient, whether a rival gives it another value."""
    excess = search.losses - search.losses[0]
    rivals = search.model.split(search.points[excess < RIVAL_LOSS])[0]
    allowed = (RIVAL_EXCESS + np.sqrt(2 * excess[: len(rivals), None])).clip(max=RIVAL_DISTANCE)
    gaps = np.abs(rivals - search.model.split(estimate.point)[0])
    return (gaps > allowed * estimate.errors).any(axis=0)


def _are_edges(terms: Terms, estimate: _Estimate) -> np.ndarray:
    couplings = slice(terms.n_nodes, terms.n_diagonal)
    threshold = -NormalDist().inv_cdf(FALSE_EDGE_RATE / 2 / max(1, len(terms.edges)))
    return np.abs(estimate.point[couplings]) > threshold * estimate.errors[couplings]


def _fit(search: CountsSearch, estimate: _Estimate, settings: dict) -> CountsFit:
    terms = search.model.terms
    coefficients, rates = search.model.split(estimate.point)
    field_errors, coupling_errors, transverse_errors = terms.split(estimate.errors)
    is_edge = _are_edges(terms, estimate)
    return CountsFit(
        *terms.split(coefficients),
        [edge for edge, is_there in zip(terms.edges, is_edge, strict=True) if is_there],
        *_verdict(search, estimate),
        history=np.array(search.history),
        settings=settings,
        field_errors=field_errors,
        coupling_errors=coupling_errors,
        transverse_errors=transverse_errors * terms.transverse,
        p_value=estimate.p_value,
        depolarising=search.model.noise.depolarising(rates),
        flip_rates=search.model.noise.misreadings(rates),
    )


def _verdict(search: CountsSearch, estimate: _Estimate) -> tuple[Status, str]:
    terms, errors = search.model.terms, estimate.errors

    def some(is_named: np.ndarray) -> str:
        names = np.array(terms.names)[is_named].tolist()
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")

    if not estimate.explains:
        doubts = ["the qubit order", "the times and steps"]
        doubts += ["the edges"] * (not terms.is_complete)
        cure = "" if terms.transverse else ", or learn the transverse fields too (--transverse)"
        return "unexplained", (
            f"No Ising graph was found that explains the counts (p = {estimate.p_value:.1g}). "
            f"Check {' and '.join(doubts)}{cure}."
        )
    if (is_open := errors > min(search.unit, MOST_ERROR_PHASE / search.longest)).any():
        return "undetermined", (
            f"The counts leave {some(is_open)} open. Add shots, other bases or longer times, "
            "or name the edges."
        )
    if (is_disputed := _is_disputed(search, estimate)).any():
        return "ambiguous", (
            f"Another graph, with other signs or values of {some(is_disputed)}, explains the "
            "counts as well. Prepare and measure every qubit in X, Y and Z, at several times."
        )
    return "converged", f"The model explains the counts (p = {estimate.p_value:.2g})."
