"""Graphs that were a `GraphSet` before, taken back to the named columns behind it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.export import CHECKSUMS, ID, NAMES, checksums, source_columns
from qgcore.data.graphs import Encoding, GraphSet, edge_feature_names, feature_names
from qgcore.data.raw import RawGraphs, ReadOptions
from qgcore.data.sources.joining import graph_table
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def unpack(graphs: GraphSet) -> RawGraphs:
    """A set made ready for another encoding or other targets."""
    raw = RawGraphs(
        graphs.name,
        graphs.ids,
        graphs.graph_of_node,
        graphs.edges,
        [],
        Table.from_frame(source_columns(graphs), graphs.name, lambda g: f"graph {graphs.ids[g]}"),
        graphs.target_names if graphs.task else (),
        directed=True,
        unused=[phrase for phrase in graphs.unused if not phrase.startswith("graph column")],
        smiles=graphs.smiles,
        rows=graphs.rows,
        skipped=graphs.skipped,
        task=graphs.task,
        class_names=graphs.class_names,
    )
    are_molecules = graphs.all_smiles is not None
    return _decoded(raw, graphs.features, graphs.edge_features, graphs.encoding, are_molecules)


def joined(parts: Sequence[GraphSet]) -> GraphSet:
    """Parts of one set, end to end: what a library that splits any sequence makes of it."""
    first = parts[0]
    if any(p.properties is not first.properties or p.encoding != first.encoding for p in parts):
        raise InputError(
            "These graphs come from different sets, whose columns may differ. Load them together, "
            "from one table or folder."
        )

    def stacked(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    starts = np.cumsum([0, *(part.n_nodes for part in parts)])
    arrays = ("features", "edge_features", "labels", "values", "groups", "rows")
    return replace(
        first,
        **{name: stacked(name) for name in arrays},
        edges=np.hstack([part.edges + start for part, start in zip(parts, starts, strict=False)]),
        node_offsets=np.concatenate([[0], np.cumsum(stacked("sizes"))]),
        ids=tuple(name for part in parts for name in part.ids),
        skipped=(),
        structure=None,
    )


def with_names(raw: RawGraphs, stores: list[dict[str, Any]], options: ReadOptions) -> RawGraphs:
    """PyG's graphs with the names that `to_pyg` gave them, but for whatever has changed since."""
    if not all({ID, NAMES, CHECKSUMS} <= store.keys() for store in stores):
        return raw
    origins = {text: json.loads(text) for text in {store[NAMES] for store in stores}}
    names = [origins[store[NAMES]] for store in stores]
    is_intact = np.equal([checksums(s) for s in stores], [s[CHECKSUMS].split() for s in stores])
    has_features, has_targets = is_intact[:, 0].all(), is_intact[:, 1].all()

    def shared(key: str) -> Any:
        return names[0][key] if all(o[key] == names[0][key] for o in origins.values()) else None

    raw = replace(raw, name=shared("name") or raw.name, ids=[store[ID] for store in stores])
    if has_targets and raw.targets and (targets := shared("target_names")):
        cells = raw.properties.cells
        values = cells[list(raw.targets)].set_axis(targets, axis=1)
        if are_classes := all(each["class_names"] for each in origins.values()):
            codes = zip(names, values[targets[0]], strict=True)
            values[targets[0]] = [each["class_names"][int(code)] for each, code in codes]
        others = cells.drop(columns=[*raw.targets, *targets], errors="ignore")
        raw = replace(
            raw,
            properties=graph_table(others.join(values), raw.name),
            targets=targets,
            task="classification" if are_classes else shared("task"),
            class_names=shared("class_names") or (),
        )

    encoding, trained = shared("encoding"), options.encoding
    wants_numbers = trained and not trained["named"] and not trained["categories"]
    if not has_features or not encoding or wants_numbers or raw.neighbours is not None:
        return raw
    width = len(edge_feature_names(encoding))
    has_more_columns = any(not each.name.startswith("edge_attr") for each in raw.edge_columns)
    if len(raw.columns) != len(feature_names(encoding)) or has_more_columns:
        return raw
    nodes = np.vstack([store["x"] for store in stores])
    edges = np.vstack([store.get("edge_attr", np.empty((0, width))) for store in stores])
    return _decoded(raw, nodes, edges, encoding, "smiles" in stores[0])


def _decoded(
    raw: RawGraphs, nodes: np.ndarray, edges: np.ndarray, encoding: Encoding, is_vouched: bool
) -> RawGraphs:
    """``raw`` with the columns that ``encoding`` turned into these features."""

    def columns(features: np.ndarray, own: Encoding) -> list[Column]:
        start = len(own["attributes"])
        frame = pd.DataFrame(features[:, :start], columns=own["attributes"])
        for name, values in zip(own["categories"], own["values"], strict=True):
            block = features[:, start : start + len(values)]
            codes = np.where(block.any(axis=1), block.argmax(axis=1), -1)
            frame[name] = np.array([*values, "(unseen)"], dtype=object)[codes]
            start += len(values)
        table = Table.from_frame(frame, raw.name)
        return [
            Column(table, name, name in own["categories"], is_vouched=is_vouched)
            for name in table.columns
        ]

    on_edges = encoding.get("edges")
    return replace(
        raw,
        columns=columns(nodes, encoding),
        named=encoding["named"],
        edge_columns=columns(edges, on_edges) if on_edges else [],
        edges_named=bool(on_edges and on_edges["named"]),
        neighbours=encoding.get("neighbours"),
        encoding=encoding,
    )
