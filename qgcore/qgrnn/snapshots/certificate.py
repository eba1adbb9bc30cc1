"""Checks a fit against exact evolution, which neither the ansatz nor the backend has a part in."""

from typing import NamedTuple

import numpy as np

from qgcore.backends import check_memory
from qgcore.qgrnn.hamiltonians.exact import evolve
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.snapshots.states import SnapshotBatch

# No state is trusted further than this, however well it is matched.
STATE_PRECISION = 1e-9

# Derivatives turn a state by this many radians, and are good to about the same share.
NUDGE = 1e-6
CHUNK_AMPLITUDES = 2**21
MOST_SNAPSHOTS = 256


class Certificate(NamedTuple):
    infidelity: np.ndarray
    """Each graph's mean over all its snapshots."""
    unexplained: np.ndarray
    """What is left over, as the strength of a term in H that would cause it."""
    error: np.ndarray
    """How far the coefficients can move before the match worsens by as much again."""


def infidelities(terms: Terms, points: np.ndarray, batch: SnapshotBatch) -> np.ndarray:
    """1 − F as (graphs, k), free of the cancellation that hides values below 1e-15."""
    apart = evolve(terms, points, batch.initial, batch.times)
    apart -= np.vecdot(batch.evolved, apart)[..., None] * batch.evolved
    return np.vecdot(apart, apart).real


def certify(
    terms: Terms, points: np.ndarray, batch: SnapshotBatch, goal: float, tolerance: float
) -> Certificate:
    """Judge ``points``. Each error bound takes in more snapshots until it reaches ``goal``.

    A point that leaves more than ``tolerance`` unexplained gets no bound.
    """
    misfits = infidelities(terms, points, batch)
    unexplained = np.sqrt(misfits.sum(axis=1) / max((batch.times**2).sum(), STATE_PRECISION**2))
    error = np.full(len(points), np.inf)
    metric = np.zeros((len(points), terms.size, terms.size))
    pending = np.flatnonzero(unexplained <= tolerance)
    # The shortest snapshots are the cheapest, but the very shortest say too little.
    rows = np.argsort(np.abs(batch.times - batch.times.max() / 8))
    misfit, exposure = np.zeros(len(points)), 0.0
    for row in rows[batch.times[rows] > 1e-100][:MOST_SNAPSHOTS]:
        if not len(pending):
            break
        metric[pending] += _metric(
            terms, points[pending], batch.at_rows(slice(row, row + 1)).of_graphs(pending)
        )
        misfit += misfits[:, row] + STATE_PRECISION**2
        exposure += batch.times[row] ** 2
        softest = np.linalg.eigvalsh(metric[pending])[:, 0] - 100 * NUDGE**2 * exposure
        with np.errstate(divide="ignore"):
            bounds = 2 * np.sqrt(misfit[pending] / softest.clip(min=0))
        error[pending] = np.minimum(error[pending], bounds)
        # More snapshots cannot bring the bound much below what the data leaves unexplained.
        pending = pending[error[pending] > np.clip(4 * unexplained[pending], goal, tolerance)]
    return Certificate(misfits.mean(axis=1), unexplained, error)


def _metric(terms: Terms, points: np.ndarray, batch: SnapshotBatch) -> np.ndarray:
    """Re⟨∂ψ|∂ψ⟩ without the global phase, for each graph's one snapshot."""
    nudge, width = NUDGE / batch.times[0], terms.size + 1
    check_memory(24 * width << terms.n_nodes, "Checking the fit", "Name the edges with --edges.")
    size = max(1, CHUNK_AMPLITUDES // (width << terms.n_nodes))
    metrics = []
    for start in range(0, len(points), size):
        moved = points[start : start + size, None] + nudge * np.eye(width, terms.size, k=-1)
        initial = batch.initial[start : start + size]
        if len(initial) > 1:
            initial = initial.repeat(width, axis=0)
        states = evolve(terms, moved.reshape(-1, terms.size), initial, batch.times)
        states = states.reshape(len(moved), width, -1)
        unmoved, changes = states[:, :1], states[:, 1:]
        changes -= unmoved
        phases = np.vecdot(unmoved, changes)[..., None].view(float)
        metrics.append(
            (changes.view(float) @ changes.view(float).mT - phases @ phases.mT) / nudge**2
        )
    return np.concatenate(metrics)
