"""Exact evolution of a few qubits that dephase and relax, which no circuit can express.

The state is its vector of Pauli expectations. One eigensystem of the Liouvillian serves every time.
"""

from functools import lru_cache, reduce

import numpy as np

from qgcore.qgrnn.counts.clusters import Evolution, Slopes
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.terms import Terms, walsh

MAX_QUBITS = 4

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_PRODUCTS = dict(zip("IXYZ", np.einsum("aij,pjk,bki->pab", *[_PAULIS] * 3) / 2, strict=True))
_DEPHASING = np.diag([0.0, -1, -1, 0])
_RELAXATION = np.array([[0, 0, 0, 0], [0, -0.5, 0, 0], [0, 0, -0.5, 0], [1, 0, 0, -1]])


def evolve_openly(
    terms: Terms, values: np.ndarray, decay: np.ndarray, durations: np.ndarray, settings: Settings
) -> Evolution:
    """`Clusters.evolve` for one view of the whole system, with decay (models, 1, 2 × qubits)."""
    n, generators, count = terms.n_nodes, _generators(terms), len(settings.times)
    initial = np.ones((count, 1))
    for axes, bits in zip(settings.prepare_bases.T, settings.prepare_bits.T, strict=True):
        own = np.eye(4)[0] + np.eye(4)[1 + axes] * (1 - 2 * bits[:, None])
        initial = (initial[:, :, None] * own[:, None]).reshape(count, -1)
    places = np.arange(n)[::-1]
    has_qubit = np.arange(2**n)[:, None] >> places & 1
    read = has_qubit * 4**places @ (1 + settings.measure_bases.T % 3), np.arange(count)

    liouvillians = np.tensordot(np.concatenate([values, decay], axis=2)[:, 0], generators, 1)
    # Equal eigenvalues can leave their eigenvectors all but parallel, so they are parted a little.
    scale = 1 / (np.abs(durations).max() or 1)
    roots, vectors = np.linalg.eig(liouvillians - np.diag(np.linspace(0, 1e-9 * scale, 4**n)))
    inverses = np.linalg.inv(vectors)
    weights, growth = inverses @ initial.T, np.exp(roots[..., None] * durations)
    ideal = walsh((vectors @ (weights * growth)).real[:, *read], 1) / 2**n

    def pullback(slopes: np.ndarray) -> Slopes:
        by_states = np.zeros(growth.shape)
        by_states[:, *read] = walsh(slopes[:, 0], 1) / 2**n
        pulls = vectors.mT @ by_states
        grown, gaps = pulls * growth, roots[:, :, None] - roots[:, None]
        # The derivative of a matrix exponential, by Daleckii and Krein's divided differences.
        is_close = np.abs(gaps) < 1e-6 * scale
        differences = (grown @ weights.mT - pulls @ (weights * growth).mT) / (gaps + is_close)
        by_roots = np.where(is_close, (grown * durations) @ weights.mT, differences)
        by_liouvillians = (inverses.mT @ by_roots @ vectors.mT).real
        by_rates = np.tensordot(by_liouvillians, generators, ([1, 2], [1, 2]))[:, None, None]
        by_durations = (roots[:, None] @ (grown * weights)).real
        return Slopes(by_rates[..., : terms.size], by_rates[..., terms.size :], by_durations)

    return ideal[:, None], pullback


@lru_cache(maxsize=8)
def _generators(terms: Terms) -> np.ndarray:
    """The Liouvillian of each string, and then of each qubit's dephasing and relaxation."""
    n = terms.n_nodes
    turns = [2 * reduce(np.kron, [_PRODUCTS[c] for c in s.dense(n)]).imag for s in terms.strings]
    decays = [
        reduce(np.kron, [np.eye(4**qubit), channel, np.eye(4 ** (n - 1 - qubit))])
        for qubit in range(n)
        for channel in (_DEPHASING, _RELAXATION)
    ]
    return np.array(turns + decays)
