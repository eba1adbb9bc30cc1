"""What must never become a feature or a class, and what must stay one."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from qgcore.data import load_features, load_graphs
from qgcore.errors import InputError

N, SIZE = 60, 4
LABELS = np.repeat([0, 1, 2], N // 3)
GRAPH, NODE = np.divmod(np.arange(N * SIZE), SIZE)
RNG = np.random.default_rng(0)
X = RNG.normal(size=N * SIZE)


def tables(**columns):
    return {
        "nodes": pd.DataFrame({"graph": GRAPH, "node": NODE, "x": X, **columns}),
        "edges": pd.DataFrame({"graph": range(N), "source": 0, "target": 1}),
        "graphs": pd.DataFrame({"graph": range(N), "label": LABELS}),
    }


LEAKS = {
    "toxic": LABELS[GRAPH],
    "outcome": np.array(["b", "c", "a"])[LABELS[GRAPH]],
    "dose": np.array([0.5, -3.0, 9.1])[LABELS[GRAPH]],
    "is_second": LABELS[GRAPH] == 1,
    "index": np.arange(N * SIZE),
    "n": np.arange(N * SIZE) + 1.0,
    "filtered": np.cumsum(RNG.integers(1, 4, N * SIZE)),
    "shuffled": RNG.permutation(N * SIZE),
    "atomId": RNG.permutation(10**4)[: N * SIZE],
    "atom_idx": NODE,
    "tag": [f"atom-{row}" for row in range(N * SIZE)],
    "sample": GRAPH + 100,
    "compound": [f"mol-{graph}" for graph in GRAPH],
    "patient_id": GRAPH // 3 * 7,
}
HONEST = {
    "refractive_index": RNG.uniform(1, 2, N * SIZE),
    "branching_index": RNG.integers(0, 4, N * SIZE),
    "element_id": RNG.integers(0, 9, N * SIZE),
    "position": NODE,
    "population": RNG.permutation(10**6)[: N * SIZE],
    "temperature": (LABELS + RNG.uniform(0, 0.9, N))[GRAPH],
    "mass": RNG.permutation(900)[:N][GRAPH],
    "acid": RNG.integers(0, 2, N)[GRAPH],
    "strong": LABELS[GRAPH] + RNG.normal(0, 0.01, N * SIZE),
    "marker": (NODE == 0) * LABELS[GRAPH],
    "constant": np.ones(N * SIZE),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_and_named(name):
    graphs = load_graphs(tables(**{name: LEAKS[name]}))
    assert graphs.feature_names == ("x",)
    assert [name in phrase for phrase in graphs.unused] == [True]
    for new in tables(**{name: LEAKS[name]}), tables():
        np.testing.assert_array_equal(
            load_graphs(new, encoding=graphs.encoding).features, graphs.features
        )


def test_honest_features_stay():
    graphs = load_graphs(tables(**HONEST))
    assert (graphs.feature_names, graphs.unused) == (("x", *HONEST), ())


def test_an_encoding_that_holds_a_row_number_still_reads_it():
    stored = {"attributes": ["x", "index"], "categories": [], "values": [], "named": True}
    graphs = load_graphs(tables(index=LEAKS["index"]), encoding=stored)
    np.testing.assert_array_equal(graphs.features[:, 1], LEAKS["index"])


def test_leaks_in_pyg_networkx_tu_and_late_labels(tmp_path):
    matrix = np.column_stack([LABELS[GRAPH], X, np.arange(N * SIZE)])
    blocks = np.split(matrix, N)
    pyg = [Data(x=torch.tensor(x), y=y) for x, y in zip(blocks, LABELS, strict=True)]
    networks = [nx.empty_graph(SIZE) for _ in blocks]
    for graph, block, label in zip(networks, blocks, LABELS, strict=True):
        graph.graph["label"] = label
        nx.set_node_attributes(graph, {i: dict(zip("abc", row)) for i, row in enumerate(block)})  # noqa: B905
    parts = {"A": [[1, 2]], "graph_indicator": GRAPH + 1, "graph_labels": LABELS}
    for part, values in (parts | {"node_attributes": matrix}).items():
        np.savetxt(tmp_path / f"T_{part}.txt", values, delimiter=",")
    for source in pyg, networks, tmp_path:
        graphs = load_graphs(source)
        np.testing.assert_allclose(graphs.features, X[:, None], rtol=1e-6)
        for new in source, graphs.to_pyg():
            assert (load_graphs(new, encoding=graphs.encoding).features == graphs.features).all()
    unlabelled = load_graphs([Data(x=graph.x) for graph in pyg])
    assert (unlabelled.n_features, load_graphs(unlabelled, labels=LABELS).n_features) == (2, 1)


def test_leaks_in_a_table_of_numbers():
    frame = pd.DataFrame({"Id": range(N), "x": X[:N], "code": 5 - LABELS, "label": LABELS})
    samples = load_features(frame)
    assert (samples.columns, len(samples.unused)) == (("x",), 2)
    with pytest.raises(InputError, match="continuous"):
        load_features(frame, label="x")


def test_whatever_is_given_and_not_used_is_named(folder):
    files = {
        "nodes.csv": "graph,node,mass,notes\na,1,12,fine\na,2,16,\n",
        "edges.csv": "graph,source,target,remarks\na,1,2,\na,1,1,\n",
        "graphs.csv": "graph,label,batch\na,toxic,7\n",
        "spectra.csv": "",
    }
    unused = "; ".join(load_graphs(folder(files)).unused)
    for name in "'notes'", "'remarks'", "'batch'", "'spectra.csv'", "1 self-loop":
        assert name in unused
    assert "'charge'" in load_graphs(Data(x=torch.ones(2, 1), charge=torch.ones(2))).unused[0]
    assert "'source'" in load_graphs(nx.Graph([(0, 1)], source="lab")).unused[0]


EDGES = {"edges": {"graph": ["b", "a", "c"], "source": [1] * 3, "target": [2] * 3}}
TRUTH = {"a": "toxic", "b": "safe", "c": "inert"}


@pytest.mark.parametrize(
    "labels",
    [
        TRUTH,
        pd.Series(TRUTH | {"d": "safe"}),
        pd.DataFrame({"graph": list(TRUTH), "kind": list(TRUTH.values())}),
        pd.Series(["safe", "toxic", "inert"]),
    ],
)
def test_labels_with_ids_are_matched_by_id(labels):
    graphs = load_graphs(EDGES, labels=labels)
    assert [graphs.class_names[label] for label in graphs.labels] == ["safe", "toxic", "inert"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"a": 1, "b": 2, "z": 1}, "no label for graph 'c'"),
        (pd.Series([1, 2, 1, 2], list("abca")), "listed twice"),
        ({1, 2, 3}, "are a set"),
    ],
)
def test_labels_that_cannot_be_matched(labels, message):
    with pytest.raises(InputError, match=message):
        load_graphs(EDGES, labels=labels)


@pytest.mark.parametrize("labels", [X[:N], RNG.integers(0, 90, N)])
def test_continuous_values_never_become_classes(labels):
    assert load_graphs(tables(), labels=labels).task == "regression"
    with pytest.raises(InputError, match="continuous"):
        load_graphs(tables(), labels=labels, task="classification")


def test_a_tu_set_may_skip_a_graph_number(folder, tu_files):
    skipping = {
        "T_graph_indicator.txt": "1\n1\n1\n3\n3\n3\n4\n",
        "T_graph_labels.txt": "5\n6\n7\n8",
    }
    graphs = load_graphs(folder(tu_files | skipping))
    assert (graphs.ids, graphs.class_names) == (("1", "3", "4"), ("5", "7", "8"))


def test_a_default_fills_in_for_a_missing_attribute():
    graph = nx.Graph([(0, 1)], node_default={"mass": 12})
    graph.nodes[1]["mass"] = 16
    assert load_graphs(graph).features.tolist() == [[12], [16]]
