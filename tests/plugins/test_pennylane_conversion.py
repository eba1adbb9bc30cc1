import numpy as np
import pytest

pytest.importorskip("pennylane")

import pennylane as qml

import qgcore
from qgcore_pennylane import from_pennylane


def turned(w):
    qml.RX(w[0], 0)
    qml.RX(w[1], 0)
    return qml.expval(qml.Z(0))


NODE = qml.QNode(turned, qml.device("default.qubit", wires=1))


@pytest.mark.parametrize(
    "node",
    [
        qml.noise.insert(NODE, qml.RX, 0.5),
        qml.compile(qml.noise.insert(NODE, qml.RY, 0.5, position="end")),
        qml.transforms.split_non_commuting(qml.transforms.merge_rotations(NODE)),
    ],
)
def test_a_qnode_keeps_its_transforms(node):
    found = qgcore.run(from_pennylane(node, {"w": 2}), weights=[0.4, 0.2])
    assert found.item() == pytest.approx(node(np.array([0.4, 0.2])), abs=1e-12)


@qml.transform
def doubled(tape):
    return [tape], lambda results: 2 * results[0]


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (doubled(NODE), "transform doubled"),
        (qml.gradients.param_shift(NODE), "transform"),
        (qml.noise.insert(NODE, qml.BitFlip, 0.1), "cannot be built"),
        (qml.QNode(turned, qml.device("default.mixed", wires=1, readout_prob=0.1)), "readout"),
    ],
)
def test_a_qnode_that_is_more_than_a_circuit_is_refused(node, message):
    with pytest.raises(qgcore.InputError, match=message):
        from_pennylane(node, {"w": 2})


def test_shots_are_not_dropped_in_silence():
    with pytest.warns(UserWarning, match=r"get_backend\(shots=100\)"):
        from_pennylane(qml.set_shots(NODE, 100), {"w": 2})
