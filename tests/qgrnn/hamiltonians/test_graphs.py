import networkx as nx
import numpy as np
import pytest

from qgcore import InputError
from qgcore.qgrnn import (
    IsingGraph,
    read_edges,
    read_ising_graph,
    take_snapshots,
    write_ising_graph,
)
from qgcore.qgrnn.hamiltonians import exact

FIELDS = [1.5, -2, 0]
COUPLINGS = [[0, 0.5, 0], [0.5, 0, -1.25], [0, -1.25, 0]]


def assert_is_example(graph):
    np.testing.assert_array_equal(graph.fields, FIELDS)
    np.testing.assert_array_equal(graph.couplings, COUPLINGS)


def test_matrix_has_node_zero_leftmost(lab):
    graph = IsingGraph(FIELDS, COUPLINGS, transverse=[1, 0.5, -2])
    np.testing.assert_allclose(graph.matrix(), lab.hamiltonian(graph), atol=1e-14)


def test_networkx_round_trip_keeps_names():
    graph = IsingGraph(FIELDS, COUPLINGS, nodes="cab")
    exported = graph.to_networkx()
    assert dict(exported["a"]) == {"c": {"weight": 0.5}, "b": {"weight": -1.25}}
    back = IsingGraph.from_networkx(exported)
    assert_is_example(back)
    assert back.nodes == ("c", "a", "b")


def test_numbered_networkx_nodes_keep_their_numbers():
    graph = nx.DiGraph([(2, 1, {"weight": -1.25}), (1, 0, {"weight": 0.5}), (1, 1, {"weight": -2})])
    graph.nodes[0]["field"] = 1.5
    assert_is_example(IsingGraph.from_networkx(graph))
    graph.add_edge(1, 2, weight=3)
    with pytest.raises(InputError, match="two different weights"):
        IsingGraph.from_networkx(graph)


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\n0,0,1.5\n1,1,-2\n0,1,0.5\n2,1,-1.25\n",
        "# a comment\n0 0 1.5\n1 1 -2\n0 1 0.5\n1 2 -1.25\n2 1 -1.25\n",
        "Weight;To;From\r\n1,5;;1\r\n-2;;2\r\n0,5;2;1\r\n-1,25;3;2\r\n",
        "q2,q2,1.5\nq10,q10,-2\nq10,q2,0.5\nq10,q11,-1.25\n",
        "0 0 1.5\n1 1 -2\n0 1 0.5\n1 2 -1.25",
        "0 0 {'weight': 1.5}\n0 1 {'weight': 0.5}\n1 1 {'weight': -2}\n1 2 {'weight': -1.25}\n",
    ],
)
def test_edge_lists_as_people_write_them(tmp_path, text):
    (path := tmp_path / "graph.txt").write_text(text)
    assert_is_example(read_ising_graph(path))
    assert read_edges(path, 3) == [(0, 1), (1, 2)]


def test_an_unused_column_is_named(tmp_path):
    (path := tmp_path / "graph.csv").write_text("source,target,weight,bias\n0,1,0.5,2\n")
    with pytest.warns(UserWarning, match="'bias'"):
        assert read_ising_graph(path).edges == [(0, 1)]


def test_edge_list_round_trip(tmp_path):
    graph = IsingGraph(FIELDS, COUPLINGS, [1, 0.25, 2], nodes="cab")
    write_ising_graph(graph, tmp_path / "graph.csv")
    back = read_ising_graph(tmp_path / "graph.csv")
    assert_is_example(back)
    assert back.transverse.tolist() == [1, 0.25, 2]


def test_a_partial_list_of_edges_uses_qubit_numbers(tmp_path):
    (path := tmp_path / "edges.txt").write_text("1 3\n")
    assert read_edges(path, 4) == [(1, 3)]
    with pytest.raises(InputError, match="from 0 to 2"):
        read_edges(path, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,0.5\n1,2,1\n1,0,0.7\n", "line 3.*contradicts"),
        ("source,target,weight\n0,1,0.5\n1,2,strong\n", "line 3.*not a number"),
        ("source,target,strength\n0,1,0.5\n", "has the columns"),
        ("source,target\n0,1\n1,1\n", "line 3.*needs a value"),
        ("source,target,weight,transverse\n0,0,1,2\n0,1,1,3\n", "line 3.*node's row"),
        ("source,target,weight,transverse\n0,0,1,2\n0,0,1,3\n", "Give it once"),
        ("ant,bee\nbee,cat,0.5\ncat,dog,0.7\n", "line 1"),
        ("0,1\n1,2,0.5\n2,3,0.7\n", "line 1"),
        ("", "no edges"),
        ("".join(f"{i},{i + 1},1\n" for i in range(2000)), "1 to 2,000 nodes"),
    ],
)
def test_bad_edge_lists(tmp_path, text, message):
    (path := tmp_path / "graph.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_ising_graph(path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [[0, 1], [0, 0]]), "symmetric"),
        (([1, 2], np.zeros((3, 3))), "couplings"),
        (([1, np.nan],), "NaN"),
        ((["a"],), "real numbers"),
    ],
)
def test_bad_graphs(arguments, message):
    with pytest.raises(InputError, match=message):
        IsingGraph(*arguments)


def test_long_evolutions_are_cut_into_chunks_of_few_weights(lab, monkeypatch):
    sizes, weights = [], exact._weights
    monkeypatch.setattr(exact, "CHUNK_WEIGHTS", 2000)
    monkeypatch.setattr(exact, "_weights", lambda p: sizes.append((w := weights(p)).size) or w)
    graph = IsingGraph([1.0, -2.0])
    initial, evolved, times = take_snapshots(graph, 50, max_time=100)
    assert max(sizes) < 3000
    np.testing.assert_allclose(evolved, lab.snapshots(graph, times, initial)[1], atol=1e-10)
