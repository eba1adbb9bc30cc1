"""From graphs to data and back, by whichever route the backend allows."""

from typing import TYPE_CHECKING

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError
from qgcore.progress import report
from qgcore.qgrnn.fit import HamiltonianFit
from qgcore.qgrnn.ising import IsingGraph, as_graph
from qgcore.qgrnn.learning import Protocol, learn_batch
from qgcore.qgrnn.search import graphs_at_once
from qgcore.qgrnn.snapshots import COUNT, MAX_TIME, spread_times, take_batch
from qgcore.qgrnn.terms import Terms

if TYPE_CHECKING:
    import networkx as nx


def round_trip(
    graph: "IsingGraph | nx.Graph", backend: str | Backend = "native", *, seed: int | None = 0
) -> HamiltonianFit:
    """Make data from ``graph``, and learn it back without being told even its edges.

    An exact backend runs the circuits of a fit to snapshots. A sampled one runs an experiment, as
    one job, and its counts are fitted on this machine; the result is then a `CountsFit`.

    >>> round_trip(IsingGraph([1.0, -2.0])).fields.round(4).tolist()
    [1.0, -2.0]
    """
    graph = as_graph(graph)
    terms, coefficients = graph.as_vector(Terms.of(graph.n_nodes))
    return recover(terms, coefficients[None], get_backend(backend), "default", seed)[0]


def recover(
    terms: Terms, coefficients: np.ndarray, backend: Backend, protocol: Protocol, seed: int | None
) -> list[HamiltonianFit]:
    """A fit for each row of ``coefficients``. The fits see only the data that it produces."""
    rng = np.random.default_rng(seed)
    times, size = spread_times(COUNT, MAX_TIME, rng), graphs_at_once(terms, COUNT, backend)
    fits: list[HamiltonianFit] = []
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
    raise InputError(
        "A fit to snapshots runs on a free simulator until it converges, so it has no dry run. "
        "Give --shots or a device to see what measuring counts would cost."
    )
