import numpy as np
import pytest

from qgcore import IsingGraph, get_backend, run
from qgcore.ir import Circuit, Counts, Gate, Parameter
from qgcore.qgrnn import write_ising_graph

pytest.importorskip("qiskit_ibm_runtime")


def test_a_line_is_sampled_as_its_whole_density_matrix_is(monkeypatch):
    rng, shots, read = np.random.default_rng(0), 100_000, [3, 0, 4, 1]
    layer = [Gate("rzz", pair, 0.9) for pair in [(1, 0), (2, 3), (1, 2), (4, 3)]]
    gates = [
        gate
        for _ in range(3)
        for gate in [*(Gate("ry", q, rng.normal() * Parameter("x")) for q in range(5)), *layer]
    ]
    circuit = Circuit(5, gates, Counts(read), inputs=["x"])

    def shares(most_qubits):
        monkeypatch.setattr("qgcore_qiskit.ibm.simulation.MAX_DENSITY_QUBITS", most_qubits)
        options = {"shots": shots, "seed": most_qubits, "mitigation": False}
        backend = get_backend("fake_perth", layout=[0, 1, 3, 5, 6], **options)
        rows = run(circuit, [[0.7], [1.6]], backend=backend)
        return np.array([[row.get(f"{k:04b}", 0) for k in range(16)] for row in rows]) / shots

    monkeypatch.delattr("qgcore_qiskit.ibm.simulation.NoisyChip._by_aer")
    chain, whole = shares(2), shares(8)
    assert (np.abs(chain - whole) < 4 * np.sqrt(2 * whole / shots)).all()


def test_a_wide_line_is_evolved_on_a_twin_and_learned(qg, tmp_path):
    rng = np.random.default_rng(0)
    couplings = np.diag(rng.uniform(-2, 2, 17), 1)
    graph = IsingGraph(rng.uniform(-4, 5, 18), couplings + couplings.T)
    write_ising_graph(graph, line := tmp_path / "line.csv")
    counts = tmp_path / "counts.csv"
    made = qg("evolve", line, "--backend", "fake_kingston", "--steps", 2, "--out", counts, "--json")
    assert made.json["jobs"] == 1
    fit = qg("learn", counts, "--edges", "line", "--json").json
    assert fit["converged"], fit["message"]
    truth = np.r_[graph.fields, couplings.diagonal(1)]
    values, errors = np.array([(term["value"], term["error"]) for term in fit["terms"]]).T
    assert (np.abs(values - truth) < 4 * errors).all()
    assert errors.max() < 0.05
