"""Every reader gives the clean file's result however it was saved, or an error that names it."""

import csv
import io
import json
import unicodedata
from contextlib import suppress

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qgcore import Experiment, InputError, hide, load_features, load_graphs, reveal
from qgcore.data import read_table
from qgcore.learning.splits import read_splits
from qgcore.qgrnn import read_edges, read_ising_graph

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
quarters = st.integers(-9999, 9999).map(lambda number: number / 4)
line_endings = st.sampled_from(["\n", "\r\n", "\r"])
encodings = st.sampled_from(["utf-8", "utf-8-sig"])


@st.composite
def habits(draw):
    """A function that saves rows as some person or spreadsheet would."""
    separator, mark = draw(st.sampled_from(",;\t")), draw(st.sampled_from(".,"))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    spell = draw(st.sampled_from([str, str.upper, lambda name: name.replace("_", " ").title()]))
    title = draw(st.sampled_from([[], [["Spring measurements"], []], [["# made by hand"]]]))
    gap, margin = draw(st.sampled_from([[], [[]]])), draw(st.sampled_from([[], [""]]))
    ending, encoding = draw(line_endings), draw(encodings)

    def save(path, header, rows):
        rows = [[f"{x:.2f}".replace(".", mark) if type(x) is float else x for x in r] for r in rows]
        records = [list(map(spell, header))] * bool(header) + rows[:1] + gap + rows[1:] + gap
        writer = csv.writer(
            text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=ending
        )
        writer.writerows(title + [record + margin for record in records])
        path.write_bytes(text.getvalue().encode(encoding))
        return path

    return save


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("files")


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "file.csv").write_bytes(text.encode())
        return tmp_path / "file.csv"

    return write


@quick
@given(habits(), st.lists(st.tuples(st.sampled_from(["é", "b c"]), quarters, quarters), min_size=1))
def test_tables_of_numbers(fresh, save, rows):
    samples = load_features(save(fresh() / "table.csv", ["label", "x", "y"], rows))
    labels = [samples.class_names[label] for label in samples.labels]
    assert list(zip(labels, *samples.values.T, strict=True)) == rows


@quick
@given(
    habits(),
    st.sampled_from([int, "{:03}".format, "n{}".format]),
    st.lists(st.tuples(quarters, quarters, st.booleans()), min_size=2, max_size=4),
)
def test_graph_tables_and_tu_files(fresh, save, node, pairs):
    masses = [mass for pair in pairs for mass in pair[:2]]
    edges = [(2 * graph, 2 * graph + 1) for graph, pair in enumerate(pairs) if pair[2] or not graph]
    labels = [graph % 2 for graph in range(len(pairs))]
    tables, tu = fresh(), fresh()
    nodes = [(index // 2, node(index), mass) for index, mass in enumerate(masses)]
    save(tables / "nodes.csv", ["graph_id", "node_id", "mass"], nodes)
    save(tables / "edges.csv", ["source", "target"], [map(node, edge) for edge in edges])
    save(tables / "graphs.csv", ["graph_id", "label"], list(enumerate(labels)))
    save(tu / "T_A.txt", [], [(u + 1, v + 1) for u, v in edges])
    save(tu / "T_graph_indicator.txt", [], [[graph + 1] for graph, _, _ in nodes])
    save(tu / "T_graph_labels.txt", [], [[label] for label in labels])
    save(tu / "T_node_attributes.txt", [], [[mass, 0.5] for mass in masses])
    for graphs in map(load_graphs, (tables, tu)):
        assert (graphs.features[:, 0].tolist(), graphs.labels.tolist()) == (masses, labels)
        assert list(zip(*graphs.edges, strict=True)) == sorted(edges + [e[::-1] for e in edges])


@st.composite
def weighted_pairs(draw):
    pair = st.lists(st.integers(0, 11), min_size=2, max_size=2).map(sorted).map(tuple)
    weights = draw(st.dictionaries(pair, quarters, min_size=1, max_size=8))
    nodes = sorted({node for pair in weights for node in pair})
    matrix = np.zeros((12, 12))
    for (i, j), weight in weights.items():
        matrix[i, j] = matrix[j, i] = weight
    return weights, nodes, matrix[np.ix_(nodes, nodes)].tolist()


def as_matrix(graph):
    return (graph.couplings + np.diag(graph.fields)).tolist()


@quick
@given(habits(), weighted_pairs(), st.sampled_from([int, "q{}".format]), st.booleans())
def test_edge_lists(fresh, save, drawn, name, has_header):
    weights, nodes, matrix = drawn
    rows = [(name(j), name(i), weight) for (i, j), weight in weights.items()]
    path = save(fresh() / "graph.csv", ["source", "target", "weight"] * has_header, rows)
    graph = read_ising_graph(path)
    assert (graph.nodes, as_matrix(graph)) == (tuple(map(name, nodes)), matrix)
    expected = sorted((nodes.index(i), nodes.index(j)) for i, j in weights if i != j)
    assert read_edges(path, len(nodes)) == expected


@quick
@given(weighted_pairs(), st.sampled_from([float, np.float64]), st.sampled_from(" ,\t"), encodings)
def test_what_networkx_writes(fresh, drawn, number, separator, encoding):
    weights, _, matrix = drawn
    graph = nx.Graph((*pair, {"tag": "a, b", "weight": number(w)}) for pair, w in weights.items())
    lines = nx.generate_edgelist(graph, separator)
    (path := fresh() / "graph.txt").write_text("\r\n".join(lines), encoding)
    assert as_matrix(read_ising_graph(path)) == matrix


COUNTS = ["time", "prepare_basis", "prepare_bits", "measure_basis", "outcome", "count"]
bases, bits = (st.text(letters, min_size=3, max_size=3) for letters in ("XYZ", "01"))


@quick
@given(
    habits(),
    st.lists(
        st.tuples(quarters.map(abs), bases, bits, bases, bits, st.integers(1, 10**12)), min_size=1
    ),
    st.sampled_from([str, int]),
)
def test_counts(fresh, save, rows, as_cell):
    saved = [(t, p.lower(), as_cell(b), m, as_cell(o), n) for t, p, b, m, o, n in rows]
    frame = Experiment.load(save(fresh() / "counts.csv", COUNTS, saved)).to_frame()
    assert list(frame.itertuples(index=False, name=None)) == rows


@quick
@given(
    st.permutations(range(8)),
    st.integers(1, 7),
    st.sampled_from([int, float]),
    st.sampled_from([str, str.upper]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_splits(fresh, order, cut, number, case, encoding):
    parts = {"test": list(map(number, order[cut:])), "train": list(map(number, order[:cut]))}
    (path := fresh() / "splits.json").write_text(case(json.dumps([parts], indent=2)), encoding)
    ((train, test, _),) = read_splits(path, 8)
    assert (train.tolist(), test.tolist()) == (sorted(order[:cut]), sorted(order[cut:]))
    assert train.dtype == test.dtype == np.int64


@settings(quick, max_examples=15)
@given(
    st.lists(st.text("abéZ9", min_size=1), min_size=2, unique=True),
    st.sampled_from(["\n", "\r\n", "\r", " ", "\t", "\n\n"]),
    encodings,
    st.sampled_from(["NFC", "NFD"]),
)
def test_dictionaries(fresh, words, between, encoding, form):
    text = unicodedata.normalize(form, between.join(words) + between)
    (path := fresh() / "words.txt").write_bytes(text.encode(encoding))
    sentence = " ".join(words[::-1])
    assert reveal(*hide(sentence, words), path) == sentence


READERS = {
    "table": (load_features, "x,y,label\n1.5,2,a\n3,4,b\n"),
    "nodes": (
        lambda path: load_graphs({"nodes": path, "edges": {"source": [1], "target": [2]}}),
        "graph,node,mass,class\n1,1,0.5,a\n1,2,7,a\n",
    ),
    "edges": (lambda path: load_graphs({"edges": path}), "graph,source,target\n1,1,2\n2,1,3\n"),
    "ising": (read_ising_graph, "source,target,weight\n0,0,1.5\n0,1,2\n"),
    "networkx": (lambda path: read_edges(path, 3), "0 1 {'weight': 2}\n1 2 {}\n"),
    "counts": (Experiment.load, f"{','.join(COUNTS)},steps\n0.5,XY,01,ZZ,10,7,2\n"),
    "splits": (lambda path: read_splits(path, 3), '[{"train": [0, 1], "test": [2]}]'),
}
SLIPS = [*',;" \n\t.-#{[]0x²٣', "", "NaN", "1e999", "9" * 30, "true"]


@pytest.mark.parametrize("reader", READERS)
@settings(quick, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 4), st.sampled_from(SLIPS))))
def test_any_slips_give_a_result_or_an_input_error(fresh, reader, slips):
    read, text = READERS[reader]
    for place, length, slip in slips:
        start = place % (len(text) + 1)
        text = text[:start] + slip + text[start + length :]
    (path := fresh() / "file").write_bytes(text.encode())
    with suppress(*[InputError] * bool(slips)):
        assert read(path) is not None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\nNaN,2\n", "line 2: 'NaN' .* missing value"),
        ("a,b\n#REF!,c\n", "line 2: '#REF!' .* missing value"),
        ("0,1,1\n1,2,1\n2,O,1\n", "line 3: 'O' .* not a whole number"),
        ("0,0.5,1\n0.5,0,2\n1,2,0\n", "line 1: '0.5' .* not a whole number"),
        ("left,mid,1\nMid,right,1\n", "line 2: 'Mid' .* also spelled 'mid'"),
        ("a,b,1\nb,c,2\nTotal,,3\n", "line 3: 'Total' starts a row of totals"),
    ],
)
def test_a_slip_never_becomes_a_qubit(file, text, message):
    with pytest.raises(InputError, match=message):
        read_ising_graph(file(text))


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("0,1.0,1\n1E+00,02,1\n", (0, 1, 2)),
        ("a;b;1,50\nb;c;2,25\n", ("a", "b", "c")),
        ("-2,-1,1\n-1,0,1\n", (-2, -1, 0)),
        ("a,e\u0301,1\né,ü,1\n", ("a", "é", "ü")),
        ("a,sum,1\nsum,z,1\n", ("a", "sum", "z")),
    ],
)
def test_a_node_is_the_same_however_written(file, text, nodes):
    graph = read_ising_graph(file(text))
    assert (graph.nodes, graph.edges) == (nodes, [(0, 1), (1, 2)])


def test_totals_and_remarks_are_not_samples_or_features(file):
    text = "label,x,Notes,name\na,1,checked,5\nb,2,,6\n"
    assert load_features(file(text)).values.tolist() == [[1, 5], [2, 6]]
    with pytest.raises(InputError, match="line 4: 'Grand total' starts a row of totals"):
        load_features(file(f"{text}Grand total,3,,11\n"))


def test_ids_match_between_a_table_of_numbers_and_one_of_text(file):
    nodes = {"graph": [1, 1, 1, 1], "node": ["7", "07", "x", "8"]}
    edges = "source,target\n7,8\n"
    for more, expected in ("", [0, 3]), ("8,07\n", [0, 1, 3, 3]), ("8,x\n", [0, 2, 3, 3]):
        graphs = load_graphs({"nodes": nodes, "edges": file(edges + more)})
        assert graphs.edges[0].tolist() == expected


def test_names_with_spaces_stay_whole_between_tabs(file):
    table = read_table(
        file("Graph Id\tNode Id\n1\t2\n"), expect=["graph", "id", "graph_id", "node_id"]
    )
    assert table.columns == ["Graph Id", "Node Id"]


def test_long_ids_are_not_rounded_together(file):
    ids = [str(2**53), str(2**53 + 1)]
    assert read_table(file("\n".join(["id", *ids])), expect=["id"]).coded("id").names == ids


def test_a_wide_table_is_not_parsed_again_for_each_column(file, monkeypatch):
    parses, parse = [], pd.read_csv
    monkeypatch.setattr(pd, "read_csv", lambda *a, **k: parses.append(1) or parse(*a, **k))
    table = read_table(file(",".join(f"{number:03}" for number in range(200))), header=False)
    assert [int(table.text(column)[0]) for column in table.columns] == list(range(200))
    assert len(parses) < 10


def test_a_slip_on_the_first_line_of_a_tu_file_is_traced(tmp_path):
    for part, text in {"A": "1,2", "graph_indicator": "l\n1\n1", "node_labels": "4\n4\n5"}.items():
        (tmp_path / f"T_{part}.txt").write_text(text)
    with pytest.raises(InputError, match=r"indicator.txt, line 1: 'l'"):
        load_graphs(tmp_path)
