import json
import shutil
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.datasets import TUDataset

from qgcore.data import encoding, load_graphs, raw
from qgcore.errors import InputError

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)

TABLES = {
    "nodes.csv": "graph,node,element,mass\nb,1,O,16\na,1,C,12\nb,2,H,1\na,2,C,12\n007,1,H,1\n",
    "edges.csv": "graph,source,target\na,1,2\nb,2,1\n",
    "graphs.csv": "graph,label\na,toxic\nb,safe\n007,toxic\n",
}


def contents(graphs):
    labels = None if graphs.labels is None else [graphs.class_names[i] for i in graphs.labels]
    return graphs.features.tolist(), graphs.edges.tolist(), graphs.sizes.tolist(), labels


@st.composite
def networks(draw):
    graphs = []
    for _ in range(draw(st.integers(1, 4))):
        node = st.integers(0, (size := draw(st.integers(1, 5))) - 1)
        graph = nx.Graph(label=draw(st.sampled_from(["2", "10", "-1"])))
        for index in range(size):
            graph.add_node(index, mass=draw(st.integers(-9, 9)) / 4, label=draw(st.integers(0, 2)))
        graph.add_edges_from(draw(st.lists(st.tuples(node, node), max_size=6)))
        graphs.append(graph)
    return graphs


@pytest.mark.filterwarnings("ignore:.*no graph has an edge")
@quick
@given(networks(), st.randoms(use_true_random=False))
def test_every_source_gives_the_same_graphs(tmp_path_factory, networks, random):
    union = nx.disjoint_union_all(networks)
    kinds = sorted({kind for _, kind in union.nodes(data="label")})
    adjacency = nx.to_numpy_array(union) * (1 - np.eye(len(union)))
    expected = (
        [[d["mass"], *(d["label"] == kind for kind in kinds)] for _, d in union.nodes(data=True)],
        np.array(adjacency.nonzero()).tolist(),
        list(map(len, networks)),
        [graph.graph["label"] for graph in networks],
    )
    nodes = pd.DataFrame(
        {"graph": g, "node": n, "node_label": d["label"], "mass": d["mass"]}
        for g, graph in enumerate(networks)
        for n, d in graph.nodes(data=True)
    )
    edges = [(g, *edge) for g, graph in enumerate(networks) for edge in graph.edges]
    random.shuffle(edges)
    tables = {
        "nodes": nodes.sort_values("node", kind="stable"),
        "edges": pd.DataFrame(edges, columns=["graph", "source", "target"]),
        "graphs": pd.DataFrame({"graph": range(len(networks)), "label": expected[3]}),
    }
    as_csv, as_tu = tmp_path_factory.mktemp("csv"), tmp_path_factory.mktemp("tu")
    for name, frame in tables.items():
        frame.to_csv(as_csv / f"{name}.csv", sep=";", decimal=",")
    for part, values in {
        "A": np.array(union.edges) + 1,
        "graph_indicator": nodes.graph + 1,
        "graph_labels": list(map(int, expected[3])),
        "node_labels": nodes.node_label,
        "node_attributes": nodes.mass,
    }.items():
        np.savetxt(as_tu / f"X_{part}.txt", values, delimiter=",")

    first = load_graphs(networks)
    assert contents(first) == expected
    for source in (tables, as_csv, as_tu):
        assert contents(load_graphs(source)) == expected
    for source in (as_tu, first.to_pyg(), load_graphs(as_tu)):
        assert contents(load_graphs(source, encoding=first.encoding))[:3] == expected[:3]


@quick
@given(networks(), st.data())
def test_a_subset_equals_loading_those_graphs(networks, data):
    graphs = load_graphs(networks)
    chosen = data.draw(st.lists(st.integers(0, len(networks) - 1), min_size=1, max_size=5))
    alone = load_graphs([networks[index] for index in chosen], encoding=graphs.encoding)
    assert contents(graphs.subset(chosen)) == contents(alone)
    assert graphs.subset(chosen).ids == tuple(map(str, chosen))


def test_subsets_by_mask_slice_and_nothing(folder):
    graphs = load_graphs(folder(TABLES))
    assert graphs.subset([True, False, True]).ids == ("a", "007")
    assert graphs.subset(slice(1, None)).ids == ("b", "007")
    assert graphs.subset([]).features.shape == (0, 4)
    with pytest.raises(InputError, match="from 0 to 2"):
        graphs.subset([3])
    with pytest.raises(ValueError, match="read-only"):
        graphs.features[0] = 1


@pytest.mark.parametrize("name", ["PROTEINS", "ENZYMES"])
def test_real_data_equals_pygs_reading(real_data, tmp_path, name):
    shutil.copytree(real_data(name), tmp_path / name / "raw")
    theirs = TUDataset(tmp_path, name, use_node_attr=True)
    batch, ours = Batch.from_data_list(list(theirs)), load_graphs(name)
    np.testing.assert_array_equal(ours.features, batch.x)
    np.testing.assert_array_equal(ours.edges, batch.edge_index)
    np.testing.assert_array_equal(ours.labels, batch.y)
    for source in (theirs, batch):
        np.testing.assert_array_equal(load_graphs(source).edges, ours.edges)


def test_digits_graphs_redraw_the_images():
    from sklearn.datasets import load_digits

    graphs, digits = load_graphs("digits"), load_digits()
    intensity, row, column = graphs.features.T.astype(int)
    images = np.zeros_like(digits.images)
    images[graphs.graph_of_node, row, column] = intensity
    np.testing.assert_array_equal(images, digits.images)
    np.testing.assert_array_equal(graphs.labels, digits.target)
    grid = nx.grid_2d_graph(8, 8).subgraph(map(tuple, np.argwhere(digits.images[0])))
    ends = np.stack([row, column], axis=1)[graphs.subset([0]).edges.T]
    assert {(tuple(a), tuple(b)) for a, b in ends} == set(grid.to_directed().edges)


def test_tu_keeps_isolated_nodes_edgeless_graphs_and_class_names(folder, tu_files):
    path = folder(tu_files)
    graphs = load_graphs(path)
    assert graphs.sizes.tolist() == [3, 3, 1]
    assert (graphs.class_names, graphs.labels.tolist()) == (("-1", "2", "10"), [2, 0, 1])
    assert graphs.features[1].tolist() == [1.5, 2, 0, 0, 1]
    archive = shutil.make_archive(path.parent / "packed", "zip", path.parent, path.name)
    for source in (archive, path / "T_A.txt", path.parent):
        assert contents(load_graphs(source)) == contents(graphs)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("T_node_labels.txt", "0\n1\n", "node_labels.txt has 2 rows.* 7 nodes"),
        ("T_graph_labels.txt", "1\n1\n\n1\n1\n", "graph_labels.txt has 4 rows.* 3 graphs"),
        ("T_node_attributes.txt", "1\n" * 6 + "nan\n", "attributes.txt, line 7: 'nan'"),
        ("T_node_attributes.txt", "1\n" * 6 + "1e40\n", "line 7: '1e40'.* too large"),
        ("T_A.txt", "1, 2\n2, 8\n", "T_A.txt, line 2: '8'.* nodes 1 to 7"),
        ("T_A.txt", "0, 1\n", "T_A.txt, line 1: '0'.* count nodes from 1"),
        ("T_A.txt", "1, 2\n3, 4\n", "line 2: the edge 3, 4 joins graph 1 to graph 2"),
        ("T_A.txt", "1, 2, 3\n", "each line needs 2"),
        ("T_A.txt", None, "T_A.txt is missing"),
        ("U_A.txt", "1, 2\n", "several sets of graphs: 'T', 'U'"),
    ],
)
def test_faulty_tu_files(folder, tu_files, file, text, message):
    files = {name: text for name, text in (tu_files | {file: text}).items() if text}
    with pytest.raises(InputError, match=message):
        load_graphs(folder(files))


def test_an_empty_file_of_edges_is_remarked_on(folder, tu_files):
    with pytest.warns(UserWarning, match="T_A.txt is empty"):
        assert not load_graphs(folder(tu_files | {"T_A.txt": ""})).edges.size


def test_paths_without_graphs(folder):
    path = folder({"cut.zip": "PK", "notes.txt": ""})
    for source, message in [
        (path, "Found no graphs"),
        (path / "cut.zip", "not a whole zip"),
        (path / "absent", "no file or folder"),
    ]:
        with pytest.raises(InputError, match=message):
            load_graphs(source)


def test_tables_keep_the_users_ids_order_and_classes(folder):
    graphs = load_graphs(folder(TABLES))
    assert graphs.ids == ("a", "b", "007")
    assert graphs.feature_names == ("mass", "element=C", "element=H", "element=O")
    assert contents(graphs) == (
        [[12, 1, 0, 0], [12, 1, 0, 0], [16, 0, 0, 1], [1, 0, 1, 0], [1, 0, 1, 0]],
        [[0, 1, 2, 3], [1, 0, 3, 2]],
        [2, 2, 1],
        ["toxic", "safe", "toxic"],
    )


@pytest.mark.parametrize("column", ["label", "class", "graph_label", "Target"])
@pytest.mark.parametrize("graphs", [None, {"graph": [1, 2], "label": ["x", "y"]}])
def test_a_class_repeated_on_the_nodes_is_never_a_feature(column, graphs):
    nodes = {"graph": [1, 1, 2], "id": [1, 2, 3], "mass": [5, 6, 7], column: ["x", "x", "y"]}
    nodes["Remarks"] = ["checked", None, None]
    loaded = load_graphs({"nodes": nodes, "edges": {"from": [1], "to": [2]}, "graphs": graphs})
    assert contents(loaded) == ([[5], [6], [7]], [[0, 1], [1, 0]], [2, 1], ["x", "y"])


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("nodes.csv", "O,16", "O,1b", "nodes.csv, line 2: '1b' in column 'mass' is not a number"),
        ("nodes.csv", "O,16", ",16", "line 2: column 'element' is empty"),
        ("nodes.csv", "b,2,H", "b,1,H", "line 4: '1' in column 'node' is listed twice"),
        ("nodes.csv", "element", "graph_label", "line 4: 'H' .* differs within its graph"),
        ("edges.csv", "b,2,1", "007,1,2", "edges.csv, line 3: '2' .* not a node of this graph"),
        ("edges.csv", "b,2,1", "c,2,1", "edges.csv, line 3: 'c' .* has no rows in"),
        ("edges.csv", "graph,", "weight,", "edges.csv has no column 'graph'"),
        ("graphs.csv", "b,safe\n", "", "nodes.csv, line 2: 'b' .* has no row in .*graphs.csv"),
        ("graphs.csv", "b,safe", "b,safe\nc,safe", "graphs.csv, line 4: 'c' .* has no rows in"),
        ("graphs.csv", "b,safe", "a,safe", "line 3: 'a' .* listed twice"),
        ("graphs.csv", "b,safe", "b,", "line 3: column 'label' is empty"),
    ],
)
def test_faulty_tables(folder, file, old, new, message):
    files = TABLES | {file: TABLES[file].replace(old, new)}
    with pytest.raises(InputError, match=message):
        load_graphs(folder(files))


@pytest.mark.parametrize("cells", [["12%", "15%"], ["$1", "$2"], ["3 kg", "4 kg"], ["NaN", "NaN"]])
def test_numbers_with_units_do_not_pass_for_categories(cells):
    nodes = {"graph": [1, 1], "node": [1, 2], "size": cells}
    with pytest.raises(InputError, match=r"row 0: .* in column 'size' is not a"):
        load_graphs({"nodes": nodes, "edges": {"source": [], "target": []}})


def test_new_graphs_get_the_training_columns(folder):
    trained = json.loads(json.dumps(load_graphs(folder(TABLES)).encoding, sort_keys=True))
    edges = {"edges.csv": "source,target\n"}

    def load(nodes):
        return load_graphs(folder(edges | {"nodes.csv": nodes}, "new"), encoding=trained)

    graphs = load("MASS;Node;Element;Graph\n16,5;1;O;z\n")
    assert (graphs.features.tolist(), graphs.labels) == ([[16.5, 0, 0, 1]], None)
    with pytest.warns(UserWarning, match="never saw 'N'"):
        graphs = load("graph,node,mass,element\nz,1,14,N\nz,2,1,H\n")
    assert graphs.features.tolist() == [[14, 0, 0, 0], [1, 0, 1, 0]]
    with pytest.raises(InputError, match="knows none of the values"):
        load("graph,node,mass,element\nz,1,12,carbon\n")
    with pytest.raises(InputError, match="add 'mass' and remove 'weight'"):
        load("graph,node,weight,element\nz,1,12,C\n")
    for wrong in (Data(x=torch.ones(2, 3)), Data(x=torch.full((2, 4), 0.5)), nx.path_graph(2)):
        with pytest.raises(InputError, match=r"model was trained on"):
            load_graphs(wrong, encoding=trained)


def test_featureless_graphs_get_degree_features():
    graph = nx.Graph([(0, 1), (1, 2), (1, 3), (2, 3)])
    graph.add_node(4)
    graphs = load_graphs(graph)
    for node, features in zip(graph, graphs.features, strict=True):
        around = np.log1p([graph.degree[other] for other in graph[node]] or [0])
        expected = np.log1p(graph.degree[node]), around.min(), around.mean(), around.max()
        np.testing.assert_allclose(features, expected, rtol=1e-6)
    edgeless = load_graphs(Data(num_nodes=2), encoding=graphs.encoding)
    assert edgeless.features.tolist() == [[0] * 4] * 2


def test_directed_graphs_stay_directed_and_vectors_spread():
    graph = nx.DiGraph([("b", "a")], name="pair")
    nx.set_node_attributes(graph, {"a": np.array([1, 2]), "b": (3, 4)}, "x")
    graphs = load_graphs([graph], labels=torch.tensor([7.0]))
    assert contents(graphs) == ([[3, 4], [1, 2]], [[0], [1]], [2], ["7"])
    assert graphs.ids == ("pair",)


def _with_gap():
    graph = nx.path_graph("ab")
    graph.nodes["a"]["mass"] = 1.0
    return graph


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([Data(x=torch.ones(1, 1)), Data(x=torch.tensor([[0], [np.nan]]))], "graph 1, node 1:"),
        ([Data(x=torch.ones(1, 1)), Data(x=torch.ones(1, 2))], r"shape \(1, 2\) in graph 1"),
        (Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [2]])), "runs from 0 to 2"),
        (Data(x=torch.ones(2, 1), edge_index=torch.zeros(3, 2).long()), r"shape \(2, edges\)"),
        (Data(x=torch.ones(2, 1), y=torch.ones(2)), "node-level task.*qgcore.QFE"),
        ([Data(num_nodes=1, y=1), Data(num_nodes=1)], "graph 1: column 'label' is empty"),
        (HeteroData(), "heterogeneous"),
        ([_with_gap()], "graph 0, node 'b': column 'mass' is empty"),
        ([nx.path_graph(2), nx.Graph()], "Graph 1 .* has no nodes"),
        ([], "no graphs"),
        (3, "Cannot read graphs from int"),
        (pd.DataFrame({"source": [1]}), "tables as"),
        ({"edge": {}}, "Did you mean 'edges'"),
    ],
)
def test_faulty_objects(source, message):
    with pytest.raises(InputError, match=message):
        load_graphs(source)


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (raw, "MAX_NODES"),
        (raw, "MAX_EDGES"),
        (encoding, "MAX_CATEGORIES"),
        (encoding, "MAX_FEATURE_VALUES"),
    ],
)
def test_graphs_past_a_limit_are_refused(folder, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="limit"):
        load_graphs(folder(TABLES))


def test_reading_files_imports_no_heavy_library(folder):
    script = (
        "import sys, qgcore.data as data; assert 'pandas' not in sys.modules;"
        f"data.load_graphs({str(folder(TABLES))!r});"
        "assert not {'torch', 'sklearn', 'networkx', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("unknown", ["", "?"])
def test_graphs_to_predict_may_be_labelled_in_part(folder, unknown):
    trained = load_graphs(folder(TABLES)).encoding
    new = folder(TABLES | {"graphs.csv": TABLES["graphs.csv"].replace("safe", unknown)}, "new")
    assert load_graphs(new, encoding=trained).labels is None
    with pytest.raises(InputError, match=r"graphs\.csv, line 3"):
        load_graphs(new)
