"""Ising graphs."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qgcore.errors import InputError
from qgcore.qgrnn.hamiltonians.exact import mix
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms, check_nodes

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, init=False)
class IsingGraph:
    """H = Σ J_ij Z_i Z_j + Σ h_i Z_i + Σ g_i X_i, summed once over each edge. Node i is qubit i.

    Args:
        fields: h, of shape (n,).
        couplings: J, symmetric (n, n) with a zero diagonal. By default there are no edges.
        transverse: g, one number or (n,).
        nodes: A name for each node. By default, its number.

    >>> IsingGraph([1, 2, 3], [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]).edges
    [(0, 1)]
    """

    fields: np.ndarray
    couplings: np.ndarray
    transverse: np.ndarray
    nodes: tuple[Hashable, ...]

    def __init__(
        self,
        fields: ArrayLike,
        couplings: ArrayLike | None = None,
        transverse: ArrayLike = 1.0,
        nodes: Iterable[Hashable] | None = None,
    ) -> None:
        h, g = as_numbers("fields", fields), as_numbers("transverse fields", transverse)
        check_nodes(n := h.size)
        j = as_numbers("couplings", np.zeros((n, n)) if couplings is None else couplings)
        names = tuple(range(n) if nodes is None else nodes)
        if (h.shape, j.shape, len(set(names))) != ((n,), (n, n), n) or g.shape not in ((), (n,)):
            raise InputError(
                f"A graph of {n} nodes has fields ({n},), couplings ({n}, {n}), transverse fields "
                f"({n},) and {n} names, not {h.shape}, {j.shape}, {g.shape} and {len(set(names))}."
            )
        if (np.abs(j - j.T) > 1e-12 * np.abs(j)).any() or j.diagonal().any():
            raise InputError(
                "The couplings must be symmetric with a zero diagonal. From one triangle J, "
                "pass J + J.T."
            )
        values = {"fields": h, "couplings": j, "transverse": g * np.ones(n), "nodes": names}
        self.__dict__.update(values)

    @classmethod
    def random(
        cls, n_nodes: int, *, density: float = 0.5, seed: int | np.random.Generator | None = None
    ) -> "IsingGraph":
        """Fields in [−4, 5]; each pair is coupled, within [−2, 2], with probability ``density``."""
        check_nodes(n_nodes)
        rng, shape = np.random.default_rng(seed), (n_nodes, n_nodes)
        upper = np.triu(rng.uniform(-2, 2, shape) * (rng.random(shape) < density), 1)
        return cls(rng.uniform(-4, 5, n_nodes), upper + upper.T)

    @classmethod
    def from_networkx(cls, graph: "nx.Graph") -> "IsingGraph":
        """Read nodes' ``field`` (or ``weight``, else 0) and ``transverse`` (else 1), and edges'
        ``coupling`` (or ``weight``, else 1). A self-loop's weight is its node's field.

        Nodes that are all numbers become qubits in rising order; others, in the graph's order.
        """
        check_nodes(len(graph))
        nodes = sorted(graph) if all(isinstance(node, Real) for node in graph) else list(graph)
        weights: dict[frozenset[Hashable], Any] = {}
        given = [(u, u, data.get("field", data.get("weight"))) for u, data in graph.nodes(True)]
        given += [(u, v, coupling_of(d)) for u, v, d in graph.edges(data=True)]
        for u, v, weight in given:
            if weight is not None and weights.setdefault(frozenset((u, v)), weight) != weight:
                raise InputError(f"The graph gives ({u!r}, {v!r}) two different weights. Keep one.")
        table = [[weights.get(frozenset((u, v)), 0) for v in nodes] for u in nodes]
        matrix = as_numbers("graph's weights", table)
        transverse = [graph.nodes[node].get("transverse", 1) for node in nodes]
        return cls(matrix.diagonal(), matrix - np.diag(matrix.diagonal()), transverse, nodes)

    def to_networkx(self) -> "nx.Graph":
        """A graph whose nodes have ``field`` and ``transverse``, and whose edges ``weight``."""
        import networkx as nx

        graph: nx.Graph = nx.Graph()
        for node, field, transverse in zip(self.nodes, self.fields, self.transverse, strict=True):
            graph.add_node(node, field=float(field), transverse=float(transverse))
        for i, j in self.edges:
            graph.add_edge(self.nodes[i], self.nodes[j], weight=float(self.couplings[i, j]))
        return graph

    @property
    def n_nodes(self) -> int:
        return len(self.fields)

    @property
    def edges(self) -> list[Edge]:
        """The pairs i < j whose coupling is not zero."""
        return [(i, j) for i, j in np.argwhere(np.triu(self.couplings)).tolist()]

    def as_vector(self, terms: Terms | None = None) -> tuple[Terms, np.ndarray]:
        """The graph's own terms, unless others are given, and their coefficients."""
        terms = terms or Terms.of(self.n_nodes, self.edges, bool((self.transverse != 1).any()))
        parts = self.fields, self.couplings[*terms.ends], self.transverse
        return terms, np.concatenate(parts)[: terms.size]

    def matrix(self) -> np.ndarray:
        """H as a dense matrix, for up to 13 nodes."""
        if self.n_nodes > 13:
            raise InputError(f"A dense matrix is limited to 13 nodes, not {self.n_nodes}.")
        terms, coefficients = self.as_vector()
        diagonal = np.diag(terms.energies(coefficients[None])[:, 0])
        return diagonal + mix(self.transverse, np.eye(len(diagonal)))


def coupling_of(attributes: Mapping[str, Any]) -> Any:
    return attributes.get("coupling", attributes.get("weight", 1))


def as_numbers(name: str, values: ArrayLike, dtype: type = float) -> np.ndarray:
    """A fresh array of finite numbers, or an error that calls it ``name``."""
    try:
        array: np.ndarray = np.asarray(values).astype(dtype, casting="same_kind")
    except (TypeError, ValueError) as error:
        kind = "real numbers" if dtype is float else "numbers"
        raise InputError(f"The {name} must be a rectangular array of {kind}.") from error
    if not np.isfinite(array).all():
        raise InputError(f"The {name} hold NaN or infinity. Fill in or remove those values.")
    return array
