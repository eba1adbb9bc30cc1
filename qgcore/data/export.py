"""A `GraphSet` in other libraries' terms: PyG's graphs, and a pandas table."""

from __future__ import annotations

import json
import zlib
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from torch_geometric.data import Data

    from qgcore.data.graphs import GraphSet

# PyG holds numbers without names, so these attributes carry the names. They are text, which
# PyG's batches, transforms and saved data sets all pass on untouched.
ID, NAMES, CHECKSUMS = "graph_id", "qgcore_names", "qgcore_checksums"


def to_pyg(graphs: GraphSet) -> list[Data]:
    import torch
    from torch_geometric.data import Data

    described = ("name", "encoding", "task", "target_names", "class_names")
    names, smiles = json.dumps({key: getattr(graphs, key) for key in described}), graphs.smiles
    targets = graphs.labels if graphs.values is None else graphs.values.astype(np.float32)
    spans = zip(pairwise(graphs.node_offsets), pairwise(graphs.edge_offsets), strict=True)
    exported = []
    for graph, (nodes, edges) in enumerate(spans):
        arrays = {
            "x": graphs.features[slice(*nodes)],
            "edge_index": graphs.edges[:, slice(*edges)] - nodes[0],
            "edge_attr": graphs.edge_features[slice(*edges)] if graphs.n_edge_features else None,
            "y": None if targets is None else targets[graph : graph + 1],
        }
        texts = {ID: graphs.ids[graph], NAMES: names, CHECKSUMS: " ".join(checksums(arrays))}
        tensors = {key: torch.tensor(array) for key, array in arrays.items() if array is not None}
        exported.append(Data(**tensors, **texts, smiles=smiles and smiles[graph]))
    return exported


def checksums(arrays: dict[str, Any]) -> tuple[str, str]:
    """Of a graph's features, and of its targets: they tell whether the names still hold."""

    def of(*keys: str) -> str:
        present = (arrays[key] for key in keys if arrays.get(key) is not None)
        return f"{zlib.crc32(b''.join(each.astype(np.float32).tobytes() for each in present)):x}"

    return of("x", "edge_attr"), of("y")


def to_frame(graphs: GraphSet) -> pd.DataFrame:
    pairs = np.unique(graphs.edges.min(axis=0) << 32 | graphs.edges.max(axis=0))
    ours = {
        "graph": graphs.ids,
        "smiles": graphs.smiles,
        "nodes": graphs.sizes,
        "edges": np.bincount(graphs.graph_of_node[pairs >> 32], minlength=len(graphs)),
    }
    frame = pd.DataFrame({name: column for name, column in ours.items() if column is not None})
    return frame.join(source_columns(graphs), rsuffix=" (source)")


def source_columns(graphs: GraphSet) -> pd.DataFrame:
    """A row for each graph: the source's other columns, and then the targets, classes by name."""
    targets: dict[str, Any] = {}
    if graphs.labels is not None:
        targets = {graphs.target_names[0]: np.array(graphs.class_names, object)[graphs.labels]}
    elif graphs.values is not None:
        targets = dict(zip(graphs.target_names, graphs.values.T, strict=True))
    return graphs.properties.loc[graphs.rows].reset_index(drop=True).assign(**targets)
