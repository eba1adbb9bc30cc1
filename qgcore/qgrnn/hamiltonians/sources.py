"""A Hamiltonian from any of the forms in which users give one."""

import os
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qgcore.errors import InputError, check_choice
from qgcore.ir import PauliSum
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.spelling import FAMILIES
from qgcore.qgrnn.hamiltonians.terms import Terms, check_spins
from qgcore.storage import PathLike

if TYPE_CHECKING:
    import networkx as nx

GraphLike: TypeAlias = "PauliSum | IsingGraph | nx.Graph | PathLike"


def as_hamiltonian(source: GraphLike) -> PauliSum | IsingGraph:
    if isinstance(source, IsingGraph | PauliSum):
        return source
    if isinstance(source, str | os.PathLike):
        from qgcore.qgrnn.hamiltonians.edge_lists import read_ising_graph
        from qgcore.qgrnn.hamiltonians.term_lists import holds_terms, read_terms

        return read_terms(source) if holds_terms(source) else read_ising_graph(source)
    if not hasattr(source, "adj"):
        raise InputError(
            f"A graph is an IsingGraph, a NetworkX graph, a PauliSum or a file's path, not "
            f"{type(source).__name__}."
        )
    return IsingGraph.from_networkx(source)


def as_vector(source: GraphLike) -> tuple[Terms, np.ndarray]:
    """The Hamiltonian's own terms, and their coefficients. A constant is dropped."""
    if isinstance(hamiltonian := as_hamiltonian(source), IsingGraph):
        return hamiltonian.as_vector()
    check_spins(hamiltonian.n_qubits)
    if not (acting := [term for term in hamiltonian if term.letters]):
        raise InputError("The Hamiltonian acts on no qubit. Give it some terms.")
    terms = Terms.untied(hamiltonian.n_qubits, (term.string for term in acting))
    return terms, np.array([term.coefficient for term in acting])


def in_family(graph: IsingGraph, name: str) -> PauliSum:
    """The graph with each coupling on every string that the family has on an edge.

    For ``rydberg``, its fields are Δ, its couplings V, and its transverse fields Ω.

    >>> print(in_family(IsingGraph([2, 3], [[0, 4], [4, 0]]), "xy"))
    2·Z0 + 3·Z1 + 4·X0 X1 + 4·Y0 Y1 + 1·X0 + 1·X1
    """
    check_choice("family", name, FAMILIES)
    if name == "rydberg":
        fields = graph.fields / 2 - graph.couplings.sum(axis=1) / 4
        return IsingGraph(fields, graph.couplings / 4, graph.transverse / 2).hamiltonian
    family = FAMILIES[name]
    if "X" not in family.fields and not np.isin(graph.transverse, (0, 1)).all():
        raise InputError(f"The family {name!r} has no transverse fields. Remove them.")
    kinds = {"Z": ["Z"], "ZZ": family.couplings, "X": ["X"] * ("X" in family.fields)}
    terms = [(new, *term[1:]) for term in graph.hamiltonian for new in kinds[term.letters]]
    return PauliSum(terms, graph.n_nodes)
