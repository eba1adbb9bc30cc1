"""A Hamiltonian as a vector of coefficients, and the sums over bit strings that it needs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from qgcore.errors import InputError

Edge = tuple[int, int]

MAX_NODES = 20

TYPICAL_FREQUENCY = 12.0
"""The `Terms.frequency` of what `Terms.draw` gives, for estimates of cost."""

WALSH = np.array([[1.0, 1], [1, -1]])


@dataclass(frozen=True)
class Terms:
    """The order of a vector: a field for each node, a coupling for each edge, and then, if
    ``transverse``, a transverse field for each node. Methods take one vector or an array of them.
    """

    n_nodes: int
    edges: tuple[Edge, ...]
    transverse: bool = False

    @classmethod
    def of(
        cls, n_nodes: int, edges: Iterable[Iterable[int]] | None = None, transverse: bool = False
    ) -> "Terms":
        """The terms of a graph with the given edges, or with every edge."""
        pairs = list(combinations(range(n_nodes), 2))
        if edges is None:
            return cls(n_nodes, tuple(pairs), transverse)
        try:
            chosen = [tuple(sorted(edge)) for edge in edges]
        except TypeError as error:
            raise InputError(f"Edges are pairs of node numbers, unlike {edges!r}.") from error
        if strangers := [edge for edge in chosen if edge not in pairs]:
            raise InputError(
                f"An edge joins two different nodes from 0 to {n_nodes - 1}, unlike "
                f"{strangers[0]}. Number the nodes as qubits, from 0."
            )
        return cls(n_nodes, tuple(pair for pair in pairs if pair in chosen), transverse)

    @property
    def n_diagonal(self) -> int:
        return self.n_nodes + len(self.edges)

    @property
    def size(self) -> int:
        return self.n_diagonal + self.n_nodes * self.transverse

    @property
    def is_complete(self) -> bool:
        return 2 * len(self.edges) == self.n_nodes * (self.n_nodes - 1)

    @cached_property
    def names(self) -> list[str]:
        nodes = range(self.n_nodes)
        diagonal = [f"h{node}" for node in nodes] + [f"J{i}_{j}" for i, j in self.edges]
        return diagonal + [f"g{node}" for node in nodes if self.transverse]

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, edges): the two nodes of each edge."""
        return np.array(self.edges, np.intp).reshape(-1, 2).T

    @cached_property
    def masks(self) -> np.ndarray:
        """For each diagonal term, the bits of a basis state whose parity gives its sign."""
        bits = 1 << np.arange(self.n_nodes)[::-1]
        return np.concatenate([bits, bits[self.ends].sum(axis=0)])

    def split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fields, the symmetric matrix of couplings, and the transverse fields."""
        fields, transverse = coefficients[..., : self.n_nodes], coefficients[..., self.n_diagonal :]
        couplings = np.zeros((*fields.shape, self.n_nodes))
        i, j = self.ends
        couplings[..., i, j] = couplings[..., j, i] = coefficients[
            ..., self.n_nodes : self.n_diagonal
        ]
        return fields, couplings, transverse if self.transverse else np.ones_like(fields)

    def energies(self, coefficients: np.ndarray) -> np.ndarray:
        """The diagonal of H, as (2**n, rows) for coefficients of shape (rows, size)."""
        spectrum = np.zeros((2**self.n_nodes, len(coefficients)))
        spectrum[self.masks] = coefficients[:, : self.n_diagonal].T
        return walsh(spectrum)

    def frequency(self, coefficients: np.ndarray) -> float:
        """How fast the fastest spin typically turns, in radians per unit of time."""
        fields, couplings, transverse = self.split(coefficients)
        return 2 * float(np.sqrt(fields**2 + transverse**2 + (couplings**2).sum(axis=-1)).max())

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """``count`` random vectors, from which to start a search."""
        spreads = np.repeat([3.0, 1.2, 1.2], [self.n_nodes, len(self.edges), self.n_nodes])
        return rng.normal(size=(count, self.size)) * spreads[: self.size]


def walsh(values: np.ndarray) -> np.ndarray:
    """Along the first axis, ``out[m]`` is the sum over z of (−1)^(bits of m & z) · ``values[z]``.

    >>> walsh(np.array([0.5, 0.5, 0, 0])).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    matrices = np.broadcast_to(WALSH, (1, len(values).bit_length() - 1, 2, 2))
    return on_each_qubit(matrices, values[None])[0]


def on_each_qubit(matrices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Apply (batch, n, 2, 2) to (batch, 2**n, …), three qubits to a pass over the values."""
    for first in range(0, matrices.shape[1], 3):
        block, *others = matrices[:, first : first + 3].swapaxes(0, 1)
        for other in others:
            block = block[:, :, None, :, None] * other[:, None, :, None, :]
            block = block.reshape(len(other), 2 * block.shape[1], -1)
        rows = values.reshape(len(values), 2**first, block.shape[1], -1)
        values = (block[:, None] @ rows).reshape(values.shape)
    return values


def check_nodes(n_nodes: int) -> None:
    if not 1 <= n_nodes <= MAX_NODES:
        raise InputError(
            f"A graph has from 1 to {MAX_NODES} nodes, not {n_nodes:,}: each node is a qubit, and "
            "doubles the size of a state. Use a graph within that limit."
        )
