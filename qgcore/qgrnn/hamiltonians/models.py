"""From what a user asks to learn, such as ``xyz`` on a line, to its `Terms`."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from qgcore.errors import InputError
from qgcore.ir import PauliString, PauliSum, PauliTerm
from qgcore.qgrnn.hamiltonians.spelling import FAMILIES, parse_string
from qgcore.qgrnn.hamiltonians.terms import MAX_TERMS, Edge, Terms, checked_edges
from qgcore.storage import PathLike

TermsLike: TypeAlias = "str | Iterable[str] | PauliSum | PathLike"
EdgesLike: TypeAlias = "str | Iterable[Iterable[int]] | None"

LAYOUTS = "line", "ring", "pairs"


@dataclass(frozen=True)
class ModelChoice:
    """Families, explicit strings and ties. It becomes `Terms` once the edges are known."""

    n_nodes: int
    families: tuple[str, ...]
    explicit: tuple[tuple[PauliString, ...], ...]
    ties: tuple[tuple[str, ...], ...]
    """Each holds the letters of the strings that share one value."""
    transverse: bool

    @classmethod
    def of(
        cls, n_nodes: int, terms: TermsLike, tie: str | Iterable[str] = (), transverse: bool = False
    ) -> "ModelChoice":
        families: list[str] = []
        explicit: list[tuple[PauliString, ...]] = []
        if isinstance(terms, PauliSum):
            if terms.n_qubits > n_nodes:
                raise InputError(
                    f"The terms are on {terms.n_qubits} qubits, the data on {n_nodes}."
                )
            explicit = [(term.string,) for term in terms if term.letters]
        elif isinstance(terms, os.PathLike) or _is_file(terms):
            from qgcore.qgrnn.hamiltonians.term_lists import read_unknowns

            explicit = read_unknowns(terms, n_nodes)  # type: ignore[arg-type]
        else:
            for item in _items(terms):
                if item.lower() in FAMILIES and not (item.isupper() and _is_dense(item, n_nodes)):
                    families.append(item.lower())
                else:
                    explicit.append(tuple(parse_string(s, n_nodes) for s in item.split("=")))
        if not families and not explicit:
            raise InputError("There are no terms to learn. Name a family, or some Pauli strings.")
        if transverse and "ising" not in families:
            raise InputError("--transverse frees the X of 'ising'. Drop it, or list those terms.")
        ties = tuple(tuple(map(str.strip, item.upper().split("="))) for item in _items(tie))
        return cls(n_nodes, tuple(families), tuple(explicit), ties, transverse)

    @property
    def couplings(self) -> list[str]:
        """The strings that the families put on each edge."""
        return list(dict.fromkeys(s for name in self.families for s in FAMILIES[name].couplings))

    def on(self, edges: EdgesLike) -> Terms:
        """The model on these edges, or on every pair."""
        n, is_open = self.n_nodes, edges is None
        pairs = named_edges(edges, n) if self.families or not is_open else []
        fields = dict.fromkeys("".join(FAMILIES[name].fields for name in self.families))
        count = n * len(fields) + len(pairs) * len(self.couplings) + sum(map(len, self.explicit))
        if count > MAX_TERMS:
            raise InputError(
                f"The model has {count:,} terms, past the limit of {MAX_TERMS:,}. Name fewer."
            )
        learns_x = self.transverse or set(self.families) - {"ising", "diagonal"}
        singles = [PauliString(letter, (node,)) for letter in fields for node in range(n)]
        coupled = [PauliString(letters, pair) for pair in pairs for letters in self.couplings]
        free = [s for s in singles[:n] + coupled + singles[n:] if learns_x or s.letters != "X"]
        named = [string for tied in self.explicit for string in tied]
        if not self.families and not is_open:
            _check_on_edges(named, set(pairs))
        strings = dict.fromkeys(free + named)
        fixed = tuple(PauliTerm(*string, 1.0) for string in singles if string not in strings)
        groups = [*self.explicit, *(self._tied(letters, strings) for letters in self.ties)]
        return Terms(n, _joined(strings, groups), fixed)

    def _tied(self, kinds: tuple[str, ...], strings: Iterable[PauliString]) -> list[PauliString]:
        known = {string.letters for string in strings}.union(self.couplings)
        if strangers := [kind for kind in kinds if kind not in known]:
            raise InputError(
                f"No term that is learned has the letters {strangers[0]!r}, so none can be tied. "
                f"Choose from: {', '.join(sorted(known))}."
            )
        return [string for string in strings if string.letters in kinds]


def named_edges(edges: EdgesLike, n_nodes: int) -> list[Edge]:
    """`checked_edges`, which may be one of `LAYOUTS`.

    >>> named_edges("ring", 3), named_edges("pairs", 4)
    ([(0, 1), (0, 2), (1, 2)], [(0, 1), (2, 3)])
    """
    if not isinstance(edges, str):
        return checked_edges(n_nodes, edges)
    if (name := edges.lower()) not in LAYOUTS:
        raise InputError(f"Edges are pairs of qubits, or {', '.join(LAYOUTS)}; not {edges!r}.")
    if name == "pairs" and n_nodes % 2:
        raise InputError(f"{n_nodes} qubits do not make pairs. List the edges, as in 0-1,2-3.")
    line = list(pairwise(range(n_nodes)))
    closing = [(0, n_nodes - 1)] * (name == "ring" and n_nodes > 2)
    return checked_edges(n_nodes, line[:: 1 + (name == "pairs")] + closing)


def _is_dense(text: str, n_nodes: int) -> bool:
    return len(text) == n_nodes and not text.strip("IXYZ")


def _is_file(terms: object) -> bool:
    """No family or string has a dot or a slash."""
    return isinstance(terms, str) and bool(re.search(r"[./\\]", terms))


def _items(text: str | Iterable[str]) -> list[str]:
    items = re.split("[,;]", text) if isinstance(text, str) else text
    items = list(items) if isinstance(items, Iterable) else [items]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"Terms and ties are text, such as 'xyz' or 'IX,ZX', unlike {text!r}.")
    return [item.strip() for item in items if item.strip()]


def _check_on_edges(strings: list[PauliString], edges: set[Edge]) -> None:
    for string in strings:
        if len(string.qubits) == 2 and string.qubits not in edges:
            raise InputError(f"The term {string} is on none of the edges. Drop --edges.")


def _joined(
    strings: Iterable[PauliString], groups: Iterable[Iterable[PauliString]]
) -> tuple[tuple[PauliString, ...], ...]:
    """The strings in their order, with those that any chain of groups ties in one tuple."""
    tied = {string: [string] for string in strings}
    for group in map(list, groups):
        for other in group[1:]:
            if (own := tied[group[0]]) is not tied[other]:
                own += tied[other]
                tied.update(dict.fromkeys(tied[other], own))
    return tuple(map(tuple, {id(own): own for own in tied.values()}.values()))
