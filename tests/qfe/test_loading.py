import json
import sys

import numpy as np
import pytest

import qgcore
from qgcore import InputError, ir, load_circuit

QASM = """OPENQASM 3;
include "stdgates.inc";
input float x0; input float w;
qubit[2] q;
ry(w * x0) q[0];
cx q[0], q[1];
"""
SOURCES = """
import cirq
import pennylane as qml
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from neighbour import WIDTH
from qgcore import ir

print("hello")
x, w = ir.Parameter("x0"), ir.Parameter("w")
own = ir.Circuit(WIDTH, [ir.Gate("ry", 0, w * x), ir.Gate("cx", (0, 1))], inputs=[x], weights=[w])

def made():
    return own

in_qiskit = QuantumCircuit(2)
in_qiskit.ry(Parameter("w") * Parameter("x[0]"), 0)
in_qiskit.cx(0, 1)

a, b = cirq.LineQubit.range(2)
in_cirq = cirq.Circuit(cirq.ry(sympy.Symbol("w") * sympy.Symbol("x0"))(a), cirq.CX(a, b))

weight_shapes, n_inputs = {"weights": 1}, 1

@qml.qnode(qml.device("default.qubit", wires=2))
def node(inputs, weights):
    qml.RY(weights[0] * inputs[0], 0)
    qml.CNOT([0, 1])
    return qml.probs()

def layer():
    return qml.qnn.TorchLayer(node, {"weights": (1,)})
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SOURCES)
    (tmp_path / "neighbour.py").write_text("WIDTH = 2")
    (tmp_path / "c.QASM").write_bytes(QASM.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "c.json").write_text(json.dumps(ir.to_dict(ir.from_qasm(QASM))))
    return tmp_path


@pytest.mark.parametrize(
    "source",
    [
        *["c.QASM", "c.json", "mine:own", "./mine.py:made"],
        *["mine:in_qiskit", "mine:in_cirq", "mine:node", "mine:layer"],
    ],
)
def test_every_form_is_the_same_circuit(folder, source, capsys):
    path = list(sys.path)
    circuit = load_circuit(source).replace(measurement=ir.Expectation("IZ"))
    np.testing.assert_allclose(qgcore.run(circuit, [[0.3], [1.1]], [2])[:, 0], np.cos([0.6, 2.2]))
    assert (capsys.readouterr().out, sys.path) == ("", path)


def test_data_under_another_name_is_never_trained_in_silence(folder):
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector

    def rotations(*names):
        circuit = QuantumCircuit(2)
        for name in names:
            for qubit, angle in enumerate(ParameterVector(name, 2)):
                circuit.ry(angle, qubit)
        return circuit

    (folder / "phi.qasm").write_text(QASM.replace("x0", "phi0"))
    for source in rotations("phi", "θ"), "phi.qasm":
        with pytest.raises(InputError, match=r"any of phi, . could be the data"):
            load_circuit(source)
    with pytest.warns(UserWarning, match="phi is taken for weights"):
        load_circuit(rotations("phi"))
    assert len(load_circuit(rotations("β", "γ")).weights) == 4
    assert len(load_circuit(rotations("x", "phi")).inputs) == 2


def test_a_function_takes_the_size_and_keeps_its_own_defaults():
    name = "qiskit.circuit.library:real_amplitudes"
    assert len(load_circuit(name, 3, 1).weights) == 3 * 2
    assert len(load_circuit(name, 5).weights) == 5 * 4
    assert len(load_circuit("qiskit.circuit.library:zz_feature_map", 3).inputs) == 3

    def empty(n_qubits=3):
        return ir.Circuit(n_qubits)

    assert [load_circuit(empty, width).n_qubits for width in (None, 7)] == [3, 7]


def test_an_ansatz_that_takes_the_inputs_again_follows_qfes_encoding():
    class Again(ir.Ansatz):
        def build(self, n_qubits, layers):
            xs = ir.parameters("a", n_qubits)
            return ir.Circuit(n_qubits, [ir.Gate("rx", q, x) for q, x in enumerate(xs)], inputs=xs)

    assert load_circuit(Again, 2) == qgcore.QFE(2, ansatz=Again()).circuit.replace(measurement=None)


def test_a_function_in_another_folder_may_import_its_neighbours(folder):
    (inner := folder / "inner").mkdir()
    (inner / "far_neighbour.py").write_text("from qgcore import Circuit")
    (inner / "far.py").write_text("def make(n):\n import far_neighbour as f\n return f.Circuit(n)")
    assert load_circuit("inner/far.py:make", 5).n_qubits == 5


def test_a_file_may_share_its_name_with_an_imported_module(folder):
    (folder / "json.py").write_text("from qgcore import Circuit\nc = Circuit(3)")
    assert load_circuit("json:c").n_qubits == 3
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("source", "size", "message"),
    [
        ("c.json", {"qubits": 3}, "is 2 qubits, not 3"),
        ("c.json", {"layers": 3}, "depth of c.json is fixed"),
        ("gone.qasm", {}, "Cannot read gone.qasm"),
        ("gone.py:c", {}, "no file gone.py"),
        ("gone:c", {}, "No module named 'gone'"),
        ("mine.py", {}, "as in mine.py:own or mine.py:in_qiskit or mine.py:in_cirq"),
        ("gone.py", {}, "gone.py:circuit"),
        ("neighbour:WIDHT", {}, "no 'WIDHT'"),
        ("neighbour:WIDTH", {}, "neighbour:WIDTH is of type int"),
        ("brickwrok", {}, "Did you mean 'brickwork'"),
        ("broken:c", {}, r"line 2 of .*broken.py \(ZeroDivisionError"),
        ("bad.qasm", {}, "bad.qasm: Line 6"),
        ("bad.json", {}, "the key 'n_qubits' is missing"),
        (QASM, {}, "from_qasm"),
        (lambda inputs, weights: None, {}, "needs the arguments inputs, weights"),
    ],
)
def test_mistakes_are_named(folder, source, size, message):
    (folder / "broken.py").write_text("\n1 / 0")
    (folder / "bad.qasm").write_text(QASM.replace("cx", "cnott"))
    (folder / "bad.json").write_text("{}")
    with pytest.raises(InputError, match=message):
        load_circuit(source, **size)
