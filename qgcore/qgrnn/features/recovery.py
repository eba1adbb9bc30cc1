"""From graphs to data and back, by whichever route the backend allows."""

from typing import get_args

import numpy as np

from qgcore import qgrnn  # Its learn_from_counts loads SciPy, and only when it is used.
from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_choice
from qgcore.ir import PauliSum
from qgcore.progress import report
from qgcore.qgrnn.counts.measuring import run_experiment, run_experiments
from qgcore.qgrnn.fitting.results import HamiltonianFit
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.sources import GraphLike, as_hamiltonian
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.snapshots.learning import Protocol, learn_batch, learn_hamiltonian
from qgcore.qgrnn.snapshots.search import graphs_at_once
from qgcore.qgrnn.snapshots.states import (
    COUNT,
    MAX_TIME,
    spread_times,
    take_batch,
    take_snapshots,
)
from qgcore.seeds import random_stream


def round_trip(
    graph: GraphLike, backend: str | Backend = "native", *, seed: int | None = 0
) -> HamiltonianFit:
    """Evolve states under an Ising ``graph``, and learn the graph back from that data alone.

    An exact backend runs the circuits of a fit to snapshots. A sampled one runs an experiment, as
    one job, and its counts are fitted on this machine; the result is then a `CountsFit`.

    >>> round_trip(qgrnn.IsingGraph([1.0, -2.0])).fields.round(4).tolist()
    [1.0, -2.0]
    """
    graph, backend = as_hamiltonian(graph), get_backend(backend)
    if isinstance(graph, PauliSum):
        graph = IsingGraph.from_hamiltonian(graph)
    transverse = bool((graph.transverse != 1).any())
    if backend.shots:
        experiment = run_experiment(graph, backend, seed=seed)
        return qgrnn.learn_from_counts(experiment, transverse=transverse, seed=seed)
    initial, evolved, times = take_snapshots(graph, seed=seed)
    terms = "rydberg" if transverse else "ising"  # They differ only in whether X is learned.
    return learn_hamiltonian(initial, evolved, times, backend, terms=terms, seed=seed)


def recover(
    terms: Terms, coefficients: np.ndarray, backend: Backend, protocol: Protocol, seed: int | None
) -> list[HamiltonianFit]:
    """A fit for each row of ``coefficients``. The fits see only the data that it produces."""
    fits: list[HamiltonianFit] = []
    if _takes_counts(backend, protocol):
        for experiment in run_experiments(terms, coefficients, backend, seed=seed):
            fits.append(qgrnn.learn_from_counts(experiment, edges=terms.edges, seed=seed))
            report("Recovering graphs", len(fits), len(coefficients))
        return fits
    rng = random_stream(seed)
    times, size = spread_times(COUNT, MAX_TIME, rng), graphs_at_once(terms, COUNT)
    for start in range(0, len(coefficients), size):
        report("Recovering graphs", start, len(coefficients))
        batch = take_batch(terms, coefficients[start : start + size], times, rng)
        fits += learn_batch(terms, batch, backend, protocol, seed=seed)
    report("Recovering graphs", len(fits), len(fits))
    return fits


def rehearse(
    terms: Terms, coefficients: np.ndarray, backend: Backend, protocol: Protocol, seed: int | None
) -> None:
    """Submit the job that `recover` would, and fit nothing: its cost, under `dry_run`."""
    if not _takes_counts(backend, protocol):
        raise InputError(
            "A fit to snapshots runs on a free simulator until it converges, so it has no QPU cost "
            "and no dry run. On a device or with --shots, the default protocol measures counts."
        )
    run_experiments(terms, coefficients, backend, seed=seed)


def _takes_counts(backend: Backend, protocol: Protocol) -> bool:
    check_choice("protocol", protocol, get_args(Protocol))
    return bool(backend.shots) and protocol != "paper"
