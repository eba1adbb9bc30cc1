"""How a point, a system's coefficients and then its `Rates`, gives each view's variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import bsr_array, csr_array

from qgcore.qgrnn.counts.clusters import Clusters
from qgcore.qgrnn.counts.rates import Rates
from qgcore.qgrnn.hamiltonians.terms import Terms


@dataclass(frozen=True, eq=False)
class Wiring:
    """A view's *variables* are the values of its cluster's strings, and then its own rates."""

    clusters: Clusters
    rates: Rates
    """The order of a view's own."""
    matrix: csr_array
    """(views × variables, the size of a point)."""
    fixed: np.ndarray
    """(views, variables)."""
    is_learned: np.ndarray
    """For each of a cluster's strings, whether it has a coefficient in any view."""

    @classmethod
    def of(cls, terms: Terms, rates: Rates, qubits: np.ndarray, clusters: Clusters) -> "Wiring":
        (own, links), places = rates.seen_by(qubits), clusters.places
        n_values = places.shape[1]
        fixed = np.zeros((len(qubits), n_values + own.size))
        fixed[:, :n_values] = np.r_[terms.values(np.zeros(terms.size)), 0][places]
        is_learned = (places >= 0) & (places < len(terms.owners))
        views, variables, sources = np.hstack(
            [
                [*np.nonzero(is_learned), terms.owners[places[is_learned]]],
                np.add(links, [0, n_values, terms.size]).T,
            ]
        )
        entries = np.ones(len(views)), (views * fixed.shape[1] + variables, sources)
        matrix = csr_array(entries, (fixed.size, terms.size + rates.size))
        return cls(clusters, own, matrix, fixed, np.asarray(is_learned.any(axis=0)))

    def variables(self, points: np.ndarray) -> np.ndarray:
        """(models, views, variables)."""
        return (self.matrix @ points.T).T.reshape(len(points), *self.fixed.shape) + self.fixed

    def collect(self, slopes: np.ndarray) -> np.ndarray:
        """The transpose of `variables`."""
        return (self._transposed @ slopes.reshape(len(slopes), -1).T).T

    def join(self, blocks: np.ndarray) -> csr_array:
        """The quadratic form of points, from one of each view's variables."""
        count = np.arange(len(blocks) + 1)
        return self._transposed @ bsr_array((blocks, count[:-1], count)).tocsr() @ self.matrix

    @cached_property
    def _transposed(self) -> csr_array:
        return self.matrix.T.tocsr()
