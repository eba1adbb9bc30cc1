from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold

from qgcore.data import load_graphs
from qgcore.errors import InputError
from qgcore.learning.splits import (
    Split,
    crossing_copies,
    grouped,
    hold_out,
    make_folds,
    read_splits,
)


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


def with_groups(targets, groups):
    """Graphs that all differ, each with its target and its site."""
    number = np.arange(len(groups))
    nodes = {"graph": number, "node": 0, "x": np.cos(number)}
    table = pd.DataFrame(targets).add_prefix("t").assign(graph=number, site=groups)
    tables = {"nodes": nodes, "edges": {"graph": [], "source": [], "target": []}, "graphs": table}
    return load_graphs(tables, target=list(table.columns[:-2]))


@pytest.mark.parametrize("task", ["binary", "regression", "multilabel"])
@pytest.mark.parametrize("seed", range(3))
def test_no_group_lies_on_both_sides(task, seed):
    rng = np.random.default_rng(seed)
    sites = rng.zipf(1.2, 300) % 60
    noise = rng.normal(size=(300, 2))
    targets = {"binary": noise[:, 0] > 1, "regression": noise[:, 0], "multilabel": noise > 1}[task]
    graphs = grouped(with_groups(targets, sites), "group:Site")
    assert graphs.task == task
    folds = make_folds(graphs, 4, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(300))
    for fold in folds:
        assert not set(sites[fold.train]) & set(sites[fold.test])
        assert 45 <= len(fold.test) <= 105
        inner, own = hold_out(graphs.subset(fold.train), seed), sites[fold.train]
        assert not set(own[inner.train]) & set(own[inner.test])
        assert 0.1 < len(inner.test) / len(own) < 0.3
    assert make_folds(graphs, 4, seed + 1)[0].test.tolist() != folds[0].test.tolist()


def test_a_copy_in_another_group_joins_the_two(copied):
    graphs, origin = copied
    sites = np.where(np.arange(120) == 0, (origin + 2) % 40, origin) // 2
    for fold in make_folds(replace(graphs, groups=sites), 4, 0):
        assert not set(sites[fold.train]) & set(sites[fold.test])
        assert not set(origin[fold.train]) & set(origin[fold.test])


def test_no_scaffold_lies_on_both_sides():
    murcko = pytest.importorskip("rdkit.Chem.Scaffolds.MurckoScaffold")
    rings = ["c1ccccc1", "c1ccncc1", "C1CC1", "C1CCC1", "C1CCOC1", "O"]
    smiles = np.array([f"{'C' * length}{ring}" for ring in rings for length in range(1, 5)])
    graphs = grouped(load_graphs(smiles.tolist(), labels=np.sin(range(24))), "scaffold")
    for fold in make_folds(graphs, 3, 0):
        sides = [set(map(murcko.MurckoScaffoldSmiles, smiles[part].tolist())) for part in fold[:2]]
        assert (len(sides[0]), len(sides[1]), sides[0] & sides[1]) == (4, 2, set())


@pytest.mark.parametrize(
    ("split", "sites", "message"),
    [
        ("scafold", [1, 2] * 4, "Did you mean 'scaffold'"),
        ("scaffold", [1, 2] * 4, "need molecules"),
        ("group:lab", [1, 2] * 4, "no column 'lab'.*'site'"),
        ("group:site", [1, None] * 4, "graph 1: column 'site' is empty"),
        ("group:site", [1, 2] * 4, "2 different groups or scaffolds, too few for 3 folds"),
    ],
)
def test_faulty_groups(split, sites, message):
    with pytest.raises(InputError, match=message):
        make_folds(grouped(with_groups(np.sin(range(8)), sites), split), 3, 0)


def test_a_users_indices_count_the_rows_that_were_skipped(tmp_path):
    graphs = with_groups([[0, 1], [None, None], [1, 0], [1, 1], [0, 0]], range(5))
    given = {"train": [0, 1, 2], "validation": [4], "test": [3]}
    for part, rows in given.items():
        np.savetxt(tmp_path / f"{part}.csv.gz", rows, fmt="%d")
    for source in given, tmp_path:
        (split,) = read_splits(source, graphs)
        assert split.to_json() == {"train": [0, 1], "test": [2], "valid": [3]}
        assert split.to_json(graphs) == {"train": [0, 2], "test": [3], "valid": [4]}
    with pytest.raises(InputError, match=r"graph 3 in both (valid and test|test and valid)"):
        read_splits(given | {"validation": [3]}, graphs)
    with pytest.raises(InputError, match="only skipped rows in its test"):
        read_splits({"train": [0], "test": [1]}, graphs)
