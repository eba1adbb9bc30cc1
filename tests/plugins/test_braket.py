"""Braket's local device through PennyLane: a stand-in with its quirks, and itself if installed."""

from importlib.metadata import EntryPoint

import numpy as np
import pytest

import qgcore
from qgcore.ir import Circuit, Counts, Gate, Parameter

qml = pytest.importorskip("pennylane")

NAME = "braket.local.qubit"
IS_INSTALLED = NAME in qml.plugin_devices


class LikeBraket(qml.devices.Device):
    """Refuses and misreads what version 1.36.1 of Braket's plugin was seen to."""

    name = NAME

    def execute(self, circuits, execution_config=None):
        return tuple(map(self.run, circuits))

    def run(self, tape):
        if any(op.name == "Identity" and len(op.wires) > 1 for op in tape.operations):
            raise ValueError("Operator qubit count 1 must be equal to size of target qubit set")
        first = tape.measurements[0]
        if isinstance(first, qml.measurements.SampleMP):
            raise NotImplementedError("Unsupported return type")
        if isinstance(first, qml.measurements.ProbabilityMP):
            tape = tape.copy(measurements=[qml.probs(wires=sorted(first.wires))])
        return qml.execute([tape], qml.device("default.qubit", seed=None))[0]


@pytest.fixture(params=["stand-in", "installed"])
def braket(request, monkeypatch):
    if request.param == "stand-in":
        start = qml.device
        monkeypatch.setitem(qml.plugin_devices, NAME, EntryPoint(NAME, "", ""))
        monkeypatch.setattr(
            qml, "device", lambda n, **more: LikeBraket(**more) if n == NAME else start(n, **more)
        )
    elif not IS_INSTALLED:
        pytest.skip("Braket pins other packages, so it needs an environment of its own.")


@pytest.mark.usefixtures("braket")
def test_it_passes_the_conformance_kit_with_no_budget(assert_conforms):
    assert_conforms(f"pennylane:{NAME}", budget=0)


@pytest.mark.usefixtures("braket")
def test_a_configured_one_counts_its_own_shots_for_free():
    backend = qgcore.get_backend("pennylane", device=qml.device(NAME, wires=4), shots=5, budget=0)
    circuit = Circuit(
        3, [Gate("x", 0), Gate("rx", 2, Parameter("x"))], Counts((2, 0, 1)), inputs=["x"]
    )
    assert qgcore.run(circuit, [[0], [np.pi]], backend=backend) == [{"010": 5}, {"110": 5}]
    assert qgcore.run(circuit, [[0]], backend=backend) == [{"010": 5}]
