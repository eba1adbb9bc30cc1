"""A `GraphSet` as a sequence, and on its way through PyG."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import train_test_split
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader

import qgcore
from qgcore import InputError, load_graphs

MOLECULES = pd.DataFrame(
    {
        "smiles": ["CCO", "c1ccccc1N", "[Na+].[Cl-]", "C", "CC(=O)O", "C#N"],
        "name": ["spirit", "aniline", "salt", "methane", "vinegar", "cyanide"],
        "taste": ["sweet", "bitter", "salty", "bitter", "sour", "bitter"],
        "rings": [0, 1, 0, 0, 0, 0],
        "acid": [0, 0, None, 0, 1, 1],
    }
)
SETS = {
    "classes": lambda: load_graphs(MOLECULES, target="taste"),
    "some classes": lambda: load_graphs(MOLECULES, target="taste")[[4, 0, 4]],
    "whole values": lambda: load_graphs(MOLECULES, target="rings", task="regression"),
    "gaps": lambda: load_graphs(MOLECULES, target="rings,acid"),
    "no targets": lambda: load_graphs(list(MOLECULES.smiles)),
    "degrees": lambda: load_graphs([nx.path_graph(3), nx.star_graph(3)], labels=[7, -1]),
    "cloud": lambda: load_graphs([Data(pos=torch.eye(3) * k) for k in (1, 2)], labels=["b", "a"]),
}
ARRAYS = "features", "edges", "edge_features", "node_offsets", "labels", "values"
NAMES = "name", "ids", "task", "class_names", "target_names", "encoding"


def assert_same(ours, theirs):
    for name in ARRAYS + NAMES:
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)


@pytest.mark.parametrize(
    "index",
    [3, -1, np.int64(0), slice(5, 30, 7), [9, 2, 9], np.arange(40) % 3 == 0, torch.tensor([4, 1])],
)
def test_indexing_is_numpys(toy, index):
    positions = np.atleast_1d(np.arange(40)[index])
    assert toy[index].ids == tuple(map(str, positions))
    nodes = np.concatenate([np.flatnonzero(toy.graph_of_node == graph) for graph in positions])
    np.testing.assert_array_equal(toy[index].features, toy.features[nodes])


@pytest.mark.parametrize("index", [40, [True, False], 0.5, "3"])
def test_a_position_that_is_not_there(toy, index):
    with pytest.raises(IndexError, match="from 0 to 39") as caught:
        toy[index]
    assert isinstance(caught.value, InputError)


def test_the_table_has_a_row_for_each_graph_and_chooses_among_them():
    graphs = load_graphs(MOLECULES.assign(nodes=list("uvwxyz")), target="taste")
    frame = graphs.to_frame()
    assert frame["nodes"].tolist() == [3, 7, 2, 1, 4, 2]
    assert frame["edges"].tolist() == [2, 7, 0, 0, 3, 1]
    assert frame["nodes (source)"].tolist() == list("uvwxyz")
    assert graphs[frame["taste"] == "bitter"].ids == ("aniline", "methane", "cyanide")
    assert graphs[:0].to_frame().empty


def test_other_libraries_can_split_a_set(toy):
    assert_same(load_graphs(list(toy)), toy)
    part, _, positions, _ = train_test_split(toy, range(40), random_state=0)
    assert_same(load_graphs(part), toy[positions])
    for source in toy, toy.to_pyg():
        part = torch.utils.data.random_split(source, [9, 31], torch.Generator().manual_seed(0))[0]
        assert_same(load_graphs(part), toy[part.indices])
    with pytest.raises(InputError, match="different sets"):
        load_graphs([toy, SETS["classes"]()])


def test_a_graph_that_was_drawn_twice_takes_new_labels():
    graphs = load_graphs(SETS["classes"]()[[0, 0, 3]], labels=["a", "a", "b"])
    assert graphs.to_frame()["smiles"].tolist() == ["CCO", "CCO", "C"]


@pytest.mark.parametrize("kind", SETS)
def test_every_name_survives_pyg(kind, tmp_path):
    graphs = SETS[kind]()
    InMemoryDataset.save(graphs.to_pyg(), str(tmp_path / "set.pt"))
    (stored := InMemoryDataset()).load(str(tmp_path / "set.pt"))
    for source in graphs.to_pyg(), list(DataLoader(graphs.to_pyg(), 2)), stored:
        assert_same(load_graphs(source), graphs)


def test_names_are_dropped_only_from_what_was_changed():
    graphs = SETS["classes"]()
    relabelled, rescaled = graphs.to_pyg(), graphs.to_pyg()
    for other_y, other_x in zip(relabelled, rescaled, strict=True):
        other_y.y, other_x.x = (other_y.y > 0).long(), other_x.x / 2
    relabelled, rescaled = load_graphs(relabelled), load_graphs(rescaled)
    assert (relabelled.class_names, relabelled.feature_names) == (("0", "1"), graphs.feature_names)
    assert (rescaled.class_names, rescaled.feature_names[0]) == (graphs.class_names, "attribute_1")
    np.testing.assert_array_equal(rescaled.features[:, 0], graphs.features[:, 0] / 2)


def test_classes_from_two_sets_are_matched_by_name():
    pairs = [nx.path_graph(2), nx.path_graph(3)]
    first, second = (load_graphs(pairs, labels=list(names)).to_pyg() for names in ("ab", "bc"))
    assert load_graphs(first + second).to_frame()["label"].tolist() == list("abbc")


def test_a_batch_is_read_as_it_stands_however_it_was_made():
    graphs = SETS["classes"]()
    batch = Batch.from_data_list(graphs.to_pyg())
    arrays = {key: batch[key] for key in ("x", "edge_index", "edge_attr", "y", "batch")}
    for by_hand in Batch(**arrays), Data(**arrays):
        assert load_graphs(by_hand).sizes.tolist() == [3, 7, 2, 1, 4, 2]
    kept = torch.arange(batch.num_edges).flip(0)[::3]
    batch.edge_index, batch.edge_attr = batch.edge_index[:, kept], batch.edge_attr[kept]
    edited, kept = load_graphs(batch, encoding=graphs.encoding), kept.sort().values
    np.testing.assert_array_equal(edited.edges, graphs.edges[:, kept])
    np.testing.assert_array_equal(edited.edge_features, graphs.edge_features[kept])
    for change, message in [
        ({"batch": batch.batch.flip(0)}, "in order"),
        ({"edge_index": torch.tensor([[0], [5]])}, "joins two graphs"),
        ({"y": torch.zeros(5)}, "y has 5 rows"),
        ({"y": torch.zeros(19)}, "node-level"),
    ]:
        with pytest.raises(InputError, match=message):
            load_graphs(Data(**arrays | change))


def test_a_model_scores_pyg_graphs_as_it_does_the_set(toy):
    model = qgcore.fit(toy, qgcore.make_recipe(embedder="none", epochs=2, hidden=4))
    ours, theirs = map(model.predict, (toy[3:9], Batch.from_data_list(toy[3:9].to_pyg())))
    pd.testing.assert_frame_equal(theirs.to_frame(), ours.to_frame())
    assert theirs.labels == ["=hot", "cold"] * 3
    last = model.eval()(Batch.from_data_list(toy[3:9].to_pyg()))
    np.testing.assert_allclose(model.task.outputs(last), ours.probabilities, rtol=1e-5)
