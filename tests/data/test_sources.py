"""Edge features from every source, OGB's folders, GraphML and point clouds."""

import gzip
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import TUDataset

from qgcore.data import load_graphs
from qgcore.errors import InputError

EDGES = [[0, 1, 1, 2], [1, 0, 2, 1]]
FEATURES = [[0.5, 0, 1], [0.5, 0, 1], [2, 1, 0], [2, 1, 0]]


def test_every_source_gives_the_same_edge_features(folder, tmp_path):
    graph = nx.path_graph(3)
    nx.set_edge_attributes(graph, {(0, 1): 0.5, (1, 2): 2.0}, "length")
    nx.set_edge_attributes(graph, {(0, 1): "single", (1, 2): "double"}, "bond")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    tables = "graph,source,target,bond,length\ng,0,1,single,0.5\ng,2,1,double,2\ng,1,1,double,9\n"
    tu = {
        "T_A.txt": "3,2\n1,2\n",
        "T_graph_indicator.txt": "1\n1\n1\n",
        "T_edge_labels.txt": "double\nsingle\n",
        "T_edge_attributes.txt": "2\n0.5\n",
    }
    pyg = Data(
        num_nodes=3,
        edge_index=torch.tensor(EDGES).flip(1),
        edge_attr=torch.tensor(FEATURES).flip(0),
    )
    first = load_graphs(graph)
    assert first.edge_feature_names == ("length", "bond=double", "bond=single")
    for source in (
        graph,
        tmp_path / "g.graphml",
        folder({"edges.csv": tables}),
        folder(tu, "tu"),
        pyg,
    ):
        for graphs in load_graphs(source), load_graphs(source, encoding=first.encoding):
            assert (graphs.edges.tolist(), graphs.edge_features.tolist()) == (EDGES, FEATURES)
            assert graphs.subset([0, 0]).edge_features.tolist() == FEATURES * 2

    without = load_graphs(graph, encoding=first.without_edge_features().encoding)
    assert (without.n_edge_features, "'length'" in without.unused[0]) == (0, True)
    assert load_graphs(graph, features=["bond"]).n_edge_features == 2
    with pytest.raises(InputError, match=r"edges of .* add 'length', 'bond'"):
        load_graphs(nx.path_graph(2), encoding=first.encoding)


def test_directions_keep_their_features_and_repeats_are_averaged():
    edges = {"graph": 1, "source": [0, 1, 1, 1], "target": [1, 0, 2, 2], "w": [5, 7, 1, 2]}
    assert load_graphs({"edges": edges}).edge_features.ravel().tolist() == [5, 7, 1.5, 1.5]


def test_objects_on_edges_are_left_out_and_a_missing_weight_is_one():
    graphs = load_graphs(nx.DiGraph([(0, 1, {"weight": 3, "shape": {}}), (1, 2)]))
    assert (graphs.edge_features.tolist(), graphs.unused) == ([[3], [1]], ("edge column 'shape'",))


def test_an_edge_column_that_gives_the_class_away_is_left_out():
    labels = np.arange(30) // 15
    edges = {"graph": np.repeat(range(30), 2), "source": 0, "target": [1, 2] * 30}
    edges |= {"edge_id": range(60), "toxic": np.repeat(labels, 2), "w": np.sin(range(60))}
    assert load_graphs({"edges": edges}, labels=labels).edge_feature_names == ("w",)
    networks = [nx.Graph([(0, 1, {"n": 2 * i}), (0, 2, {"n": 2 * i + 1})]) for i in range(30)]
    assert load_graphs(networks, labels=labels).unused == ("edge column 'n' (row numbers)",)


def test_mutags_bonds_equal_pygs_reading(real_data, tmp_path):
    shutil.copytree(real_data("MUTAG"), tmp_path / "MUTAG" / "raw")
    theirs = Batch.from_data_list(list(TUDataset(tmp_path, "MUTAG")))
    np.testing.assert_array_equal(load_graphs("MUTAG").edge_features, theirs.edge_attr)


OGB = {
    "num-node-list": "3\n1\n2\n",
    "num-edge-list": "2\n0\n1\n",
    "edge": "0,1\n1,2\n1,0\n",
    "node-feat": "5,0\n7,0\n5,1\n5,0\n7,0\n7,0\n",
    "edge-feat": "0.5\n1.5\n2.5\n",
    "graph-label": "1,\n,\n0,1\n",
}


def write_ogb(root, files):
    (raw := root / "ogbg_toy" / "raw").mkdir(parents=True)
    for name, text in files.items():
        (raw / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    return raw.parent


def test_an_ogb_folder(tmp_path):
    graphs = load_graphs(write_ogb(tmp_path, OGB))
    assert (graphs.name, graphs.task, graphs.rows.tolist()) == ("ogbg_toy", "multilabel", [0, 2])
    np.testing.assert_array_equal(graphs.targets, [[1, np.nan], [0, 1]])
    assert graphs.edges.tolist() == [[0, 1, 1, 2, 3, 4], [1, 0, 2, 1, 4, 3]]
    assert graphs.edge_features.ravel().tolist() == [0.5, 0.5, 1.5, 1.5, 2.5, 2.5]
    assert graphs.features[:3].tolist() == [[1, 0, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]]


@pytest.mark.parametrize(
    "changes",
    [
        {"graph-label": "1;\n;\n0;1\n"},
        {"graph-label": "1,,\n,,\n0,1,\n\n"},
        {"graph-label": "1\t\n\n0\t1"},
        {"node-feat": OGB["node-feat"].replace("\n", "\n\n", 1)},
        {"node-feat": OGB["node-feat"].replace(",", ".0,")},
    ],
)
def test_an_ogb_folder_that_was_saved_again(tmp_path, changes):
    clean = load_graphs(write_ogb(tmp_path / "clean", OGB))
    graphs = load_graphs(write_ogb(tmp_path / "saved", OGB | changes))
    assert (graphs.encoding, graphs.ids) == (clean.encoding, clean.ids)
    np.testing.assert_array_equal(graphs.targets, clean.targets)


def test_new_ogb_measurements_stay_numbers_even_if_they_are_whole(tmp_path):
    trained = load_graphs(write_ogb(tmp_path / "old", OGB)).encoding
    new = write_ogb(tmp_path / "new", OGB | {"edge-feat": "1\n2\n3\n"})
    assert load_graphs(new, encoding=trained).edge_features.ravel().tolist() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge": "0,1\n1,2\n2,0\n"}, "edge.csv.gz, line 3: '2' .* not a node of its graph"),
        ({"edge": "0,1\n"}, "edge.csv.gz has 1 rows, .* 3 edges"),
        ({"graph-label": "1\n0\n"}, "has 2 rows, .* 3 graphs"),
        ({"graph-label": "0.5\nx\n1\n"}, "graph-label.csv.gz, line 2: 'x'"),
        ({"num-edge-list": None}, "num-edge-list.csv.gz is missing"),
        ({"graph-label": None, "node-label": "1\n"}, "node-level"),
    ],
)
def test_faulty_ogb_folders(tmp_path, changes, message):
    files = {name: text for name, text in (OGB | changes).items() if text}
    with pytest.raises(InputError, match=message):
        load_graphs(write_ogb(tmp_path, files))


GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="m" for="node" attr.name="mass" attr.type="double"><default>12</default></key>
<key id="w" for="edge" attr.name="weight" attr.type="double"><default>3</default></key>
<key id="y" for="graph" attr.name="label" attr.type="string"><default>safe</default></key>
<graph id="a" edgedefault="undirected">
  <node id="1"/><node id="2"><data key="m">16</data></node><edge id="e" source="1" target="2"/>
</graph>
<graph id="b" edgedefault="directed"><data key="y">toxic</data>
  <node id="1"/><node id="2"/><edge source="2" target="1"><data key="w">0.5</data></edge>
</graph>
</graphml>"""


def test_graphml_gives_every_graph_and_its_defaults(folder):
    graphs = load_graphs(folder({"two.graphml": GRAPHML}) / "two.graphml")
    assert (graphs.ids, graphs.class_names) == (("a", "b"), ("safe", "toxic"))
    assert graphs.features.ravel().tolist() == [12, 16, 12, 12]
    assert graphs.edges.tolist() == [[0, 1, 3], [1, 0, 2]]
    assert graphs.edge_features.ravel().tolist() == [3, 3, 0.5]
    for text, message in (GRAPHML[:-20], "cut short or damaged"), ("<a/>", "holds no GraphML"):
        with pytest.raises(InputError, match=message):
            load_graphs(folder({"bad.graphml": text}) / "bad.graphml")


def test_a_folder_of_graphml_takes_its_labels_from_a_table(folder):
    path = folder({"labels.csv": "graph,label\n02,0.5\n01,1.5\n"})
    for size in 1, 2:
        nx.write_graphml(nx.path_graph(size), path / f"0{size}.graphml")
    graphs = load_graphs(path)
    assert (graphs.sizes.tolist(), graphs.targets.ravel().tolist()) == ([1, 2], [1.5, 0.5])


@pytest.mark.parametrize("kind", ["pyg", "networkx", "table"])
def test_a_cloud_is_joined_to_its_nearest_neighbours(kind):
    points = np.random.default_rng(0).normal(size=(2, 12, 3))
    networks = [nx.empty_graph(12), nx.empty_graph(12)]
    for graph, cloud in zip(networks, points, strict=True):
        nx.set_node_attributes(graph, dict(enumerate(cloud)), "pos")
    frame = pd.DataFrame(points.reshape(-1, 3), columns=list("xyz"))
    source = {
        "pyg": [Data(pos=torch.tensor(cloud)) for cloud in points],
        "networkx": networks,
        "table": {"nodes": frame.assign(graph=np.repeat([0, 1], 12))},
    }[kind]
    trained = load_graphs(source, neighbours=3)
    for graphs in (
        trained,
        *(load_graphs(s, encoding=trained.encoding) for s in (source, trained.to_pyg())),
    ):
        second = graphs.subset([1])
        distances = kneighbors_graph(points[1], 3, mode="distance").toarray()
        distances = np.maximum(distances, distances.T)
        np.testing.assert_array_equal(second.edges, distances.nonzero())
        np.testing.assert_allclose(second.edge_features[:, 0], distances[*second.edges], rtol=1e-6)
        radii = np.linalg.norm(points[1] - points[1].mean(axis=0), axis=1)
        np.testing.assert_allclose(second.features, np.c_[points[1], radii], rtol=1e-6)


def test_small_clouds_ties_and_graphs_with_their_own_edges():
    grid = torch.cartesian_prod(torch.arange(4.0), torch.arange(4.0))
    clouds = [grid, grid[torch.randperm(16, generator=torch.manual_seed(0))], grid[:1], grid[:2]]
    graphs = load_graphs([Data(pos=cloud) for cloud in clouds], neighbours=3)
    assert graphs.identities.tolist() == [0, 0, 1, 2]
    assert np.diff(graphs.edge_offsets)[2:].tolist() == [0, 2]

    own = Data(x=torch.ones(16, 1), pos=grid, edge_index=torch.tensor([[0], [2]]))
    assert load_graphs(own).edge_features.tolist() == [[2]]
    stored = {"attributes": ["attribute_1"], "categories": [], "values": [], "named": False}
    assert not load_graphs(Data(x=own.x, pos=grid), encoding=stored).edges.size
