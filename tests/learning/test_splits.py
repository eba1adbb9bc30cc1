import networkx as nx
import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from qgcore.data import load_graphs
from qgcore.errors import InputError
from qgcore.learning.splits import Split, crossing_copies, hold_out, make_folds, read_splits


def renumbered(graph, rng):
    order = rng.permutation(len(graph)).tolist()
    copy = graph.__class__()
    copy.add_nodes_from((node, graph.nodes[node]) for node in order)
    copy.add_edges_from(graph.edges(data=True))
    return copy


@pytest.fixture(scope="module")
def copied():
    """Forty graphs, each three times under other node numbers, and which is which."""
    rng = np.random.default_rng(0)
    originals = [nx.gnm_random_graph(9, 14, seed=seed) for seed in range(40)]
    for graph in originals:
        nx.set_node_attributes(graph, dict(enumerate(rng.normal(size=9))), "x")
    origin = rng.permutation(np.repeat(range(40), 3))
    return load_graphs([renumbered(originals[i], rng) for i in origin], labels=origin % 2), origin


def test_identities_are_isomorphism_classes():
    rng = np.random.default_rng(1)
    graphs = [graph for graph in nx.graph_atlas_g() if len(graph) == 6]
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.Graph(
        ((i, j), ((i + a) % 4, (j + b) % 4)) for i, j in rook for a, b in [(0, 1), (1, 0), (1, 1)]
    )
    graphs += map(nx.convert_node_labels_to_integers, (rook, shrikhande))
    graphs += [nx.Graph([*nx.path_graph(90).edges, (at, 90)]) for at in (30, 31)]
    graphs += [nx.DiGraph([(0, 1), (0, 2)]), nx.DiGraph([(1, 0), (2, 0)])]
    identities = load_graphs(graphs + [renumbered(graph, rng) for graph in graphs]).identities
    assert identities.tolist() == [*range(len(graphs))] * 2


@pytest.mark.parametrize("seed", range(3))
def test_copies_stay_on_one_side(copied, seed):
    graphs, origin = copied
    folds = make_folds(graphs, 4, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))
    assert all(np.bincount(graphs.labels[fold.test]).tolist() == [15, 15] for fold in folds)
    for split in [*folds, held := hold_out(graphs, seed)]:
        assert not set(origin[split.train]) & set(origin[split.test])
        assert crossing_copies(graphs, split) == 0
    assert len(held.test) == 24


def test_plain_folds_are_scikit_learns_and_their_crossings_are_counted(copied):
    graphs, origin = copied
    theirs = StratifiedKFold(4, shuffle=True, random_state=3).split(origin, graphs.labels)
    ours = make_folds(graphs, 4, 3, together=False)
    for split, (train, test) in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(split.test, test)
        assert (
            crossing_copies(graphs, Split(train, test))
            == np.isin(origin[test], origin[train]).sum()
        )


def test_too_few_different_graphs():
    graphs = load_graphs([nx.path_graph(3), nx.cycle_graph(3)] * 10, labels=[0, 1] * 10)
    with pytest.raises(InputError, match="Copies of a graph count once"):
        make_folds(graphs, 2, 0)
    with pytest.raises(InputError, match="2 different graphs"):
        hold_out(graphs, 0)


def test_an_unknown_key_is_an_error():
    with pytest.raises(InputError, match="'holdout'"):
        read_splits([{"train": [0], "test": [1], "holdout": [2]}], 3)
