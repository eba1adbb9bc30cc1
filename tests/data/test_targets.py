import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from qgcore.data import load_graphs
from qgcore.errors import InputError


def load(columns, **options):
    frame = pd.DataFrame(columns)
    edges = {"graph": frame.index, "source": 0, "target": 1}
    return load_graphs({"edges": edges, "graphs": frame.assign(graph=frame.index)}, **options)


@pytest.mark.parametrize(
    ("columns", "task", "expected"),
    [
        ({"toxic": [0, 1, 1]}, None, "binary"),
        ({"toxic": [0.0, 1.0, 1.0]}, None, "binary"),
        ({"toxic": [True, False]}, None, "binary"),
        ({"toxic": [0, 1, 1]}, "regression", "regression"),
        ({"kind": ["a", "b", "c"]}, None, "multiclass"),
        ({"kind": ["<10", "10-20", ">20"]}, None, "multiclass"),
        ({"kind": ["1.1.1", "2.7.1", "5 mg"]}, None, "multiclass"),
        ({"kind": [1, 2, 3, "other"]}, "classification", "multiclass"),
        ({"label": [*range(30)] * 3}, None, "multiclass"),
        ({"rings": [*range(30)] * 3}, None, "regression"),
        ({"rings": [*range(30)] * 3}, "classification", "multiclass"),
        ({"label": range(30)}, None, "regression"),
        ({"dose": [0.5, 1.5] * 2}, None, "regression"),
        ({"dose": [0.5, 1.5] * 2}, "binary", "binary"),
        ({"a": [0, 1, None], "b": [1, "NA", 0]}, None, "multilabel"),
        ({"a": [-1, 1], "b": [1, 1]}, None, "multilabel"),
        ({"a": [0, 1], "b": [1, 0]}, "regression", "regression"),
        ({"a": [0, 1], "b": [0.5, None]}, None, "regression"),
    ],
)
def test_the_task_is_inferred_and_can_be_set(columns, task, expected):
    graphs = load(columns, target=list(columns), task=task)
    assert (graphs.task, graphs.target_names) == (expected, tuple(columns))
    assert graphs.targets.shape == (len(graphs), len(columns))


def test_several_targets_keep_their_gaps_and_order():
    columns = {"sample_id": [7, 8, 9], "a": [0, None, "NA"], "b": [1, 0, None], "tag": list("xyx")}
    graphs = load(columns, target="b, A")
    np.testing.assert_array_equal(graphs.targets, [[1, 0], [0, np.nan]])
    assert [(row.id, row.reason) for row in graphs.skipped] == [("2", "it has no target")]
    assert load(columns, target="all").target_names == ("a", "b")
    np.testing.assert_array_equal(graphs.with_targets_of([1, 0]).targets, graphs.targets[::-1])
    assert graphs.without_targets().task is None
    np.testing.assert_array_equal(load_graphs(graphs.to_pyg()).targets, graphs.targets)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": [1, 2], "b": [3, 5]}, {}, "Any of 'a', 'b'"),
        ({"a": [1, 2]}, {"target": "c"}, "no column 'c'.*'a'"),
        ({"a": [1, 2]}, {"task": "regresion"}, "Did you mean 'regression'"),
        ({"a": [1, 2, 3]}, {"task": "binary"}, "two classes"),
        ({"a": [0, 1, 1, "unsure"]}, {}, "row 3: 'unsure' .* not a number"),
        ({"a": [">10", ">10", 5]}, {}, "row 0: '>10' .* not a number"),
        ({"a": [0.5, "<1"]}, {"task": "regression"}, "row 1: '<1' .* not a number"),
        ({"a": ["10 nM", "3.5 nM"]}, {}, "row 0: '10 nM' .* has a unit"),
        ({"a": [f"{n}%" for n in range(20)] * 5}, {}, "row 0: '0%' .* has a unit"),
        ({"a": ["yes", "no"], "b": [0, 1]}, {"target": "a,b"}, "'yes' .* several targets"),
        ({"a": [1, 2]}, {"target": 3}, "no column '3'"),
        ({"a": [0.5, None]}, {}, "row 1: column 'a' is empty"),
        ({"a": [0.5, np.inf]}, {}, "row 1: 'inf'"),
        ({"a": [0.5, 1e60]}, {}, "row 1: .* too large"),
        ({"a": [None, None]}, {"target": "a"}, "empty in every row"),
        ({"a": [0, 1], "b": [0, 2]}, {"target": "a,b", "task": "classification"}, "neither 0 nor"),
        ({"a": [0, 1], "b": [0, ">1"]}, {"target": "a,b"}, "row 1: '>1' in column 'b'"),
    ],
)
def test_faulty_targets(columns, options, message):
    with pytest.raises(InputError, match=message):
        load(columns, **options)


def test_the_only_column_is_the_target_whatever_its_name():
    assert load({"family_id": [4, 7, 4]}).class_names == ("4", "7")


def test_a_loaded_set_takes_another_target_or_task():
    graphs = load({"label": [0, 1, 0], "mass": [1.5, 2.5, 4.0]})
    assert load_graphs(graphs, task="regression").targets.ravel().tolist() == [0, 1, 0]
    other = load_graphs(graphs, target="mass")
    assert (other.targets.ravel().tolist(), other.encoding["task"]) == ([1.5, 2.5, 4], "regression")
    assert graphs.encoding["task"] == "binary"


def test_a_target_on_the_nodes_is_per_graph_or_out_of_scope():
    nodes = {"graph": [1, 1, 2], "node": [1, 2, 3], "energy": [0.5, 0.5, 1.5], "q": [1, 2, 2]}
    tables = {"nodes": nodes, "edges": {"source": [1], "target": [2]}}
    graphs = load_graphs(tables, target="energy")
    assert (graphs.targets.ravel().tolist(), graphs.feature_names) == ([0.5, 1.5], ("q",))
    assert load_graphs(tables, encoding=graphs.encoding).targets.ravel().tolist() == [0.5, 1.5]
    for source, target in (tables, "q"), (nx.karate_club_graph(), "club"):
        with pytest.raises(InputError, match=r"node-level.*qgcore\.QFE"):
            load_graphs(source, target=target)


def test_a_copy_of_a_continuous_target_is_no_feature():
    y = np.random.default_rng(0).normal(size=12)
    pyg = [Data(x=torch.tensor([[np.exp(v), 1.0], [np.exp(v), 2.0]]), y=v) for v in y]
    assert load_graphs(pyg).features.tolist() == [[1], [2]] * 12


def test_tu_regression_targets(folder, tu_files):
    files = tu_files | {"T_graph_attributes.txt": "0.5, 7\n1.5, 8\n2.5, 9\n"}
    both = folder(files)
    assert load_graphs(both).task == "multiclass"
    assert load_graphs(both, task="regression").targets.tolist() == [[0.5, 7], [1.5, 8], [2.5, 9]]
    assert load_graphs(both, target="attribute_1").targets.ravel().tolist() == [0.5, 1.5, 2.5]
    del files["T_graph_labels.txt"]
    assert load_graphs(folder(files, "alone")).target_names == ("attribute_1", "attribute_2")
