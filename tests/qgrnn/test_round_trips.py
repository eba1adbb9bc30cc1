"""Terms, edges and a laboratory's counts come back from their files as they went in."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qgcore import PauliSum
from qgcore.qgrnn import (
    Experiment,
    IsingGraph,
    read_edges,
    read_terms,
    write_ising_graph,
    write_terms,
)
from qgcore.qgrnn.counts.files import COLUMNS

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return lambda: tmp_path_factory.mktemp("stored") / "file.csv"


def words(letters, length):
    return st.text(letters, min_size=length, max_size=length)


@quick
@given(st.integers(1, 14), st.data())
def test_terms(fresh, n, data):
    places = st.dictionaries(st.integers(0, n - 1), st.sampled_from("XYZ"), min_size=1, max_size=6)
    strings = places.map(lambda own: "".join(own.get(qubit, "I") for qubit in range(n)))
    values = data.draw(st.dictionaries(strings, st.floats(-1e9, 1e9), min_size=1, max_size=5))
    write_terms(PauliSum.from_strings(values), path := fresh())
    loaded = read_terms(path)
    assert loaded.n_qubits == n
    assert {term.string.dense(n): term.coefficient for term in loaded} == values


@quick
@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda e: e[0] < e[1])))
def test_edges(fresh, edges):
    couplings = [[float((min(i, j), max(i, j)) in edges) for i in range(12)] for j in range(12)]
    write_ising_graph(IsingGraph([0] * 12, couplings), path := fresh())
    assert read_edges(path, 12) == sorted(edges)


@quick
@given(st.integers(1, 25), st.sampled_from(["qgcore", "qiskit", "qiskit-outcomes"]), st.data())
def test_counts_with_gaps_in_any_order_of_bits(fresh, n, order, data):
    columns = st.floats(0, 1e3), words("XYZ", n), words("01", n), words("XYZI", n), words("01-", n)
    drawn = data.draw(st.lists(st.tuples(*columns, st.integers(1, 10**9)), max_size=4))
    rows = [(0.5, "X" * n, "0" * n, "Z" * n, "1" * n, 3)]
    for *setting, outcome, count in drawn:
        bits = (
            "-" if basis == "I" else bit for basis, bit in zip(setting[3], outcome, strict=True)
        )
        rows.append((*setting, "".join(bits), count))
    frame = pd.DataFrame(rows, columns=COLUMNS)
    mirrored = {"qgcore": [], "qiskit": COLUMNS[1:5], "qiskit-outcomes": ["outcome"]}[order]
    frame.assign(**{c: frame[c].str[::-1] for c in mirrored}).to_csv(path := fresh(), index=False)
    Experiment.load(path, order).save(again := fresh())
    assert sorted(Experiment.load(again).to_frame().itertuples(index=False)) == sorted(rows)
