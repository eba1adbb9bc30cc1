import numpy as np
import pytest

from qgcore import IsingGraph, get_backend, learn_from_counts, reconstruct, run_experiment
from qgcore.qgrnn import round_trip

GRAPH = IsingGraph([1, -2], [[0, 0.5], [0.5, 0]])


def test_counts_and_their_fit():
    counts = run_experiment(GRAPH, get_backend(shots=1000, seed=0))
    assert "60 settings of 2 nodes" in counts._repr_html_()
    assert counts._repr_html_().count("<tr>") == 20
    frame = (fit := learn_from_counts(counts)).to_frame()
    assert frame[["pauli", "qubits"]].to_numpy().tolist() == [
        ["Z", (0,)],
        ["Z", (1,)],
        ["ZZ", (0, 1)],
    ]
    assert (np.abs(frame["value"] - [1, -2, 0.5]) < 4 * frame["error"]).all()
    shown = fit._repr_html_()
    assert all(part in shown for part in ("Converged", "qubit 0 is leftmost", "<table", "<img"))


def test_a_fit_to_snapshots_with_transverse_fields():
    fit = round_trip(IsingGraph(GRAPH.fields, GRAPH.couplings, [0.7, 1.3]))
    assert fit.converged
    assert fit.to_frame()["value"].tolist() == pytest.approx([1, -2, 0.5, 0.7, 1.3], abs=1e-4)


def test_a_reconstruction():
    frame = (result := reconstruct("iris", rows=2)).to_frame()
    assert frame.iloc[1, :4].tolist() == pytest.approx([4.9, 3.0, 1.4, 0.2], abs=1e-4)
    assert frame["status"].tolist() == ["converged"] * 2
    assert all(part in result._repr_html_() for part in ("Recovered 2 rows", "<img"))
