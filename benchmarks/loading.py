"""Loading graphs from raw files, against PyG's TUDataset: ``python benchmarks/loading.py``.

PROTEINS and ENZYMES are included when they are under QGCORE_DATA, and so are MoleculeNet's tables
in its folder ``molecules``, against pandas and PyG's ``from_smiles``.
"""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pandas as pd
from torch_geometric.datasets import TUDataset
from torch_geometric.utils import from_smiles

from qgcore.data import GraphSet, load_graphs
from timing import duration, median_seconds, print_table, ratio

NODES_PER_GRAPH = 40
MOST_MOLECULES = 10_000


def write_random_tu(raw: Path, name: str, n_nodes: int) -> None:
    """Graphs of mean degree near 4, with 4 attributes and 5 node labels."""
    rng = np.random.default_rng(n_nodes)
    source = np.repeat(np.arange(n_nodes), 2)
    target = source - source % NODES_PER_GRAPH + rng.integers(NODES_PER_GRAPH, size=len(source))
    parts = {
        "A": np.block([[source, target], [target, source]]).T + 1,
        "graph_indicator": np.arange(n_nodes) // NODES_PER_GRAPH + 1,
        "graph_labels": rng.integers(2, size=n_nodes // NODES_PER_GRAPH),
        "node_labels": rng.integers(5, size=n_nodes),
        "node_attributes": rng.normal(size=(n_nodes, 4)).round(6),
    }
    raw.mkdir(parents=True)
    for part, values in parts.items():
        pd.DataFrame(values).to_csv(raw / f"{name}_{part}.txt", header=False, index=False)


def write_tables(graphs: GraphSet, folder: Path) -> None:
    """The same graphs as CSV tables, with each edge once and each one-hot column written out."""
    folder.mkdir()
    owner = graphs.graph_of_node
    source, target = graphs.edges[:, graphs.edges[0] < graphs.edges[1]]
    nodes = pd.DataFrame(graphs.features).add_prefix("x")
    tables = {
        "nodes": nodes.assign(graph=owner, node=np.arange(graphs.n_nodes)),
        "edges": pd.DataFrame({"graph": owner[source], "source": source, "target": target}),
        "graphs": pd.DataFrame({"graph": np.arange(len(graphs)), "label": graphs.labels}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def compare(root: Path, name: str) -> list[object]:
    def with_pyg() -> TUDataset:
        with redirect_stderr(io.StringIO()):
            return TUDataset(str(root), name, use_node_attr=True, force_reload=True)

    graphs = load_graphs(root / name)
    write_tables(graphs, root / f"{name}-tables")
    ours = median_seconds(lambda: load_graphs(root / name), budget=0.3)
    tables = median_seconds(lambda: load_graphs(root / f"{name}-tables"), budget=0.3, warm_ups=0)
    peer = median_seconds(with_pyg, budget=0, warm_ups=0)
    timings = duration(peer), duration(ours), ratio(peer, ours), duration(tables)
    return [name, f"{graphs.n_nodes:,}", *timings]


def compare_molecules(path: Path, target: str) -> list[object]:
    def with_pyg() -> list[object]:
        return [from_smiles(smiles) for smiles in pd.read_csv(path).smiles]

    graphs = load_graphs(path, target=target)
    ours = median_seconds(lambda: load_graphs(path, target=target), budget=0.3, warm_ups=0)
    peer = median_seconds(with_pyg, budget=0, warm_ups=0)
    return [graphs.name, f"{graphs.n_nodes:,}", duration(peer), duration(ours), ratio(peer, ours)]


def molecule_rows(root: Path) -> Iterator[list[object]]:
    for name, target in [("Lipophilicity.csv", "exp"), ("HIV.csv.gz", "HIV_active")]:
        if (path := Path(os.environ.get("QGCORE_DATA", ""), "molecules", name)).is_file():
            pd.read_csv(path, nrows=MOST_MOLECULES).to_csv(root / name, index=False)
            yield compare_molecules(root / name, target)


def rows(root: Path) -> Iterator[list[object]]:
    for name in ("PROTEINS", "ENZYMES"):
        if (real := Path(os.environ.get("QGCORE_DATA", root), name)).is_dir():
            shutil.copytree(real, root / name / "raw")
            yield compare(root, name)
    for name, n_nodes in [("random-small", 40_000), ("random-large", 400_000)]:
        write_random_tu(root / name / "raw", name, n_nodes)
        yield compare(root, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Data", "Nodes", "PyG TUDataset", "qgcore", "Speed-up", "qgcore, CSV tables"]
        print_table(header, rows(Path(scratch)))
        header = ["Data", "Atoms", "PyG from_smiles", "qgcore", "Speed-up"]
        print_table(header, molecule_rows(Path(scratch)))
