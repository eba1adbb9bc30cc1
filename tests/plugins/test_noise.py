"""The noise options mean the same on every SDK."""

import numpy as np
import pytest

import dense
import qgcore
from qgcore.execution import surviving_signal
from qgcore.ir import (
    GATES,
    Circuit,
    Expectation,
    Gate,
    Parameter,
    Probabilities,
    State,
    decompose,
)
from qgcore.simulation import NOISY_GATES

RATES = {"depolarizing": 0.03, "readout": 0.05}


def noisy_probabilities(circuit, values, depolarizing, readout):
    n = circuit.n_qubits
    density = np.zeros([2] * (2 * n), complex)
    density.flat[0] = 1

    def conjugated(operator, qubits):
        left = dense.apply(operator, qubits, density)
        return dense.apply(operator.conj(), [n + qubit for qubit in qubits], left)

    for gate in decompose(circuit, NOISY_GATES).gates():
        angle = gate.angle
        if isinstance(angle, Parameter):
            angle = angle.scale * values[angle.name] + angle.offset
        density = conjugated(dense.matrix(gate.name, angle), gate.qubits)
        for qubit in gate.qubits:
            errors = sum(conjugated(dense.PAULI[letter], [qubit]) for letter in "XYZ")
            density = (1 - depolarizing) * density + depolarizing / 3 * errors
    populations = density.reshape(2**n, 2**n).diagonal().real.reshape([2] * n)
    for qubit in range(n):
        populations = (1 - readout) * populations + readout * np.flip(populations, qubit)
    return dense.measure(circuit.measurement, np.sqrt(populations), {})


@pytest.fixture(scope="module")
def every_gate():
    rng = np.random.default_rng(0)
    gates = [
        Gate(
            name,
            rng.permutation(3)[: kind.n_qubits],
            rng.normal() * Parameter("x") + 1 if kind.takes_angle else None,
        )
        for name, kind in GATES.items()
    ]
    return Circuit(4, gates, Probabilities((2, 3, 0)), inputs=["x"])


@pytest.mark.parametrize("name", ["qiskit", "pennylane", "cirq", "cirq:sweep"], indirect=True)
@pytest.mark.parametrize("rates", [RATES, RATES | {"depolarizing": 0}, RATES | {"readout": 0}])
def test_noisy_probabilities_match_a_dense_density_matrix(name, rates, every_gate):
    backend = qgcore.get_backend(name, **rates)
    expected = [noisy_probabilities(every_gate, {"x": x}, **rates) for x in (0.4, -1.3)]
    found = qgcore.run(every_gate, [[0.4], [-1.3]], backend=backend)
    np.testing.assert_allclose(found, expected, atol=1e-9, rtol=0)
    assert backend.capabilities.noisy


@pytest.mark.parametrize(
    "name", ["qiskit", "qiskit:statevector", "pennylane", "cirq"], indirect=True
)
def test_noisy_samples_follow_the_density_matrix(name, every_gate):
    shots, rates = 4000, {"depolarizing": 0.005, "readout": 0.1}
    backend = qgcore.get_backend(name, shots=shots, seed=0, **rates)
    expected = np.array([noisy_probabilities(every_gate, {"x": x}, **rates) for x in (0.4, -1.3)])
    found = qgcore.run(every_gate, [[0.4], [-1.3]], backend=backend)
    assert (abs(found - expected) < 4.5 * np.sqrt(expected * (1 - expected) / shots)).all()


def test_the_rates_have_their_documented_effect(sdk):
    circuit = Circuit(1, [Gate("x", 0)], Expectation("Z"))
    found = qgcore.run(circuit, backend=qgcore.get_backend(sdk, depolarizing=0.3, readout=0.1))
    assert found.item() == pytest.approx(-(1 - 4 / 3 * 0.3) * (1 - 2 * 0.1))


def test_the_estimated_signal_is_what_the_worst_placed_qubit_keeps(sdk):
    gates = [Gate("x", 0), Gate("cx", (0, 1)), Gate("z", 0), Gate("z", 1), Gate("x", 2)]
    circuit = Circuit(3, gates, Expectation(["IZI", "IIZ"]))
    backend = qgcore.get_backend(sdk, depolarizing=0.5, readout=0.1)
    kept = abs(qgcore.run(circuit, backend=backend)).min()
    assert surviving_signal(circuit, backend) == pytest.approx(kept)


def test_shared_rows_and_shifted_gradients_stay_exact_under_noise(sdk):
    gates = [Gate("ry", 0, Parameter("x")), Gate("crx", (0, 1), Parameter("w"))]
    circuit = Circuit(2, gates, Probabilities(1), inputs=["x"], weights=["w"])
    inputs, backend = np.linspace(0, 3, 10)[:, None], qgcore.get_backend(sdk, **RATES)

    def expected(w):
        return np.array(
            [noisy_probabilities(circuit, {"x": x, "w": w}, **RATES) for (x,) in inputs]
        )

    values, pullback = qgcore.differentiate(circuit, inputs, [0.7], backend=backend)
    assert backend.usage.circuits == 3
    np.testing.assert_allclose(values, expected(0.7), atol=1e-9)
    slope = (expected(0.7 + 1e-5) - expected(0.7 - 1e-5))[:, 0].sum() / 2e-5
    assert pullback(np.tile([1, 0], (10, 1))).weights.item() == pytest.approx(slope, abs=1e-6)


def test_passes_the_conformance_kit_with_noise(sdk, assert_conforms):
    assert_conforms(sdk, width=6, depolarizing=0.001, readout=0.005)


def test_a_noisy_backend_gives_no_state_vector(sdk):
    with pytest.raises(qgcore.InputError, match="no state vectors"):
        qgcore.run(Circuit(1, [], State()), backend=qgcore.get_backend(sdk, readout=0.1))


@pytest.mark.parametrize("rate", [-0.1, 1.5, float("nan"), "0.1", True])
def test_a_rate_is_a_probability(sdk, rate):
    with pytest.raises(qgcore.InputError, match="readout is a probability"):
        qgcore.get_backend(sdk, readout=rate)


@pytest.mark.parametrize(
    "name", ["qiskit:statevector", "pennylane:default.qubit", "cirq:state_vector"], indirect=True
)
def test_exact_noise_on_a_state_vector_names_the_device_to_use(name):
    with pytest.raises(qgcore.InputError, match=r"density_matrix|default\.mixed"):
        qgcore.get_backend(name, **RATES)
