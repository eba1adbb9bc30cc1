"""Edge-list files: ``source, target, weight`` on each row. A node paired with itself, or with
nothing, gets that weight as its field."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

from qgcore.data import Table, parse_table, read_text, write_table
from qgcore.errors import InputError
from qgcore.qgrnn.hamiltonians.ising import IsingGraph, coupling_of
from qgcore.qgrnn.hamiltonians.terms import Edge, check_spins
from qgcore.storage import PathLike

MAX_BYTES = 1_000_000

_SOURCE = "source", "from", "src", "u", "i", "node1", "node"
_TARGET = "target", "to", "dst", "v", "j", "node2"
_WEIGHT = "weight", "coupling", "value", "w"
_TRANSVERSE = "transverse"
_WHOLE = re.compile(r"-?\d{1,18}")

# ``nx.write_edgelist`` ends each row with a dictionary: {'weight': 0.5} or, from NumPy 2,
# {'weight': np.float64(0.5)}.
_DICTIONARY = re.compile(r"\{['}].*")
_ENTRY = re.compile(r"'(\w+)': *(?:np\.\w+\()?([^,)}]*)")


def read_ising_graph(path: PathLike) -> IsingGraph:
    """Read an edge list, with or without a header. Without a weight column, couplings are 1.

    Nodes are all whole numbers or all names. They become qubits in sorted order, with 2 before 10
    and q2 before q10. A ``transverse`` column may give a node's transverse field on its own row.
    """
    table, nodes, pairs = _read_rows(path)
    check_spins(len(nodes))
    known = {table.find(*names) for names in (_SOURCE, _TARGET, _WEIGHT, [_TRANSVERSE])}
    strangers = [c for c in table.columns if c not in known] if table.has_header else []
    column = table.find(*_WEIGHT) if table.has_header else table.find("3")
    if (strangers and not column) or table.find("field", "4"):
        raise InputError(
            f"{table.name} has the columns {table.columns}. Use source, target and weight, and "
            "give a node's field as a row that pairs it with itself."
        )
    if strangers:
        warnings.warn(f"{table.name}: the columns {strangers} are not used.", stacklevel=2)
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
        given, is_given = table.numbers(column, default=0), table.text(column, default="") != ""
        transverse[pairs[is_own & is_given, 0]] = given[is_own & is_given]
        is_kept = ~is_given | (given == transverse[pairs[:, 0]] * is_own)
        table.check(column, is_kept, "would be lost. Give it once, on its own node's row.")
    upper = np.triu(matrix, 1)
    return IsingGraph(matrix.diagonal(), upper + upper.T, transverse, nodes)


def write_ising_graph(graph: IsingGraph, path: PathLike, *, force: bool = False) -> None:
    """Write a graph as the edge list that `read_ising_graph` reads.

    Nodes keep their names if reading the file would sort those into the same order. Otherwise they
    are written as qubit numbers.
    """
    names = _writable(list(map(str, graph.nodes)))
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
        if not all(node in range(n_nodes) for node in nodes):
            raise InputError(
                f"{table.name} names {len(nodes)} nodes, and the data has {n_nodes}. Name them "
                f"all, or use qubit numbers from 0 to {n_nodes - 1}."
            )
        pairs = np.array(nodes)[pairs]
    return sorted({(i, j) for i, j in pairs.tolist() if i != j})


def _read_rows(path: PathLike) -> tuple[Table, list[int] | list[str], np.ndarray]:
    """The table, its sorted nodes, and each row's two places among them, the smaller first."""
    text = _DICTIONARY.sub(_weight_in, read_text(path, MAX_BYTES))
    expect = *_SOURCE[:3], *_TARGET[:3], *_WEIGHT[:3]
    table = parse_table(text, str(path), header=None, expect=expect)
    if not len(table) or len(table.columns) < 2:
        raise InputError(f"{table.name} has no edges. Write 'source, target, weight' on each row.")
    first, second = table.columns[:2]
    if table.has_header:
        first, second = table.require(*_SOURCE), table.require(*_TARGET)
    sources, targets = table.text(first), table.text(second, default="")
    ends = np.column_stack([sources, np.where(targets == "", sources, targets)])
    frame = pd.DataFrame({"source or target": ends.ravel()})
    nodes, places = _nodes(Table.from_frame(frame, table.name, lambda end: table.locate(end // 2)))
    return table, nodes, np.sort(places.reshape(-1, 2), axis=1)


def _weight_in(dictionary: re.Match[str]) -> str:
    return str(coupling_of(dict(_ENTRY.findall(dictionary[0]))))


def _nodes(ends: Table) -> tuple[list[int] | list[str], np.ndarray]:
    """The nodes in a table of one column, sorted, and each row's place among them."""
    (column,) = ends.columns
    coded = ends.classes(column)
    is_number = np.array([bool(_WHOLE.fullmatch(name)) for name in coded.names])[coded.codes]
    if is_number.all():
        numbers, places = np.unique(list(map(int, coded.names)), return_inverse=True)
        return numbers.tolist(), places[coded.codes]
    # A slip among numbers would be one more node, and so move the qubits of the others.
    if is_number.any():
        ends.check(column, is_number, "is not a whole number. Number all the nodes, or none.")
    names = sorted(coded.names, key=_natural_order)
    return names, coded.positions_in(names)


def _natural_order(name: str) -> list[int | str]:
    parts = re.split(r"(\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _writable(names: list[str]) -> list[str]:
    with suppress(InputError):
        nodes, _ = _nodes(Table.from_frame(pd.DataFrame({"node": names}), "the nodes"))
        if list(map(str, nodes)) == names:
            return names
    return list(map(str, range(len(names))))
