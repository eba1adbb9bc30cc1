"""A model of a Hamiltonian: Pauli strings, and the coefficients that give their values."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, compress

import numpy as np

from qgcore.errors import InputError
from qgcore.ir import PauliString, PauliSum, PauliTerm

Edge = tuple[int, int]

MAX_NODES = 20
"""Of a state vector."""
MAX_SPINS = 2_000
MAX_TERMS = 30_000

TYPICAL_FREQUENCY = 12.0
"""The `Terms.frequency` of what `Terms.draw` gives, for estimates of cost."""


@dataclass(frozen=True)
class Terms:
    """H = Σ coefficient × (its tied strings) + the fixed terms.

    Methods take one vector of coefficients, or an array of them along the last axis.
    """

    n_nodes: int
    unknowns: tuple[tuple[PauliString, ...], ...]
    """For each coefficient, the strings that take its value."""
    fixed: tuple[PauliTerm, ...] = ()

    @classmethod
    def of(
        cls, n_nodes: int, edges: Iterable[Iterable[int]] | None = None, transverse: bool = False
    ) -> "Terms":
        """An Ising graph, with the given edges or with every edge: Z on each node, then ZZ on each
        edge, and then X on each node, which is 1 unless ``transverse``."""
        return _ising(n_nodes, tuple(checked_edges(n_nodes, edges)), transverse)

    @classmethod
    def untied(cls, n_nodes: int, strings: Iterable[PauliString]) -> "Terms":
        return cls(n_nodes, tuple((string,) for string in strings))

    @property
    def size(self) -> int:
        return len(self.unknowns)

    @cached_property
    def strings(self) -> list[PauliString]:
        """Those of the unknowns, and then the fixed ones."""
        return [s for tied in self.unknowns for s in tied] + [term.string for term in self.fixed]

    @cached_property
    def owners(self) -> np.ndarray:
        """The coefficient of each string that is not fixed."""
        return np.repeat(np.arange(self.size), [len(tied) for tied in self.unknowns])

    @cached_property
    def lone(self) -> dict[PauliString, int]:
        """The strings that have a coefficient to themselves, with its place."""
        return {tied[0]: place for place, tied in enumerate(self.unknowns) if len(tied) == 1}

    @cached_property
    def names(self) -> list[str]:
        return [
            str(tied[0]) + f" (tied to {len(tied) - 1} more)" * (len(tied) > 1)
            for tied in self.unknowns
        ]

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        """The pairs of nodes that some string acts on together."""
        return tuple(sorted({pair for s in self.strings for pair in combinations(s.qubits, 2)}))

    @cached_property
    def incidence(self) -> tuple[np.ndarray, np.ndarray]:
        """The string and the node of every letter."""
        pairs = [(place, node) for place, s in enumerate(self.strings) for node in s.qubits]
        strings, nodes = np.array(pairs, np.intp).reshape(-1, 2).T
        return strings, nodes

    @property
    def is_complete(self) -> bool:
        return 2 * len(self.edges) == self.n_nodes * (self.n_nodes - 1)

    @cached_property
    def is_ising(self) -> bool:
        """Whether it is what `of` gives, with every transverse field at 1."""
        return self == Terms.of(self.n_nodes, self.edges)

    @cached_property
    def is_diagonal(self) -> np.ndarray:
        """For each string, whether it has only Z."""
        return np.array([not string.letters.strip("Z") for string in self.strings], bool)

    @cached_property
    def masks(self) -> np.ndarray:
        """For each diagonal string, the bits of a basis state whose parity gives its sign."""
        masks = [bit_mask(string.qubits, self.n_nodes) for string in self.strings]
        return np.array(masks, np.int64)[self.is_diagonal]

    def values(self, coefficients: np.ndarray) -> np.ndarray:
        """The value of each of `strings`."""
        values = np.empty((*coefficients.shape[:-1], len(self.strings)))
        values[..., : len(self.owners)] = coefficients[..., self.owners]
        values[..., len(self.owners) :] = [term.coefficient for term in self.fixed]
        return values

    def hamiltonian(self, coefficients: np.ndarray) -> PauliSum:
        pairs = zip(self.strings, self.values(coefficients).tolist(), strict=True)
        return PauliSum([(*string, value) for string, value in pairs], self.n_nodes)

    def touching(self, is_chosen: np.ndarray) -> np.ndarray:
        """For each coefficient, whether it acts on a chosen node."""
        strings, nodes = self.incidence
        hits = np.bincount(strings, is_chosen[nodes], len(self.strings))
        return np.bincount(self.owners, hits[: len(self.owners)], self.size) > 0

    def edges_among(self, is_chosen: np.ndarray) -> list[Edge]:
        """The edges of the chosen coefficients' strings."""
        strings = (s for tied in compress(self.unknowns, is_chosen) for s in tied if s.qubits[1:])
        return sorted({pair for string in strings for pair in combinations(string.qubits, 2)})

    def split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Ising part: the fields, the symmetric matrix of couplings, the transverse fields."""
        return self.arrange(self.values(coefficients))

    def arrange(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`split` for any number that each string has."""
        shape = *values.shape[:-1], self.n_nodes
        parts = np.zeros(shape), np.zeros((*shape, self.n_nodes)), np.zeros(shape)
        for part, (places, qubits) in zip(parts, self._ising_places, strict=True):
            part[..., *qubits] = part[..., *qubits[::-1]] = values[..., places]
        return parts

    def energies(self, coefficients: np.ndarray) -> np.ndarray:
        """The diagonal of H, as (2**n, rows) for coefficients of shape (rows, size)."""
        spectrum = np.zeros((2**self.n_nodes, len(coefficients)))
        spectrum[self.masks] = self.values(coefficients)[:, self.is_diagonal].T
        return walsh(spectrum)

    def frequency(self, coefficients: np.ndarray) -> float:
        """How fast the fastest spin typically turns, in radians per unit of time."""
        strings, nodes = self.incidence
        squares = np.atleast_2d(self.values(coefficients))[:, strings] ** 2
        places = nodes + self.n_nodes * np.arange(len(squares))[:, None]
        return 2 * float(np.sqrt(np.bincount(places.ravel(), squares.ravel(), 1).max()))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """``count`` random vectors, from which to start a search."""
        spreads = [3.0 if tied[0].letters == "Z" else 1.2 for tied in self.unknowns]
        return rng.normal(size=(count, self.size)) * spreads

    def within(self, nodes: Iterable[int]) -> tuple["Terms", list[int]]:
        """The terms on these rising nodes, numbered afresh, and their coefficients' places."""
        number = {node: place for place, node in enumerate(nodes)}

        def moved(string: PauliString) -> PauliString:
            return PauliString(string.letters, tuple(number[node] for node in string.qubits))

        places = [k for k, tied in enumerate(self.unknowns) if tied[0].qubits[0] in number]
        unknowns = tuple(tuple(map(moved, self.unknowns[place])) for place in places)
        fixed = [PauliTerm(*moved(t.string), t[2]) for t in self.fixed if t.qubits[0] in number]
        return Terms(len(number), unknowns, tuple(fixed)), places

    @cached_property
    def _ising_places(self) -> list[tuple[list[int], np.ndarray]]:
        found = []
        for letters in "Z", "ZZ", "X":
            places = [k for k, string in enumerate(self.strings) if string.letters == letters]
            qubits = np.array([self.strings[place].qubits for place in places], np.intp)
            found.append((places, qubits.reshape(-1, len(letters)).T))
        return found


@lru_cache(maxsize=64)
def _ising(n_nodes: int, edges: tuple[Edge, ...], transverse: bool) -> Terms:
    nodes = [(node,) for node in range(n_nodes)]
    places = [("Z", nodes), ("ZZ", edges), ("X", nodes * transverse)]
    unknowns = tuple((PauliString(letters, qubits),) for letters, own in places for qubits in own)
    fixed = tuple(PauliTerm("X", qubits, 1.0) for qubits in nodes if not transverse)
    return Terms(n_nodes, unknowns, fixed)


def checked_edges(n_nodes: int, edges: Iterable[Iterable[int]] | None) -> list[Edge]:
    """The distinct pairs i < j, in order. None stands for all."""
    if edges is None:
        return list(combinations(range(n_nodes), 2))
    try:
        chosen = [tuple(sorted(edge)) for edge in edges]
    except TypeError as error:
        raise InputError(f"Edges are pairs of node numbers, unlike {edges!r}.") from error
    for edge in chosen:
        if len(edge) != 2 or edge[0] == edge[1] or any(q not in range(n_nodes) for q in edge):
            raise InputError(
                f"An edge joins two different nodes from 0 to {n_nodes - 1}, unlike {edge}. "
                "Number the nodes as qubits, from 0."
            )
    return sorted({(int(i), int(j)) for i, j in chosen})


def bit_mask(qubits: Iterable[int], n_qubits: int) -> int:
    return sum(1 << n_qubits - 1 - qubit for qubit in qubits)


def walsh(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Along an axis, ``out[m]`` is the sum over z of (−1)^(bits of m & z) · ``values[z]``.

    >>> walsh(np.array([0.5, 0.5, 0, 0])).tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    left, after = values.shape[axis], int(np.prod(values.shape[axis:]))
    while left > 1:  # Four qubits to a pass over the values.
        size = min(left, 16)
        left, after = left // size, after // size
        values = (
            _SIGNS[:size, :size] @ values.reshape(values.size // (size * after), size, after)
        ).reshape(values.shape)
    return values


_SIGNS = 1.0 - 2 * (np.bitwise_count(np.arange(16)[:, None] & np.arange(16)) % 2)


def check_nodes(n_nodes: int) -> None:
    """Refuse more nodes than a state vector may have."""
    if not 1 <= n_nodes <= MAX_NODES:
        raise InputError(
            f"A state has from 1 to {MAX_NODES} nodes, not {n_nodes:,}: each node is a qubit, and "
            "doubles its size. Use a graph within that limit, or counts (--shots)."
        )


def check_spins(n_spins: int) -> None:
    if not 1 <= n_spins <= MAX_SPINS:
        raise InputError(
            f"A Hamiltonian has from 1 to {MAX_SPINS:,} nodes, not {n_spins:,}. "
            "Use a system within that limit."
        )
