"""Learning a Hamiltonian from snapshots, and deciding whether the answer is right."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_choice
from qgcore.ir.measurements import FidelityMethod
from qgcore.qgrnn.fitting.results import SnapshotFit, Status
from qgcore.qgrnn.fitting.simulators import check_free, is_exact
from qgcore.qgrnn.hamiltonians.models import EdgesLike, ModelChoice, TermsLike
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.snapshots.certificate import Certificate, certify, infidelities
from qgcore.qgrnn.snapshots.search import SnapshotSearch
from qgcore.qgrnn.snapshots.states import SnapshotBatch, Snapshots
from qgcore.seeds import random_stream

Protocol = Literal["default", "paper"]

TOLERANCES = {"default": 1e-3, "paper": 0.1}
ACCURACY = 1e-6
PAPER_ATTEMPTS = 5

# With few nodes and one time, or long ones, exact twins exist: a whole turn looks like none.
TWIN_NODES = 4


def learn_hamiltonian(
    initial: ArrayLike,
    evolved: ArrayLike,
    times: ArrayLike,
    backend: str | Backend = "native",
    *,
    terms: TermsLike = "ising",
    edges: EdgesLike = None,
    tie: str | Iterable[str] = (),
    protocol: Protocol = "default",
    method: FidelityMethod | None = None,
    tolerance: float | None = None,
    seed: int | None = 0,
) -> SnapshotFit:
    """The Hamiltonian under which each ``initial`` state became its ``evolved`` one.

    The circuits run on ``backend``. The answer is then checked against every snapshot by exact
    evolution, and is ``converged`` only if the data pins each coefficient within ``tolerance``.

    Args:
        initial, evolved: (k, 2**n) amplitudes, node 0 most significant. Global phases are ignored.
        times: (k,).
        terms, edges, tie: The model, as for `learn_from_counts`.
        protocol: ``paper`` is the paper's Table 1, with the SWAP test.
        method: How fidelity is measured: ``overlap``, ``uncompute`` or ``swap``.
        tolerance: By default 1e-3, or 0.1 under the paper's protocol. Raise it for noisy states.

    >>> from qgcore.qgrnn import IsingGraph, take_snapshots
    >>> fit = learn_hamiltonian(*take_snapshots(IsingGraph([1, -2], [[0, 0.5], [0.5, 0]])))
    >>> fit.converged, fit.fields.round(4).tolist(), fit.edges
    (True, [1.0, -2.0], [(0, 1)])
    """
    data = Snapshots(initial, evolved, times)  # type: ignore[arg-type]
    choice, batch = ModelChoice.of(data.n_nodes, terms, tie), data.as_batch()
    options = get_backend(backend), protocol, method, tolerance, seed
    (fit,) = learn_batch(choice.on(edges), batch, *options)
    return replace(fit, settings={**fit.settings, "families": choice.families})


def learn_batch(
    terms: Terms,
    batch: SnapshotBatch,
    backend: Backend,
    protocol: Protocol = "default",
    method: FidelityMethod | None = None,
    tolerance: float | None = None,
    seed: int | None = 0,
) -> list[SnapshotFit]:
    """`learn_hamiltonian` for many graphs, whose circuits run together."""
    check_choice("protocol", protocol, get_args(Protocol))
    method = method or ("swap" if protocol == "paper" else "auto")
    check_choice("fidelity method", method, get_args(FidelityMethod))
    tolerance = TOLERANCES[protocol] if tolerance is None else tolerance
    if not 0 < tolerance < np.inf:
        raise InputError(f"The tolerance must be a positive number, not {tolerance}.")
    check_free(backend)

    rng, rising = random_stream(seed), np.argsort(batch.times, kind="stable")
    timed = batch.at_rows(rising[batch.times[rising] > 1e-100])
    best = _Best(terms, batch, tolerance)
    graphs = np.arange(len(batch.initial))
    histories: list[list[float]] = [[] for _ in graphs]
    if not len(timed.times):
        best.offer(graphs, best.points.copy())
    else:
        search = SnapshotSearch(terms, timed, backend, min(ACCURACY, tolerance / 100), method)
        (_follow_paper if protocol == "paper" else _escalate)(search, best, graphs, rng)
        histories = search.histories
        _seek_twins(search, best, rng)

    settings: dict = {"backend": backend.name, "shots": backend.shots, "protocol": protocol}
    settings |= {"method": method, "tolerance": tolerance, "seed": seed}
    return [best.fit(k, np.array(losses), settings, backend) for k, losses in enumerate(histories)]


class _Best:
    """The best point so far for each graph, and its certificate."""

    def __init__(self, terms: Terms, batch: SnapshotBatch, tolerance: float) -> None:
        self.terms, self.batch, self.tolerance = terms, batch, tolerance
        self.goal = min(tolerance, 30 * ACCURACY)
        self.points = np.zeros((len(batch.initial), terms.size))
        self.proof = Certificate(*np.full((3, len(self.points)), np.inf))
        self.twins: dict[int, np.ndarray] = {}

    def offer(self, graphs: np.ndarray, points: np.ndarray) -> None:
        own = self.batch if len(graphs) == len(self.points) else self.batch.of_graphs(graphs)
        proof = certify(self.terms, points, own, self.goal, self.tolerance)
        is_better = proof.infidelity < self.proof.infidelity[graphs]
        for kept, new in zip((self.points, *self.proof), (points, *proof), strict=True):
            kept[graphs[is_better]] = new[is_better]

    def offer_best_of(self, graph: int, points: np.ndarray) -> None:
        self.offer(np.array([graph]), points[[self._misfits(graph, points).argmin()]])

    def twins_among(self, graph: int, points: np.ndarray) -> np.ndarray:
        """The points that are far from the best, and as good."""
        misfit = self.proof.infidelity[graph] * len(self.batch.times)
        noise = max(10 * misfit, self.goal**2 * (self.batch.times**2).sum())
        is_distant = np.abs(points - self.points[graph]).max(axis=1) > 10 * self.tolerance
        return points[is_distant & (self._misfits(graph, points) <= noise)]

    def _misfits(self, graph: int, points: np.ndarray) -> np.ndarray:
        return infidelities(self.terms, points, self.batch.of_graphs(np.array([graph]))).sum(axis=1)

    def is_unexplained(self, graphs: np.ndarray | int) -> np.ndarray:
        return self.proof.unexplained[graphs] > self.tolerance

    def fit(self, graph: int, history: np.ndarray, settings: dict, backend: Backend) -> SnapshotFit:
        terms, point = self.terms, self.points[graph]
        infidelity, unexplained, error = (float(values[graph]) for values in self.proof)
        threshold = max(min(error, self.tolerance), self.goal)
        edges = terms.edges_among(np.abs(point) > threshold)
        kind = "Ising graph" if terms.is_ising else "Hamiltonian of these terms"
        status: Status
        if unexplained > self.tolerance:
            status = "unexplained"
            message = (
                f"No {kind} was found that explains the snapshots: the best leaves an "
                f"infidelity of {infidelity:.2g}, like a stray term of strength {unexplained:.2g}. "
            ) + _cure_for_misfit(self.terms, backend)
        elif error > self.tolerance:
            status = "undetermined"
            extent = f"only to within {error:.2g}" if error < 1e3 else "not at all"
            message = (
                f"The snapshots fix some combination of coefficients {extent}, and the tolerance "
                f"is {self.tolerance:g}. Add snapshots with other initial states or longer times."
            )
        elif graph in self.twins:
            status = "ambiguous"
            place = np.abs(self.twins[graph] - point).argmax()
            message = (
                f"Another {kind}, with {terms.names[place]} at {self.twins[graph][place]:.3f}, "
                "explains the snapshots as well. Add snapshots at other times."
            )
        else:
            status, message = "converged", f"Every coefficient is within {error:.1g}."
        return SnapshotFit(
            terms,
            point,
            edges,
            status,
            message,
            history,
            settings,
            infidelity=infidelity,
            error=error,
        )


def _cure_for_misfit(terms: Terms, backend: Backend) -> str:
    if not is_exact(backend):
        return "This backend's noise limits the fit: use an exact one, or raise the tolerance."
    model = "that the transverse field is 1" if terms.is_ising else "the terms"
    return (
        f"Check {'' if terms.is_complete else 'the edges, '}the times, the qubit order and "
        f"{model}; add shorter times if all are long; or raise the tolerance if the states are "
        "noisy."
    )


def _escalate(
    search: SnapshotSearch, best: _Best, graphs: np.ndarray, rng: np.random.Generator
) -> None:
    best.offer(graphs, search.quick())
    if not is_exact(search.backend):
        return  # Longer times and deeper circuits would only gather more noise.
    if len(rough := graphs[best.proof.error > best.goal]):
        best.offer(rough, search.thorough(rough, best.points[rough]))
    for graph in graphs[best.is_unexplained(graphs)].tolist():
        for points in search.restarts(graph, rng):
            best.offer_best_of(graph, points)
            if not best.is_unexplained(graph):
                break


def _seek_twins(search: SnapshotSearch, best: _Best, rng: np.random.Generator) -> None:
    """This belongs to the check, so neither the fit's backend nor its protocol has a part in it."""
    terms, times = search.terms, search.batch.times
    if terms.n_nodes > TWIN_NODES:
        return
    for graph in np.flatnonzero(best.proof.error <= best.tolerance).tolist():
        if np.ptp(times) > 0 and times[0] * terms.frequency(best.points[graph]) < np.pi:
            continue
        check = SnapshotSearch(terms, search.batch, get_backend(), search.accuracy)
        for points in check.restarts(graph, rng):
            if len(twins := best.twins_among(graph, points)):
                best.twins[graph] = twins[0]
                break


def _follow_paper(
    search: SnapshotSearch, best: _Best, graphs: np.ndarray, rng: np.random.Generator
) -> None:
    for _ in range(PAPER_ATTEMPTS):
        best.offer(graphs, search.paper(graphs, rng))
        if not len(graphs := graphs[best.is_unexplained(graphs)]):
            break
