import json

import numpy as np
import pytest

import qgcore
from qgcore import PauliSum, compare_backends, ir
from qgcore.compare import make_workload
from qgcore.execution import expressions, make_request
from qgcore.ir import Circuit, Expectation, Gate, Prepare
from qgcore.testing import reference

X, (W,) = ir.parameters("x", 3), ir.parameters("w", 1)
ENERGY = PauliSum([("ZZ", (0, 1), 8), ("X", (2,), -3), ("YY", (1, 2), 5), ("", (), 2)], 3)
OPERATIONS = [
    Prepare((2, 0), [X[0], W * X[1], 0.5]),
    Gate("ry", 1, W * np.arccos(X[2])),
    ir.pauli_rotation("XYZ", (1, 2, 0), np.sin(9 * X[0]) + X[1] ** 2),
]
EVERYTHING = Circuit(3, OPERATIONS, Expectation([ENERGY, "IZX"]), inputs=X, weights=[W])


def test_the_reference_matches_a_formula():
    """(x0|0⟩ + x1|1⟩) / norm is RY(2·arctan2(x1, x0)), so the angles add."""
    operations = [Prepare(0, X[:2]), Gate("ry", 0, W * np.tanh(X[2]))]
    observable = PauliSum([("Z", 0, 3), ("", (), 1)])
    circuit = Circuit(1, operations, Expectation(observable), inputs=X, weights=[W])
    x = np.random.default_rng(0).normal(size=(5, 3))
    request, angle = make_request(circuit, x, [0.7]), 2 * np.arctan2(x[:, 1], x[:, 0])
    angle += 0.7 * np.tanh(x[:, 2])
    np.testing.assert_allclose(reference.simulate(request)[:, 0], 1 + 3 * np.cos(angle))
    slope = reference.differentiate(request, np.ones((5, 1))).weights
    np.testing.assert_allclose(slope, -3 * np.sin(angle) @ np.tanh(x[:, 2]), atol=1e-9)


@pytest.mark.parametrize("shots", [None, 500])
def test_expressions_embeddings_and_sums_agree(shots):
    assert compare_backends(backends="native", circuit=EVERYTHING, shots=shots)["native"].agrees


def test_a_fault_in_executions_expressions_is_caught(monkeypatch):
    sound = expressions.Binding.__init__

    def faulty(self, request):
        sound(self, request)
        self.request.inputs[:] *= 1.001

    monkeypatch.setattr(expressions.Binding, "__init__", faulty)
    assert compare_backends(EVERYTHING, "native")["native"].status == "differs"


def test_the_option_runs_a_circuit_as_training_does(qg, tmp_path):
    ansatz = qgcore.load_circuit("brickwork", 3)
    (path := tmp_path / "ansatz.json").write_text(json.dumps(ir.to_dict(ansatz)))
    work = make_workload(circuit=path, measure="exp")
    assert work.request.circuit == qgcore.QFE(3, ansatz="brickwork").circuit
    assert qg("compare", "--circuit", path, "--backends", "native").code == 0
    assert "does not apply to qgrnn" in qg("compare", "qgrnn", "--circuit", path).err


def test_light_cones_are_checked_against_a_matrix_product_state():
    pytest.importorskip("qiskit_aer")
    work = make_workload(circuit="brickwork", qubits=60, rows=2, gradient_rows=0)
    rows = compare_backends(work, "native,qiskit:matrix_product_state").rows
    assert [row.status for row in rows] == ["reference", "agrees"]
