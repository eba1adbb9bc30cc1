"""Whatever is written in a format, by the field's own library if it has one, is read back."""

import csv
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from qgcore import InputError, load_graphs
from qgcore.data import parse_table
from qgcore.learning.splits import read_splits

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
separators = st.sampled_from(",;\t")
FRAGMENTS = ["C", "N", "O", "C(=O)", "c1ccc(cc1)", "C(Cl)", "[C@H](F)", "C#C", "/C=C/"]
BROKEN = "C(C"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("written")


def networks(rng):
    """The first has an edge. Others may be edgeless, or a single node."""
    sizes = rng.integers(1, 6, rng.integers(1, 4))
    graphs = [nx.path_graph(3), *(nx.gnp_random_graph(size, 0.5, seed=rng) for size in sizes)]
    for graph in graphs:
        graph.graph["label"] = rng.normal()
        for *_, data in [*graph.nodes(data=True), *graph.edges(data=True)]:
            data["size"] = float(np.float32(rng.normal()))
    return graphs


def assert_holds(graphs, written):
    assert graphs.targets[:, 0].tolist() == [graph.graph["label"] for graph in written]
    for ours, theirs in zip(graphs, written, strict=True):
        assert ours.features[:, 0].tolist() == [size for _, size in theirs.nodes(data="size")]
        edges = zip(*ours.edges.tolist(), ours.edge_features[:, 0].tolist(), strict=True)
        assert list(edges) == sorted(theirs.to_directed().edges(data="size"))


def write_lists(folder, name, lists, separator):
    for part, rows in lists.items():
        pd.DataFrame(rows).to_csv(
            folder / name.format(part), sep=separator, header=False, index=False
        )
    return folder


def values(graphs):
    nodes = [size for graph in graphs for _, size in graph.nodes(data="size")]
    edges = [size for graph in graphs for *_, size in graph.edges(data="size")]
    return nodes, edges, [graph.graph["label"] for graph in graphs]


@quick
@given(generators, separators)
def test_tu(fresh, rng, separator):
    graphs = networks(rng)
    names = "node_attributes", "edge_attributes", "graph_attributes"
    lists = dict(zip(names, values(graphs), strict=True))
    lists["A"] = np.array(nx.disjoint_union_all(graphs).edges) + 1
    lists["graph_indicator"] = [k for k, graph in enumerate(graphs, start=1) for _ in graph]
    assert_holds(load_graphs(write_lists(fresh(), "T_{}.txt", lists, separator)), graphs)


@quick
@given(generators, separators, st.sampled_from(["{}.csv", "{}.csv.gz"]))
def test_ogb(fresh, rng, separator, name):
    graphs = networks(rng)
    lists = dict(zip(["node-feat", "edge-feat", "graph-label"], values(graphs), strict=True))
    lists["edge"] = [edge for graph in graphs for edge in graph.edges]
    lists["num-node-list"] = list(map(len, graphs))
    lists["num-edge-list"] = [len(graph.edges) for graph in graphs]
    assert_holds(load_graphs(write_lists(fresh(), name, lists, separator)), graphs)


@quick
@given(generators, st.booleans(), st.booleans())
def test_graphml(fresh, rng, is_directed, has_table):
    graphs, folder = networks(rng), fresh()
    if is_directed:
        for graph in (graphs := [graph.to_directed() for graph in graphs]):
            graph.remove_edges_from(list(graph.edges)[1::3])
    for number, graph in enumerate(graphs):
        written = graph.copy()
        if has_table:
            del written.graph["label"]
        nx.write_graphml(written, folder / f"{number:03}.graphml")
    if has_table:
        rows = [f"{k:03},{graph.graph['label']}" for k, graph in enumerate(graphs)]
        (folder / "labels.csv").write_text("\n".join(["graph,label", *rng.permutation(rows)]))
    assert_holds(load_graphs(folder), graphs)


@quick
@given(generators, separators, st.integers(1, 4))
def test_point_clouds(fresh, rng, separator, neighbours):
    clouds = [rng.normal(size=(size, 3)) for size in (5, *rng.integers(1, 8, 2))]
    nodes = pd.DataFrame(np.vstack(clouds), columns=["x", "y", "z"])
    nodes["graph"] = np.repeat(["a", "b", "c"], list(map(len, clouds)))
    decimal = "," if separator == ";" else "."
    nodes.to_csv((folder := fresh()) / "nodes.csv", sep=separator, decimal=decimal)
    for graph, points in zip(load_graphs(folder, neighbours=neighbours), clouds, strict=True):
        distances = cdist(points, points)
        ranks = distances.argsort(axis=1).argsort(axis=1)
        is_near = (ranks > 0) & (ranks <= neighbours)
        np.testing.assert_array_equal(graph.edges, np.nonzero(is_near | is_near.T))
        np.testing.assert_allclose(graph.features[:, :3], points, rtol=1e-6)
        np.testing.assert_allclose(graph.edge_features[:, 0], distances[*graph.edges], rtol=1e-6)


def molecules(rng):
    smiles = [f"C{''.join(rng.choice(FRAGMENTS, rng.integers(4)))}C" for _ in range(4)]
    smiles = [text.replace("//", "/") + rng.choice(["", ".[Na+]"]) for text in smiles]
    names = [f"m{''.join(rng.choice([*'é,;=# 1', chr(34)], 3))}{row}" for row in range(4)]
    return pd.DataFrame({"name": names, "smiles": smiles, "value": rng.normal(size=4)})


def assert_are_the_molecules(graphs, table):
    chem = pytest.importorskip("rdkit.Chem")
    assert (graphs.ids, graphs.targets[:, 0].tolist()) == (tuple(table.name), list(table.value))
    assert list(map(chem.CanonSmiles, graphs.smiles)) == list(map(chem.CanonSmiles, table.smiles))
    for graph, molecule in zip(graphs, map(chem.MolFromSmiles, table.smiles), strict=True):
        masses = sorted(atom.GetMass() for atom in molecule.GetAtoms())
        assert sorted(graph.features[:, 0]) == pytest.approx(masses)
        ours = np.zeros((graph.n_nodes, graph.n_nodes))
        ours[*graph.edges] = 1
        assert nx.is_isomorphic(nx.Graph(ours), nx.Graph(chem.GetAdjacencyMatrix(molecule)))


@quick
@given(generators, separators, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.booleans())
def test_a_table_of_smiles(fresh, rng, separator, quoting, index):
    table, broken = molecules(rng), rng.integers(4)
    table.loc[broken, "smiles"] = BROKEN
    table.to_csv(path := fresh() / "set.csv", sep=separator, quoting=quoting, index=index)
    graphs = load_graphs(path)
    assert [row.place for row in graphs.skipped] == [f"line {broken + 2}"]
    assert_are_the_molecules(graphs, table.drop(broken))


@quick
@given(generators, st.booleans())
def test_sdf(fresh, rng, is_v3000):
    chem, table = pytest.importorskip("rdkit.Chem"), molecules(rng)
    with chem.SDWriter(str(path := fresh() / "set.sdf")) as writer:
        writer.SetForceV3000(is_v3000)
        for row in table.itertuples():
            molecule = chem.MolFromSmiles(row.smiles)
            molecule.SetProp("_Name", row.name)
            molecule.SetProp("value", repr(row.value))
            writer.write(molecule)
    assert_are_the_molecules(graphs := load_graphs(path), table)
    assert graphs.digests.tolist() == load_graphs(table).digests.tolist()


@quick
@given(generators, st.booleans())
def test_splits_count_the_rows_that_were_skipped(fresh, rng, as_folder):
    smiles = ["C" * (row + 1) for row in range(9)]
    smiles[rng.integers(9)] = BROKEN
    parts = dict(zip(["train", "valid", "test"], np.split(rng.permutation(9), 3), strict=True))
    if as_folder:
        path = write_lists(fresh(), "{}.csv.gz", parts, ",")
    else:
        (path := fresh() / "splits.json").write_text(json.dumps([parts], default=np.ndarray.tolist))
    (split,) = read_splits(path, graphs := load_graphs(smiles))
    for name, rows in parts.items():
        kept = [row for row in sorted(rows) if smiles[row] != BROKEN]
        assert graphs[getattr(split, name)].smiles == tuple(smiles[row] for row in kept)
        assert split.to_json(graphs)[name] == kept


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"s.json": '{"train": [0], "test": [1], "train": [2]}'}, "two lists named 'train'"),
        ({"train.csv": "0,5\n1,6\n", "test.csv": "7\n"}, "line 1: there are several columns"),
        ({"train.csv": "0\n1\nNA\n", "test.csv": "7\n"}, r"train\.csv, line 3"),
    ],
)
def test_splits_that_could_be_misread(folder, files, message):
    with pytest.raises(InputError, match=message):
        read_splits(folder(files) / ("s.json" if "s.json" in files else ""), 9)


def test_a_first_column_that_starts_empty_is_not_dropped():
    with pytest.raises(InputError, match="line 101"):
        parse_table(",1\n" * 100 + "5,1\n", "late", header=False)
