"""Where a fit to snapshots starts: cheap estimates of the coefficients and of the curvature."""

import numpy as np

from qgcore.backends import check_memory
from qgcore.qgrnn.hamiltonians.exact import apply_string, evolve, mix
from qgcore.qgrnn.hamiltonians.terms import Terms, walsh
from qgcore.qgrnn.snapshots.states import SnapshotBatch

EQUATIONS_PER_COEFFICIENT = 3


def first_guess(terms: Terms, batch: SnapshotBatch) -> np.ndarray:
    """Each graph's coefficients, from snapshots that are short."""
    return _from_phases(terms, batch) if terms.is_ising else _from_slopes(terms, batch)


def _from_slopes(terms: Terms, batch: SnapshotBatch) -> np.ndarray:
    """Solve Schrödinger's equation for H, with a snapshot's change as the slope at its middle."""
    nothing = np.zeros((len(batch.initial), terms.size))
    before = evolve(terms, nothing, batch.initial, batch.times / 2)
    after = evolve(terms, nothing, batch.evolved, -batch.times / 2)
    after *= np.exp(-1j * np.angle(np.vecdot(before, after)))[..., None]
    pulls = np.zeros_like(nothing)
    for row, time in enumerate(batch.times):
        images = _images(terms, (before[:, row] + after[:, row]) / 2)
        pulls += time * np.vecdot(images, 1j * (after[:, row] - before[:, row])[:, None]).real
    metric = curvature(terms, batch) * len(batch.times) / 2
    return (np.linalg.pinv(metric, rtol=1e-3, hermitian=True) @ pulls[..., None])[..., 0]


def _images(terms: Terms, states: np.ndarray) -> np.ndarray:
    """Each coefficient's strings applied to (graphs, 2**n), less the part along the state."""
    check_memory(48 * terms.size * states.size, "Fitting these terms", "Name fewer with --edges.")
    sums = [sum(apply_string(string, states.T) for string in tied) for tied in terms.unknowns]
    images = np.array(sums).transpose(2, 0, 1)
    means = np.vecdot(states[:, None], images) / np.vecdot(states, states)[:, None]
    return images - means[..., None] * states[:, None]


def _from_phases(terms: Terms, batch: SnapshotBatch) -> np.ndarray:
    """Read each Ising graph off its first snapshot, as if one Trotter step had made it.

    With half the X evolution applied to the initial state and half undone on the evolved one, the
    two differ by the phases exp(−itE). Flipping two bits isolates a coupling, and one a field.
    """
    initial, evolved, times = batch.at_rows(slice(1))
    n_graphs, time = len(initial), times[0]
    no_graph = np.zeros((n_graphs, terms.size))
    before = evolve(terms, no_graph, initial, times / 2)[:, 0]
    after = evolve(terms, no_graph, evolved, -times / 2)[:, 0]
    phases = after * before.conj()

    def contrast(values: np.ndarray, node: int) -> np.ndarray:
        halves = values.reshape(n_graphs, 2**node, 2, -1)
        return halves[:, :, 0] * halves[:, :, 1].conj()

    guess = np.zeros_like(no_graph)
    for column, (i, j) in enumerate(terms.edges, terms.n_nodes):
        guess[:, column] = -np.angle(contrast(contrast(phases, j), i).sum((1, 2))) / (4 * time)
    phases = phases * np.exp(1j * time * terms.energies(guess).T)
    for node in range(terms.n_nodes):
        guess[:, node] = -np.angle(contrast(phases, node).sum((1, 2))) / (2 * time)
    return guess


def from_energies(terms: Terms, batch: SnapshotBatch) -> np.ndarray:
    """Solve the conservation of energy, which is linear in H and holds however long the time.

    ⟨a|H|b⟩⟨b|a⟩ is the same before and after, for any two snapshots of one duration or for a = b.
    It fixes an Ising graph once there are as many such equations as coefficients.
    """
    times, wanted = batch.times, EQUATIONS_PER_COEFFICIENT * terms.size
    pairs = [
        (a, a + gap)
        for gap in range(min(len(times), wanted))
        for a in np.flatnonzero(times[gap:] == times[: len(times) - gap])[:wanted]
    ]

    def elements(states: np.ndarray, a: int, b: int) -> np.ndarray:
        bra, ket = states[:, a].T.conj(), states[:, b].T
        parities = walsh(bra * ket)
        mixing = (bra * mix(np.ones(terms.n_nodes), ket)).sum(axis=0)
        return (np.vstack([parities[terms.masks], mixing]) * parities[0].conj()).T

    changes = np.stack(
        [elements(batch.evolved, *p) - elements(batch.initial, *p) for p in pairs[:wanted]], axis=1
    )
    system = np.concatenate([changes.real, changes.imag], axis=1)
    return -(np.linalg.pinv(system[..., :-1], rtol=1e-6) @ system[..., -1:])[..., 0]


def curvature(terms: Terms, batch: SnapshotBatch) -> np.ndarray:
    """The loss's Hessian at short times: 2t² times the covariance of the terms in the states."""
    floor = 1e-9 * (batch.times**2).sum() * np.eye(terms.size)
    if not terms.is_ising:
        total = np.tile(floor, (len(batch.initial), 1, 1))
        for row, time in enumerate(batch.times):
            for states in batch.initial, batch.evolved:
                images = _images(terms, states[:, row])
                total += time**2 / 2 * (images.conj() @ images.mT).real
        return 2 * total / len(batch.times)
    weights = (np.abs(batch.initial) ** 2 + np.abs(batch.evolved) ** 2) / 2
    parities = walsh(weights.T).T * batch.times[:, None]
    means = parities[..., terms.masks]
    products = (batch.times @ parities)[:, terms.masks[:, None] ^ terms.masks]
    return 2 * (products - means.mT @ means + floor) / len(batch.times)
