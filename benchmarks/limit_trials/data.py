"""Tables, graphs and splits."""

import gzip
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np

from limit_trials import Work, rng, trial, write_numbers, write_repeated
from qgcore import load_features, load_graphs
from qgcore.data import fetch, scaffolds

GRAPH_SIZE = 40


def random_edges(n_nodes: int, n_edges: int) -> tuple[np.ndarray, np.ndarray]:
    source = np.arange(n_edges) * n_nodes // n_edges
    target = source - source % GRAPH_SIZE + rng.integers(GRAPH_SIZE, size=n_edges)
    return source, target.clip(max=n_nodes - 1)


def tu_files(n_nodes: int, n_edges: int, node_labels: int = 5) -> Work:
    write_numbers("T_graph_indicator.txt", np.arange(n_nodes) // GRAPH_SIZE + 1)
    write_numbers("T_node_labels.txt", np.arange(n_nodes) % node_labels)
    write_numbers("T_A.txt", *(ends + 1 for ends in random_edges(n_nodes, n_edges)))
    return partial(load_graphs, ".")


def decimals(rows: int, columns: int) -> str:
    return "".join(",".join(map(repr, row)) + "\n" for row in rng.random((rows, columns)).tolist())


@trial("Bytes in a table", 10**9, "`load_features`, 17-digit numbers")
def table_bytes(size: int) -> Work:
    write_repeated("table.csv", decimals(1000, 50), size)
    return partial(load_features, "table.csv")


@trial("Bytes in a table, once unpacked", 10**9, None)
def unpacked_bytes(size: int) -> Work:
    write_repeated("table.csv.gz", "1,2\n" * 10**6, size, partial(gzip.open, compresslevel=1))
    return partial(load_features, "table.csv.gz")


@trial("Cells in a table", 10**8, "`load_features`, 100 columns")
def cells(size: int) -> Work:
    write_numbers("table.csv", *rng.integers(256, size=(100, -(-size // 100)), dtype=np.int16))
    return partial(load_features, "table.csv")


@trial("Columns in a table", 20_000, "`load_features`, 200 rows")
def columns(size: int) -> Work:
    Path("table.csv").write_text(decimals(2, size) * 100)
    return partial(load_features, "table.csv")


@trial("Nodes in TU files", 10**7, "`load_graphs`, 2 edges a node")
def tu_nodes(size: int) -> Work:
    return tu_files(size, 2 * size)


@trial("Nodes in CSV tables", 10**7, "`load_graphs`, 2 edges a node, no id repeated")
def csv_nodes(size: int) -> Work:
    node = np.arange(size)
    write_numbers("nodes.csv", node // GRAPH_SIZE, node, node % 100, header="graph,node,mass")
    write_numbers("edges.csv", *random_edges(size, 2 * size), header="source,target")
    return partial(load_graphs, ".")


@trial("Listed edges", 5 * 10**7, "`load_graphs`, TU files of 10 million nodes")
def edges(size: int) -> Work:
    return tu_files(10**7, size)


@trial("Nodes × features", 25 * 10**7, "`load_graphs`, 100 features")
def feature_values(size: int) -> Work:
    return tu_files(-(-size // 100), 10**6, node_labels=100)


@trial("Values of a category", 1_000, "`load_graphs`, 100,000 nodes")
def categories(size: int) -> Work:
    return tu_files(10**5, 10**5, node_labels=size)


@trial("Atoms in a molecule", 1_000, "`load_graphs` and `scaffolds`, one chain of rings")
def atoms(size: int) -> Work:
    smiles = "C1CCC(CC1)" * (size // 6) + "C" * (size % 6)
    return lambda: scaffolds(load_graphs([smiles]))


@trial("Characters in a SMILES string", 10_000, "`load_graphs`, 1,000 numbered atoms")
def smiles_length(size: int) -> Work:
    return partial(load_graphs, ["[CH2:1000]" * 999 + f"[CH3:{'1' * (size - 9_996)}]"])


@trial("Targets", 1_000, "`load_graphs`, 10,000 molecules")
def targets(size: int) -> Work:
    header = ",".join(["smiles", *(f"assay{number}" for number in range(size))])
    rows = (",".join(["CCO", *rng.choice(["0", "1", ""], size)]) for _ in range(10_000))
    Path("assays.csv").write_text("\n".join([header, *rows]))
    return partial(load_graphs, "assays.csv", target="all")


@trial("Neighbours of a point", 100, "`load_graphs`, 100 clouds of 1,000 points")
def neighbours(size: int) -> Work:
    nodes = dict(zip("xyz", rng.random((3, 10**5)), strict=True), graph=np.arange(10**5) // 1000)
    return partial(load_graphs, {"nodes": nodes}, neighbours=size)


@trial("Bytes in a GraphML file", 10**8, "`load_graphs`, paths of 40 nodes")
def graphml_bytes(size: int) -> Work:
    nodes = (f'<node id="n{n}"><data key="m">{n}.5</data></node>' for n in range(GRAPH_SIZE))
    edges = (f'<edge source="n{n - 1}" target="n{n}"/>' for n in range(1, GRAPH_SIZE))
    graph = "\n".join(['<graph edgedefault="undirected">', *nodes, *edges, "</graph>"])
    key = '<key id="m" for="node" attr.name="mass" attr.type="double"/>'
    text = f"<graphml>{key}{graph * (size // len(graph) - 1)}</graphml>"
    Path("set.graphml").write_text(text.ljust(size))
    return partial(load_graphs, "set.graphml")


@trial("Bytes in a download", 2 * 10**9, "From a local server")
def download_bytes(size: int) -> Work:
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None: ...

    with Path("big").open("wb") as file:
        file.truncate(size)
    server = HTTPServer(("127.0.0.1", 0), Quiet)
    server.handle_error = lambda *_: None  # A refusal hangs up on it.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.pop("QGCORE_MIRROR", None)
    os.environ.update(XDG_CACHE_HOME=str(Path.cwd()), no_proxy="127.0.0.1")
    return partial(fetch, "big", f"http://127.0.0.1:{server.server_port}/big")


@trial("Bytes of splits", 2 * 10**8, "Reading 290 splits of 100,000 graphs")
def splits_bytes(size: int) -> Work:
    from qgcore.learning.splits import read_splits

    split = f'{{"train": {list(range(80_000))}, "test": {list(range(80_000, 100_000))}}}'
    Path("splits.json").write_text(f"[{', '.join([split] * 290)}]".ljust(size))
    return partial(read_splits, "splits.json", 100_000)
