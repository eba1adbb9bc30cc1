import numpy as np
import pytest

import qgcore
from qgcore import InputError, PauliSum
from qgcore.qgrnn import IsingGraph, learn_hamiltonian, read_terms, take_snapshots, write_terms
from qgcore.qgrnn.hamiltonians.models import ModelChoice
from qgcore.qgrnn.hamiltonians.sources import in_family


def unknowns(n, terms, edges=None, tie=()):
    model = ModelChoice.of(n, terms, tie).on(edges)
    return {"=".join(string.dense(n) for string in tied) for tied in model.unknowns}


def test_families_strings_and_ties():
    assert unknowns(2, "xyz") == {"XX", "YY", "ZZ", "XI", "YI", "ZI", "IX", "IY", "IZ"}
    assert unknowns(3, "XYZ, z0 x2") == {"XYZ", "ZIX"}
    assert unknowns(2, "ising,XI") == {"ZI", "IZ", "ZZ", "XI"}
    assert unknowns(3, "diagonal", "line", "Z") == {"ZII=IZI=IIZ", "ZZI", "IZZ"}
    assert unknowns(2, "XX=YY,YY=ZZ") == {"XX=YY=ZZ"}
    assert len(unknowns(4, "all", "pairs")) == 4 * 3 + 2 * 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "ZZ"}, "'ZZ' needs a letter for each of the 3"),
        ({"terms": "isnig"}, "is not a term"),
        ({"terms": "Z0Z3"}, "outside the qubits"),
        ({"terms": "Z1X1"}, "a qubit twice"),
        ({"terms": "III"}, "acts on 1 to"),
        ({"terms": ""}, "no terms"),
        ({"terms": "ising", "tie": "XX"}, "none can be tied"),
        ({"terms": "ZIZ", "edges": "line"}, "on none of the edges"),
        ({"terms": "xy", "edges": "pairs"}, "do not make pairs"),
    ],
)
def test_bad_models(options, message):
    with pytest.raises(InputError, match=message):
        unknowns(3, **options)


def test_term_files(tmp_path):
    h = PauliSum([("XZ", (0, 2), 0.5), ("Y", 1, -1.25)])
    write_terms(h, path := tmp_path / "terms.csv")
    assert read_terms(path) == h
    path.write_text("Pauli;Value;tie\nXIZ;0,5;a\nIYI;0,5;a\nZZI;2;\n")
    assert read_terms(path) == PauliSum.from_strings({"XIZ": 0.5, "IYI": 0.5, "ZZI": 2})
    assert unknowns(3, path) == {"XIZ=IYI", "ZZI"}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("ZZ,,1", "needs a letter for each of the 3"),
        ("ZQ,0 1,1", "is not a term"),
        ("ZZ,0,1", "one qubit number for each letter"),
        ("ZZ,0 1,2", "another value"),
    ],
)
def test_a_bad_term_names_its_line(tmp_path, row, message):
    (path := tmp_path / "terms.csv").write_text(f"pauli,qubits,value\nZZI,,1\n{row}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_terms(path)


def test_an_ising_graph_is_a_view_of_its_sum(lab):
    graph = IsingGraph.random(3, seed=1)
    np.testing.assert_allclose(graph.hamiltonian.matrix(), lab.hamiltonian(graph))
    assert (IsingGraph.from_hamiltonian(graph.hamiltonian).couplings == graph.couplings).all()
    with pytest.raises(InputError, match="only Z, ZZ and X"):
        IsingGraph.from_hamiltonian(PauliSum.from_strings({"XY": 1}))


def test_an_edge_list_as_rydberg_atoms():
    ours = in_family(IsingGraph([3, 3], [[0, 8], [8, 0]], 2), "rydberg")
    gap = (ours - qgcore.rydberg_hamiltonian([0, 1], omega=2, delta=3, c6=8)).matrix()
    np.testing.assert_allclose(gap, gap[0, 0] * np.eye(4), atol=1e-12)


@pytest.mark.parametrize("n", [1, 2, 4])
def test_any_sum_from_snapshots(lab, n):
    truth = lab.random_terms(n, [(0, 1), (1, 3)][: n // 2], couplings=["XY", "YY", "ZX"])
    h = PauliSum.from_strings(truth)
    initial, evolved, times = take_snapshots(h, 3)
    expected = lab.snapshots(truth, times, initial)[1]
    np.testing.assert_allclose(evolved, expected, atol=1e-12)
    fit = learn_hamiltonian(*lab.snapshots(truth), terms="all")
    assert fit.converged, fit.message
    assert max(abs(term.coefficient) for term in fit.hamiltonian - h) < 1e-4
