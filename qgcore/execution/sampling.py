"""Row reuse beneath the shots: rows share exact probabilities, and each draws shots of its own.

It serves only where qgcore draws the shots anyway. Nothing in the answer shows it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from qgcore.backends import Backend, Request
from qgcore.execution.checks import check_width
from qgcore.execution.measuring import plan_measurement
from qgcore.execution.plan import no_pullback
from qgcore.execution.reuse import Reuse, can_share, cheapest_reuse, keeps_to_grid
from qgcore.ir import Counts

MOST_SHARED_VALUES = 2**23
CHUNK_VALUES = 2**20
SECONDS_PER_PROBABILITY = 1e-8
"""To pass one through the steps of a direct run, however quick the backend."""


def choose_sharing(
    request: Request, backend: Backend, reuse: bool | None, runs: int = 1
) -> Reuse | None:
    """How the rows share probabilities if each is run so many times, or None if they do not."""
    able = backend.capabilities
    if not backend.shots or reuse is not None or backend.reuse is not None:
        return None
    # What a run would cost on a device must not depend on it.
    if backend.rehearsal or able.costs_money or Counts in able.measurements:
        return None
    outputs = runs << request.circuit.n_qubits
    if not can_share(request) or outputs > CHUNK_VALUES:
        return None
    # Interpolated in single precision, an impossible outcome would sometimes be drawn.
    doubled = replace(
        request, inputs=request.inputs.astype(float), weights=request.weights.astype(float)
    )
    per_row = runs * backend.seconds_per_row(request.circuit) + outputs * SECONDS_PER_PROBABILITY
    sharing = cheapest_reuse(doubled, per_row, outputs, allows_grid=keeps_to_grid(backend))
    return sharing if sharing and sharing.request.rows * outputs <= MOST_SHARED_VALUES else None


def sample_shared(
    request: Request,
    sharing: Reuse,
    runs: Request,
    backend: Backend,
    run_exactly: Callable[[Sequence[Request]], list[np.ndarray]],
) -> np.ndarray:
    """Sampled answers, where ``runs`` has the same few runs for each of ``sharing``'s rows in turn.

    The result has those runs for each of ``request``'s rows in turn.
    """
    check_width(runs.circuit, runs.inputs.itemsize, backend)
    plan, shared = plan_measurement(runs, backend), sharing.request.rows
    tables, each = run_exactly(plan.requests), runs.rows // shared
    # Every row is sampled, so every row counts as a circuit.
    backend.usage.circuits += (request.rows - shared) * each * len(tables)

    def sample(rows: slice) -> np.ndarray:
        exact = (
            sharing.expand(t.reshape(shared, -1), rows).reshape(-1, t.shape[1]) for t in tables
        )
        values, _ = plan.finish((probabilities, no_pullback) for probabilities in exact)
        return values.astype(request.inputs.dtype, "C", copy=False)

    size = CHUNK_VALUES // (each * max(table.shape[1] for table in tables))
    return np.concatenate([sample(slice(k, k + size)) for k in range(0, request.rows, size)])
