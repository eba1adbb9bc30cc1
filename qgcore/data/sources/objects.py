"""Graphs that are already in memory: molecules, PyG's and NetworkX's."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from qgcore.data.graphs import GraphSet
from qgcore.data.molecules import rdkit
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.joining import with_named_index
from qgcore.data.sources.networkx import read_networkx
from qgcore.data.sources.own import joined
from qgcore.data.sources.pyg import read_pyg
from qgcore.data.sources.smiles import read_smiles
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def gathered(source: Any) -> Any:
    """What splitting a sequence gives, as `load_graphs` reads it: a list, or parts as one set."""
    if _comes_from(source, "torch.utils.data") and not hasattr(source, "__iter__"):
        source = [source[index] for index in range(len(source))]
    are_parts = isinstance(source, list | tuple) and all(isinstance(p, GraphSet) for p in source)
    return joined(source) if are_parts and source else source


def read_objects(source: Any, options: ReadOptions) -> RawGraphs:
    """Read a DataFrame of molecules, one graph, a PyG batch or data set, or any iterable."""
    if isinstance(source, pd.DataFrame):
        frame = with_named_index(source)
        return read_smiles(Table.from_frame(frame, "the table"), "the table", options)
    is_one = _is_pyg(source) or _is_networkx(source) or not isinstance(source, Iterable)
    graphs = [source] if is_one else list(source)
    if not graphs:
        raise InputError("There are no graphs in the list. Give at least one.")
    if all(map(_is_pyg, graphs)):
        is_data_set = _comes_from(source, "torch_geometric.data.dataset")
        return read_pyg(graphs, getattr(source, "name", None) if is_data_set else None, options)
    if all(map(_is_networkx, graphs)):
        return read_networkx(graphs, "the NetworkX graphs", options)
    if any(_comes_from(graph, "rdkit") for graph in graphs):
        with rdkit() as chem:
            graphs = [chem.MolToSmiles(g) if isinstance(g, chem.Mol) else g for g in graphs]
    if any(isinstance(graph, str) for graph in graphs):
        return read_objects(pd.DataFrame({"smiles": graphs}), options)
    kinds = " and ".join(sorted({type(graph).__name__ for graph in graphs}))
    raise InputError(
        f"Cannot read graphs from {kinds}. Give a name, a path, SMILES, PyG Data objects, "
        "NetworkX graphs, or tables as {'nodes': ..., 'edges': ..., 'graphs': ...}."
    )


def _comes_from(value: Any, module: str) -> bool:
    """An ``isinstance`` check that does not import the library."""
    return any(f"{kind.__module__}.".startswith(f"{module}.") for kind in type(value).__mro__)


def _is_networkx(value: Any) -> bool:
    return _comes_from(value, "networkx.classes.graph")


def _is_pyg(value: Any) -> bool:
    return _comes_from(value, "torch_geometric.data.data")
