"""Edge-list files: ``source, target, weight`` on each row. A node paired with itself, or with
nothing, gets that weight as its field."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from qgcore.data import Table, read_table, write_table
from qgcore.errors import InputError
from qgcore.qgrnn.ising import IsingGraph, coupling_of
from qgcore.qgrnn.terms import Edge, check_nodes
from qgcore.storage import PathLike

_SOURCE = "source", "from", "src", "u", "i", "node1", "node"
_TARGET = "target", "to", "dst", "v", "j", "node2"
_WEIGHT = "weight", "coupling", "value", "w"
_TRANSVERSE = "transverse"


class _Rows(NamedTuple):
    table: Table
    nodes: list[str]
    pairs: np.ndarray
    """(rows, 2) positions in ``nodes``, the smaller first."""


def read_ising_graph(path: PathLike) -> IsingGraph:
    """Read an edge list, with or without a header. Without a weight column, couplings are 1.

    Nodes become qubits in sorted order, with 2 before 10 and q2 before q10. A ``transverse``
    column may give a node's transverse field on its own row.
    """
    table, nodes, pairs = _read_rows(path)
    check_nodes(len(nodes))
    known = {table.find(*names) for names in (_SOURCE, _TARGET, _WEIGHT, [_TRANSVERSE])}
    strangers = [c for c in table.columns if c not in known] if table.has_header else []
    column = table.find(*_WEIGHT) if table.has_header else table.find("3")
    if (strangers and not column) or table.find("field", "4"):
        raise InputError(
            f"{table.name} has the columns {table.columns}. Use source, target and weight, and "
            "give a node's field as a row that pairs it with itself."
        )
    is_own = pairs[:, 0] == pairs[:, 1]
    if not column and is_own.any():
        raise table.error(int(is_own.argmax()), "a node's field needs a value. Add the weights.")
    weights = table.numbers(column) if column else np.ones(len(table))
    matrix = np.zeros((len(nodes), len(nodes)))
    distinct, first = np.unique(pairs, axis=0, return_index=True)
    matrix[*distinct.T] = weights[first]
    if column:
        is_same = matrix[*pairs.T] == weights
        table.check(column, is_same, "contradicts an earlier row for the same nodes. Keep one.")

    transverse = np.ones(len(nodes))
    if column := table.find(_TRANSVERSE):
        transverse[pairs[is_own, 0]] = table.numbers(column, default=1)[is_own]
    upper = np.triu(matrix, 1)
    names = list(map(int, nodes)) if all(map(_is_number, nodes)) else nodes
    return IsingGraph(matrix.diagonal(), upper + upper.T, transverse, names)


def write_ising_graph(graph: IsingGraph, path: PathLike, *, force: bool = False) -> None:
    """Write the CSV that `read_ising_graph` reads. Names that would sort into another order give
    way to numbers."""
    names = [str(node) for node in graph.nodes]
    if _sorted(names) != names:
        names = [str(node) for node in range(graph.n_nodes)]
    pairs = [(node, node) for node in range(graph.n_nodes)] + graph.edges
    matrix = graph.couplings + np.diag(graph.fields)
    columns: dict[str, list] = {
        "source": [names[i] for i, _ in pairs],
        "target": [names[j] for _, j in pairs],
        "weight": [float(matrix[pair]) for pair in pairs],
    }
    if (graph.transverse != 1).any():
        columns[_TRANSVERSE] = graph.transverse.tolist() + [""] * len(graph.edges)
    write_table(path, columns, force=force)


def read_edges(path: PathLike, n_nodes: int) -> list[Edge]:
    """The edges of an edge list, as pairs of qubits, whatever their weights.

    A list that names all ``n_nodes`` is read as `read_ising_graph` does. One that leaves nodes out
    must use qubit numbers, from 0.
    """
    table, nodes, pairs = _read_rows(path)
    if len(nodes) != n_nodes:
        if not all(_is_number(node) and int(node) < n_nodes for node in nodes):
            raise InputError(
                f"{table.name} names {len(nodes)} nodes, and the data has {n_nodes}. Name them "
                f"all, or use qubit numbers from 0 to {n_nodes - 1}."
            )
        pairs = np.array(list(map(int, nodes)))[pairs]
    return sorted({(i, j) for i, j in pairs.tolist() if i != j})


def _read_rows(path: PathLike) -> _Rows:
    table = read_table(path, header=None, expect=[*_SOURCE[:3], *_TARGET[:3], *_WEIGHT[:3]])
    if any(
        str(cell).startswith("{") for cell in [*table.columns, *table.cells[:1].to_numpy().flat]
    ):
        table = _from_networkx_file(path)
    if not len(table) or len(table.columns) < 2:
        raise InputError(f"{table.name} has no edges. Write 'source, target, weight' on each row.")
    first, second = table.columns[:2]
    if table.has_header:
        first, second = table.require(*_SOURCE), table.require(*_TARGET)
    # A column with gaps comes back from pandas as 1.0, 2.0…
    sources, targets = (
        [name.removesuffix(".0") for name in cells]
        for cells in (table.text(first), table.text(second, default=""))
    )
    nodes = _sorted(list({*sources, *targets} - {""}))
    place = {name: index for index, name in enumerate(nodes)}
    pairs = [(place[u], place[v or u]) for u, v in zip(sources, targets, strict=True)]
    return _Rows(table, nodes, np.sort(pairs, axis=1))


def _from_networkx_file(path: PathLike) -> Table:
    """What ``nx.write_edgelist`` writes by default: each edge with a dictionary of attributes."""
    import networkx as nx

    try:
        graph = nx.read_edgelist(Path(path), create_using=nx.MultiGraph)
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} has an edge that NetworkX cannot read: {error}") from error
    rows = [(u, v, coupling_of(attributes)) for u, v, attributes in graph.edges(data=True)]
    frame = pd.DataFrame(rows, columns=[_SOURCE[0], _TARGET[0], _WEIGHT[0]])
    return Table.from_frame(frame, str(path), lambda row: f"edge {rows[row][:2]}")


def _sorted(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: [int(p) if p.isdecimal() else p for p in _split(name)])


def _split(name: str) -> list[str]:
    return re.split(r"(\d{1,18})", name)


def _is_number(name: str) -> bool:
    return name.isdecimal() and len(name) < 10
