"""Ising graphs."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qgcore.errors import InputError
from qgcore.ir import PauliSum
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms, check_spins

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, eq=False, init=False)
class IsingGraph:
    """H = Σ J_ij Z_i Z_j + Σ h_i Z_i + Σ g_i X_i, summed once over each edge. Node i is qubit i.

    It is a view of the `PauliSum` in ``hamiltonian``, so its arrays are read-only.

    Args:
        fields: h, of shape (n,).
        couplings: J, symmetric (n, n) with a zero diagonal. By default there are no edges.
        transverse: g, one number or (n,).
        nodes: A name for each node. By default, its number.

    >>> IsingGraph([1, 2, 3], [[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]]).edges
    [(0, 1)]
    """

    hamiltonian: PauliSum
    nodes: tuple[Hashable, ...]

    def __init__(
        self,
        fields: ArrayLike,
        couplings: ArrayLike | None = None,
        transverse: ArrayLike = 1.0,
        nodes: Iterable[Hashable] | None = None,
    ) -> None:
        h, g = as_numbers("fields", fields), as_numbers("transverse fields", transverse)
        check_spins(n := h.size)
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
        first, second = np.nonzero(np.triu(j))
        terms = Terms.of(n, zip(first.tolist(), second.tolist(), strict=True), transverse=True)
        hamiltonian = terms.hamiltonian(np.concatenate([h, j[first, second], g * np.ones(n)]))
        self.__dict__.update(hamiltonian=hamiltonian, nodes=names)

    @classmethod
    def from_hamiltonian(cls, hamiltonian: PauliSum) -> "IsingGraph":
        """The view of a sum that has only Z, ZZ and X. A constant is dropped."""
        for term in hamiltonian:
            if term.coefficient and term.letters not in ("", "Z", "ZZ", "X"):
                raise InputError(
                    f"An Ising graph has only Z, ZZ and X, unlike {term.string}. Use the "
                    "Hamiltonian itself, which a fit has as `hamiltonian`."
                )
        return cls(*_ising_part(hamiltonian))

    @classmethod
    def random(
        cls, n_nodes: int, *, density: float = 0.5, seed: int | np.random.Generator | None = None
    ) -> "IsingGraph":
        """Fields in [−4, 5]; each pair is coupled, within [−2, 2], with probability ``density``."""
        check_spins(n_nodes)
        rng, shape = np.random.default_rng(seed), (n_nodes, n_nodes)
        upper = np.triu(rng.uniform(-2, 2, shape) * (rng.random(shape) < density), 1)
        return cls(rng.uniform(-4, 5, n_nodes), upper + upper.T)

    @classmethod
    def from_networkx(cls, graph: "nx.Graph") -> "IsingGraph":
        """Read nodes' ``field`` (or ``weight``, else 0) and ``transverse`` (else 1), and edges'
        ``coupling`` (or ``weight``, else 1). A self-loop's weight is its node's field.

        Nodes that are all numbers become qubits in rising order; others, in the graph's order.
        """
        check_spins(len(graph))
        nodes = sorted(graph) if all(isinstance(node, Real) for node in graph) else list(graph)
        weights: dict[frozenset[Hashable], Any] = {}
        given = [(u, u, data.get("field", data.get("weight"))) for u, data in graph.nodes(True)]
        given += [(u, v, coupling_of(d)) for u, v, d in graph.edges(data=True)]
        for u, v, weight in given:
            if weight is not None and weights.setdefault(frozenset((u, v)), weight) != weight:
                raise InputError(f"The graph gives ({u!r}, {v!r}) two different weights. Keep one.")
        place, matrix = {node: k for k, node in enumerate(nodes)}, np.zeros((len(nodes),) * 2)
        values = as_numbers("graph's weights", list(weights.values()))
        for ends, value in zip(weights, values, strict=True):
            i, j = min(map(place.__getitem__, ends)), max(map(place.__getitem__, ends))
            matrix[i, j] = matrix[j, i] = value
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
        return self.hamiltonian.n_qubits

    @property
    def fields(self) -> np.ndarray:
        return self._arrays[0]

    @property
    def couplings(self) -> np.ndarray:
        return self._arrays[1]

    @property
    def transverse(self) -> np.ndarray:
        return self._arrays[2]

    @property
    def edges(self) -> list[Edge]:
        """The pairs i < j whose coupling is not zero."""
        return [(term.qubits[0], term.qubits[1]) for term in self.hamiltonian if term.qubits[1:]]

    def as_vector(self, terms: Terms | None = None) -> tuple[Terms, np.ndarray]:
        """The graph's own terms, unless others are given, and their coefficients."""
        terms = terms or Terms.of(self.n_nodes, self.edges, bool((self.transverse != 1).any()))
        values = {term.string: term.coefficient for term in self.hamiltonian}
        return terms, np.array([values.get(tied[0], 0.0) for tied in terms.unknowns])

    def matrix(self) -> np.ndarray:
        """H as a dense matrix, for up to 13 nodes."""
        if self.n_nodes > 13:
            raise InputError(f"A dense matrix is limited to 13 nodes, not {self.n_nodes}.")
        return self.hamiltonian.matrix().real.copy()

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        arrays = _ising_part(self.hamiltonian)
        for array in arrays:
            array.setflags(write=False)
        return arrays


def _ising_part(hamiltonian: PauliSum) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    terms = Terms.untied(hamiltonian.n_qubits, (term.string for term in hamiltonian))
    return terms.split(np.array([term.coefficient for term in hamiltonian]))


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
