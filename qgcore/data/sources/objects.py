"""Graphs that are already in memory: molecules, PyG's, NetworkX's and our own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.graphs import Encoding, GraphSet
from qgcore.data.molecules import rdkit
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.joining import with_named_index
from qgcore.data.sources.networkx import read_networkx
from qgcore.data.sources.pyg import read_pyg
from qgcore.data.sources.smiles import read_smiles
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def read_objects(source: Any, options: ReadOptions) -> RawGraphs:
    """Read a DataFrame of molecules, one graph, a PyG batch or data set, or any iterable."""
    if isinstance(source, pd.DataFrame):
        frame = with_named_index(source)
        return read_smiles(Table.from_frame(frame, "the table"), "the table", options)
    if _comes_from(source, "torch_geometric.data.batch"):
        graphs = source.to_data_list()
    elif _is_pyg(source) or _is_networkx(source) or not isinstance(source, Iterable):
        graphs = [source]
    else:
        graphs = list(source)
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


def unpack(graphs: GraphSet) -> RawGraphs:
    """Take a set back to the columns behind it, ready for another encoding or other targets."""
    encoding, on_edges = graphs.encoding, graphs.encoding.get("edges")
    targets: dict[str, Any] = {}
    if graphs.labels is not None:
        classes = np.array(graphs.class_names, dtype=object)[graphs.labels]
        targets = {next(iter(graphs.target_names), "label"): classes}
    elif graphs.values is not None:
        targets = dict(zip(graphs.target_names, graphs.values.T, strict=True))
    return RawGraphs(
        graphs.name,
        graphs.ids,
        graphs.graph_of_node,
        graphs.edges,
        _decoded(graphs, graphs.features, encoding),
        Table.from_frame(graphs.properties.loc[graphs.rows].assign(**targets), graphs.name),
        list(targets),
        named=encoding["named"],
        directed=True,
        edge_columns=_decoded(graphs, graphs.edge_features, on_edges) if on_edges else [],
        edges_named=bool(on_edges and on_edges["named"]),
        neighbours=encoding.get("neighbours"),
        unused=[phrase for phrase in graphs.unused if not phrase.startswith("graph column")],
        smiles=graphs.smiles,
        rows=graphs.rows,
        skipped=graphs.skipped,
    )


def _decoded(graphs: GraphSet, features: np.ndarray, encoding: Encoding) -> list[Column]:
    start = len(encoding["attributes"])
    frame = pd.DataFrame(features[:, :start], columns=encoding["attributes"])
    for name, values in zip(encoding["categories"], encoding["values"], strict=True):
        block = features[:, start : start + len(values)]
        codes = np.where(block.any(axis=1), block.argmax(axis=1), -1)
        frame[name] = np.array([*values, "(unseen)"], dtype=object)[codes]
        start += len(values)
    table, is_ours = Table.from_frame(frame, graphs.name), graphs.all_smiles is not None
    return [
        Column(table, name, name in encoding["categories"], is_vouched=is_ours)
        for name in table.columns
    ]


def _comes_from(value: Any, module: str) -> bool:
    """An ``isinstance`` check that does not import the library."""
    return any(f"{kind.__module__}.".startswith(f"{module}.") for kind in type(value).__mro__)


def _is_networkx(value: Any) -> bool:
    return _comes_from(value, "networkx.classes.graph")


def _is_pyg(value: Any) -> bool:
    return _comes_from(value, "torch_geometric.data.data")
