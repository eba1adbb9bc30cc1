"""A device that might charge is held to the budget."""

import pytest

import qgcore
from qgcore.ir import Circuit, Counts, Gate


def vendors_qiskit_device(calls):
    from qiskit.providers.fake_provider import GenericBackendV2

    class Remote(GenericBackendV2):
        def run(self, *arguments, **options):
            calls.append(arguments)
            return super().run(*arguments, **options)

    return Remote(2, noise_info=False)


def vendors_pennylane_device(calls):
    import pennylane as qml

    class Remote(qml.devices.Device):
        def execute(self, circuits, execution_config=None):
            calls.append(circuits)
            return qml.device("default.qubit").execute(circuits)

    return Remote(wires=2)


def vendors_cirq_device(calls):
    import cirq

    class Remote(cirq.Sampler):
        def run_sweep(self, *arguments):
            calls.append(arguments)
            return cirq.Simulator().run_sweep(*arguments)

    return Remote()


DEVICES = {
    "qiskit": vendors_qiskit_device,
    "pennylane": vendors_pennylane_device,
    "cirq": vendors_cirq_device,
}
CIRCUIT = Circuit(2, [Gate("x", 0)], Counts((0, 1)))


def test_an_unknown_device_is_not_called_beyond_the_budget(sdk):
    calls = []
    backend = qgcore.get_backend(sdk, device=DEVICES[sdk](calls), shots=10, budget=1000)
    with pytest.raises(qgcore.InputError, match="--shot-budget 10 "):
        qgcore.run(CIRCUIT, backend=backend)
    backend.budget = qgcore.Budget(shots=19)
    assert qgcore.run(CIRCUIT, backend=backend) == [{"10": 10}]
    with pytest.raises(qgcore.InputError, match="budget"):
        qgcore.run(CIRCUIT, backend=backend)
    assert len(calls) == 1


def test_a_device_declared_free_has_no_budget(sdk):
    backend = qgcore.get_backend(sdk, device=DEVICES[sdk]([]), shots=10, budget=0, free=True)
    assert qgcore.run(CIRCUIT, backend=backend) == [{"10": 10}]


@pytest.mark.parametrize(
    "name", ["qiskit", "pennylane", "pennylane:lightning.qubit", "cirq:sweep"], indirect=True
)
def test_a_local_simulator_has_no_budget(name):
    backend = qgcore.get_backend(name, shots=10, budget=0)
    assert qgcore.run(CIRCUIT, backend=backend) == [{"10": 10}]
